"""Tries one backend's devices: `python -m sodedge.runtime.probe BACKEND`.

It runs in a process of its own, since a runtime may crash. Each finding is a line of JSON, written
at once, so that a crash loses only those after it.
"""

import json
import sys
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

from sodedge.errors import DeviceError, SodEdgeError
from sodedge.runtime import litert_backend, onnxruntime_providers, openvino_backend
from sodedge.runtime.backend import Settings, one_line
from sodedge.runtime.litert_interpreter import NPU_DELEGATES, interpreter_module
from sodedge.runtime.selection import BACKENDS
from sodedge.vendors import require
from sodedge.weights import shipped_file

MARK = "sodedge-probe "
"""Tells our lines from what a runtime prints."""
Findings = Iterator[dict[str, Any]]


def _device(name: str, description: str, usable: bool = True) -> dict[str, Any]:
    return {"device": {"name": name, "usable": usable, "description": description}}


def _loading_nano(backend: str, device: str) -> dict[str, Any]:
    entry = BACKENDS[backend]
    path = shipped_file("nano", "fp16", entry.shipped_suffix)
    try:
        with closing(entry.load(path, Settings(1, device))) as loaded:
            return _device(device, loaded.placement)
    except DeviceError as error:
        return _device(device, str(error), usable=False)


def _litert() -> Findings:
    litert = interpreter_module()
    yield {"version": sys.modules[litert.__package__].__version__}
    yield _loading_nano("litert", "cpu")
    yield _loading_nano("litert", "gpu")
    for library in NPU_DELEGATES:
        with suppress(DeviceError):
            litert_backend.find_device(library)
            try:
                litert.load_delegate(library)
                yield _device(library, "NPU delegate")
            except ValueError:
                yield _device(library, "installed, but it finds no device", usable=False)


def _openvino() -> Findings:
    yield {"version": require("openvino", "openvino").get_version().partition("-")[0]}
    core = openvino_backend.core()
    for name in core.available_devices:
        description = core.get_property(name, "FULL_DEVICE_NAME").strip()
        yield _device("cpu" if name == "CPU" else name, description)


def _onnxruntime() -> Findings:
    """A provider is listed whether or not its libraries are there, so each is loaded."""
    ort = onnxruntime_providers.onnxruntime()
    yield {"version": ort.__version__}
    yield _loading_nano("onnxruntime", "cpu")
    one_node = require("onnxruntime.datasets", "onnx").get_example("sigmoid.onnx")
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    for name in ort.get_available_providers():
        if name in (onnxruntime_providers.CPU, "AzureExecutionProvider"):  # Azure is no device.
            continue
        try:
            loads = name in ort.InferenceSession(one_node, options, [name]).get_providers()
        except Exception:  # Its exception types share no base.
            loads = False
        failure = "in this build, but it does not load: check its driver and libraries"
        yield _device(name, "loads" if loads else failure, usable=loads)


def _report(finding: dict[str, Any]) -> None:
    print(f"\n{MARK}{json.dumps(finding)}", flush=True)


def main(backend: str) -> None:
    probes = {"litert": _litert, "openvino": _openvino, "onnxruntime": _onnxruntime}
    try:
        for finding in probes[backend]():
            _report(finding)
    except SodEdgeError as error:
        cause = error.__cause__
        _report({"problem": _broken(backend, cause) if cause else str(error)})
    except Exception as error:  # A half-overwritten package can raise anything.
        _report({"problem": _broken(backend, error)})


def _broken(backend: str, error: BaseException) -> str:
    return f"{backend} does not load ({type(error).__name__}: {one_line(error)}): reinstall it"


if __name__ == "__main__":
    main(sys.argv[1])
