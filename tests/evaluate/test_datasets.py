import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from sodedge import SodEdgeError
from sodedge.evaluate.datasets import find_dataset, read_truth


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


@pytest.mark.parametrize(
    ("photos", "masks"),
    [
        ("images", "masks"),
        ("images", "ground_truth_mask"),
        ("DUTS-TE-Image", "DUTS-TE-Mask"),
        ("DUT-OMRON-image", "pixelwiseGT-new-PNG"),
        ("imgs", "gt"),
        ("Imgs", "GT"),
        ("JPEGImages", "Annotations"),
        ("images", "gt_images"),
        ("Imgs", "Imgs"),
        (".", "masks"),
        (".", "."),
    ],
)
def test_public_layouts(tmp_path, photos, masks):
    touch(tmp_path, f"{photos}/a.jpg", f"{photos}/b.1.JPG", f"{masks}/a.png", f"{masks}/b.1.png")
    touch(tmp_path, f"{photos}/._a.jpg", f"{masks}/Thumbs.db", ".old_masks/a.png", "weights/a.txt")
    dataset = find_dataset(tmp_path)
    assert [(pair.name, pair.photo, pair.mask) for pair in dataset.pairs] == [
        ("a", tmp_path / photos / "a.jpg", tmp_path / masks / "a.png"),
        ("b.1", tmp_path / photos / "b.1.JPG", tmp_path / masks / "b.1.png"),
    ]
    assert not dataset.photos_without_mask and not dataset.masks_without_photo


def test_subfolders_keep_equal_names_apart(tmp_path):
    touch(tmp_path, "images/x/1.png", "images/y/1.png", "masks/x/1.png", "masks/z/1.png")
    dataset = find_dataset(tmp_path)
    assert [pair.name for pair in dataset.pairs] == ["x/1"]
    assert dataset.photos_without_mask == [tmp_path / "images/y/1.png"]
    assert dataset.masks_without_photo == [tmp_path / "masks/z/1.png"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ([], "no such dataset folder"),
        (["images/a.jpg", "masks/b.png"], "no pair"),
        (["images/a.jpg", "images/a.png", "masks/a.png"], "share a name"),
        (["images/a.jpg", "gt/a.png", "masks/a.png"], "look like masks"),
    ],
)
def test_refusals(tmp_path, files, message):
    touch(tmp_path / "set", *files)
    with pytest.raises(SodEdgeError, match=message):
        find_dataset(tmp_path / "set")


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "P", "1"])
def test_truth_in_any_mode(tmp_path, mode):
    mask = np.uint8([[0, 255], [255, 0]])
    Image.fromarray(mask).convert(mode).save(tmp_path / "a.png")
    assert np.array_equal(read_truth(tmp_path / "a.png"), mask)


@pytest.mark.parametrize(
    ("stored", "read"), [([0, 127, 128], [0, 0, 255]), ([0, 1], [0, 255]), ([0, 0], [0, 0])]
)
def test_truth_threshold(tmp_path, stored, read):
    Image.fromarray(np.uint8([stored])).save(tmp_path / "a.png")
    assert read_truth(tmp_path / "a.png").tolist() == [read]


def test_ecssd_is_whole(shared):
    dataset = find_dataset(shared / "data" / "ECSSD")
    assert len(dataset.pairs) == 1000
    assert not dataset.photos_without_mask and not dataset.masks_without_photo


def test_importing_needs_no_extra():
    code = (
        "import sys, sodedge.evaluate.datasets, sodedge.evaluate.scores, sodedge.cli.eval\n"
        "from sodedge.classical import METHODS\n"
        "assert not {'py_sod_metrics', 'scipy', 'skimage', 'matplotlib'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
