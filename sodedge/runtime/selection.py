"""Choosing the file and the backend for a model's name or path."""

import os
import platform
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from sodedge.errors import ModelError, SodEdgeError
from sodedge.files import StrPath
from sodedge.runtime.backend import Backend, Settings
from sodedge.runtime.formats import PRECISIONS, format_of
from sodedge.runtime.litert_backend import LiteRtBackend
from sodedge.runtime.onnxruntime_backend import OnnxRuntimeBackend
from sodedge.runtime.openvino_backend import OpenVinoBackend
from sodedge.vendors import is_installed
from sodedge.weights import SHIPPED, shipped_file


@dataclass(frozen=True)
class BackendEntry:
    load: Callable[[Path, Settings], Backend]
    modules: tuple[str, ...]
    """Any one of these provides it."""
    shipped_suffix: str

    @property
    def installed(self) -> bool:
        return any(is_installed(module) for module in self.modules)


BACKENDS = {
    "litert": BackendEntry(LiteRtBackend, ("ai_edge_litert", "tflite_runtime"), ".tflite"),
    "openvino": BackendEntry(OpenVinoBackend, ("openvino",), ".onnx"),
    "onnxruntime": BackendEntry(OnnxRuntimeBackend, ("onnxruntime",), ".onnx"),
}


def default_threads() -> int:
    """The number of CPUs that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def select(model: StrPath, backend: str, precision: str, device: str) -> tuple[Path, str]:
    """The file to load and the name of the backend to load it in."""
    for name, value, choices in (
        ("backend", backend, BACKENDS),
        ("precision", precision, PRECISIONS),
    ):
        if value != "auto" and value not in choices:
            raise SodEdgeError(f"{name} must be auto or one of {', '.join(choices)}, got {value!r}")
    if model in SHIPPED:
        slow_int8 = device == "cpu" and _lacks_int8_dot_product()
        if backend == "auto":
            backend = _first_installed(
                ("openvino", "onnxruntime", "litert") if slow_int8 else (*BACKENDS,)
            )
        if precision == "auto":
            precision = "fp16" if slow_int8 and backend == "litert" else "int8"
        return shipped_file(str(model), precision, BACKENDS[backend].shipped_suffix), backend
    path = Path(model)
    if not path.suffix and not path.exists():
        raise ModelError(
            f"unknown model {str(model)!r}: give {', '.join(SHIPPED)}, sf, mr, rbd or a model file"
        )
    readers = format_of(path).backends
    if backend not in ("auto", *readers):
        raise ModelError(f"{backend} cannot run {path.name}: use {' or '.join(readers)}")
    return path, _first_installed(readers) if backend == "auto" else backend


def _first_installed(names: tuple[str, ...]) -> str:
    """With none installed, the first, so that loading it says what to install."""
    return next((name for name in names if BACKENDS[name].installed), names[0])


@cache
def _lacks_int8_dot_product() -> bool:
    """On x86 without VNNI, LiteRT's INT8 is slower than its float, and OpenVINO's is fastest."""
    cpuinfo = Path("/proc/cpuinfo")
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return is_x86 and not (cpuinfo.exists() and "_vnni" in cpuinfo.read_text())
