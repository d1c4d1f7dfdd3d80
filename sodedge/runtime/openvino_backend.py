"""OpenVINO."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sodedge.runtime.backend import Settings, TensorSpec
from sodedge.runtime.card import CARD_KEY
from sodedge.vendors import require


@cache
def core() -> Any:
    return require("openvino", "openvino").Core()


class OpenVinoBackend:
    def __init__(self, path: Path, settings: Settings) -> None:
        model = core().read_model(path)
        config = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": settings.threads,
            # Left alone, CPUs with bf16 and Arm CPUs would compute a float model in 16 bits.
            "INFERENCE_PRECISION_HINT": "f32",
            # Pinning would put every detector in the process on the same first cores.
            "ENABLE_CPU_PINNING": False,
        }
        compiled = core().compile_model(model, "CPU", config | dict(settings.options))
        self._request = compiled.create_infer_request()
        self.inputs = [_spec(port) for port in compiled.inputs]
        self.outputs = [_spec(port) for port in compiled.outputs]
        self.card_json = _card_json(model)
        self.placement = ",".join(compiled.get_property("EXECUTION_DEVICES"))

    def run(self, tensor: NDArray[Any], output_index: int) -> NDArray[Any]:
        results = self._request.infer(tensor, share_inputs=True, share_outputs=True)
        return np.array(results[output_index % len(self.outputs)])

    def close(self) -> None:
        del self._request


def _card_json(model: Any) -> str | None:
    """An ONNX file's metadata appears under "framework"."""
    for key in ([CARD_KEY], ["framework", CARD_KEY]):
        if model.has_rt_info(key):
            return str(model.get_rt_info(key).astype(str))
    return None


def _spec(port: Any) -> TensorSpec:
    shape = tuple(side.get_length() if side.is_static else None for side in port.partial_shape)
    return TensorSpec(shape, np.dtype(port.element_type.to_dtype()))
