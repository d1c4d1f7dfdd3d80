"""The plain install, from a built wheel, in a new environment outside the checkout."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sodedge import Detector
from sodedge.images.samples import sample_paths

ROOT = Path(__file__).parent.parent
HEAVY = {"torch", "onnxruntime", "openvino", "ai_edge_litert", "scipy", "matplotlib"}


def run(*command, status=0, cwd=None):
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd)
    assert done.returncode == status, done.stderr[-2000:]
    return done


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    root = tmp_path_factory.mktemp("install")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", root, ROOT)
    run(sys.executable, "-m", "venv", root / "env")
    run(root / "env/bin/pip", "install", *root.glob("*.whl"))
    return root


def test_sizes(installed):
    (wheel,) = installed.glob("*.whl")
    assert wheel.stat().st_size < 60e6
    files = [path for path in (installed / "env").rglob("*") if not path.is_symlink()]
    assert sum(path.stat().st_size for path in files) < 440e6
    assert not any(path.name == "torch" and path.parent.name == "site-packages" for path in files)


def test_cuts_out_a_photo_and_runs_a_benchmark(installed, tmp_path):
    command, photo = installed / "env/bin/sodedge", sample_paths()[2]
    run(command, "predict", photo, "-o", "cutout.png", "--output", "cutout", cwd=tmp_path)
    alpha = np.asarray(Image.open(tmp_path / "cutout.png"))[..., 3]
    assert np.abs(alpha / 255 - Detector().predict(photo).mask / 255).mean() < 0.02
    run(command, "bench", "--model", "nano", "-o", "results", cwd=tmp_path)
    rows = json.loads((tmp_path / "results/results.json").read_text())["rows"]
    assert {row["backend"] for row in rows if row["status"] == "ok"} == {"litert"}


@pytest.mark.parametrize(
    ("arguments", "extra"),
    [
        (["export", "nano", "-o", "out"], "export"),
        (
            [
                "quantize",
                ROOT / "sodedge/weights/nano-fp16.onnx",
                "--calibration",
                ROOT,
                "-o",
                "a.onnx",
            ],
            "export",
        ),
        (["train", ROOT / "export/nano.toml"], "train"),
        (["eval", ROOT], "eval"),
        (["predict", sample_paths()[0], "-o", "a.png", "--model", "rbd"], "bench"),
        (["predict", sample_paths()[0], "-o", "a.png", "--backend", "onnxruntime"], "onnx"),
    ],
)
def test_names_the_missing_extra(installed, tmp_path, arguments, extra):
    error = run(installed / "env/bin/sodedge", *arguments, status=1, cwd=tmp_path).stderr
    assert f'".[{extra}]"' in error
    assert "Traceback" not in error


def test_help_loads_no_runtime():
    imports = run(sys.executable, "-X", "importtime", "-m", "sodedge", "--help").stderr
    loaded = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert "sodedge" in loaded
    assert not HEAVY & loaded
