"""The pictures that `sodedge predict` can write, and the facts that it can print."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from sodedge.detect.saliency import BLUR_STRENGTH, Edges, Saliency
from sodedge.images.composite import read_background
from sodedge.images.read import Photo, Pixels


@dataclass(frozen=True)
class Rendering:
    """Which picture to make of each result, and how."""

    output: str = "mask"
    edges: Edges = "auto"
    threshold: float = 0.5
    background: Photo = field(default_factory=lambda: read_background("white"))
    blur: float = BLUR_STRENGTH
    aspect: float = 1.0

    @property
    def transparent(self) -> bool:
        """Whether an opaque photo gives an RGBA picture."""
        translucent_back = self.output == "composite" and self.background.alpha is not None
        return self.output == "cutout" or translucent_back

    def picture(self, result: Saliency) -> Pixels:
        return OUTPUTS[self.output](result, self)

    def facts(self, result: Saliency) -> dict[str, Any]:
        objects = [
            {"xyxy": found.xyxy, "area": found.area, "score": round(found.score, 4)}
            for found in result.objects(self.threshold)
        ]
        return {"size_wh": result.size_wh, "objects": objects, "crop": result.crop_box(self.aspect)}


def _boxes(result: Saliency, how: Rendering) -> Pixels:
    canvas, thickness = result.image.copy(), max(1, min(result.size_wh) // 200)
    for found in result.objects(how.threshold):
        left, top, right, bottom = found.xyxy
        cv2.rectangle(canvas, (left, top), (right - 1, bottom - 1), (255, 0, 0), thickness)
    return canvas


OUTPUTS: dict[str, Callable[[Saliency, Rendering], Pixels]] = {
    "mask": lambda result, how: result.mask,
    "binary": lambda result, how: result.binary(how.threshold) * np.uint8(255),
    "cutout": lambda result, how: result.cutout(),
    "composite": lambda result, how: result.composite(how.background),
    "blur": lambda result, how: result.blur(how.blur),
    "overlay": lambda result, how: result.overlay(),
    "boxes": _boxes,
    "crop": lambda result, how: result.crop(how.aspect),
}
