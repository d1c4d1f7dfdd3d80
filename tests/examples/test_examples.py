import os
import runpy
import shutil
import sys
import types
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sodedge import Detector
from sodedge.images.read import read_photo
from sodedge.images.resize import resize
from sodedge.images.samples import sample_paths
from sodedge.images.video import open_video, video_writer

EXAMPLES = Path(__file__).parents[2] / "examples"
COFFEE = read_photo(sample_paths()[2]).rgb


@pytest.fixture
def run(monkeypatch, capsys):
    def run_example(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr()

    return run_example


@pytest.fixture
def clip(tmp_path):
    with video_writer(tmp_path / "clip.avi", 30) as append:
        for _ in range(3):
            append(COFFEE)
    return tmp_path / "clip.avi"


def test_every_example_has_a_test():
    assert {f"test_{path.stem}" for path in EXAMPLES.glob("*.py")} <= set(globals())


def test_picamera2_loop(run, clip):
    lines = run("picamera2_loop.py", clip).out.splitlines()
    assert [line[:3] for line in lines] == ["0 (", "1 (", "2 ("]


def test_picamera2_loop_with_a_stand_in_camera(run, monkeypatch):
    class Picamera2:
        frames = iter([COFFEE[..., ::-1]])
        create_video_configuration = configure = start = __exit__ = lambda *_, **__: None

        def __enter__(self):
            return self

        def capture_array(self):
            for frame in self.frames:
                return frame
            raise KeyboardInterrupt

    monkeypatch.setitem(sys.modules, "picamera2", types.SimpleNamespace(Picamera2=Picamera2))
    box = Detector("nano").predict(COFFEE).objects()[0].xyxy
    assert run("picamera2_loop.py").out == f"0 {box}\n"


def test_jetson_camera(run, clip, tmp_path):
    run("jetson_camera.py", tmp_path / "out.mp4", "--video", clip)
    assert [frame.shape for frame in open_video(tmp_path / "out.mp4").frames] == [COFFEE.shape] * 3


def test_jetson_camera_with_a_stand_in_for_gst_launch(run, tmp_path, monkeypatch):
    rgb = resize(COFFEE, (1280, 720))
    (tmp_path / "frames").write_bytes(np.dstack([rgb[..., ::-1], rgb[..., 0] * 0]).tobytes() * 3)
    program = tmp_path / "gst-launch-1.0"
    program.write_text('#!/bin/sh\necho "GST_ARGUS: Starting"\ncat "$(dirname "$0")/frames" >&3\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    run("jetson_camera.py", tmp_path / "out.mp4")
    frames = np.array(list(open_video(tmp_path / "out.mp4").frames))
    assert len(frames) == 3
    assert frames.mean(axis=(0, 1, 2))[::-1] == pytest.approx(rgb.mean(axis=(0, 1)), abs=15)


def test_thumbnailer(run, tmp_path):
    (tmp_path / "in/sub").mkdir(parents=True)
    shutil.copy(sample_paths()[2], tmp_path / "in/sub")
    (tmp_path / "in/bad.png").touch()
    assert "bad.png: empty" in run("thumbnailer.py", tmp_path / "in", tmp_path / "out").err
    assert read_photo(tmp_path / "out/sub/coffee.jpg.webp").size_wh == (256, 256)


def test_from_rembg(run, tmp_path):
    run("from_rembg.py", sample_paths()[2], tmp_path)
    cutout, mask = (np.asarray(Image.open(tmp_path / name)) for name in ("cutout.png", "mask.png"))
    assert np.array_equal(cutout[..., 3], mask)
    assert read_photo(tmp_path / "on-white.jpg").rgb[mask == 0].mean() > 250


def test_own_model(run, small_dataset, tmp_path):
    assert (
        "red-int8.onnx: masks differ by 0.0"
        in run("own_model.py", small_dataset / "images", tmp_path).out
    )
    rgb = np.full((100, 100, 3), 90, np.uint8)
    rgb[20:60, 40:90] = (255, 30, 30)
    [found] = Detector(tmp_path / "red-int8.onnx").predict(rgb).objects()
    assert found.xyxy == pytest.approx((40, 20, 90, 60), abs=2)
