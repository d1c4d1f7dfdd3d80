import pickle
import tracemalloc

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms

from sodedge import Saliency, SodEdgeError
from sodedge.images.read import Photo


def test_boxes_cost_nothing_of_full_size(redness, scene):
    result = redness.predict(scene((3000, 2000), (900, 900, 400)))
    tracemalloc.start()
    result.objects(), result.crop_box()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000 * 2000 / 10


def test_objects(redness, scene):
    large, small = redness.predict(
        scene((640, 320), (100, 100, 40), (450, 200, 90), (20, 300, 4))
    ).objects()
    assert large.xyxy == pytest.approx((360, 110, 540, 290), abs=10)
    assert small.xyxy == pytest.approx((60, 60, 140, 140), abs=10)
    assert large.area == pytest.approx(np.pi * 90**2, rel=0.05)
    assert 0.95 < large.score <= 1


def test_an_empty_scene(redness, scene):
    result = redness.predict(scene((1200, 600)))
    assert result.objects() == []
    assert result.crop_box(1) == (300, 0, 900, 600)
    assert result.crop_box("4:1") == (0, 150, 1200, 450)
    assert not result.cutout().any()


@pytest.mark.parametrize(
    ("discs", "left"),
    [([(200, 50, 30)], 150), ([(20, 50, 20)], 0), ([(60, 50, 20), (300, 50, 40)], 250)],
)
def test_the_crop_centres_the_main_object(redness, scene, discs, left):
    assert redness.predict(scene((400, 100), *discs)).crop_box((1, 1))[0] == pytest.approx(
        left, abs=4
    )


def test_guided_edges_follow_the_photo_and_lose_the_backgrounds_colour(redness, scene):
    rgb = scene((1203, 901), (600, 450, 300))
    truth = (rgb[..., 0] - 30.0) / 190 * 255
    small_map = cv2.resize(truth, (96, 96), interpolation=cv2.INTER_AREA).round().astype(np.uint8)
    guided, bilinear = (Saliency(Photo(rgb), small_map, edges) for edges in ("auto", "bilinear"))
    assert np.abs(guided.mask - truth).mean() < np.abs(bilinear.mask - truth).mean() / 4

    def green_spill(rgba):
        return (np.maximum(rgba[..., 1] - 40.0, 0) * rgba[..., 3]).sum()

    assert green_spill(bilinear.cutout()) < green_spill(np.dstack([rgb, bilinear.mask])) * 0.6


def test_guided_edges_keep_a_flat_areas_probability():
    noise = np.random.default_rng(0).integers(0, 256, (300, 400, 3), np.uint8)
    small_map = np.tile(np.repeat(np.uint8([60, 180]), 32), (64, 1))
    mask = Saliency(Photo(noise), small_map, "guided").mask
    assert (mask.min(), mask.max()) == (60, 180)
    assert (mask[:, :150] == 60).all()


def test_an_8_bit_sigmoid_gives_an_opaque_object(scene):
    assert (Saliency(Photo(scene((9, 9))), np.full((4, 4), 254, np.uint8)).mask == 255).all()


def test_transparency(redness, scene):
    rgb, alpha = scene((200, 100), (100, 50, 40)), np.full((100, 200), 255, np.uint8)
    alpha[:, :90], alpha[:, 110:] = 0, 128
    result = redness.predict(np.dstack([rgb, alpha]), "rgba")
    assert result.cutout()[50, [75, 100, 125], 3].tolist() == [0, 255, 128]
    assert not result.cutout()[:, :90].any()
    on_blue = result.composite("blue")
    assert on_blue.shape == rgb.shape
    assert on_blue[50, [75, 100, 125]].tolist() == [[0, 0, 255], [220, 40, 40], [110, 20, 147]]
    veil = (0, 0, 255, 100)
    expected = Image.alpha_composite(
        Image.new("RGBA", (200, 100), veil), Image.fromarray(result.cutout())
    )
    assert np.abs(result.composite(veil).astype(int) - np.asarray(expected)).max() <= 3
    assert result.crop(2)[50, 75].tolist() == [0, 0, 0, 0]


