import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from sodedge.cli.main import main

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
