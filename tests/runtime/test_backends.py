"""What holds on the CPU in every backend."""

import os
import zlib
from itertools import combinations

import numpy as np
import pytest

from sodedge import Detector, ModelError, SodEdgeError
from sodedge.images.read import read_photo
from sodedge.images.samples import sample_paths
from sodedge.runtime.backend import Settings
from sodedge.runtime.card import ModelCard
from sodedge.runtime.feed import Feed
from sodedge.runtime.model import RuntimeModel
from sodedge.runtime.profiling import profile_operators
from sodedge.runtime.selection import BACKENDS, select
from sodedge.weights import SHIPPED


def nano(backend):
    return RuntimeModel(*select("nano", backend, "int8", "cpu"), Settings(1))


def masks(model, backend, precision):
    detector = Detector(model, backend, precision=precision, threads=1)
    return np.concatenate([detector.predict(path).mask.ravel() / 255 for path in sample_paths()])


@pytest.mark.parametrize("model", SHIPPED)
def test_every_backend_gives_the_same_mask(model):
    """Each format is quantized by itself, so INT8 is held to export's limit from the float mask."""
    floats = [masks(model, backend, "fp16") for backend in BACKENDS]
    assert floats[0].std() > 0.2
    for one, other in combinations(floats, 2):
        assert np.abs(one - other).mean() < 0.001
    differences = {b: np.abs(masks(model, b, "int8") - floats[0]).mean() for b in BACKENDS}
    assert max(differences.values()) < 0.02, differences


def test_the_feed_resizes_to_the_same_bytes_on_every_cpu():
    """This checksum is also that of OpenCV's Arm kernels."""
    photo = np.random.default_rng(0).integers(0, 256, (480, 640, 3), dtype=np.uint8)
    assert zlib.crc32(Feed((224, 224)).resized(photo)) == 0xDB9DEB69


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_output_outlives_the_next_call(backend):
    model = nano(backend)
    first, second = (model.prepare(read_photo(path).rgb) for path in sample_paths()[:2])
    output = model.infer(first)
    kept = output.copy()
    assert not np.array_equal(model.infer(second), kept)
    assert np.array_equal(output, kept)
    model.close()
    with pytest.raises(SodEdgeError, match="closed"):
        model.infer(first)


def test_placement_on_the_cpu():
    assert {backend: nano(backend).placement for backend in BACKENDS} == {
        "litert": "CPU (XNNPACK)",
        "openvino": "CPU",
        "onnxruntime": "CPUExecutionProvider",
    }


def test_threads_follow_the_affinity_mask(python):
    program = """
import os
from sodedge import Detector
from sodedge.vendors import require

def threads():
    return len(os.listdir("/proc/self/task"))

require("onnxruntime", "onnx"), require("ai_edge_litert.interpreter", "litert")
kept = [Detector("nano", "onnxruntime", threads=1)]  # The first session starts helper threads.
for backend in ("litert", "onnxruntime"):
    before = threads()
    kept.append(Detector("nano", backend))
    print(threads() - before + 1)
compiled = Detector("nano", "openvino").engine._loaded._request.get_compiled_model()
print(compiled.get_property("INFERENCE_NUM_THREADS"))
"""
    cpus = sorted(os.sched_getaffinity(0))
    for allowed in (cpus[-1:], cpus[:2]):
        litert, onnxruntime, openvino = python(
            program, prefix=["taskset", "-c", ",".join(map(str, allowed))]
        ).split()
        assert int(litert) == int(onnxruntime) == len(allowed)
        assert 1 <= int(openvino) <= len(allowed)  # It counts two hyper-threads as one core.


@pytest.mark.parametrize("backend", ["onnxruntime", "openvino"])
def test_the_u2net_preset_gives_the_authors_map(backend, shared):
    folder = shared / "u2netp"
    photo = min((folder / "photos").iterdir())
    expected = read_photo(next((folder / "expected").glob(f"{photo.stem}.*"))).rgb[..., 0] / 255
    detector = Detector(folder / "u2netp.onnx", backend, preset="u2net", threads=1)
    mask = detector.predict(photo, edges="bilinear").mask.astype(float)
    assert np.abs((mask - mask.min()) / np.ptp(mask) - expected).mean() < 0.005


@pytest.mark.parametrize("backend", ["onnxruntime", "openvino"])
@pytest.mark.parametrize("shape", [(1, 3, 8, 12), (1, 8, 12, 3), ("n", 3, "h", "w")])
def test_presets_feed_as_documented(backend, shape, tiny_onnx):
    path, grey = tiny_onnx(shape, gains=(0.25, -1)), np.full((5, 7, 3), 51, np.uint8)
    mean, std = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
    expected = {
        "u2net": ((1 - mean) / std).mean() * 0.25,
        "cpd": 1 / (1 + np.exp(((0.2 - mean) / std).mean())),
        "student": 1.0,
    }
    for preset, value in expected.items():
        found = RuntimeModel(path, backend, Settings(1), preset).probabilities(grey)
        assert found == pytest.approx(np.full_like(found, value), abs=1e-4)
        assert found.shape == (8, 12) or shape[0] == "n"


def test_a_file_without_a_card_needs_a_known_preset(tiny_onnx):
    with pytest.raises(ModelError, match=r"preset.*u2net"):
        Detector(tiny_onnx())
    with pytest.raises(SodEdgeError, match="preset must be one of"):
        Detector(tiny_onnx(), preset="unet")


def test_the_card_wins_over_a_preset_and_masks_are_not_stretched(tiny_onnx):
    path = tiny_onnx(card=ModelCard("tiny", "fp32", Feed((8, 8))))
    photo = np.repeat(np.arange(20, 84, dtype=np.uint8), 3).reshape(8, 8, 3)
    mask = Detector(path, preset="u2net", threads=1).predict(photo).mask
    assert np.array_equal(mask, photo[..., 0])


@pytest.mark.parametrize("backend", ["onnxruntime", "openvino"])
def test_profiling_names_each_operator_once(backend):
    model = nano(backend)
    tensor = model.prepare(read_photo(sample_paths()[0]).rgb)
    once, thrice = (profile_operators(model.path, backend, Settings(1), tensor, n) for n in (1, 3))
    assert len({operator.name for operator in thrice}) == len(thrice)
    assert sum("Conv" in operator.kind for operator in thrice) > 20
    convolutions = [[o.name for o in times if "Conv" in o.kind] for times in (once, thrice)]
    assert convolutions[0] == convolutions[1]
    assert min(operator.milliseconds for operator in thrice) >= 0


def test_litert_says_that_it_has_no_profiler():
    with pytest.raises(SodEdgeError, match="no operator profiler"):
        profile_operators(nano("litert").path, "litert", Settings(1), np.zeros(1), 1)
