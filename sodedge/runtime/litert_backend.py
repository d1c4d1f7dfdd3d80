"""LiteRT, on the CPU, its GPU accelerator or a delegate library."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from sodedge.errors import DeviceError, SodEdgeError
from sodedge.runtime.backend import OperatorTime, Settings, TensorSpec, is_cpu
from sodedge.runtime.card import CARD_KEY
from sodedge.runtime.litert_gpu import OnGpu, gpu_module
from sodedge.runtime.litert_interpreter import NPU_DELEGATES, Interpreted, check_delegate
from sodedge.runtime.tflite_metadata import read_metadata

T = TypeVar("T")
DELEGATE_OPTION = "delegate"
"""Names the library behind `gpu` or `npu`. The other options go to that library."""


def is_library(device: str) -> bool:
    return bool({".so", ".dylib", ".dll"} & set(Path(device).suffixes))


def find_device(device: str) -> str:
    """`cpu`, `gpu`, or a delegate library that loads. Only compiling shows if a GPU is present."""
    if is_cpu(device):
        return "cpu"
    if device.lower() == "gpu":
        gpu_module()
        return "gpu"
    if is_library(device):
        check_delegate(device)
        return device
    if device.lower() != "npu":
        raise DeviceError(
            f"LiteRT has no device {device!r}: give cpu, gpu, npu or a delegate library"
        )
    for library in NPU_DELEGATES:
        with suppress(DeviceError):
            check_delegate(library)
            return library
    raise DeviceError(
        f"LiteRT finds no NPU's delegate ({', '.join(NPU_DELEGATES)}): install the vendor's, "
        "or name it with the option delegate=LIBRARY"
    )


class LiteRtBackend:
    def __init__(self, path: Path, settings: Settings) -> None:
        options = dict(settings.options)
        library = None if is_cpu(settings.device) else options.pop(DELEGATE_OPTION, None)
        settings = replace(settings, options=options)
        device, content = find_device(str(library or settings.device)), path.read_bytes()
        self._thread = None
        if device != "cpu":
            from concurrent.futures import ThreadPoolExecutor

            # A GPU's context belongs to the thread that made it, and callers come from any.
            self._thread = ThreadPoolExecutor(1, "sodedge-litert")
        self._model: OnGpu | Interpreted
        if device == "gpu":
            self._model = self._call(OnGpu, path, content, settings)
        else:
            library = None if device == "cpu" else device
            self._model = self._call(Interpreted, path, content, settings, library)
        self.inputs = [_spec(tensor) for tensor in self._model.inputs]
        self.outputs = [_spec(tensor) for tensor in self._model.outputs]
        self.card_json = read_metadata(content, CARD_KEY)
        self.placement = self._model.placement

    def run(self, tensor: NDArray[Any], output_index: int) -> NDArray[Any]:
        return self._call(self._model.run, tensor, output_index)

    def close(self) -> None:
        self._call(self._model.close)
        if self._thread is not None:
            self._thread.shutdown()

    def _call(self, function: Callable[..., T], *arguments: Any) -> T:
        if self._thread is None:
            return function(*arguments)
        return self._thread.submit(function, *arguments).result()


def profile(path: Path, settings: Settings, tensor: NDArray[Any], runs: int) -> list[OperatorTime]:
    raise SodEdgeError(
        "LiteRT's Python package has no operator profiler: profile with onnxruntime or openvino, "
        "or use LiteRT's own benchmark_model program with --enable_op_profiling=true"
    )


def _spec(details: dict[str, Any]) -> TensorSpec:
    scale, zero_point = details["quantization"]
    shape = tuple(int(side) for side in details["shape"])
    return TensorSpec(shape, np.dtype(details["dtype"]), scale or 1.0, zero_point)
