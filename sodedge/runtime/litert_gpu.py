"""LiteRT's GPU accelerator, which its `CompiledModel` reaches and its interpreter does not."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sodedge.errors import DeviceError, MissingDependencyError, SodEdgeError
from sodedge.runtime.backend import Settings
from sodedge.runtime.litert_interpreter import interpreter_module
from sodedge.vendors import require

_ADAPTER = re.compile(r"Selected adapter: (?P<name>.*?), arch=.*adapterType=(?P<kind>.*)")
_ROUTINE = re.compile(r"INFO:|WARNING:|Warning:|[IW]\d{4} |└ |\s+at |\s*$")
_DRIVER_VARIABLES = ("VK_DRIVER_FILES", "VK_ICD_FILENAMES")
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_log_lock = threading.Lock()


def gpu_module() -> Any:
    try:
        module = require("ai_edge_litert.compiled_model", "litert")
    except MissingDependencyError:
        module = None
    if not hasattr(module, "GpuOptions"):
        raise DeviceError("this LiteRT has no GPU accelerator: run pip install -U ai-edge-litert")
    return module


class OnGpu:
    def __init__(self, path: Path, content: bytes, settings: Settings) -> None:
        litert = gpu_module()
        described = interpreter_module().Interpreter(model_content=content)
        self.inputs, self.outputs = described.get_input_details(), described.get_output_details()
        options = litert.Options(
            litert.HardwareAccelerator.GPU, gpu_options=_options(litert, settings)
        )
        self._content = content  # The compiled model reads it in place.
        with _native_log() as log:
            try:
                self._model = litert.CompiledModel.from_buffer(content, options=options)
                whole = self._model.is_fully_accelerated()
            except RuntimeError:  # It says only which line of LiteRT failed; the log says why.
                whole = False
            if whole:
                self._input_buffers = self._model.create_input_buffers(0)
                self._output_buffers = self._model.create_output_buffers(0)
        adapter = _ADAPTER.search("".join(log))
        if not whole:
            raise DeviceError(
                f"LiteRT's GPU accelerator cannot run all of {path.name}, and the rest would run "
                "on the CPU: export the model with --target android, or use device 'cpu'"
                if adapter
                else "LiteRT finds no GPU: install the GPU's Vulkan driver and libvulkan1, and "
                "check membership of the render group"
            )
        self.placement = _placement(adapter)
        # The buffers come in the signature's order, which need not be the graph's.
        signature = self._model.get_signature_by_index(0)
        details = self._model.get_output_tensor_details(signature["key"])
        names = [details[name]["name"] for name in signature["outputs"]]
        self._output_of_name = dict(zip(names, self._output_buffers, strict=True))

    def run(self, tensor: NDArray[Any], output_index: int) -> NDArray[Any]:
        self._input_buffers[0].write(tensor)
        self._model.run_by_index(0, self._input_buffers, self._output_buffers)
        output = self.outputs[output_index]
        flat = self._output_of_name[output["name"]].read(output["shape"].prod(), output["dtype"])
        return np.asarray(flat.reshape(output["shape"]))

    def close(self) -> None:
        with _native_log():
            del self._output_of_name, self._input_buffers, self._output_buffers, self._model


def _options(litert: Any, settings: Settings) -> Any:
    switches = {"enforce_f32": settings.precision == "fp32"}
    known = [field.name for field in fields(litert.GpuOptions)]
    for name, value in settings.options.items():
        if name not in known or str(value).lower() not in _BOOLEANS:
            raise SodEdgeError(
                f"LiteRT's GPU takes true or false for {', '.join(known)}; got {name}={value}"
            )
        switches[name] = _BOOLEANS[str(value).lower()]
    return litert.GpuOptions(**switches)


def _placement(adapter: re.Match[str] | None) -> str:
    """Vulkan falls back to a software driver if one is installed: that must be a choice."""
    if adapter is None:
        return "GPU (LiteRT did not name the adapter)"
    if "CPU" not in adapter["kind"]:
        return f"GPU ({adapter['name']})"
    if not any(os.environ.get(name) for name in _DRIVER_VARIABLES):
        raise DeviceError(
            f"LiteRT finds no GPU, only the software driver {adapter['name']}, which runs on the "
            "CPU: install the GPU's Vulkan driver, or choose that one with VK_DRIVER_FILES"
        )
    return f"GPU path, emulated on the CPU by {adapter['name']}"


@contextmanager
def _native_log() -> Iterator[list[str]]:
    """Collect LiteRT's log, the only place where it names its adapter.

    Some of it goes to standard output, where it would spoil a command's results.
    """
    lines: list[str] = []
    with _log_lock, _filtered(1, lines), _filtered(2, lines):
        yield lines


@contextmanager
def _filtered(descriptor: int, lines: list[str]) -> Iterator[None]:
    """Add what is written to `lines`, and afterwards pass on all but LiteRT's routine lines."""
    with TemporaryFile() as file, open(os.dup(descriptor), "wb") as original:
        os.dup2(file.fileno(), descriptor)
        try:
            yield
        finally:
            os.dup2(original.fileno(), descriptor)
            file.seek(0)
            for line in file:
                lines.append(line.decode(errors="replace"))
                if not _ROUTINE.match(lines[-1]):
                    original.write(line)
