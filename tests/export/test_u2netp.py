"""The main job on the real weights. benchmarks/accuracy.py runs it on all of ECSSD."""

import numpy as np
import pytest

from sodedge import Detector
from sodedge.images.read import read_grey
from sodedge.runtime.formats import FORMATS


def test_prints_one_line_a_file(u2netp_export):
    assert [line.count("agreement") for line in u2netp_export[1].stdout.splitlines()] == [1] * 9


def test_calls_nobody_and_leaves_nothing_in_the_home_folder(u2netp_export):
    root, run = u2netp_export
    assert "NETWORK" not in run.stderr
    assert [path for path in (root / "home").rglob("*") if path.is_file()] == []


@pytest.mark.parametrize(("precision", "limit"), [("fp32", 0.005), ("fp16", 0.005), ("int8", 0.02)])
@pytest.mark.parametrize("suffix", [entry.suffix for entry in FORMATS.values()])
def test_matches_the_authors_maps(shared, u2netp_export, suffix, precision, limit):
    detector, errors = Detector(u2netp_export[0] / "out" / f"u2netp-{precision}{suffix}"), []
    for photo in (shared / "u2netp/photos").iterdir():
        mask = detector.predict(photo).mask.astype(float)
        expected = read_grey(shared / "u2netp/expected" / f"{photo.stem}.png") / 255
        errors.append(np.abs((mask - mask.min()) / np.ptp(mask) - expected).mean())
    assert len(errors) == 6
    assert np.mean(errors) < limit
