"""Crisp edges: enlarging a map with the photo as the guide, and cleaning the edge's colours."""

import cv2
import numpy as np

from sodedge.images.grid import Array, Grid, box_mean, local_range
from sodedge.images.read import Pixels

# Radii are in cells of the grid. These were tuned on DUTS-TR.
_EDGE_RADIUS = 3
_COLOR_BLUR_RADIUS, _MAP_BLUR_RADIUS = 3, 1
_RIDGE = 100.0
"""A variance in 8-bit levels: colour differences well under its root count as noise."""
_FLAT = 40
"""A map that varies by no more than this around a cell has no edge there."""
_HEIGHTS = np.arange(256, dtype=np.float32)
_FADE = np.clip((_HEIGHTS - _FLAT) / 32, 0, 1)
"""By the height of an edge. Changes fade out with it, or the borders of the windows would show."""
_GAIN = 1 + 3 * np.minimum(_HEIGHTS / 160, 1) ** 2 * _FADE
"""Steepening a low edge would mottle an area of doubt."""
_LUMA = (0.299, 0.587, 0.114)
_SURENESS = ((np.arange(256) / 255) ** 4 + 1e-4).astype(np.float32)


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
    gain, guidance = (cv2.LUT(high - low, table) for table in (_GAIN, _GAIN * _FADE))
    slopes = _slopes(grid) * cv2.cvtColor(guidance, cv2.COLOR_GRAY2RGB)
    expected = box_mean(grid.colors, _COLOR_BLUR_RADIUS).astype(np.float32)
    middle = cv2.addWeighted(low, 0.5, high, 0.5, 0, dtype=cv2.CV_32F)
    offset: Array = box_mean(grid.map, _MAP_BLUR_RADIUS) * gain
    offset -= middle * (gain - 1) + _dot(expected, slopes)
    for window in grid.windows(on_edge):
        fitted = _dot(rgb[window.pixels].astype(np.float32), window.enlarge(slopes))
        levels = cv2.add(fitted, window.enlarge(offset), dtype=cv2.CV_8U)
        mask[window.pixels] = cv2.min(cv2.max(levels, window.enlarge(low)), window.enlarge(high))


def _dot(colors: Array, slopes: Array) -> Array:
    """Overwrites `colors`. Conversion to grey is by far OpenCV's fastest sum over channels."""
    colors *= slopes
    return cv2.cvtColor(colors, cv2.COLOR_RGB2GRAY)


def _slopes(grid: Grid) -> Array:
    """How the map changes with red, green and blue around each cell, scaled for `_dot`."""
    # The slopes vary slowly, so every second cell is enough to fit them on.
    halved = [cv2.resize(field, _shrunk(field, 2)) for field in (grid.colors, grid.map)]
    planes = [plane.astype(np.float32) for plane in (*cv2.split(halved[0]), halved[1])]
    means = [box_mean(plane, 2) for plane in planes]

    def covariance(i: int, j: int) -> Array:
        return cv2.subtract(box_mean(planes[i] * planes[j], 2), means[i] * means[j])

    variances: list[Array] = [covariance(i, i) + np.float32(_RIDGE) for i in range(3)]
    rr, gg, bb = variances
    rg, rb, gb = covariance(0, 1), covariance(0, 2), covariance(1, 2)
    r, g, b = (covariance(i, 3) for i in range(3))
    # Gaussian elimination, for all cells at once. The ridge keeps every pivot positive.
    g_by_r, b_by_r = rg / rr, rb / rr
    gg, gb, g = gg - g_by_r * rg, gb - g_by_r * rb, g - g_by_r * r
    b_by_g = gb / gg
    blue = (b - b_by_r * r - b_by_g * g) / (bb - b_by_r * rb - b_by_g * gb)
    green = g / gg - b_by_g * blue
    red = r / rr - g_by_r * green - b_by_r * blue
    scaled = [s / np.float32(luma) for s, luma in zip((red, green, blue), _LUMA, strict=True)]
    return cv2.resize(cv2.merge(scaled), grid.map.shape[::-1])


def _shrunk(field: Array, factor: int) -> tuple[int, int]:
    return max(1, field.shape[1] // factor), max(1, field.shape[0] // factor)


def clean_edges(rgba: Pixels, mask: Pixels, grid: Grid) -> None:
    """Take the background's colour out of a cutout's edge pixels, in place.

    A pixel is `mask × object + (1 - mask) × background`, so it lies `(1 - mask) × (object -
    background)` from the object's colour, with both colours taken from sure pixels nearby. It moves
    that far towards the object's colour and never past it, which matters where the mask is too low.
    Opaque and wholly transparent pixels do not change.
    """
    low, high = local_range(grid.sample(mask), 1)
    strength = cv2.LUT(high - low, (_FADE * 255).astype(np.uint8))
    if not strength.any():
        return
    coarse, fine = _shrunk(low, 3), low.shape[::-1]
    colors = cv2.resize(grid.colors, coarse)
    inside, outside = (
        cv2.cvtColor(weighted_blur(colors, cv2.resize(sure, coarse), 2), cv2.COLOR_RGB2RGBA)
        for sure in (low, ~high)
    )
    # The fourth channel of the distance is 0, which keeps the cutout's alpha as it is.
    pure, distance = cv2.resize(inside, fine), cv2.resize(cv2.absdiff(inside, outside), fine)
    distance = cv2.multiply(distance, cv2.cvtColor(strength, cv2.COLOR_GRAY2RGBA), scale=1 / 255)
    for window in grid.windows(local_range(strength, 1)[1]):
        seen = rgba[window.pixels]
        share = cv2.threshold(~mask[window.pixels], 254, 0, cv2.THRESH_TOZERO_INV)[1]
        share = cv2.cvtColor(share, cv2.COLOR_GRAY2RGBA)
        reach = cv2.multiply(window.enlarge(distance), share, scale=1 / 255)
        cv2.min(
            cv2.max(window.enlarge(pure), cv2.subtract(seen, reach)), cv2.add(seen, reach), seen
        )


def weighted_blur(colors: Array, sure: Array, radius: int, passes: int = 1) -> Array:
    """The mean colour around each cell, of the cells that are `sure` (255) if there are any."""
    weight: Array = cv2.LUT(sure, _SURENESS)
    total: Array = colors * cv2.cvtColor(weight, cv2.COLOR_GRAY2RGB)
    for _ in range(passes):
        total, weight = box_mean(total, radius), box_mean(weight, radius)
    total /= cv2.cvtColor(weight, cv2.COLOR_GRAY2RGB)
    return cv2.convertScaleAbs(total)
