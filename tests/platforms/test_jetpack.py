"""JetPack's Python and package versions, on this machine's CPU."""

import re
import subprocess
from pathlib import Path

import pytest

from sodedge.weights import SHIPPED

ROOT = Path(__file__).parents[2]
DESCRIBE = (
    "import cv2, numpy, onnxruntime\n"
    "for module in cv2, numpy, onnxruntime: print(module.__file__, module.__version__)"
)


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def board(installs, tmp_path_factory):
    """An environment after the documented install, and what it had before."""
    folder = tmp_path_factory.mktemp("jetson")
    output(installs / "jetpack/bin/python", "-m", "venv", "--system-site-packages", folder)
    before = output(folder / "bin/python", "-c", DESCRIBE)
    page = (ROOT / "docs/jetson.md").read_text()
    install = re.search(r"## Install\n.*?```sh\n(.*?)```", page, re.DOTALL)[1]
    output("bash", "-ec", f'source "$0/bin/activate"\n{install}', folder, cwd=ROOT)
    return folder, before


def test_the_install_leaves_numpy_cv2_and_onnxruntime_alone(board):
    folder, before = board
    assert output(folder / "bin/python", "-c", DESCRIBE) == before


def test_the_shipped_models_run(board, elsewhere):
    detectors = [
        {"model": model, "backend": backend, "precision": precision}
        for model in SHIPPED
        for backend in ("litert", "onnxruntime")
        for precision in ("int8", "fp16")
    ]
    # These releases have other INT8 kernels, so the limit is the one that export sets for INT8.
    facts = elsewhere(
        [board[0] / "bin/python"], {}, detectors, package=board[0], photos=4, limit=0.02
    )
    assert facts["python"].startswith("3.10.")
    assert facts["versions"] == {
        "numpy": "1.23.5",
        "onnxruntime": "1.17.3",
        "tflite_runtime": "2.14.0",
    }


def test_the_commands_work(board, tmp_path):
    sodedge, photo = board[0] / "bin/sodedge", ROOT / "sodedge/images/samples/coffee.jpg"
    listing = output(sodedge, "devices")
    assert "onnxruntime 1.17.3" in listing
    assert "litert 2.14.0" in listing
    assert "No problems found" in listing
    output(sodedge, "predict", photo, "-o", tmp_path / "mask.png")
    assert (tmp_path / "mask.png").exists()


@pytest.mark.parametrize(
    ("device", "cause"), [("gpu", "onnxruntime-gpu"), ("azure", "fallback to CPU EP")]
)
def test_old_runtimes_do_not_fall_back_to_the_cpu(device, cause, board, tmp_path):
    photo = ROOT / "sodedge/images/samples/coffee.jpg"
    done = subprocess.run(
        [board[0] / "bin/sodedge", "predict", photo, "-o", tmp_path, "--device", device],
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr.rpartition("Error: ")[2]
    assert not list(tmp_path.iterdir())
