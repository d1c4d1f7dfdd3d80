import json
from importlib import metadata

import pytest

from sodedge.images.samples import sample_paths
from sodedge.runtime import inventory
from sodedge.runtime.selection import BACKENDS


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder of packages that come before the installed ones."""
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path


@pytest.fixture
def only(monkeypatch):
    """Each probe is a process: a test pays only for those that it needs."""
    return lambda *names: monkeypatch.setattr(
        inventory, "BACKENDS", {name: BACKENDS[name] for name in names}
    )


def add_wheel(site, name):
    folder = site / f"{name.replace('-', '_')}-1.0.dist-info"
    folder.mkdir()
    (folder / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")


def test_it_lists_every_backend_with_its_version_and_cpu(sodedge):
    found = json.loads(sodedge("devices", "--json").stdout)
    assert found["problems"] == []
    assert {backend["name"]: backend["version"] for backend in found["backends"]} == {
        "litert": metadata.version("ai-edge-litert"),
        "openvino": metadata.version("openvino"),
        "onnxruntime": metadata.version("onnxruntime"),
    }
    for backend in found["backends"]:
        assert (backend["devices"][0]["name"], backend["devices"][0]["usable"]) == ("cpu", True)


@pytest.mark.parametrize(
    ("source", "diagnosis"),
    [
        ("import signal; signal.raise_signal(signal.SIGILL)", "(Illegal instruction) on import"),
        ("import os; print('noise', end=''); os._exit(3)", "(exit status 3) on import"),
        ("raise ImportError('libcudnn.so.8 is missing')", "libcudnn.so.8"),
        ("", "does not load (AttributeError"),
    ],
)
def test_a_broken_runtime_is_diagnosed(source, diagnosis, sodedge, site, only):
    only("onnxruntime")
    (site / "onnxruntime.py").write_text(source)
    text = sodedge("devices").stdout
    assert "onnxruntime is broken" in text
    assert diagnosis in text.partition("Problems:")[2]


def test_a_runtime_that_hangs_is_diagnosed(sodedge, site, only, monkeypatch):
    only("onnxruntime")
    monkeypatch.setattr(inventory, "PROBE_SECONDS", 1)
    (site / "onnxruntime.py").write_text("import time; time.sleep(60)")
    assert "onnxruntime hangs" in sodedge("devices").stdout


def test_a_missing_backend_says_how_to_get_it(sodedge, only, monkeypatch):
    only("openvino")
    monkeypatch.setitem(inventory.sys.modules, "openvino", None)
    text = sodedge("devices").stdout
    assert 'pip install ".[openvino]"' in text
    assert "No problems found" in text


@pytest.mark.parametrize(
    ("wheel", "diagnosis"),
    [
        ("onnxruntime-gpu", "pip uninstall onnxruntime onnxruntime-gpu"),
        ("tflite-runtime", 'pip install "numpy<2"'),
        ("onnxruntime-extensions", "No problems found"),
    ],
)
def test_packages_that_break_each_other_are_diagnosed(wheel, diagnosis, sodedge, site, only):
    only()
    add_wheel(site, wheel)
    assert diagnosis in sodedge("devices").stdout


def test_the_opencv_wheel_on_a_jetson_is_diagnosed(sodedge, tmp_path, only, monkeypatch):
    only()
    monkeypatch.setattr(inventory, "JETPACK_RELEASE", tmp_path)
    assert "hides JetPack's own cv2" in sodedge("devices").stdout


def test_an_absent_device_is_status_1_and_no_output(sodedge, tmp_path):
    output = tmp_path / "mask.png"
    result = sodedge("predict", sample_paths()[0], "-o", output, "--device", "NPU.7", status=1)
    assert all(f"{name}: " in result.stderr for name in BACKENDS)
    assert not output.exists()
