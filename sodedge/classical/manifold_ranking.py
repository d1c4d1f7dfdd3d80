"""MR: Yang, Zhang, Lu, Ruan and Yang, "Saliency Detection via Graph-Based Manifold Ranking",
CVPR 2013.

Superpixels are ranked by their relevance to each edge of the photo, and then to those that the
first ranking found least relevant.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from sodedge.classical.graph import Floats, Graph, unit_range

_SIGMA_SQUARED = 0.1
_ALPHA = 0.99


def saliency(graph: Graph) -> Floats:
    links = graph.with_border_joined(graph.within_two_steps())
    weights = np.zeros(links.shape)
    weights[links] = np.exp(-unit_range(graph.colour_distance[links]) / _SIGMA_SQUARED)
    system = sparse.csc_matrix(np.diag(weights.sum(axis=1)) - _ALPHA * weights)
    relevance = splu(system).solve(np.eye(len(weights)))
    np.fill_diagonal(relevance, 0)  # A query is ranked by the other queries, not by itself.

    unlike_border = np.prod(1 - unit_range(relevance @ graph.sides.T), axis=1)
    foreground = unlike_border > unlike_border.mean()
    return unit_range(relevance @ foreground)[graph.labels]
