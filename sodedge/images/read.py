"""Turning whatever the caller has into upright 8-bit RGB."""

import io
import os
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from sodedge.errors import ImageError, SodEdgeError
from sodedge.files import StrPath

Pixels = NDArray[np.uint8]
Color = Literal["rgb", "bgr", "rgba", "bgra"]
ImageSource = StrPath | bytes | bytearray | memoryview | Image.Image | NDArray[Any]

MAX_PIXELS = 250_000_000
IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp"})
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "TIFF")
_SIGNATURE = re.compile(rb"\xff\xd8\xff|\x89PNG|RIFF....WEBP|GIF8[79]a", re.DOTALL)
_TO_RGB = {
    ("rgb", 4): cv2.COLOR_RGBA2RGB,
    ("bgr", 3): cv2.COLOR_BGR2RGB,
    ("bgr", 4): cv2.COLOR_BGRA2RGB,
    ("rgb", 1): cv2.COLOR_GRAY2RGB,
    ("bgr", 1): cv2.COLOR_GRAY2RGB,
}
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_pillow_limit_lock = threading.Lock()


@dataclass(frozen=True)
class Photo:
    """An upright picture that shares no memory with its source."""

    rgb: Pixels
    """Height × width × 3, contiguous."""
    alpha: Pixels | None = None
    """Height × width, or None for an opaque picture."""
    icc_profile: bytes | None = None
    """The RGB colour profile that `rgb` is in, if the file has one."""

    @property
    def size_wh(self) -> tuple[int, int]:
        return self.rgb.shape[1], self.rgb.shape[0]

    def visible(self) -> Pixels:
        """The RGB pixels, white where wholly transparent: editors leave any colour there."""
        if self.alpha is None:
            return self.rgb
        return np.asarray(cv2.copyTo(self.rgb, self.alpha, np.full_like(self.rgb, 255)), np.uint8)


def read_photo(source: ImageSource, color: Color = "rgb") -> Photo:
    """Read a path, encoded bytes, a PIL image or an array, whose channels `color` describes."""
    if color not in get_args(Color):
        raise ImageError(f"color must be one of {', '.join(get_args(Color))}, got {color!r}")
    if isinstance(source, np.ndarray):
        return _from_array(_unambiguous(np.asarray(source)), color)
    if not isinstance(source, str | os.PathLike | bytes | bytearray | memoryview | Image.Image):
        raise ImageError(
            f"expected a path, bytes, a PIL image or a numpy array, got {type(source).__name__}"
        )
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the image"
    try:
        if isinstance(source, Image.Image):
            check_size(*source.size)
            return _from_pillow(_upright(source))
        if isinstance(source, str | os.PathLike):
            with open(source, "rb") as stream:
                return _decode(stream)
        return _decode(io.BufferedReader(io.BytesIO(source)))
    except UnidentifiedImageError as error:
        raise ImageError(f"{name}: not a JPEG, PNG, WebP, TIFF or BMP image") from error
    except SodEdgeError as error:
        raise ImageError(f"{name}: {error}") from error
    except MemoryError as error:
        raise ImageError(f"{name}: not enough memory to decode it") from error
    except Exception as error:  # Pillow's decoders raise many types on damaged data.
        cause = getattr(error, "strerror", None) or f"truncated or damaged ({error})"
        raise ImageError(f"{name}: {cause}") from error


def read_grey(path: StrPath) -> Pixels:
    """Read a mask or saliency map as height × width 8-bit grey; transparent counts as black."""
    photo = read_photo(path)
    grey = cv2.cvtColor(photo.rgb, cv2.COLOR_RGB2GRAY)
    return np.asarray(grey if photo.alpha is None else cv2.min(grey, photo.alpha), np.uint8)


def list_images(folder: StrPath) -> list[Path]:
    """The image files in and below a folder, sorted, without hidden files and folders."""
    return [path for path in list_files(folder) if path.suffix.lower() in IMAGE_SUFFIXES]


def list_files(folder: StrPath, on_error: Callable[[OSError], None] | None = None) -> list[Path]:
    """Like `list_images`, for any suffix. `on_error` hears of each folder that cannot be read."""
    if not Path(folder).is_dir():
        raise ImageError(f"{folder}: no such folder")
    found = []
    for parent, folders, names in os.walk(folder, onerror=on_error):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    # Reading a named pipe would wait for ever. A broken link stays, so that it gets reported.
    return sorted(path for path in found if os.path.isfile(path) or not os.path.exists(path))


def is_image(path: StrPath) -> bool:
    """Whether a file starts as a JPEG, PNG, WebP or GIF does. Camera raw files start as TIFFs."""
    with suppress(OSError), open(path, "rb") as stream:
        return _SIGNATURE.match(stream.read(12)) is not None
    return False


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ImageError(f"{width}×{height} is over the limit of {MAX_PIXELS // 10**6} megapixels")
    if width * height == 0:
        raise ImageError(f"empty: {width}×{height} pixels")


