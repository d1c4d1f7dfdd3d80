"""A classical method, with the three stages of a network."""

from pathlib import Path
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from sodedge.classical import METHODS
from sodedge.errors import SodEdgeError
from sodedge.images.read import Pixels
from sodedge.runtime.card import ModelCard
from sodedge.runtime.feed import Feed
from sodedge.vendors import require

BACKEND = "numpy"
PRECISION = "fp32"

# One working size for every photo, as for a network, so that the time does not grow with the photo
# and the thinnest still has rows of superpixels between its edges.
_FEED = Feed((224, 224), antialias=True)
_JUST_NOTICEABLE = 2.3
"""The least CIELAB distance that the eye sees."""


class ClassicalMethod:
    """`finish(infer(prepare(rgb)))` is the 8-bit saliency map at the working size."""

    def __init__(self, name: str) -> None:
        self._build_graph = require("sodedge.classical.graph", "bench").build_graph
        self._saliency = require(METHODS[name], "bench").saliency
        self._closed = False
        self.card = ModelCard(name, PRECISION, _FEED, licence="Apache-2.0")
        self.backend = BACKEND
        self.placement = "CPU"
        self.path: Path | None = None

    def prepare(self, rgb: Pixels) -> Pixels:
        return self.card.feed.resized(rgb)

    def infer(self, rgb: Pixels) -> NDArray[np.float32]:
        if self._closed:
            raise SodEdgeError("this detector is closed")
        graph = self._build_graph(rgb)
        # Each method stretches its map to the full range, which would make an object of the noise
        # in a flat frame. So the map fades out as the photo's contrast becomes too faint to see.
        visibility = min(graph.colour_distance.max() / _JUST_NOTICEABLE - 1, 1)
        if visibility <= 0:
            return np.zeros(rgb.shape[:2], np.float32)
        return np.asarray(self._saliency(graph) * visibility, np.float32)

    def finish(self, output: NDArray[np.float32]) -> Pixels:
        return cast(Pixels, cv2.convertScaleAbs(output, alpha=255))

    def close(self) -> None:
        self._closed = True