def test_an_image_background_fills_the_photo_undistorted(redness, scene, tmp_path):
    back = np.repeat(np.uint8([[10, 99, 250]]), 20, axis=1).repeat(20, axis=0)
    Image.fromarray(back).save(tmp_path / "back.png")
    result = redness.predict(scene((50, 50)))
    for background in (
        back,
        tmp_path / "back.png",
        str(tmp_path / "back.png"),
        Image.fromarray(back),
    ):
        assert (result.composite(background) == 99).all()


def test_blur_smooths_the_background_without_a_glow(redness, scene):
    rgb = scene((640, 480), (320, 240, 100))
    rgb[:, ::2, 2] += 100
    blurred = redness.predict(rgb).blur(0.03)
    assert np.array_equal(blurred[200:280, 280:360], rgb[200:280, 280:360])
    assert blurred[:80, :, 2].std() < 10
    assert blurred[240, 435, 0] < 35


def test_save_keeps_the_profile(redness, scene, tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    image = Image.fromarray(scene((64, 64), (32, 32, 20)))
    image.info["icc_profile"] = profile
    result = redness.predict(image)
    for suffix in ("png", "webp", "tif"):
        result.save(tmp_path / f"a.{suffix}")
        with Image.open(tmp_path / f"a.{suffix}") as saved:
            assert saved.info["icc_profile"] == profile
            assert np.array_equal(np.asarray(saved)[..., 3], result.mask)
    with pytest.raises(SodEdgeError, match="cannot hold transparency"):
        result.save(tmp_path / "a.jpg")


SHAPES = [
    (1, 1),
    (1, 40_000),
    (40_000, 2),
    (3, 700),
    *np.random.default_rng(0).integers(2, 500, (12, 2)).tolist(),
]


@pytest.mark.parametrize("edges", ["guided", "bilinear"])
@pytest.mark.parametrize(("height", "width"), SHAPES)
def test_properties_for_any_shape(height, width, edges):
    rng = np.random.default_rng(height)
    rgb = rng.integers(0, 256, (height, width, 3), np.uint8)
    small_map = cv2.resize(
        rng.choice(np.uint8([0, 0, 120, 255, 255]), (4, 4)), (32, 32), interpolation=0
    )
    result = Saliency(Photo(rgb.copy()), small_map, edges)
    mask, cutout, on_black = result.mask, result.cutout(), result.composite("black")
    assert np.array_equal(cutout[..., 3], mask)
    assert np.array_equal(result.binary(), mask >= 128)
    assert not cutout[mask == 0].any()
    assert np.abs(on_black - cutout[..., :3] * (mask[..., None] / 255)).max() <= 1
    for picture in (cutout[..., :3], on_black, result.blur()):
        assert np.array_equal(picture[mask == 255], rgb[mask == 255])
    assert np.array_equal(result.overlay()[mask == 0], rgb[mask == 0])
    for left, top, right, bottom in [o.xyxy for o in result.objects()] + [result.crop_box(0.7)]:
        assert 0 <= left < right <= width
        assert 0 <= top < bottom <= height
    assert np.array_equal(result.image, rgb)
    assert np.array_equal(pickle.loads(pickle.dumps(result)).cutout(), cutout)


@pytest.mark.parametrize(
    ("method", "argument"),
    [
        ("binary", 128),
        ("objects", "high"),
        ("crop", 0),
        ("crop", "wide"),
        ("crop", (1, 0)),
        ("crop", None),
        ("blur", -1),
        ("composite", "no colour"),
        ("composite", (0.5, 0.5, 0.5)),
        ("composite", None),
        ("overlay", (300, 0, 0)),
    ],
)
def test_wrong_arguments(redness, scene, method, argument):
    with pytest.raises(SodEdgeError, match="got"):
        getattr(redness.predict(scene((8, 8))), method)(argument)
