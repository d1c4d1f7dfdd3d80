"""Choosing the file and the backend for a model's name or path."""

import os
import platform
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from sodedge.errors import DeviceError, ModelError, SodEdgeError
from sodedge.files import StrPath
from sodedge.runtime import litert_backend, onnxruntime_backend, openvino_backend
from sodedge.runtime.backend import Backend, OperatorTime, Settings, is_cpu
from sodedge.runtime.formats import PRECISIONS, format_of
from sodedge.runtime.onnxruntime_providers import find_device as find_providers
from sodedge.vendors import is_installed
from sodedge.weights import SHIPPED, shipped_file


@dataclass(frozen=True)
class BackendEntry:
    load: Callable[[Path, Settings], Backend]
    find_device: Callable[[str], object]
    """Raises a `DeviceError` if it can tell, without a model, that it lacks the device."""
    profile: Callable[[Path, Settings, NDArray[Any], int], list[OperatorTime]]
    modules: tuple[str, ...]
    """Any one of these provides it."""
    shipped_suffix: str
    extra: str

    @property
    def installed(self) -> bool:
        return any(is_installed(module) for module in self.modules)


BACKENDS = {
    "litert": BackendEntry(
        litert_backend.LiteRtBackend,
        litert_backend.find_device,
        litert_backend.profile,
        ("ai_edge_litert", "tflite_runtime"),
        ".tflite",
        "litert",
    ),
    "openvino": BackendEntry(
        openvino_backend.OpenVinoBackend,
        openvino_backend.find_device,
        openvino_backend.profile,
        ("openvino",),
        ".onnx",
        "openvino",
    ),
    "onnxruntime": BackendEntry(
        onnxruntime_backend.OnnxRuntimeBackend,
        find_providers,
        onnxruntime_backend.profile,
        ("onnxruntime",),
        ".onnx",
        "onnx",
    ),
}
_ACCELERATOR_ORDER = ("onnxruntime", "openvino", "litert")
"""An accelerated build of ONNX Runtime is there by choice; LiteRT's GPU path is there always."""


def default_threads() -> int:
    """The number of CPUs that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def select(
    model: StrPath,
    backend: str,
    precision: str,
    device: str,
    options: Mapping[str, Any] | None = None,
) -> tuple[Path, str]:
    """The file to load and the name of the backend to load it in."""
    for name, value, choices in (
        ("backend", backend, BACKENDS),
        ("precision", precision, PRECISIONS),
    ):
        if value != "auto" and value not in choices:
            raise SodEdgeError(f"{name} must be auto or one of {', '.join(choices)}, got {value!r}")
    if not isinstance(device, str) or not device:
        raise SodEdgeError(f"device must be cpu, gpu, npu or a vendor's own name, got {device!r}")
    if not is_cpu(device):
        device = str((options or {}).get(litert_backend.DELEGATE_OPTION, device))
    if model in SHIPPED:
        if backend == "auto":
            backend = _first_able(_preference(device), device)
        if precision == "auto":
            precision = _best_precision(backend, device)
        return shipped_file(str(model), precision, BACKENDS[backend].shipped_suffix), backend
    path = Path(model)
    if not path.suffix and not path.exists():
        raise ModelError(
            f"unknown model {str(model)!r}: give {', '.join(SHIPPED)}, sf, mr, rbd or a model file"
        )
    readers = format_of(path).backends
    if backend not in ("auto", *readers):
        raise ModelError(f"{backend} cannot run {path.name}: use {' or '.join(readers)}")
    return path, _first_able(readers, device) if backend == "auto" else backend


def _preference(device: str) -> tuple[str, ...]:
    if litert_backend.is_library(device):
        return ("litert",)
    if not is_cpu(device):
        return _ACCELERATOR_ORDER
    return ("openvino", "onnxruntime", "litert") if _lacks_int8_dot_product() else (*BACKENDS,)


def _best_precision(backend: str, device: str) -> str:
    """The shipped INT8 ONNX is quantized for CPUs, while LiteRT's delegates want integers."""
    if is_cpu(device):
        return "fp16" if backend == "litert" and _lacks_int8_dot_product() else "int8"
    return "int8" if backend == "litert" and device.lower() != "gpu" else "fp16"


def _first_able(names: tuple[str, ...], device: str) -> str:
    """The first backend that has the device.

    With nothing to choose by it is the first, so that loading it says what is missing.
    """
    if is_cpu(device) or len(names) == 1:
        return next((name for name in names if BACKENDS[name].installed), names[0])
    reasons = []
    for name in names:
        try:
            BACKENDS[name].find_device(device)
        except SodEdgeError as error:
            reasons.append(f"\n  {name}: {error}")
        else:
            return name
    raise DeviceError(f"no backend has the device {device!r}:{''.join(reasons)}")


@cache
def _lacks_int8_dot_product() -> bool:
    """On x86 without VNNI, LiteRT's INT8 is slower than its float, and OpenVINO's is fastest."""
    cpuinfo = Path("/proc/cpuinfo")
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return is_x86 and not (cpuinfo.exists() and "_vnni" in cpuinfo.read_text())
