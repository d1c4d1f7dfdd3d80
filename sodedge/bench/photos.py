"""The photos that are timed, and the small copies of photos and masks that results keep."""

import base64
import io

import numpy as np
from PIL import Image, ImageOps

from sodedge.images.read import Pixels, read_photo
from sodedge.images.samples import sample_paths

_THUMBNAIL_WH = (128, 96)


def sample_photos(size_wh: tuple[int, int]) -> list[Pixels]:
    """The built-in photos, each cropped to the shape of `size_wh` and resized to it."""
    photos = [Image.fromarray(read_photo(path).rgb) for path in sample_paths()]
    return [np.array(ImageOps.fit(photo, size_wh)) for photo in photos]


def thumbnail(pixels: Pixels) -> str:
    """Base64 of a small JPEG for a photo, or a small PNG for a mask."""
    image, buffer = Image.fromarray(pixels), io.BytesIO()
    image.thumbnail(_THUMBNAIL_WH)
    image.save(buffer, "JPEG" if pixels.ndim == 3 else "PNG")
    return base64.b64encode(buffer.getvalue()).decode()
