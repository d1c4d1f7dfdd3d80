import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from sodedge.cli.main import main
from sodedge.images.samples import sample_paths
from sodedge.runtime.formats import FORMATS

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def shared():
    """The folder of outside test data. `.ci/run` sets SODEDGE_NO_SKIPS, so it cannot be missed."""
    folder = Path(os.environ.get("SODEDGE_TEST_DATA", ROOT.parent / "shared"))
    if not (folder / "data").is_dir():
        pytest.skip(f"no test data at {folder}: set SODEDGE_TEST_DATA")
    return folder.resolve()


@pytest.fixture(scope="session")
def sodedge():
    """Run the command line in this process: `sodedge("predict", path, ..., status=0)`."""

    def run(*arguments, status=0):
        result = CliRunner().invoke(main, [str(a) for a in arguments], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("SODEDGE_NO_SKIPS"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def small_dataset(tmp_path_factory):
    """40 pairs that need no outside data: a red disc on a crop of a sample photo."""
    root, rng = tmp_path_factory.mktemp("discs"), np.random.default_rng(0)
    photos = [np.asarray(Image.open(path)) for path in sample_paths()]
    for folder in ("images", "masks"):
        (root / folder).mkdir()
    for index in range(40):
        top, left = rng.integers(0, 200, 2)
        photo = photos[index % 4][top : top + 72, left : left + 96] // 2
        rows, columns = np.ogrid[:72, :96]
        disc = np.hypot(rows - rng.integers(20, 52), columns - rng.integers(24, 72)) < rng.integers(
            12, 24
        )
        photo[disc] = (255, rng.integers(60), rng.integers(60))
        Image.fromarray(photo).save(root / "images" / f"{index}.jpg", quality=95)
        Image.fromarray(disc).save(root / "masks" / f"{index}.png")
    return root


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


@pytest.fixture(scope="session")
def u2netp_export(shared, tmp_path_factory):
    """Nine files, exported as a user would: outside CI, with an empty home and no network."""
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
            *("--format", ",".join(FORMATS), "--precision", "fp32,fp16,int8"),
        ],
        env={"PATH": os.environ["PATH"], "HOME": str(root / "home")},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr[-2000:]
    return root, run
