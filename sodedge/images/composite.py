"""Backgrounds, and laying an object over one."""

import os
from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import cast

import cv2
import numpy as np
from PIL import ImageColor

from sodedge.errors import ImageError
from sodedge.images.edges import weighted_blur
from sodedge.images.grid import Array, local_range
from sodedge.images.read import ImageSource, Photo, Pixels, read_photo
from sodedge.images.resize import resize

Paint = str | Sequence[int]
"""A CSS colour such as "white" or "#00ff0080", or (red, green, blue[, alpha]) in 0 to 255."""
Background = Paint | ImageSource | Photo

_STRIP_PIXELS = 60_000
"""Temporary arrays of this size stay in the cache."""


def parse_color(color: Paint) -> tuple[int, int, int, int]:
    try:
        values = ImageColor.getrgb(color) if isinstance(color, str) else tuple(color)
    except (ValueError, TypeError):
        values = ()
    if len(values) not in (3, 4) or not all(
        isinstance(value, Integral) and 0 <= value <= 255 for value in values
    ):
        raise ImageError(
            f'expected a colour such as "white", "#00ff00" or (0, 255, 0), got {color!r}'
        )
    red, green, blue, alpha = (*map(int, values), 255)[:4]
    return red, green, blue, alpha


def read_background(background: Background) -> Photo:
    """A colour becomes a picture of one pixel. An array's fourth channel is its transparency."""
    if isinstance(background, Photo):
        return background
    if isinstance(background, np.ndarray) and background.ndim > 1:
        return read_photo(background, "rgba" if background.shape[2:] == (4,) else "rgb")
    if isinstance(background, str | tuple | list | np.ndarray):
        try:
            color = parse_color(cast(Paint, background))
            return read_photo(np.array([[color]], np.uint8), "rgba")
        except ImageError as error:
            if not isinstance(background, str):
                raise
            if not os.path.exists(background):
                raise ImageError(f"{error}, which is not an image file either") from None
    return read_photo(cast(ImageSource, background))


def cover(pixels: Pixels, size_wh: tuple[int, int]) -> Pixels:
    """A new array of `size_wh`: the picture scaled to fill it, and cropped about its centre."""
    height, width = pixels.shape[:2]
    if (width, height) == (1, 1):
        return np.repeat(np.repeat(pixels, size_wh[0], axis=1), size_wh[1], axis=0)
    scale = min(width / size_wh[0], height / size_wh[1])
    kept_w, kept_h = (max(1, round(side * scale)) for side in size_wh)
    top, left = (height - kept_h) // 2, (width - kept_w) // 2
    return resize(pixels[top : top + kept_h, left : left + kept_w], size_wh, antialias=True)


def blurred_background(rgb: Pixels, small_map: Pixels, strength: float) -> Pixels:
    """The photo blurred by a deviation of `strength` × its mean side, leaving out the object.

    Blurring the object too would surround it with a glow of its own colour.
    """
    height, width = rgb.shape[:2]
    deviation = strength * (height * width) ** 0.5
    # Reduced until the deviation is about three pixels, the blur is cheap and still smooth.
    shrink = max(1.0, deviation / 3)
    size_wh = max(1, round(width / shrink)), max(1, round(height / shrink))
    behind = resize(~local_range(small_map, 2)[1], size_wh)
    radius = max(1, round(deviation / shrink))
    small = weighted_blur(resize(rgb, size_wh, antialias=True), behind, radius, passes=3)
    return resize(small, (width, height))


def blend(front: Array, alpha: Array, back: Array) -> None:
    """Lay `front` over `back`, in place. Both are RGB; `alpha` is the front's opacity."""
    for part in _visible_strips(alpha):
        share: Array = cv2.cvtColor(alpha[part], cv2.COLOR_GRAY2RGB)
        kept = cv2.multiply(back[part], ~share, scale=1 / 255)
        cv2.add(cv2.multiply(front[part], share, scale=1 / 255), kept, back[part])


def blend_translucent(front: Array, alpha: Array, back: Array, back_alpha: Array) -> Array:
    """`blend` for a background with transparency of its own. Returns RGBA."""
    total = cv2.add(alpha, cv2.multiply(back_alpha, ~alpha, scale=1 / 255))
    blend(front, cv2.divide(alpha, total, scale=255), back)
    return with_alpha(back, total)


def with_alpha(rgb: Array, alpha: Array) -> Array:
    """RGBA that is black where it is wholly transparent, so that nothing removed stays hidden."""
    rgba = np.zeros((*alpha.shape, 4), np.uint8)
    for part in _visible_strips(alpha):
        strip = cv2.cvtColor(rgb[part], cv2.COLOR_RGB2RGBA)
        cv2.copyTo(cv2.insertChannel(alpha[part], strip, 3), alpha[part], rgba[part])
    return rgba


def _visible_strips(alpha: Array) -> Iterator[tuple[slice, slice]]:
    rows = max(1, _STRIP_PIXELS // alpha.shape[1])
    for top in range(0, alpha.shape[0], rows):
        left, _, width, _ = cv2.boundingRect(alpha[top : top + rows])
        if width:
            yield slice(top, top + rows), slice(left, left + width)
