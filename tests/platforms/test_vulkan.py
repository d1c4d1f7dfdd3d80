"""LiteRT's GPU path, on Mesa's software Vulkan driver."""

import json
import subprocess
import sys

import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils

from sodedge.images.samples import sample_paths
from sodedge.runtime.checksum import seal
from sodedge.weights import SHIPPED, shipped_file


@pytest.fixture
def lavapipe(installs, tmp_path):
    # Only the loader: the folder's other libraries would replace the system's.
    (tmp_path / "libvulkan.so.1").symlink_to(installs / "lavapipe/lib/libvulkan.so.1")
    return {
        "LD_LIBRARY_PATH": str(tmp_path),
        "VK_DRIVER_FILES": str(next(installs.glob("lavapipe/share/vulkan/icd.d/lvp_icd*.json"))),
        "MESA_SHADER_CACHE_DIR": str(installs / "shaders"),
        "PYTHONPATH": str(installs / "installed"),
    }


def command(environment, folder, *arguments):
    return subprocess.run(
        [sys.executable, "-m", "sodedge", *arguments],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
    )


def predict(environment, folder, *arguments):
    photo = sample_paths()[0]
    return command(environment, folder, "predict", photo, "-o", "m.png", "--device=gpu", *arguments)


def test_the_students_run_wholly_on_the_gpu_path(installs, lavapipe, elsewhere):
    detectors = [
        {"model": model, "backend": "litert", "device": "gpu", "precision": "fp16"}
        for model in SHIPPED
    ]
    facts = elsewhere(
        [sys.executable], lavapipe, detectors, package=installs / "installed", photos=4, limit=0.005
    )
    for placement in facts["placements"]:
        assert placement.startswith("GPU path, emulated on the CPU by llvmpipe")


def test_a_software_driver_that_nobody_chose_is_refused(installs, lavapipe, tmp_path):
    del lavapipe["VK_DRIVER_FILES"]
    done = predict(lavapipe | {"XDG_DATA_DIRS": str(installs / "lavapipe/share")}, tmp_path)
    assert done.returncode == 1
    assert "only the software driver llvmpipe" in done.stderr


def test_one_operator_left_on_the_cpu_is_refused(lavapipe, tmp_path):
    model = flatbuffer_utils.read_model(str(shipped_file("nano", "fp16", ".tflite")))
    code = schema.OperatorCodeT()
    code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.ZEROS_LIKE
    model.operatorCodes.append(code)
    graph, unsupported = model.subgraphs[0], schema.OperatorT()
    unsupported.opcodeIndex = len(model.operatorCodes) - 1
    unsupported.inputs, unsupported.outputs = graph.outputs, [len(graph.tensors)]
    graph.tensors.append(graph.tensors[graph.outputs[0]])
    graph.operators.append(unsupported)
    graph.outputs, model.signatureDefs = unsupported.outputs, None
    flatbuffer_utils.write_model(model, str(tmp_path / "partial.tflite"))
    seal(tmp_path / "partial.tflite")
    assert predict(lavapipe, tmp_path, "--model=partial.tflite", "--device=cpu").returncode == 0
    done = predict(lavapipe, tmp_path, "--model=partial.tflite")
    assert done.returncode == 1
    assert "cannot run all of partial.tflite" in done.stderr


def test_devices_names_the_adapter(lavapipe, tmp_path):
    backends = json.loads(command(lavapipe, tmp_path, "devices", "--json").stdout)["backends"]
    litert = next(backend for backend in backends if backend["name"] == "litert")
    gpu = next(device for device in litert["devices"] if device["name"] == "gpu")
    assert gpu["usable"]
    assert "llvmpipe" in gpu["description"]
