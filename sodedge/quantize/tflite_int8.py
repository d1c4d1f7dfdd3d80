"""Full-integer INT8 for TFLite, by ai-edge-quantizer."""

import re
from collections.abc import Collection, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np

from sodedge.errors import ModelError
from sodedge.images.read import Pixels
from sodedge.quantize.scheme import Scheme
from sodedge.runtime.card import CARD_KEY, ModelCard
from sodedge.runtime.feed import Feed
from sodedge.runtime.selection import default_threads
from sodedge.vendors import require


def schema() -> Any:
    return require("ai_edge_litert.schema_py_generated", "export")


def read_flatbuffer(path: Path) -> Any:
    return require("ai_edge_litert.tools.flatbuffer_utils", "export").read_model(str(path))


def serialize(model: Any) -> bytes:
    tools = require("ai_edge_litert.tools.flatbuffer_utils", "export")
    return bytes(tools.convert_object_to_bytearray(model))


def operator_names(model: Any) -> list[str]:
    names = {code: name for name, code in vars(schema().BuiltinOperator).items() if name.isupper()}
    codes = [max(code.builtinCode, code.deprecatedBuiltinCode) for code in model.operatorCodes]
    return [names[codes[operator.opcodeIndex]] for operator in model.subgraphs[0].operators]


class TfLiteQuantizer:
    def __init__(self, source: Path, feed: Feed, photos: Sequence[Pixels], scheme: Scheme) -> None:
        self._library = require("ai_edge_quantizer", "export")
        model = read_flatbuffer(source)
        if not model.signatureDefs:
            raise ModelError(
                f"{source} has no signature, which calibration needs: convert it again"
            )
        _widen_weights(model)
        self._content, graph, signature = (
            serialize(model),
            model.subgraphs[0],
            model.signatureDefs[0],
        )
        self.layers = [graph.tensors[op.outputs[0]].name.decode() for op in graph.operators]
        argument = signature.inputs[0].name.decode()
        inputs = [{argument: feed.tensor(photo)} for photo in photos]  # It is read twice.
        self._ranges = self._quantizer(()).calibrate(
            {signature.signatureKey.decode(): inputs}, num_threads=default_threads()
        )
        if feed.mean is None:  # Raw pixels, which become exactly pixel - 128.
            pixels = self._ranges[graph.tensors[graph.inputs[0]].name.decode()]
            pixels["min"], pixels["max"] = (np.full_like(pixels["min"], v) for v in (0, 255))

    def write(self, output: Path, float_layers: Collection[str]) -> None:
        result = self._quantizer(float_layers).quantize(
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

    def _quantizer(self, float_layers: Collection[str]) -> Any:
        recipe = require("ai_edge_quantizer.recipe", "export").static_wi8_ai8()
        quantizer = self._library.Quantizer(self._content, recipe)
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


def _widen_weights(model: Any) -> None:
    """Replace 16-bit constants and their DEQUANTIZE operators, which the quantizer cannot see past."""
    graph, kept = model.subgraphs[0], []
    for operator, name in zip(graph.operators, operator_names(model), strict=True):
        stored = graph.tensors[operator.inputs[0]]
        if name == "DEQUANTIZE" and stored.type == schema().TensorType.FLOAT16:
            widened = np.frombuffer(model.buffers[stored.buffer].data, np.float16).astype(
                np.float32
            )
            graph.tensors[operator.outputs[0]].buffer = len(model.buffers)
            model.buffers.append(schema().BufferT(data=widened.ravel().view(np.uint8)))
        else:
            kept.append(operator)
    used = {index for operator in kept for index in operator.inputs}
    for index, tensor in enumerate(graph.tensors):
        if tensor.type == schema().TensorType.FLOAT16 and index not in used:
            model.buffers[tensor.buffer].data, tensor.buffer, tensor.shape = None, 0, [0]
    graph.operators = kept
