"""ONNX Runtime."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sodedge.runtime.backend import Settings, TensorSpec
from sodedge.runtime.card import CARD_KEY
from sodedge.vendors import require


class OnnxRuntimeBackend:
    def __init__(self, path: Path, settings: Settings) -> None:
        ort = require("onnxruntime", "onnx")
        ort.disable_telemetry_events()  # For a program that imported it before we could opt out.
        options = ort.SessionOptions()
        options.intra_op_num_threads = settings.threads
        options.log_severity_level = 3
        self._session = ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        self._session.disable_fallback()
        inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        self._input_name, self._output_names = inputs[0].name, [node.name for node in outputs]
        self.inputs, self.outputs = [_spec(n) for n in inputs], [_spec(n) for n in outputs]
        self.card_json: str | None = self._session.get_modelmeta().custom_metadata_map.get(CARD_KEY)
        self.placement: str = self._session.get_providers()[0]

    def run(self, tensor: NDArray[Any], output_index: int) -> NDArray[Any]:
        wanted = [self._output_names[output_index]]
        return np.asarray(self._session.run(wanted, {self._input_name: tensor})[0])

    def close(self) -> None:
        del self._session


def _spec(node: Any) -> TensorSpec:
    element = node.type.removeprefix("tensor(").removesuffix(")")
    shape = tuple(side if isinstance(side, int) else None for side in node.shape)
    return TensorSpec(shape, np.dtype("float32" if element == "float" else element))
