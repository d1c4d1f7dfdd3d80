"""The superpixel graph that every classical method works on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.spatial.distance import cdist
from skimage.segmentation import slic

from sodedge.images.read import Pixels

Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]

_SUPERPIXELS = 300
_COMPACTNESS = 30
_ITERATIONS = 4


@dataclass(frozen=True)
class Graph:
    """A photo cut into n superpixels."""

    lab: Floats
    """Height × width × 3: the photo in CIELAB."""
    labels: NDArray[np.intp]
    """Height × width: each pixel's superpixel, 0 to n − 1."""
    colours: Floats
    """n × 3: mean CIELAB colours."""
    centres: Floats
    """n × 2: mean x and y, as shares of the width and height."""
    adjacent: Flags
    """n × n: which superpixels touch. None touches itself."""
    sides: Flags
    """4 × n: which lie on the top, bottom, left and right edge."""

    @cached_property
    def colour_distance(self) -> Floats:
        """n × n, in CIELAB units."""
        return np.asarray(cdist(self.colours, self.colours))

    @cached_property
    def centre_distance(self) -> Floats:
        """n × n, as a share of the photo's side."""
        return np.asarray(cdist(self.centres, self.centres))

    @property
    def on_border(self) -> Flags:
        return np.asarray(self.sides.any(axis=0))

    def within_two_steps(self) -> Flags:
        """n × n: neighbours, and neighbours of neighbours."""
        steps = sparse.csr_matrix(self.adjacent)
        return _without_loops((steps + steps @ steps).toarray())

    def with_border_joined(self, links: Flags) -> Flags:
        """`links`, and a link between every two superpixels on the border."""
        return _without_loops(links | np.outer(self.on_border, self.on_border))


def build_graph(rgb: Pixels) -> Graph:
    """Cut a photo, already at its working size, into SLIC superpixels."""
    lab = np.asarray(cv2.cvtColor(rgb.astype(np.float32) / 255, cv2.COLOR_RGB2Lab), np.float32)
    # scikit-image rescales its input to 0 to 1, so the compactness must shrink with it to stay in
    # CIELAB units. With connectivity enforced, its labels have no gaps.
    labels = slic(
        lab,
        n_segments=_SUPERPIXELS,
        compactness=_COMPACTNESS / max(float(np.ptp(lab)), 1.0),
        max_num_iter=_ITERATIONS,
        convert2lab=False,
        min_size_factor=0.25,
        start_label=0,
    )
    flat = labels.ravel()
    areas = np.bincount(flat)

    def means(planes: Floats) -> Floats:
        sums = [np.bincount(flat, plane.ravel()) for plane in planes]
        return np.asarray(np.stack(sums, axis=1) / areas[:, None])

    adjacent = np.zeros((len(areas), len(areas)), bool)
    adjacent[labels[:, :-1], labels[:, 1:]] = True
    adjacent[labels[:-1], labels[1:]] = True
    sides = np.zeros((4, len(areas)), bool)
    for side, edge in zip(sides, (labels[0], labels[-1], labels[:, 0], labels[:, -1]), strict=True):
        side[edge] = True
    return Graph(
        lab,
        labels,
        colours=means(lab.transpose(2, 0, 1)),
        centres=means(pixel_positions(labels.shape)),
        adjacent=_without_loops(adjacent | adjacent.T),
        sides=sides,
    )


def pixel_positions(shape: tuple[int, ...]) -> Floats:
    """2 × height × width: each pixel's x and y, as shares of the width and height."""
    y, x = ((np.arange(side, dtype=np.float32) + 0.5) / side for side in shape)
    return np.stack(np.meshgrid(x, y))


def gaussian(distance: Floats, sigma: float) -> Floats:
    return np.asarray(np.exp(-0.5 * (distance / sigma) ** 2))


def unit_range(values: Floats) -> Floats:
    """Stretch to 0 to 1 along the first axis. Values that differ only by rounding become 0."""
    low, spread = values.min(axis=0), np.ptp(values, axis=0)
    return np.asarray((values - low) / np.maximum(spread, 1e-9))


def _without_loops(links: Flags) -> Flags:
    return np.asarray(links & ~np.eye(len(links), dtype=bool))
