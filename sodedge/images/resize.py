"""Resizing 8-bit pictures."""

from typing import cast

import cv2

from sodedge.images.read import Pixels


def resize(pixels: Pixels, size_wh: tuple[int, int], *, antialias: bool = False) -> Pixels:
    """Resize bilinearly; with `antialias`, a large reduction averages neighbouring pixels.

    OpenCV's area filter is fast only at a ratio of exactly two, so antialiasing samples at twice
    the target size and halves that. The cost then does not grow with the photo.
    """
    width, height = size_wh
    if antialias and pixels.shape[0] * pixels.shape[1] > 9 * width * height:
        doubled = cv2.resize(pixels, (2 * width, 2 * height), interpolation=cv2.INTER_LINEAR)
        return cast(Pixels, cv2.resize(doubled, size_wh, interpolation=cv2.INTER_AREA))
    return cast(Pixels, cv2.resize(pixels, size_wh, interpolation=cv2.INTER_LINEAR))
