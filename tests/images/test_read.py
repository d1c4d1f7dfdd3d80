import io
import os
import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms

from sodedge import ImageError
from sodedge.images.read import list_images, read_grey, read_photo
from sodedge.images.samples import sample_paths

CLEAN = np.asarray(Image.open(sample_paths()[2]).resize((96, 64)))
GREY = np.asarray(Image.fromarray(CLEAN).convert("L"))
FORMATS = ["JPEG", "PNG", "WEBP", "TIFF", "BMP"]
STORED_FOR_ORIENTATION = {
    1: CLEAN,
    2: CLEAN[:, ::-1],
    3: CLEAN[::-1, ::-1],
    4: CLEAN[::-1],
    5: CLEAN.transpose(1, 0, 2),
    6: np.rot90(CLEAN),
    7: CLEAN[::-1, ::-1].transpose(1, 0, 2),
    8: np.rot90(CLEAN, -1),
}


def encode(image, kind, **options):
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    stream = io.BytesIO()
    image.save(
        stream,
        kind,
        **{"quality": 100, "subsampling": 0} if kind == "JPEG" else {},
        lossless=True,
        **options,
    )
    return stream.getvalue()


def error_of(photo, expected=CLEAN):
    expected = np.dstack([expected] * 3) if expected.ndim == 2 else expected
    assert photo.rgb.shape == expected.shape
    assert photo.rgb.dtype == np.uint8
    assert photo.rgb.flags.c_contiguous
    return np.abs(photo.rgb.astype(int) - expected).mean()


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_from_every_kind_of_source(kind, tmp_path):
    data = encode(CLEAN, kind)
    path = tmp_path / "wrong suffix.txt"
    path.write_bytes(data)
    for source in (
        data,
        bytearray(data),
        memoryview(data),
        path,
        str(path),
        Image.open(io.BytesIO(data)),
    ):
        assert error_of(read_photo(source)) < 1
    assert error_of(read_photo(data, "bgr")) < 1, "color describes arrays only"


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", STORED_FOR_ORIENTATION)
def test_exif_orientations(kind, orientation, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = tmp_path / "photo"
    path.write_bytes(encode(STORED_FOR_ORIENTATION[orientation], kind, exif=exif))
    assert error_of(read_photo(path)) < 1
    with Image.open(io.BytesIO(path.read_bytes())) as image:
        for _ in range(2):
            assert error_of(read_photo(image)) < 1


@pytest.mark.filterwarnings("ignore:.*EXIF")
@pytest.mark.parametrize("exif", [b"Exif\0\0garbage", b"Exif\0\0II*\0\xff\xff\xff\x7f"])
@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_damaged_exif_leaves_the_pixels_usable(kind, exif):
    assert error_of(read_photo(encode(CLEAN, kind, exif=exif))) < 1


@pytest.mark.parametrize(
    ("mode", "kind", "expected", "tolerance"),
    [
        ("L", "JPEG", GREY, 1),
        ("LA", "PNG", GREY, 0),
        ("RGBA", "WEBP", CLEAN, 0),
        ("CMYK", "JPEG", CLEAN, 1),
        ("CMYK", "TIFF", CLEAN, 0),
        ("LAB", "TIFF", CLEAN, 2),
    ],
)
def test_modes_in_files(mode, kind, expected, tolerance):
    photo = read_photo(encode(Image.fromarray(CLEAN).convert(mode), kind))
    assert error_of(photo, expected) <= tolerance
    assert photo.alpha is None


@pytest.mark.parametrize("mode", ["YCbCr", "HSV", "RGBX", "I"])
def test_modes_of_pil_images(mode):
    photo = read_photo(Image.fromarray(CLEAN).convert(mode))
    assert error_of(photo, GREY if mode == "I" else CLEAN) < 2


@pytest.mark.parametrize(("straight", "premultiplied"), [("RGBA", "RGBa"), ("LA", "La")])
def test_premultiplied_pil_images(straight, premultiplied):
    image = Image.fromarray(CLEAN).convert(straight)
    image.putalpha(128)
    photo = read_photo(image.convert(premultiplied))
    assert error_of(photo, CLEAN if straight == "RGBA" else GREY) < 2
    assert (photo.alpha == 128).all()


def test_palette_with_a_transparent_entry():
    image = Image.fromarray(CLEAN).quantize(255)
    photo = read_photo(encode(image, "PNG", transparency=3))
    assert error_of(photo) < 4
    assert np.array_equal(photo.alpha == 0, np.asarray(image) == 3)


def test_one_bit():
    assert error_of(read_photo(encode(GREY > 99, "PNG")), (GREY > 99) * 255) == 0


@pytest.mark.parametrize("suffix", [".png", ".tif", ".pnm"])
@pytest.mark.parametrize("pixels", [CLEAN, GREY], ids=["colour", "grey"])
def test_16_bit_files(suffix, pixels):
    wide = pixels.astype(np.uint16) * 257
    data = cv2.imencode(suffix, wide[..., ::-1] if wide.ndim == 3 else wide)[1].tobytes()
    assert error_of(read_photo(data), pixels) == 0


def test_only_an_rgb_profile_is_kept():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    assert read_photo(encode(CLEAN, "JPEG", icc_profile=profile)).icc_profile == profile
    damaged = profile[:16] + b"CMYK" + bytes(60)
    photo = read_photo(encode(Image.fromarray(CLEAN).convert("CMYK"), "TIFF", icc_profile=damaged))
    assert photo.icc_profile is None
    assert error_of(photo) == 0


def test_what_is_hidden_under_transparency_is_not_seen():
    alpha = np.where(GREY > 99, 255, 0).astype(np.uint8)
    seen = read_photo(np.dstack([CLEAN, alpha]), "rgba").visible()
    assert (seen[alpha == 0] == 255).all()
    assert np.array_equal(seen[alpha > 0], CLEAN[alpha > 0])
    assert np.array_equal(read_grey(Image.fromarray(np.dstack([GREY * 0 + 255, alpha]))), alpha)


PADDING = np.zeros(GREY.shape, np.uint8)
ARRAYS = {
    "rgb": (CLEAN, "rgb"),
    "bgr": (CLEAN[..., ::-1].copy(), "bgr"),
    "reversed view as bgr": (CLEAN.copy()[..., ::-1], "bgr"),
    "reversed view as rgb": (CLEAN[..., ::-1].copy()[..., ::-1], "rgb"),
    "rgbx": (np.dstack([CLEAN, PADDING]), "rgb"),
    "bgrx": (np.dstack([CLEAN[..., ::-1], PADDING]), "bgr"),
    "opaque bgra": (np.dstack([CLEAN[..., ::-1], ~PADDING]), "bgra"),
    "three of four": (np.dstack([CLEAN, PADDING])[..., :3], "rgb"),
    "three of four, reversed": (np.dstack([CLEAN[..., ::-1], PADDING])[..., 2::-1], "rgb"),
    "fortran": (np.asfortranarray(CLEAN[..., ::-1]), "bgr"),
    "planar": (CLEAN.transpose(2, 0, 1).copy().transpose(1, 2, 0), "rgb"),
    "padded rows": (np.pad(CLEAN[..., ::-1], ((0, 0), (0, 5), (0, 0)))[:, :-5], "bgr"),
    "flipped": (CLEAN[::-1, ::-1, ::-1].copy()[::-1, ::-1], "bgr"),
    "strided": (CLEAN.repeat(2, 0).repeat(2, 1)[::2, ::2], "rgb"),
    "uint16": (CLEAN.astype(np.uint16) * 257, "rgb"),
    "big-endian": ((CLEAN.astype(np.uint16) * 256).astype(">u2"), "rgb"),
    "float16": ((CLEAN / 255).astype(np.float16), "rgb"),
    "float64": (CLEAN / 255, "rgb"),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_arrays_are_read_and_copied(name):
    array, color = ARRAYS[name]
    photo = read_photo(array, color)
    assert error_of(photo) == 0
    assert photo.alpha is None
    assert not np.shares_memory(photo.rgb, array)


def test_grey_arrays():
    for array in (GREY, GREY[..., None], np.broadcast_to(GREY[..., None], CLEAN.shape)):
        assert error_of(read_photo(array, "bgr"), GREY) == 0


@pytest.mark.parametrize(
    ("source", "color", "cause"),
    [
        (CLEAN.transpose(2, 0, 1), "rgb", "channels last"),
        (CLEAN[None], "rgb", "batch"),
        (CLEAN[..., :2], "rgb", "shape"),
        (CLEAN.ravel(), "rgb", "shape"),
        (CLEAN[:0], "rgb", "empty"),
        (CLEAN, "rgba", "4 channels"),
        (CLEAN, "yuv", "color must be"),
        (CLEAN.astype(np.float32), "rgb", "0 to 1"),
        (CLEAN * np.nan, "rgb", "0 to 1"),
        (CLEAN.astype(np.int64), "rgb", "ambiguous"),
        (CLEAN.astype(np.uint16) * 4, "rgb", "ambiguous"),
        (GREY > 9, "rgb", "ambiguous"),
        (np.broadcast_to(np.uint8(0), (16000, 16000, 3)), "rgb", "250 megapixels"),
        (None, "rgb", "NoneType"),
        (CLEAN.tolist(), "rgb", "list"),
        (b"", "rgb", "empty"),
        (b"<html></html>", "rgb", "not a JPEG"),
        ("absent.jpg", "rgb", "absent.jpg: No such file"),
        (".", "rgb", "directory"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(source, color, cause):
    with pytest.raises(ImageError, match=cause):
        read_photo(source, color)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", FORMATS)
def test_truncated_files_are_refused_and_damaged_ones_never_crash(kind):
    data, rng = encode(CLEAN, kind), np.random.default_rng(0)
    for share in (0.01, 0.5, 0.9):
        with pytest.raises(ImageError, match="truncated"):
            read_photo(data[: int(len(data) * share)])
    for _ in range(20):
        damaged = np.frombuffer(data, np.uint8).copy()
        damaged[rng.integers(30, len(data), 5)] = rng.integers(0, 256, 5)
        try:
            assert read_photo(damaged.tobytes()).rgb.shape[2] == 3
        except ImageError as error:
            assert str(error).startswith("the image: ")


def test_the_size_is_judged_from_the_header():
    data, limit = encode(GREY, "PNG"), Image.MAX_IMAGE_PIXELS
    header = b"IHDR" + struct.pack(">II", 16000, 16000) + data[24:29]
    with pytest.raises(ImageError, match="16000×16000 is over the limit of 250 megapixels"):
        read_photo(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    assert limit == Image.MAX_IMAGE_PIXELS


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", FORMATS)
def test_pillows_lower_limit_does_not_apply(kind, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert error_of(read_photo(encode(CLEAN, kind))) < 1


def test_listing(tmp_path):
    for name in ("b.JPG", "a/c.png", ".hidden.png", ".git/d.png", "notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    os.mkfifo(tmp_path / "pipe.png")
    assert list_images(tmp_path) == [tmp_path / "a/c.png", tmp_path / "b.JPG"]
