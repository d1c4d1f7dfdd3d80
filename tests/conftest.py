import os
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from sodedge.cli.main import main
from sodedge.images.samples import sample_paths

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
