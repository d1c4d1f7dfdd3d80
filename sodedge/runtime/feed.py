"""How a photo becomes a network's input, and how its output is read."""

from dataclasses import dataclass
from typing import Literal, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from sodedge.images.normalization import IMAGENET_MEAN, IMAGENET_STD
from sodedge.images.read import Pixels


@dataclass(frozen=True)
class Feed:
    """The steps outside the graph. The defaults are plain RGB pixels in, probabilities out."""

    size_wh: tuple[int, int]
    layout: Literal["nhwc", "nchw"] = "nhwc"
    antialias: bool = False
    peak_scale: bool = False
    """Brighten the resized photo until its largest value is 255, as U²-Net was trained."""
    mean: tuple[float, float, float] | None = None
    """If set, the input is (pixel / 255 - mean) / std, and otherwise the pixel itself."""
    std: tuple[float, float, float] = (1.0, 1.0, 1.0)
    output: Literal["probability", "logit"] = "probability"
    output_index: int = 0

    def __post_init__(self) -> None:
        if self.layout not in ("nhwc", "nchw") or self.output not in ("probability", "logit"):
            raise ValueError(f"unknown layout or output: {self.layout!r}, {self.output!r}")

    @property
    def shape(self) -> tuple[int, int, int, int]:
        width, height = self.size_wh
        return (1, height, width, 3) if self.layout == "nhwc" else (1, 3, height, width)

    @property
    def takes_plain_pixels(self) -> bool:
        return self.layout == "nhwc" and self.mean is None and not self.peak_scale

    def resized(self, rgb: Pixels) -> Pixels:
        """The same bytes on every CPU.

        OpenCV's usual bilinear filter rounds differently on Arm and on x86, and an INT8 network
        magnifies that one grey level into a visibly different mask.
        """
        width, height = self.size_wh
        if rgb.shape[0] * rgb.shape[1] <= 9 * width * height:
            # The filter is so much faster on four channels that padding a small photo pays.
            padded = cast(Pixels, cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA))
            return cast(Pixels, cv2.cvtColor(_bilinear(padded, self.size_wh), cv2.COLOR_RGBA2RGB))
        if self.antialias:
            rgb = _bilinear(rgb, (2 * width, 2 * height))  # Halving it then averages four pixels.
        return _bilinear(rgb, self.size_wh)

    def tensor(self, rgb: Pixels) -> NDArray[np.float32]:
        """The float input, of `shape`, for an RGB photo of any size."""
        pixels = self.resized(rgb)
        values = pixels.astype(np.float32)[None]
        if self.peak_scale:
            values *= np.float32(255 / max(int(pixels.max()), 1))
        if self.mean is not None:
            values -= np.array(self.mean, np.float32) * 255
            values /= np.array(self.std, np.float32) * 255
        return (
            values if self.layout == "nhwc" else np.ascontiguousarray(values.transpose(0, 3, 1, 2))
        )


def _bilinear(pixels: Pixels, size_wh: tuple[int, int]) -> Pixels:
    return cast(Pixels, cv2.resize(pixels, size_wh, interpolation=cv2.INTER_LINEAR_EXACT))


PRESETS = {
    "u2net": Feed((320, 320), "nchw", peak_scale=True, mean=IMAGENET_MEAN, std=IMAGENET_STD),
    "cpd": Feed(
        (352, 352), "nchw", mean=IMAGENET_MEAN, std=IMAGENET_STD, output="logit", output_index=-1
    ),
    "student": Feed((256, 256), antialias=True),  # For when a compiler has dropped the card.
}
"""Feeds for files without a model card. A file's own static size and layout take precedence."""
