"""The result of a prediction."""

from functools import cached_property

import numpy as np

from sodedge.images.read import Photo, Pixels
from sodedge.images.resize import resize


class Saliency:
    def __init__(self, photo: Photo, small_map: Pixels) -> None:
        self._photo, self._map = photo, small_map

    @cached_property
    def mask(self) -> Pixels:
        """Height × width of the upright input, 255 = salient."""
        return resize(self._map, self._photo.size_wh)

    def cutout(self) -> Pixels:
        return np.dstack([self._photo.rgb, self.mask])
