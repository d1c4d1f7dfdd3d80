import json
import sys

import numpy as np
import pytest

from sodedge import Detector, DeviceError, MissingDependencyError
from sodedge.runtime import litert_interpreter
from sodedge.runtime.openvino_backend import core
from sodedge.vendors import require
from sodedge.weights import shipped_file


@pytest.fixture
def without(monkeypatch):
    def hide(*packages):
        core.cache_clear()
        for name in [*packages, *(n for n in sys.modules if n.partition(".")[0] in packages)]:
            monkeypatch.setitem(sys.modules, name, None)

    return hide


@pytest.mark.parametrize(
    ("backend", "package", "advice"),
    [
        ("onnxruntime", "onnxruntime", 'pip install ".[onnx]"'),
        ("openvino", "openvino", 'pip install ".[openvino]"'),
        ("litert", "ai_edge_litert", "pip install ai-edge-litert"),
    ],
)
def test_a_missing_runtime_says_what_to_install(backend, package, advice, without):
    without(package)
    with pytest.raises(MissingDependencyError) as raised:
        Detector("nano", backend)
    assert advice in str(raised.value)
    assert Detector("nano", threads=1).backend != backend


def test_the_plain_install_runs_the_students_and_names_the_extras(without):
    without("onnxruntime", "openvino")
    assert Detector(threads=1).backend == "litert"
    with pytest.raises(MissingDependencyError, match=r"\[onnx\]"):
        Detector(shipped_file("nano", "int8", ".onnx"))
    with pytest.raises(DeviceError, match=r"(?s)\[onnx\].*\[openvino\].*delegate"):
        Detector(device="npu")


def test_a_runtime_that_does_not_load_points_to_the_diagnosis(tmp_path, monkeypatch):
    (tmp_path / "broken_runtime.py").write_text("raise ImportError('libcudnn.so.8 is missing')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(MissingDependencyError, match=r"libcudnn.*sodedge devices"):
        require("broken_runtime", "onnx")


def test_tflite_runtime_with_numpy_2_is_not_blamed_on_the_model(monkeypatch):
    monkeypatch.setattr(litert_interpreter, "is_installed", lambda name: name == "tflite_runtime")
    monkeypatch.setattr(np, "__version__", "2.0.0")
    with pytest.raises(MissingDependencyError, match="numpy<2"):
        Detector("nano", "litert")


def test_importing_sodedge_loads_no_runtime(python):
    loaded = json.loads(python("import json, sys, sodedge; print(json.dumps(list(sys.modules)))"))
    assert not {"onnxruntime", "openvino", "ai_edge_litert", "torch"} & set(loaded)
