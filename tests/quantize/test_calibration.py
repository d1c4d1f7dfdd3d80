import shutil

import pytest

from sodedge import SodEdgeError
from sodedge.quantize.calibration import choose_photos
from sodedge.runtime.feed import Feed

FEED = Feed((32, 32))


def contents(photos):
    return {photo.tobytes() for photo in photos}


def test_copies_and_bad_files_never_reach_the_check(small_dataset, tmp_path):
    for folder in ("a", "copy of a"):
        shutil.copytree(small_dataset / "images", tmp_path / folder)
    (tmp_path / "broken.jpg").write_bytes(b"")
    photos = choose_photos(tmp_path, FEED)
    assert (len(photos.calibration), len(photos.held_out)) == (29, 11)
    assert not contents(photos.calibration) & contents(photos.held_out)


def test_a_datasets_masks_are_not_photos(small_dataset):
    whole, images = (choose_photos(f, FEED) for f in (small_dataset, small_dataset / "images"))
    assert contents(whole.calibration) == contents(images.calibration)


def test_named_photos_calibrate_and_others_check(small_dataset):
    photos = choose_photos(small_dataset, FEED, ["1.jpg", "2.jpg"])
    assert (len(photos.calibration), len(photos.held_out)) == (2, 24)
    assert not contents(photos.calibration) & contents(photos.held_out)
    with pytest.raises(SodEdgeError, match=r"lacks 1 of the recipe's photos: none\.jpg"):
        choose_photos(small_dataset, FEED, ["none.jpg"])


def test_too_few_photos(tmp_path):
    with pytest.raises(SodEdgeError, match="0 distinct readable photos"):
        choose_photos(tmp_path, FEED)
