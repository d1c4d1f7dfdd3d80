"""MR: Yang, Zhang, Lu, Ruan and Yang, "Saliency Detection via Graph-Based Manifold Ranking",
CVPR 2013.

Superpixels are ranked by their relevance to each edge of the photo, and then to those that the
first ranking found least relevant.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from skimage.filters import threshold_otsu

from sodedge.classical.graph import Floats, Graph, unit_range

_SIGMA_SQUARED = 0.1
_ALPHA = 0.99


def saliency(graph: Graph) -> Floats:
    links = graph.with_border_joined(graph.within_two_steps())
    weights = np.zeros(links.shape)
    weights[links] = np.exp(-unit_range(graph.colour_distance[links]) / _SIGMA_SQUARED)
    system = sparse.csc_matrix(np.diag(weights.sum(axis=1)) - _ALPHA * weights)
    # One query at a time: a block of them wakes BLAS's threads, which crawl on busy cores.
    solve = splu(system).solve
    relevance = np.column_stack([solve(query) for query in np.eye(len(weights))])
    np.fill_diagonal(relevance, 0)  # A query is ranked by the other queries, not by itself.

    unlike_border = unit_range(np.prod(1 - unit_range(relevance @ graph.sides.T), axis=1))
    # The paper cuts at the mean, which lets clutter in among the queries.
    foreground = unlike_border > threshold_otsu(unlike_border)
    return unit_range(relevance @ foreground)[graph.labels]
