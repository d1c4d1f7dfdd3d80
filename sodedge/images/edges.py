"""Crisp edges: enlarging a map with the photo as the guide, and cleaning the edge's colours."""

from collections.abc import Iterator

import cv2
import numpy as np

from sodedge.images.grid import Array, Grid, Window, box_mean, local_range
from sodedge.images.read import Pixels

# Radii are in cells of the grid. These four were tuned on DUTS-TR.
_FIT_RADIUS = 3
_EDGE_RADIUS = 3
_RIDGE = 100.0
"""A variance in 8-bit levels: colour differences well under its root count as noise."""
_GAIN = 3.0
_FLAT = 12
"""A map that varies by no more than this around a cell has no edge there."""
_COLOR_RADIUS = 7
_SUM_OF_CHANNELS = np.ones((1, 4), np.float32)


def sharpen_edges(mask: Pixels, rgb: Pixels, grid: Grid) -> None:
    """Redraw the edges of a bilinearly enlarged mask, in place, along those of the photo.

    This is the fast guided filter (He and Sun, 2015) with a colour guide, made steeper and then
    held between the map's own local extremes: so it adds no halo, and leaves a flat area its
    probability.
    """
    low, high = local_range(grid.map, _EDGE_RADIUS)
    on_edge = high - low > _FLAT
    if not on_edge.any():
        return
    weights = _linear_model(grid, middle=cv2.addWeighted(low, 0.5, high, 0.5, 0, dtype=cv2.CV_32F))
    for window in grid.windows(on_edge):
        terms = cv2.cvtColor(rgb[window.pixels], cv2.COLOR_RGB2RGBA).astype(np.float32)
        cv2.multiply(terms, window.enlarge(weights), dst=terms)
        fitted = cv2.transform(terms, _SUM_OF_CHANNELS)
        levels = cv2.convertScaleAbs(cv2.threshold(fitted, 0, 0, cv2.THRESH_TOZERO)[1])
        mask[window.pixels] = cv2.min(cv2.max(levels, window.enlarge(low)), window.enlarge(high))


def _linear_model(grid: Grid, middle: Array) -> Array:
    """For each cell, the weights of (red, green, blue, 255) whose sum is the mask's value."""
    colors = [plane.astype(np.float32) for plane in cv2.split(grid.colors)]
    target = grid.map.astype(np.float32)
    means, target_mean = [box_mean(c, _FIT_RADIUS) for c in colors], box_mean(target, _FIT_RADIUS)

    def covariance(i: int, j: int) -> Array:
        return box_mean(colors[i] * colors[j], _FIT_RADIUS) - means[i] * means[j]  # type: ignore[no-any-return]

    rr, gg, bb = (covariance(i, i) + np.float32(_RIDGE) for i in range(3))
    rg, rb, gb = covariance(0, 1), covariance(0, 2), covariance(1, 2)
    r, g, b = (
        box_mean(color * target, _FIT_RADIUS) - mean * target_mean
        for color, mean in zip(colors, means, strict=True)
    )
    # Gaussian elimination, for all cells at once. The ridge keeps every pivot positive.
    g_by_r, b_by_r = rg / rr, rb / rr
    gg, gb, g = gg - g_by_r * rg, gb - g_by_r * rb, g - g_by_r * r
    b_by_g = gb / gg
    blue = (b - b_by_r * r - b_by_g * g) / (bb - b_by_r * rb - b_by_g * gb)
    green = g / gg - b_by_g * blue
    red = r / rr - g_by_r * green - b_by_r * blue
    slopes = [box_mean(s, 1) for s in (red, green, blue)]
    offset = target - sum(s * box_mean(c, 1) for s, c in zip(slopes, colors, strict=True))
    offset = (offset - middle * np.float32(1 - 1 / _GAIN)) / 255
    return cv2.merge([*slopes, offset]) * np.float32(_GAIN)


def edge_colors(rgb: Pixels, mask: Pixels, grid: Grid) -> Iterator[tuple[Window, Array]]:
    """The object's own RGB, without the background's share, in windows that cover its edges.

    A pixel is `mask × object + (1 - mask) × background`, so adding `(1 - mask) × (object -
    background)` restores it, with both colours taken from sure pixels nearby. It never moves past
    the object's colour, which matters where the mask is too low. An opaque pixel does not change.
    """
    low, high = local_range(grid.map, 1)
    on_edge = cv2.dilate(high - low, np.ones((3, 3), np.uint8)) > _FLAT
    if not on_edge.any():
        return
    inside = weighted_blur(grid.colors, low, _COLOR_RADIUS)
    outside = weighted_blur(grid.colors, ~high, _COLOR_RADIUS)
    for window in grid.windows(on_edge):
        seen, pure = rgb[window.pixels], window.enlarge(inside)
        share = cv2.cvtColor(~mask[window.pixels], cv2.COLOR_GRAY2RGB)
        behind = window.enlarge(outside)
        up = cv2.multiply(cv2.subtract(pure, behind), share, scale=1 / 255)
        down = cv2.multiply(cv2.subtract(behind, pure), share, scale=1 / 255)
        yield window, cv2.min(cv2.max(pure, cv2.subtract(seen, down)), cv2.add(seen, up))


_SURENESS = ((np.arange(256) / 255) ** 4 + 1e-4).astype(np.float32)


def weighted_blur(colors: Pixels, sure: Pixels, radius: int, passes: int = 1) -> Array:
    """The mean colour around each cell, of the cells that are `sure` (255) if there are any."""
    weight = cv2.LUT(sure, _SURENESS)
    total = colors * cv2.cvtColor(weight, cv2.COLOR_GRAY2RGB)
    for _ in range(passes):
        total, weight = box_mean(total, radius), box_mean(weight, radius)
    return cv2.convertScaleAbs(total / cv2.cvtColor(weight, cv2.COLOR_GRAY2RGB))
