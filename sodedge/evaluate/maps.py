"""Where the maps to score come from: a detector, or a folder."""

import math
from collections.abc import Callable
from pathlib import Path

from sodedge.detect.detector import Detector
from sodedge.errors import ImageError, SodEdgeError
from sodedge.evaluate.datasets import Pair, by_name
from sodedge.files import StrPath
from sodedge.images.read import Pixels, list_images, read_grey


def detector_maps(detector: Detector) -> Callable[[Pair], Pixels]:
    """The detector's masks, as it delivers them."""

    def predict(pair: Pair) -> Pixels:
        saliency = detector.predict(pair.photo).mask
        (height, width), (mask_height, mask_width) = saliency.shape, read_grey(pair.mask).shape
        # A mask may be a scaled copy. One of another shape was drawn on another picture, most
        # often on the photo before its EXIF rotation.
        if not math.isclose(width / height, mask_width / mask_height, rel_tol=0.05):
            raise ImageError(
                f"{pair.mask} is {mask_width}×{mask_height} but its photo, upright, is "
                f"{width}×{height}"
            )
        return saliency

    return predict


def ready_maps(folder: StrPath) -> Callable[[Pair], Pixels]:
    """The maps in a folder, each named as its photo is, in any image format."""
    paths = by_name(list_images(folder), Path(folder))
    if not paths:
        raise SodEdgeError(f"{folder} holds no maps: expected images named as the photos are")

    def read(pair: Pair) -> Pixels:
        if pair.name not in paths:
            raise ImageError(f"{folder} has no map named {pair.name}")
        return read_grey(paths[pair.name])

    return read
