"""LiteRT's interpreter, or its predecessor tflite-runtime: the CPU, and delegate libraries."""

import ctypes
import platform
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sodedge.errors import DeviceError, MissingDependencyError, SodEdgeError
from sodedge.runtime.backend import Settings, one_line
from sodedge.runtime.engine_cache import engine_folder
from sodedge.vendors import is_installed, require

NPU_DELEGATES = ("libethosu_delegate.so", "libvx_delegate.so", "libedgetpu.so.1")
"""Those of the i.MX 93, the i.MX 8M Plus and Coral."""
NUMPY_2_PROBLEM = (
    'tflite-runtime does not work with numpy 2: run pip install "numpy<2", '
    "or replace it with ai-edge-litert"
)


def interpreter_module() -> Any:
    legacy = is_installed("tflite_runtime") and not is_installed("ai_edge_litert")
    if legacy and not np.__version__.startswith("1."):
        raise MissingDependencyError(NUMPY_2_PROBLEM)
    return require(f"{'tflite_runtime' if legacy else 'ai_edge_litert'}.interpreter", "litert")


def check_delegate(library: str) -> None:
    try:
        ctypes.CDLL(library).tflite_plugin_create_delegate  # noqa: B018
    except (OSError, AttributeError) as error:
        raise DeviceError(
            f"{library} does not load as a LiteRT delegate ({error}): "
            "install it from the board's vendor, or give its full path"
        ) from error


class Interpreted:
    """A model on the CPU, or wholly in the delegate of `library`."""

    def __init__(self, path: Path, content: bytes, settings: Settings, library: str | None) -> None:
        if library is None:
            self._interpreter, self.placement = _on_cpu(content, settings)
        else:
            self._interpreter, self.placement = _in_delegate(path, content, settings, library)
        self.inputs = self._interpreter.get_input_details()
        self.outputs = self._interpreter.get_output_details()

    def run(self, tensor: NDArray[Any], output_index: int) -> NDArray[Any]:
        self._interpreter.set_tensor(self.inputs[0]["index"], tensor)
        self._interpreter.invoke()
        return np.asarray(self._interpreter.get_tensor(self.outputs[output_index]["index"]))

    def close(self) -> None:
        del self._interpreter


def _on_cpu(content: bytes, settings: Settings) -> tuple[Any, str]:
    if settings.options:
        raise SodEdgeError("LiteRT takes no options on the CPU: they are for its GPU or a delegate")
    interpreter = interpreter_module().Interpreter(
        model_content=content, num_threads=settings.threads
    )
    interpreter.allocate_tensors()
    delegated, left = _split(interpreter)
    if not delegated:
        return interpreter, "CPU (without XNNPACK)"
    return interpreter, f"CPU (XNNPACK, except {left})" if left else "CPU (XNNPACK)"


def _in_delegate(path: Path, content: bytes, settings: Settings, library: str) -> tuple[Any, str]:
    litert, name = interpreter_module(), Path(library).name
    options: dict[str, Any] = {}
    if name.startswith("libvx_delegate"):  # It compiles on the board, with the kernel's driver.
        engine = engine_folder(path, settings, platform.release()) / "graph.nb"
        options = {"allowed_cache_mode": "true", "cache_file_path": engine}
    litert.Interpreter(model_content=content)  # A bad file fails here, and not as a bad device.
    try:
        interpreter = litert.Interpreter(
            model_content=content,
            num_threads=settings.threads,
            experimental_delegates=[
                litert.load_delegate(library, options | dict(settings.options))
            ],
            # XNNPACK is a delegate too: what it took over would pass for accelerated.
            experimental_op_resolver_type=litert.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        )
        interpreter.allocate_tensors()
    except (ValueError, RuntimeError) as error:
        raise DeviceError(
            f"{name} cannot run {path.name} ({one_line(error)}): check that its device is "
            "connected, its options, and that the model was compiled for it"
        ) from error
    if left := _split(interpreter)[1]:
        raise DeviceError(
            f"{name} leaves {left} of {path.name} on the CPU: export the model with --target and "
            "compile it with the vendor's tool, or use device 'cpu'"
        )
    return interpreter, f"delegate {name}"


def _split(interpreter: Any) -> tuple[bool, str]:
    """Whether a delegate runs any operator, and a list of those that none runs.

    The interpreter lists a delegate's nodes after the operators that they replace, so the last
    writer of a tensor is the one that runs.
    """
    writers = {int(t): node for node in interpreter._get_ops_details() for t in node["outputs"]}
    running: dict[int, str] = {}
    needed = [tensor["index"] for tensor in interpreter.get_output_details()]
    while needed:
        node = writers.get(int(needed.pop()))
        if node is not None and node["index"] not in running:
            running[node["index"]] = node["op_name"]
            needed.extend(node["inputs"])
    kinds = Counter(running.values())
    delegated = kinds.pop("DELEGATE", 0) > 0
    return delegated, ", ".join(f"{count} {kind}" for kind, count in kinds.most_common())
