"""Steadying the maps of a video."""

import cv2
import numpy as np

from sodedge.images.grid import Array
from sodedge.images.read import Pixels

_CELLS, _SAMPLES = 48, 4
"""A frame is compared in 48 × 48 cells, each the mean of 4 × 4 samples."""
_STILL_WEIGHT = 0.15
_LEAST_MOTION = 4.0
"""In 8-bit levels, beyond what the noise explains."""
_REACH = np.ones((7, 7), np.uint8)
"""An edge that moves changes the map for some cells around it."""
_CUT_SHARE = 0.3


class Smoother:
    """Averages the map over time where the picture is still, and nowhere else.

    Motion is judged on the picture and not on the map, because in the map flicker and motion look
    alike. The picture it is judged against is averaged as the map is, so slow motion adds up.
    """

    def __init__(self) -> None:
        self._shape: tuple[int, ...] = ()
        self._samples: Array = np.empty(0)
        self._map: Array = np.empty(0)

    def __call__(self, rgb: Pixels, small_map: Pixels) -> Pixels:
        side = _CELLS * _SAMPLES
        samples = cv2.resize(rgb, (side, side)).astype(np.float32)
        weight = self._weight(samples) if rgb.shape == self._shape else None
        if weight is None:
            self._shape, self._samples, self._map = rgb.shape, samples, small_map.astype(np.float32)
            return small_map
        spread = cv2.cvtColor(cv2.resize(weight, (side, side)), cv2.COLOR_GRAY2RGB)
        self._samples += spread * (samples - self._samples)
        self._map += cv2.resize(weight, small_map.shape[::-1]) * (small_map - self._map)
        return np.asarray(cv2.convertScaleAbs(self._map), np.uint8)

    def _weight(self, samples: Array) -> Array | None:
        """The new frame's weight in each cell, or None at a cut."""
        change = samples - self._samples
        mean = _cell_means(change)
        # Noise differs from sample to sample, and so averages out; motion does not.
        variance = float(np.median((_cell_means(change * change) - mean * mean)[::2, ::2]))
        noise = max(variance, 0) ** 0.5 / _SAMPLES
        red, green, blue = cv2.split(np.abs(mean))
        excess = np.maximum(np.maximum(red, green), blue) - min(4.5 * noise, 25)
        motion = np.clip(excess / _LEAST_MOTION, 0, 1).astype(np.float32)
        if motion.mean() > _CUT_SHARE:
            return None
        return np.maximum(cv2.dilate(motion, _REACH), np.float32(_STILL_WEIGHT))


def _cell_means(samples: Array) -> Array:
    return cv2.resize(samples, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA)