def _decode(stream: io.BufferedReader) -> Photo:
    if not stream.peek(1):
        raise ImageError("empty (0 bytes)")
    # Pillow's own size limit is lower than ours and is a global, so it is lifted only while
    # Pillow would consult it: at open, and again when loading a picture that exceeds it.
    with _pillow_limit_lock:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            image: Image.Image = Image.open(stream, formats=_FORMATS)
            check_size(*image.size)
            if limit is not None and image.width * image.height > limit:
                image.load()
        finally:
            Image.MAX_IMAGE_PIXELS = limit
    image = _upright(image)  # Frees the sideways pixels before the next copy is made.
    return _from_pillow(image)


def _upright(image: Image.Image) -> Image.Image:
    """`ImageOps.exif_transpose` also rewrites the EXIF block, and fails on many real ones."""
    image.load()  # This turns a TIFF upright by itself, and removes its tag.
    turn = None
    with suppress(Exception):  # Damaged metadata leaves the pixels usable.
        turn = _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return image if turn is None else image.transpose(turn)


def _from_pillow(image: Image.Image) -> Photo:
    profile = image.info.get("icc_profile") or None
    if image.mode == "F" or image.mode.startswith("I"):
        values = np.asarray(image)
        if image.mode != "F":
            if values.min() < 0 or values.max() > 65535:
                raise ImageError("32-bit integer pixels have no known range: save as 8 or 16 bits")
            widened_8_bits = image.mode == "I" and values.max() <= 255
            values = values.astype(np.uint8 if widened_8_bits else np.uint16)
        return _from_array(values, "rgb")
    if image.mode in ("CMYK", "LAB"):
        image = _to_srgb(image, profile)
    if profile is not None and profile[16:20] != b"RGB ":  # The header's colour-space field.
        profile = None
    if image.mode == "La":  # Pillow has no direct conversion to RGBA.
        image = image.convert("LA")
    if image.has_transparency_data:
        photo = _from_array(np.asarray(image.convert("RGBA")), "rgba")
        return Photo(photo.rgb, photo.alpha, profile)
    return Photo(np.asarray(image if image.mode == "RGB" else image.convert("RGB")), None, profile)


def _to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    converted = None
    if profile is not None and profile[16:20] == b"CMYK":
        from PIL import ImageCms

        srgb = ImageCms.createProfile("sRGB")
        with suppress(ImageCms.PyCMSError):  # A damaged profile counts as none.
            converted = ImageCms.profileToProfile(
                image, io.BytesIO(profile), srgb, outputMode="RGB"
            )
    return converted or image.convert("RGB")


def _unambiguous(array: NDArray[Any]) -> NDArray[Any]:
    """Sensors put 8, 10 or 12 bits in uint16. Read as 16, such a frame would be nearly black."""
    if array.dtype.kind == "u" and array.dtype.itemsize == 2 and 0 < array.max(initial=0) < 4096:
        raise ImageError(
            f"the range of uint16 pixels that reach only {array.max()} is ambiguous: "
            "scale them to 0 to 65535, or pass uint8"
        )
    return array


def _from_array(array: NDArray[Any], color: Color) -> Photo:
    channels = array.shape[2] if array.ndim == 3 else 1
    if array.ndim not in (2, 3) or channels not in (1, 3, 4):
        raise ImageError(
            "expected an array of height × width, or height × width × 1, 3 or 4 channels, got "
            f"shape {array.shape}; move channels last, and pass a batch one image at a time"
        )
    if color.endswith("a") and channels != 4:
        raise ImageError(f"color={color!r} needs 4 channels, got shape {array.shape}")
    check_size(array.shape[1], array.shape[0])
    pixels = _to_8_bits(array)
    if channels == 3 and pixels.strides[2] == -1:  # Copying `frame[..., ::-1]` itself is slow.
        pixels, color = pixels[..., ::-1], "bgr" if color == "rgb" else "rgb"
    conversion = _TO_RGB.get((color[:3], channels))
    rgb = pixels.copy() if conversion is None else cv2.cvtColor(pixels, conversion)
    transparent = color.endswith("a") and pixels[..., 3].min() < 255
    return Photo(np.asarray(rgb, np.uint8), pixels[..., 3].copy() if transparent else None)


def _to_8_bits(array: NDArray[Any]) -> Pixels:
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind == "u" and array.dtype.itemsize == 2:
        return np.asarray(array >> 8, np.uint8)
    if array.dtype.kind != "f":
        raise ImageError(f"the range of {array.dtype} pixels is ambiguous: pass uint8 or uint16")
    low, high = array.min(), array.max()
    if not 0 <= low <= high <= 1:
        raise ImageError(
            f"float pixels must lie in 0 to 1, got {low:g} to {high:g}: scale them, or pass uint8"
        )
    return (array.astype(np.float32) * 255 + 0.5).astype(np.uint8)
