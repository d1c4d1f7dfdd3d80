"""The main job on the real weights. benchmarks/accuracy.py runs it on all of ECSSD."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from sodedge import Detector
from sodedge.images.read import read_grey
from sodedge.runtime.formats import FORMATS

# Records every attempt to reach the network, in this process and in those forked from it.
WATCHED = """
import os, sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        os.write(2, f"NETWORK {event} {arguments}".encode())

sys.addaudithook(watch)
from sodedge.cli.main import main
main()
"""


@pytest.fixture(scope="module")
def exported(shared, tmp_path_factory):
    """Exported as a user would: outside CI, with an empty home, and cut off from the network."""
    root = tmp_path_factory.mktemp("u2netp")
    for folder in ("home", "photos"):
        (root / folder).mkdir()
    for photo in sorted((shared / "data/DUTS-TR-500/images").iterdir())[:22]:
        (root / "photos" / photo.name).symlink_to(photo)
    isolate = ["unshare", "-rn"]
    if not shutil.which("unshare") or subprocess.run([*isolate, "true"]).returncode:
        pytest.skip("needs unshare, so that nothing can leave if the opt-outs fail")
    run = subprocess.run(
        [
            *(*isolate, sys.executable, "-c", WATCHED, "export", "u2netp", "-o", root / "out"),
            *("--weights", shared / "u2netp/u2netp.pth", "--calibration", root / "photos"),
            *("--format", ",".join(FORMATS), "--precision", "fp32,int8"),
        ],
        env={"PATH": os.environ["PATH"], "HOME": str(root / "home")},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr[-2000:]
    return root, run


def test_prints_one_line_a_file(exported):
    assert [line.count("agreement") for line in exported[1].stdout.splitlines()] == [1] * 6


def test_calls_nobody_and_leaves_nothing_in_the_home_folder(exported):
    root, run = exported
    assert "NETWORK" not in run.stderr
    assert [path for path in (root / "home").rglob("*") if path.is_file()] == []


@pytest.mark.parametrize(("precision", "limit"), [("fp32", 0.005), ("int8", 0.02)])
@pytest.mark.parametrize("suffix", [entry.suffix for entry in FORMATS.values()])
def test_matches_the_authors_maps(shared, exported, suffix, precision, limit):
    detector, errors = Detector(exported[0] / "out" / f"u2netp-{precision}{suffix}"), []
    for photo in (shared / "u2netp/photos").iterdir():
        mask = detector.predict(photo).mask.astype(float)
        expected = read_grey(shared / "u2netp/expected" / f"{photo.stem}.png") / 255
        errors.append(np.abs((mask - mask.min()) / np.ptp(mask) - expected).mean())
    assert len(errors) == 6
    assert np.mean(errors) < limit
