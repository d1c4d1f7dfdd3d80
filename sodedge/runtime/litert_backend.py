"""LiteRT, or its predecessor tflite-runtime on boards that have only that."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sodedge.runtime.backend import Settings, TensorSpec
from sodedge.runtime.card import CARD_KEY
from sodedge.runtime.tflite_metadata import read_metadata
from sodedge.vendors import is_installed, require


def interpreter_module() -> Any:
    legacy = is_installed("tflite_runtime") and not is_installed("ai_edge_litert")
    return require(f"{'tflite_runtime' if legacy else 'ai_edge_litert'}.interpreter", "litert")


class LiteRtBackend:
    def __init__(self, path: Path, settings: Settings) -> None:
        content = path.read_bytes()
        self._interpreter = interpreter_module().Interpreter(
            model_content=content, num_threads=settings.threads
        )
        self._interpreter.allocate_tensors()
        inputs = self._interpreter.get_input_details()
        outputs = self._interpreter.get_output_details()
        self._input, self._outputs = inputs[0]["index"], [tensor["index"] for tensor in outputs]
        self.inputs, self.outputs = [_spec(t) for t in inputs], [_spec(t) for t in outputs]
        self.card_json = read_metadata(content, CARD_KEY)
        self.placement = "CPU"

    def run(self, tensor: NDArray[Any], output_index: int) -> NDArray[Any]:
        self._interpreter.set_tensor(self._input, tensor)
        self._interpreter.invoke()
        return np.asarray(self._interpreter.get_tensor(self._outputs[output_index]))

    def close(self) -> None:
        del self._interpreter


def _spec(details: dict[str, Any]) -> TensorSpec:
    scale, zero_point = details["quantization"]
    shape = tuple(int(side) for side in details["shape"])
    return TensorSpec(shape, np.dtype(details["dtype"]), scale or 1.0, zero_point)
