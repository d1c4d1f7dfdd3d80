"""Delegates, in the real interpreter. tests/platforms has the GPU."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from sodedge import Detector, DeviceError, SodEdgeError
from sodedge.images.samples import sample_paths
from sodedge.runtime import litert_backend
from sodedge.runtime.selection import select
from sodedge.weights import shipped_file


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("delegate") / "libnpu.so.1"
    source = Path(__file__).with_name("delegate.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", path, source], check=True)
    return str(path)


def test_a_delegate_that_takes_the_whole_graph_is_reported(library):
    with Detector("nano", device=library, threads=1) as detector:
        assert (detector.backend, detector.precision) == ("litert", "int8")
        assert detector.device == "delegate libnpu.so.1"
        assert detector.predict(sample_paths()[0]).mask.shape == (512, 512)


def test_npu_means_the_option_or_a_known_delegate(library, monkeypatch):
    options = {"delegate": library}
    path = shipped_file("nano", "int8", ".tflite")
    assert Detector(path, device="npu", options=options).device == "delegate libnpu.so.1"
    assert select("nano", "auto", "auto", "npu", options) == (path, "litert")
    monkeypatch.setattr(litert_backend, "NPU_DELEGATES", ("libabsent.so", library))
    assert Detector("nano", device="npu").device == "delegate libnpu.so.1"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"leave": "1"}, r"leaves 1 \w+ of nano-int8.tflite on the CPU"),
        ({"leave": 10_000}, r"leaves \d+ CONV_2D"),
        ({"absent": "true"}, "no device on the bus"),
    ],
)
def test_a_delegate_that_leaves_work_to_the_cpu_is_refused(options, cause, library):
    with pytest.raises(DeviceError, match=cause):
        Detector("nano", device=library, options=options, threads=1)


@pytest.mark.parametrize("name", ["libabsent.so.1", "libm.so.6"])
def test_a_library_that_is_no_delegate_is_refused(name):
    with pytest.raises(DeviceError, match="does not load as a LiteRT delegate"):
        Detector("nano", device=name)


def test_the_vx_delegate_gets_a_cache_file(library, tmp_path):
    vx = shutil.copy(library, tmp_path / "libvx_delegate.so")
    Detector("nano", device=str(vx), cache_dir=tmp_path / "engines", threads=1)
    assert len(list(tmp_path.glob("engines/*/graph.nb"))) == 1


def test_without_a_vulkan_driver_there_is_no_gpu(python, tmp_path):
    program = """
import sodedge
try:
    sodedge.Detector("nano", "litert", "gpu")
except sodedge.DeviceError as error:
    print(error)
"""
    printed = python(program, environment=os.environ | {"VK_DRIVER_FILES": str(tmp_path / "none")})
    assert printed.startswith("LiteRT finds no GPU: install")


@pytest.mark.parametrize(
    ("device", "options"),
    [("cpu", {"a": "1"}), ("gpu", {"a": "1"}), ("gpu", {"enforce_f32": "perhaps"})],
)
def test_options_that_nothing_would_read_are_refused(device, options):
    with pytest.raises(SodEdgeError, match="takes"):
        Detector("nano", "litert", device, options=options)
