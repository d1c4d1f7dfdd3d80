"""A stand-in plays Intel's GPU and NPU plugins, over the real CPU plugin."""

from types import SimpleNamespace

import pytest

from sodedge import Detector, DeviceError
from sodedge.runtime import openvino_backend
from sodedge.runtime.backend import Settings
from sodedge.runtime.card import ModelCard
from sodedge.runtime.feed import Feed
from sodedge.runtime.model import RuntimeModel

CARD = ModelCard("tiny", "fp16", Feed((8, 8)))


class Laptop:
    available_devices = ("CPU", "GPU.0", "GPU.1", "NPU")

    def __init__(self, core):
        self.core, self.read_model, self.runs_on = core, core.read_model, None

    def get_property(self, device, name):
        return {"FULL_DEVICE_NAME": f"Intel {device}"}[name]

    def compile_model(self, model, device, config):
        self.config = config
        caching = {"CACHE_DIR": config["CACHE_DIR"], "INFERENCE_NUM_THREADS": 1}
        compiled = self.core.compile_model(model, "CPU", caching)
        where = self.runs_on or (device if device == "NPU" else [device])  # The NPU gives a string.
        return SimpleNamespace(
            inputs=compiled.inputs,
            outputs=compiled.outputs,
            create_infer_request=compiled.create_infer_request,
            get_property={"EXECUTION_DEVICES": where}.get,
        )


@pytest.fixture
def laptop(monkeypatch):
    laptop = Laptop(openvino_backend.core())
    monkeypatch.setattr(openvino_backend, "core", lambda: laptop)
    return laptop


@pytest.mark.parametrize(
    ("device", "fix"),
    [
        ("GPU.7", "OpenCL driver"),
        ("NPU.7", "NPU driver"),
        ("AUTO", "may run on the CPU"),
        ("HETERO:GPU,CPU", "may run on the CPU"),
        ("tpu", "name one of those"),
    ],
)
def test_an_absent_device_is_refused(device, fix):
    with pytest.raises(DeviceError, match=f"no device '{device}', only CPU.*{fix}"):
        Detector("nano", "openvino", device)


def test_options_reach_the_real_plugin_as_strings(tiny_onnx):
    path = tiny_onnx(card=CARD)
    detector = Detector(path, "openvino", options={"PERF_COUNT": "YES"}, threads=1)
    assert detector.engine._loaded._request.get_compiled_model().get_property("PERF_COUNT")
    with pytest.raises(DeviceError, match="NO_SUCH_OPTION"):
        Detector(path, "openvino", options={"NO_SUCH_OPTION": "1"}, threads=1)


@pytest.mark.parametrize(("device", "name"), [("gpu", "GPU.0"), ("GPU.1", "GPU.1"), ("npu", "NPU")])
def test_an_accelerator_is_named_and_cached(device, name, laptop, tiny_onnx, tmp_path):
    detector = Detector(tiny_onnx(card=CARD), device=device, cache_dir=tmp_path / "engines")
    assert (detector.backend, detector.device) == ("openvino", f"{name} (Intel {name})")
    assert set(laptop.config) == {"PERFORMANCE_HINT", "CACHE_DIR"}
    assert list(tmp_path.glob("engines/*/*.blob"))


def test_auto_gives_an_accelerator_the_fp16_student(laptop):
    detector = Detector("nano", device="npu")
    assert (detector.backend, detector.precision) == ("openvino", "fp16")


def test_fp32_is_honoured_or_refused(laptop, tiny_onnx):
    RuntimeModel(tiny_onnx(card=CARD), "openvino", Settings(1, "gpu", precision="fp32"))
    assert laptop.config["INFERENCE_PRECISION_HINT"] == "f32"
    with pytest.raises(DeviceError, match="16 bits"):
        RuntimeModel(tiny_onnx(card=CARD), "openvino", Settings(1, "npu", precision="fp32"))


def test_a_share_for_the_cpu_is_refused(laptop, tiny_onnx):
    laptop.runs_on = ["GPU.0", "CPU"]
    with pytest.raises(DeviceError, match=r"on GPU\.0,CPU"):
        Detector(tiny_onnx(card=CARD), device="gpu")
