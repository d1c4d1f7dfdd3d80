"""Writing pictures."""

import io
import struct
import zlib
from pathlib import Path
from typing import Any

import cv2
from PIL import Image

from sodedge.errors import ImageError
from sodedge.files import StrPath, write_atomic
from sodedge.images.read import IMAGE_SUFFIXES, Pixels

SUFFIXES_WITH_ALPHA = (".png", ".webp", ".tif", ".tiff")
_PNG_HEADER_BYTES = 33
_PNG_MAX_SIDE = 1_000_000
_QUALITY = 95


def write_image(
    path: StrPath, pixels: Pixels, icc_profile: bytes | None = None, comment: bytes = b""
) -> None:
    """Write grey, RGB or RGBA pixels in the format that the suffix names.

    Only colour pictures get `icc_profile`. PNG, JPEG and WebP files hold `comment` verbatim.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in IMAGE_SUFFIXES:
        raise ImageError(f"{path}: an image file ends in {', '.join(sorted(IMAGE_SUFFIXES))}")
    if pixels.shape[2:] == (4,) and suffix not in SUFFIXES_WITH_ALPHA:
        raise ImageError(f"{path}: {suffix} cannot hold transparency: use .png, .webp or .tif")
    profile = icc_profile if pixels.ndim == 3 else None
    try:
        if suffix == ".png":
            encoded = _png(pixels, profile, comment)
        else:
            encoded = _other_format(pixels, suffix, profile, comment)
    except (OSError, ValueError) as error:
        height, width = pixels.shape[:2]
        raise ImageError(f"{path}: cannot encode {width}×{height} pixels: {error}") from error
    write_atomic(path, encoded)


def _png(pixels: Pixels, profile: bytes | None, comment: bytes) -> bytes:
    """OpenCV encodes twice as fast as Pillow, but before 4.12 it writes no metadata."""
    if max(pixels.shape) > _PNG_MAX_SIDE:
        raise ValueError(f"a side of a PNG is limited to {_PNG_MAX_SIDE:,}: use .tif")
    if pixels.ndim == 3:
        order = cv2.COLOR_RGB2BGR if pixels.shape[2] == 3 else cv2.COLOR_RGBA2BGRA
        encoded = cv2.imencode(".png", cv2.cvtColor(pixels, order))[1].data
    else:
        encoded = cv2.imencode(".png", pixels)[1].data
    chunks = [b"tEXtComment\0" + comment] if comment else []
    if profile is not None:
        chunks.append(b"iCCPICC profile\0\0" + zlib.compress(profile))
    framed = [struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks]
    return b"".join([encoded[:_PNG_HEADER_BYTES], *framed, encoded[_PNG_HEADER_BYTES:]])


def _other_format(pixels: Pixels, suffix: str, profile: bytes | None, comment: bytes) -> bytes:
    name = Image.registered_extensions()[suffix]
    exif = Image.Exif()
    exif[0x010E] = comment  # ImageDescription, since WebP has no comment of its own.
    options: dict[str, dict[str, Any]] = {
        "JPEG": {"quality": _QUALITY, "comment": comment},
        "WEBP": {"quality": _QUALITY, "exif": exif if comment else b""},
        "TIFF": {"compression": "tiff_lzw"},
    }
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, name, icc_profile=profile, **options.get(name, {}))
    return stream.getvalue()
