"""Working on a photo at about a saliency map's resolution, and at full size only near edges.

Whatever varies slowly is computed on a grid of cells, each a whole number of pixels wide, so that
any window of the grid can be enlarged on its own and still meet its neighbours exactly.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from sodedge.images.read import Pixels

Array = NDArray[Any]

_WINDOW_ROWS = 8
_LEAST_HEIGHT_PX, _LEAST_GAP_PX, _MOST_PIXELS = 48, 32, 60_000
"""Windows are small enough to skip flat areas and stay in the cache, and large enough to be few."""


@dataclass(frozen=True)
class Window:
    pixels: tuple[slice, slice]
    """Its rows and columns in the photo."""
    _cells: tuple[slice, slice]
    _step_xy: tuple[int, int]
    _inner: tuple[slice, slice]

    def enlarge(self, field: Array) -> Array:
        """The values of a field of the grid at this window's pixels, bilinearly."""
        cells = field[self._cells]
        size_wh = cells.shape[1] * self._step_xy[0], cells.shape[0] * self._step_xy[1]
        return cv2.resize(cells, size_wh)[self._inner]


class Grid:
    """A photo's `colors` and its saliency `map`, both sampled at the centres of the cells."""

    def __init__(self, rgb: Pixels, small_map: Pixels) -> None:
        self._height, self._width = rgb.shape[:2]
        step = max(1, math.isqrt(self._height * self._width // small_map.size))
        self._step_x, self._step_y = min(step, self._width), min(step, self._height)
        self.colors: Pixels = self.sample(rgb)
        self.map: Pixels = self.sample(small_map)

    def windows(self, wanted: Array) -> Iterator[Window]:
        """Disjoint windows that cover every cell where `wanted` is not zero."""
        height = max(_WINDOW_ROWS, _LEAST_HEIGHT_PX // self._step_y)
        longest = max(height, _MOST_PIXELS // (height * self._step_y * self._step_x))
        gap = _LEAST_GAP_PX // self._step_x + 1
        for top in range(0, wanted.shape[0], height):
            runs: list[list[int]] = []
            for column in np.flatnonzero(wanted[top : top + height].any(axis=0)).tolist():
                if runs and column - runs[-1][1] < gap and column - runs[-1][0] < longest:
                    runs[-1][1] = column + 1
                else:
                    runs.append([column, column + 1])
            rows = _span(top, top + height, self._step_y, self._height)
            for left, right in runs:
                across = _span(left, right, self._step_x, self._width)
                pixels, cells, inner = zip(rows, across, strict=True)
                yield Window(pixels, cells, (self._step_x, self._step_y), inner)

    def sample(self, picture: Pixels) -> Array:
        """A picture of the whole photo, of any size, at the centres of the cells."""
        columns, rows = self._width / self._step_x, self._height / self._step_y
        # Given factors in place of a size, OpenCV keeps the exact, fractional ratio.
        cells = cv2.resize(picture, None, fx=columns / picture.shape[1], fy=rows / picture.shape[0])
        below, right = math.ceil(rows) - cells.shape[0], math.ceil(columns) - cells.shape[1]
        return cv2.copyMakeBorder(cells, 0, below, 0, right, cv2.BORDER_REPLICATE)


def _span(start: int, stop: int, step: int, length: int) -> tuple[slice, slice, slice]:
    """Along one axis: the pixels, their cells with a margin, and the pixels within those cells."""
    first, last, margin = start * step, min(stop * step, length), min(start, 1)
    inner = slice(margin * step, margin * step + last - first)
    return slice(first, last), slice(start - margin, stop + 1), inner


def box_mean(field: Array, radius: int) -> Array:
    return cv2.blur(field, (2 * radius + 1, 2 * radius + 1), borderType=cv2.BORDER_REPLICATE)


def local_range(field: Array, radius: int) -> tuple[Array, Array]:
    """The least and the greatest value around each cell."""
    square = np.ones((2 * radius + 1, 2 * radius + 1), np.uint8)
    return cv2.erode(field, square), cv2.dilate(field, square)
