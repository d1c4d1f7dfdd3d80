"""Objects and crops, found on the small map without enlarging it."""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from sodedge.errors import SodEdgeError
from sodedge.images.read import Pixels

Box = tuple[int, int, int, int]
"""Left, top, right, bottom in pixels; the last two are exclusive."""
Aspect = float | str | tuple[float, float]
"""Width over height: 1.5, "3:2" or (3, 2)."""

MIN_AREA = 0.001


@dataclass(frozen=True)
class SalientObject:
    xyxy: Box
    area: int
    """In pixels of the photo."""
    score: float
    """The mean probability over the object, 0 to 1."""


def check_fraction(name: str, value: float) -> float:
    if not isinstance(value, int | float | np.number) or not 0 <= value <= 1:
        raise SodEdgeError(f"{name} must lie in 0 to 1, got {value!r}")
    return float(value)


def above(saliency: Pixels, threshold: float) -> NDArray[np.bool_]:
    return saliency > int(check_fraction("threshold", threshold) * 255)


def find_objects(
    small_map: Pixels, size_wh: tuple[int, int], threshold: float, min_area: float
) -> list[SalientObject]:
    """The connected regions above `threshold`, largest first."""
    labels, stats, kept = _regions(small_map, threshold, min_area)
    sums = np.bincount(labels.ravel(), small_map.ravel())
    (rows, columns), (width, height) = small_map.shape, size_wh
    found = []
    for label in sorted(kept.tolist(), key=lambda label: -stats[label, cv2.CC_STAT_AREA]):
        left, top, across, down, cells = stats[label].tolist()
        box = (
            left * width // columns,
            top * height // rows,
            math.ceil((left + across) * width / columns),
            math.ceil((top + down) * height / rows),
        )
        area = max(1, round(cells * width * height / small_map.size))
        found.append(SalientObject(box, area, float(sums[label] / cells / 255)))
    return found


def best_crop(small_map: Pixels, size_wh: tuple[int, int], aspect: Aspect) -> Box:
    """The largest box of that shape, placed to hold the most of the objects and to centre them."""
    ratio, (width, height) = parse_aspect(aspect), size_wh
    labels, _, kept = _regions(small_map, 0.5, MIN_AREA)
    weight = small_map * np.isin(labels, kept)
    if ratio * height < width:
        span = max(1, round(ratio * height))
        left = _best_start(weight.sum(axis=0), width, span)
        return left, 0, left + span, height
    span = max(1, round(width / ratio))
    top = _best_start(weight.sum(axis=1), height, span)
    return 0, top, width, top + span


def parse_aspect(aspect: Aspect) -> float:
    parts = aspect.split(":") if isinstance(aspect, str) else np.ravel(aspect).tolist()
    try:
        width, height = map(float, parts if len(parts) == 2 else [*parts, 1])
    except (ValueError, TypeError):
        width = height = math.nan
    if not (width > 0 and height > 0 and 0 < width / height < math.inf):
        raise SodEdgeError(f'expected an aspect ratio such as 1.5 or "16:9", got {aspect!r}')
    return width / height


def _regions(
    small_map: Pixels, threshold: float, min_area: float
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Each cell's label, each label's statistics, and the labels that are large enough."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(
        above(small_map, threshold).view(np.uint8)
    )
    smallest = check_fraction("min_area", min_area) * small_map.size
    return labels, stats, 1 + np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] >= smallest)


def _best_start(profile: NDArray[Any], length: int, span: int) -> int:
    if not profile.any():
        return (length - span) // 2
    borders = np.linspace(0, length, len(profile) + 1)
    running = np.concatenate([[0], np.cumsum(profile, dtype=np.float64)])
    starts = np.linspace(0, length - span, min(length - span + 1, 2048)).round()
    held = np.interp(starts + span, borders, running) - np.interp(starts, borders, running)
    best = starts[held >= held.max() * (1 - 1e-9)]
    # Centre on what the window holds, not on all objects: those may lie on both sides of it.
    centres = (borders[:-1] + borders[1:]) / 2
    inside = profile * (np.abs(centres - best[0] - span / 2) <= span / 2 + borders[1] / 2)
    centred = np.average(centres, weights=inside) - span / 2
    return int(best[np.abs(best - centred).argmin()])
