"""Saliency without learning. Importing this package loads neither SciPy nor scikit-image."""

METHODS = {
    "sf": "sodedge.classical.saliency_filters",
    "mr": "sodedge.classical.manifold_ranking",
    "rbd": "sodedge.classical.background_detection",
}
"""Each method's name, and the module whose `saliency(graph)` gives its map in 0 to 1."""
