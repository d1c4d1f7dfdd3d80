"""INT8 for OpenVINO IR, by NNCF."""

import logging
import math
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sodedge.images.read import Pixels
from sodedge.quantize.scheme import Scheme
from sodedge.runtime.card import CARD_KEY, ModelCard
from sodedge.runtime.feed import Feed
from sodedge.runtime.openvino_backend import core
from sodedge.vendors import require

_OPERATORS = ("Convolution", "GroupConvolution", "MatMul", "Add", "Multiply", "Interpolate")


def read_folded(path: Path) -> Any:
    """Read a model and fold its constants: until then, NNCF finds no biases to correct."""
    passes, model = require("openvino.passes", "export"), core().read_model(path)
    manager = passes.Manager()
    manager.register_pass(passes.ConstantFolding())
    manager.run_passes(model)
    return model


def save_ir(model: Any, path: Path, *, fp16: bool = False) -> None:
    require("openvino", "export").save_model(model, path, compress_to_fp16=fp16)


class OpenVinoQuantizer:
    """NNCF calibrates and quantizes in one call, so each `write` calibrates again."""

    def __init__(self, source: Path, feed: Feed, photos: Sequence[Pixels], scheme: Scheme) -> None:
        self._source, self._feed, self._photos = source, feed, photos
        operators = read_folded(source).get_ordered_ops()
        self.layers = [op.friendly_name for op in operators if op.get_type_name() in _OPERATORS]
        self._nncf = require("nncf", "export")
        self._nncf.set_log_level(logging.ERROR)

    def write(self, output: Path, float_layers: Collection[str]) -> None:
        model = self._nncf.quantize(
            read_folded(self._source),
            self._nncf.Dataset(self._photos, self._feed.tensor),
            advanced_parameters=self._advanced(),
            **self._settings(float_layers),
        )
        save_ir(model, output)

    def write_within(
        self, output: Path, float_layers: Collection[str], photos: Sequence[Pixels], max_drop: float
    ) -> None:
        """Let NNCF's accuracy control return layers to float until the masks are close enough."""
        model = read_folded(self._source)
        reference = core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        cases = [
            (tensor, self._mask(reference, tensor)) for tensor in map(self._feed.tensor, photos)
        ]

        def closeness(compiled: Any, items: Iterable[Any]) -> tuple[float, list[float]]:
            scores = [1 - float(np.abs(self._mask(compiled, x) - mask).mean()) for x, mask in items]
            return float(np.mean(scores)), scores

        quantized = self._nncf.quantize_with_accuracy_control(
            model,
            self._nncf.Dataset(self._photos, self._feed.tensor),
            self._nncf.Dataset(cases, lambda case: case[0]),
            closeness,
            max_drop=max_drop,
            advanced_quantization_parameters=self._advanced(),
            **self._settings(float_layers),
        )
        save_ir(quantized, output)

    @staticmethod
    def is_quantized(path: Path) -> bool:
        return any(op.get_type_name() == "FakeQuantize" for op in core().read_model(path).get_ops())

    @staticmethod
    def copy_with_card(source: Path, output: Path, card: ModelCard) -> None:
        model = core().read_model(source)
        if model.has_rt_info(["framework", CARD_KEY]):  # The card of the ONNX file that it was.
            model.set_rt_info("", ["framework", CARD_KEY])
        model.set_rt_info(card.to_json(), CARD_KEY)
        save_ir(model, output)

    def _mask(self, compiled: Any, tensor: Any) -> Any:
        output = compiled(tensor).to_tuple()[self._feed.output_index]
        return np.tanh(output / 2) / 2 + 0.5 if self._feed.output == "logit" else output

    def _advanced(self) -> Any:
        return self._nncf.AdvancedQuantizationParameters(
            # Without VNNI, x86 sums two 8×8-bit products in 16 bits: 7-bit weights cannot overflow.
            overflow_fix=self._nncf.OverflowFix.ENABLE,
            # By default NNCF skips large corrections, which are those that matter (see bias.py).
            bias_correction_params=self._nncf.AdvancedBiasCorrectionParameters(threshold=math.inf),
        )

    def _settings(self, float_layers: Collection[str]) -> dict[str, Any]:
        return {
            "preset": self._nncf.QuantizationPreset.MIXED,
            "subset_size": len(self._photos),
            "ignored_scope": self._nncf.IgnoredScope(names=list(float_layers), validate=False),
        }
