"""Full-integer INT8 for TFLite, by ai-edge-quantizer."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np

from sodedge.errors import ModelError
from sodedge.images.read import Pixels
from sodedge.quantize import bias
from sodedge.quantize.flatbuffer import (
    constant,
    operator_names,
    read_flatbuffer,
    schema,
    serialize,
    set_constant,
    widen_weights,
)
from sodedge.quantize.scheme import Scheme
from sodedge.runtime.card import CARD_KEY, ModelCard
from sodedge.runtime.feed import Feed
from sodedge.runtime.selection import default_threads
from sodedge.vendors import require

_WEIGHT_LEVELS = 127
_KERNEL_AXES = {"CONV_2D": (0, 3, 1, 2), "DEPTHWISE_CONV_2D": (3, 0, 1, 2)}
"""From each operator's kernel layout to outputs × inputs × height × width."""


class TfLiteQuantizer:
    def __init__(self, source: Path, feed: Feed, photos: Sequence[Pixels], scheme: Scheme) -> None:
        self._library = require("ai_edge_quantizer", "export")
        model = read_flatbuffer(source)
        if not model.signatureDefs:
            raise ModelError(
                f"{source} has no signature, which calibration needs: convert it again"
            )
        widen_weights(model)
        self._content, graph, signature = (
            serialize(model),
            model.subgraphs[0],
            model.signatureDefs[0],
        )
        self.layers = [graph.tensors[op.outputs[0]].name.decode() for op in graph.operators]
        argument = signature.inputs[0].name.decode()
        inputs = [{argument: feed.tensor(photo)} for photo in photos]  # It is read twice.
        self._ranges = self._quantizer(self._content, ()).calibrate(
            {signature.signatureKey.decode(): inputs}, num_threads=default_threads()
        )
        if feed.mean is None:  # Raw pixels, which become exactly pixel - 128.
            pixels = self._ranges[graph.tensors[graph.inputs[0]].name.decode()]
            pixels["min"], pixels["max"] = (np.full_like(pixels["min"], v) for v in (0, 255))
        self._model = model
        self._biases = self._corrected_biases([feed.tensor(p) for p in photos[: bias.PHOTOS]])

    def write(self, output: Path, float_layers: Collection[str]) -> None:
        model = deepcopy(self._model)
        for layer, (index, values) in self._biases.items():
            if layer not in float_layers:
                set_constant(model, index, values)
        result = self._quantizer(serialize(model), float_layers).quantize(
            deepcopy(self._ranges), enable_progress_bar=False, enable_progress_report=False
        )
        output.write_bytes(result.quantized_model)

    @staticmethod
    def is_quantized(path: Path) -> bool:
        integers = (schema().TensorType.INT8, schema().TensorType.UINT8)
        return any(tensor.type in integers for tensor in read_flatbuffer(path).subgraphs[0].tensors)

    @staticmethod
    def copy_with_card(source: Path, output: Path, card: ModelCard) -> None:
        model, name = read_flatbuffer(source), CARD_KEY.encode()
        model.metadata = model.metadata or []
        entry = next((entry for entry in model.metadata if entry.name == name), None)
        if entry is None:
            entry = schema().MetadataT(name=name, buffer=len(model.buffers))
            model.metadata.append(entry)
            model.buffers.append(schema().BufferT())
        model.buffers[entry.buffer].data = np.frombuffer(card.to_json().encode(), np.uint8)
        output.write_bytes(serialize(model))

    def _corrected_biases(self, inputs: list[Any]) -> dict[str, tuple[int, Any]]:
        """For each convolution with a bias of its own, that tensor and its corrected values."""
        model, graph = self._model, self._model.subgraphs[0]
        uses = Counter(index for operator in graph.operators for index in operator.inputs)
        convs = [
            (layer, operator.inputs, _KERNEL_AXES[kind])
            for layer, operator, kind in zip(
                self.layers, graph.operators, operator_names(model), strict=True
            )
            if kind in _KERNEL_AXES and operator.inputs[2] >= 0 and uses[operator.inputs[2]] == 1
        ]
        interpreter = require("ai_edge_litert.interpreter", "export").Interpreter(
            model_content=self._content,
            num_threads=default_threads(),
            experimental_preserve_all_tensors=True,
        )
        interpreter.allocate_tensors()
        runs = []
        for tensor in inputs:
            interpreter.set_tensor(graph.inputs[0], tensor)
            interpreter.invoke()
            runs.append(
                [interpreter.get_tensor(c[1][0]).mean((0, 1, 2), np.float64) for c in convs]
            )
        corrected = {}
        for (layer, tensors, axes), *seen in zip(convs, *runs, strict=True):
            kernel, own = constant(model, tensors[1]), constant(model, tensors[2])
            if kernel is not None and own is not None:
                values = bias.corrected_bias(
                    own, kernel.transpose(axes), np.mean(seen, axis=0), _WEIGHT_LEVELS
                )
                corrected[layer] = (tensors[2], values)
        return corrected

    def _quantizer(self, content: bytes, float_layers: Collection[str]) -> Any:
        recipe = require("ai_edge_quantizer.recipe", "export").static_wi8_ai8()
        quantizer = self._library.Quantizer(content, recipe)
        if float_layers:
            # An operator's scope is its outputs' names, each ended by a semicolon.
            scopes = "|".join(re.escape(name) for name in float_layers)
            quantizer.update_quantization_recipe(
                f"^({scopes});?$",
                self._library.qtyping.TFLOperationName.ALL_SUPPORTED,
                None,
                "no_quantize",
            )
        return quantizer
