"""RBD: Zhu, Liang, Wei and Sun, "Saliency Optimization from Robust Background Detection",
CVPR 2014.

Background is what is broadly connected to the photo's border; an object contrasts with it.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.sparse.linalg import spsolve

from sodedge.classical.graph import Floats, Graph, gaussian, unit_range

_SIGMA_COLOUR = 10
_SIGMA_CONNECTIVITY = 1
_SIGMA_POSITION = 0.25
_SMOOTHNESS_FLOOR = 0.1
_BACKGROUND_WEIGHT = 5
"""The paper has 1, which leaves the background grey. Chosen on DUTS-TR."""
_TEXTURE_SHARE = 0.5
"""The share of the typical smallest step that a path takes for free. Chosen on DUTS-TR."""


def saliency(graph: Graph) -> Floats:
    background = 1 - gaussian(boundary_connectivity(graph), _SIGMA_CONNECTIVITY)
    near = gaussian(graph.centre_distance, _SIGMA_POSITION)
    foreground = unit_range((graph.colour_distance * near) @ background)
    foreground[foreground < foreground.mean()] = 0  # Weak contrast is clutter.

    # The minimum of  Σ weight·background·s² + Σ foreground·(s − 1)² + Σ smoothness·(sᵢ − sⱼ)².
    smoothness = graph.adjacent * (
        gaussian(graph.colour_distance, _SIGMA_COLOUR) + _SMOOTHNESS_FLOOR
    )
    diagonal = _BACKGROUND_WEIGHT * background + foreground + smoothness.sum(axis=1)
    system = sparse.csc_matrix(np.diag(diagonal) - smoothness)
    return unit_range(spsolve(system, foreground))[graph.labels]


def boundary_connectivity(graph: Graph) -> Floats:
    """For each superpixel, its region's length along the border over the root of its area."""
    links = graph.with_border_joined(graph.adjacent)
    # Along a path through grass or gravel, many small steps would add up to an edge.
    smallest_steps = graph.colour_distance.min(axis=1, where=graph.adjacent, initial=np.inf)
    lengths = np.maximum(graph.colour_distance[links] - _TEXTURE_SHARE * smallest_steps.mean(), 0)
    # Built from coordinates, the matrix keeps a link between equal colours as a step of length 0.
    steps = sparse.csr_matrix((lengths, np.nonzero(links)), links.shape)
    same_region = gaussian(dijkstra(steps), _SIGMA_COLOUR)
    length = same_region[:, graph.on_border].sum(axis=1)
    return np.asarray(length / np.sqrt(same_region.sum(axis=1)))
