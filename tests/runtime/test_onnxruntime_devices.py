"""A stand-in plays NVIDIA's providers, as their source has them, over a real CPU session."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from sodedge import Detector, DeviceError, ModelError, SodEdgeError
from sodedge.runtime.backend import Settings
from sodedge.runtime.card import ModelCard
from sodedge.runtime.feed import Feed
from sodedge.runtime.model import RuntimeModel
from sodedge.runtime.onnxruntime_providers import CPU, CUDA, TENSORRT, onnxruntime

CARD = ModelCard("tiny", "fp16", Feed((8, 8)))


class Board:
    def __init__(self):
        self.loads, self.runs_on, self.dla_cores = {TENSORRT, CUDA}, None, 2
        self.asked = {}


@pytest.fixture
def board(monkeypatch):
    ort, board = onnxruntime(), Board()
    real = ort.InferenceSession

    class Session(real):
        def __init__(self, path, options, providers, **others):
            self.names = [name for name, _ in providers if name in board.loads] + [CPU]
            if providers[0][0] != CPU:
                assert options.get_session_config_entry("session.disable_cpu_ep_fallback") == "1"
                options.add_session_config_entry("session.disable_cpu_ep_fallback", "0")
                board.asked = dict(providers)
            if TENSORRT in self.names:
                trt = board.asked[TENSORRT]
                on_dla = trt["trt_dla_enable"] == "True" and board.dla_cores
                core = int(trt.get("trt_dla_core", 0))
                suffix = f"_dlacore{core if core < board.dla_cores else 0}" if on_dla else ""
                Path(trt["trt_engine_cache_path"], f"TRTKernel_0_fp16{suffix}_sm87.engine").touch()
            super().__init__(path, options, [CPU], **others)

        def get_providers(self):
            return self.names

        def end_profiling(self):
            trace = Path(super().end_profiling())
            trace.write_text(trace.read_text().replace(CPU, board.runs_on or self.names[0]))
            return str(trace)

    monkeypatch.setattr(ort, "InferenceSession", Session)
    monkeypatch.setattr(ort, "get_available_providers", lambda: [TENSORRT, CUDA, CPU])
    return board


@pytest.mark.parametrize("device", ["gpu", "npu", "cuda", "QNNExecutionProvider"])
def test_a_provider_that_the_build_lacks_is_refused(device):
    with pytest.raises(DeviceError, match=f"no provider for '{device}', only .*{CPU}"):
        Detector("nano", "onnxruntime", device)


def test_the_real_runtime_may_not_fall_back_to_the_cpu(tiny_onnx):
    """The one other provider of the CPU wheel loads, and takes none of our operators."""
    with pytest.raises(DeviceError, match="fallback to CPU"):
        Detector(tiny_onnx(card=CARD), device="AzureExecutionProvider", threads=1)


def test_auto_takes_tensorrt_in_fp16(board, tmp_path):
    detector = Detector("nano", device="gpu", threads=1)
    assert (detector.backend, detector.precision) == ("onnxruntime", "fp16")
    assert detector.device == TENSORRT
    assert list(board.asked) == [TENSORRT, CUDA]
    assert board.asked[TENSORRT]["trt_engine_cache_enable"] == "True"
    assert len(list(tmp_path.glob("cache/sodedge/engines/*/*.engine"))) == 1
    assert detector.predict(np.zeros((9, 7, 3), np.uint8)).mask.shape == (9, 7)


@pytest.mark.parametrize(
    ("stored", "asked", "flags"),
    [
        ("fp32", "auto", ("False", "False")),
        ("fp32", "fp16", ("True", "False")),
        ("fp16", "auto", ("True", "False")),
        ("fp16", "fp32", ("False", "False")),
        ("int8", "auto", ("True", "True")),
    ],
)
def test_the_card_sets_tensorrts_flags(stored, asked, flags, board, tiny_onnx):
    path = tiny_onnx(card=replace(CARD, precision=stored, target="jetson"))
    RuntimeModel(path, "onnxruntime", Settings(1, "tensorrt", precision=asked))
    options = board.asked[TENSORRT]
    assert (options["trt_fp16_enable"], options["trt_int8_enable"]) == flags


def test_the_cpus_int8_is_refused(board):
    with pytest.raises(DeviceError, match="--target jetson"):
        Detector("nano", device="gpu", precision="int8")


def test_options_reach_the_provider_and_win(board, tiny_onnx):
    options = {"device_id": 1, "trt_fp16_enable": "false"}
    Detector(tiny_onnx(card=CARD), device="gpu", options=options, threads=1)
    assert board.asked[TENSORRT]["trt_fp16_enable"] == "false"
    assert board.asked[CUDA] == {"device_id": "1"}


def test_gpu_may_be_cuda_and_says_so_but_tensorrt_may_not(board, tiny_onnx):
    board.loads = {CUDA}
    assert Detector(tiny_onnx(card=CARD), device="gpu", threads=1).device == CUDA
    with pytest.raises(DeviceError, match="did not load"):
        Detector(tiny_onnx(card=CARD), device="tensorrt", threads=1)


@pytest.mark.parametrize(
    ("device", "loads", "runs_on", "cause"),
    [
        ("gpu", set(), None, "did not load"),
        ("gpu", {TENSORRT, CUDA}, CPU, f"on {CPU}"),
        ("npu", {TENSORRT, CUDA}, CUDA, f"on {CUDA}"),
    ],
)
def test_a_silent_fall_back_is_refused(device, loads, runs_on, cause, board, tiny_onnx):
    board.loads, board.runs_on = loads, runs_on
    with pytest.raises(DeviceError, match=cause):
        Detector(tiny_onnx(card=CARD), device=device, threads=1)


def test_the_dla_is_confirmed_from_the_engine(board, tiny_onnx, tmp_path):
    path = tiny_onnx(card=CARD)
    assert "DLA core 1" in Detector(path, device="npu", options={"trt_dla_core": "1"}).device
    with pytest.raises(DeviceError, match="no engine for DLA core 2"):
        Detector(path, device="npu", options={"trt_dla_core": "2"})
    board.dla_cores = 0
    with pytest.raises(DeviceError, match="no engine for DLA core 0"):
        Detector(path, device="npu")
    with pytest.raises(DeviceError, match="use fp16"):
        Detector(tiny_onnx(card=replace(CARD, precision="int8", target="jetson")), device="dla")


def test_engines_are_reused_only_for_the_same_weights_and_options(board, tiny_onnx, tmp_path):
    def folder(gain, **options):
        path = tiny_onnx(card=CARD, gains=(gain,))
        Detector(path, device="gpu", options=options, cache_dir=tmp_path / "mine", threads=1)
        return Path(board.asked[TENSORRT]["trt_engine_cache_path"])

    assert folder(0.1).parent == tmp_path / "mine"
    assert folder(0.1) == folder(0.1)
    assert len({folder(0.1), folder(0.2), folder(0.1, device_id=1)}) == 3


def test_a_bad_file_or_cache_is_not_blamed_on_the_device(board, tiny_onnx, tmp_path):
    (tmp_path / "bad.onnx").write_text(json.dumps({"not": "a model"}))
    with pytest.raises(ModelError, match="damaged"):
        Detector(tmp_path / "bad.onnx", device="gpu")
    with pytest.raises(SodEdgeError, match="another cache_dir"):
        Detector(tiny_onnx(card=CARD), device="gpu", cache_dir=tmp_path / "bad.onnx")
