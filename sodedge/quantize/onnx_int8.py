"""INT8 for ONNX, in the QDQ form, by ONNX Runtime's quantizer."""

import tempfile
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper, version_converter

from sodedge.images.read import Pixels
from sodedge.quantize import bias
from sodedge.quantize.scheme import Scheme
from sodedge.runtime.card import CARD_KEY, ModelCard
from sodedge.runtime.feed import Feed
from sodedge.vendors import require

IR_VERSION = 8
"""What opset 18 needs. ONNX Runtime 1.17, on JetPack 5, refuses more than 9."""
_PER_CHANNEL_OPSET = 13
_WEIGHT_LEVELS = 64
_OPERATORS = [
    *("Conv", "ConvTranspose", "Gemm", "MatMul", "Add", "Mul", "Relu", "Clip", "Concat"),
    *("MaxPool", "AveragePool", "GlobalAveragePool", "Resize"),
]


class _Reader:
    """ONNX Runtime's calibration reader."""

    def __init__(self, inputs: Iterable[dict[str, Any]]) -> None:
        self._inputs = iter(inputs)

    def get_next(self) -> dict[str, Any] | None:
        return next(self._inputs, None)


class OnnxQuantizer:
    def __init__(self, source: Path, feed: Feed, photos: Sequence[Pixels], scheme: Scheme) -> None:
        self._tools, self._scheme = require("onnxruntime.quantization", "export"), scheme
        with tempfile.TemporaryDirectory() as folder:
            prepared = Path(folder, "float.onnx")
            self._model = _fold_constants(source, prepared)
            calibrator = self._tools.create_calibrator(
                prepared,
                _OPERATORS,
                augmented_model_path=str(Path(folder, "ranges.onnx")),
                extra_options={"moving_average": True},  # The mean of each photo's extremes.
            )
            name = self._model.graph.input[0].name
            calibrator.collect_data(_Reader({name: feed.tensor(photo)} for photo in photos))
            self._ranges = calibrator.compute_data()
        if feed.mean is None:  # Raw pixels: no value may be clipped, whatever the photos held.
            for tensor in {name, *_rearrangements(self._model, name)} & set(self._ranges.keys()):
                self._ranges[tensor] = self._tools.calibrate.TensorData(
                    lowest=np.array(0, np.float32), highest=np.array(255, np.float32)
                )
        self.layers = [node.name for node in self._model.graph.node if node.op_type in _OPERATORS]
        self._biases = _corrected_biases(
            self._model, [feed.tensor(p) for p in photos[: bias.PHOTOS]]
        )

    def write(self, output: Path, float_layers: Collection[str]) -> None:
        types, symmetric = self._tools.QuantType, self._scheme.symmetric
        model = deepcopy(self._model)
        corrected = {t.name: t for layer, t in self._biases.items() if layer not in float_layers}
        for tensor in model.graph.initializer:
            if tensor.name in corrected:
                tensor.CopyFrom(corrected[tensor.name])
        quantizer = self._tools.QDQQuantizer(
            model,
            per_channel=True,
            # Without VNNI, x86 sums two 8×8-bit products in 16 bits: 7-bit weights cannot overflow.
            reduce_range=True,
            weight_qType=types.QInt8,
            activation_qType=types.QInt8 if symmetric else types.QUInt8,
            tensors_range=deepcopy(self._ranges),
            nodes_to_quantize=[],
            nodes_to_exclude=list(float_layers),
            op_types_to_quantize=_OPERATORS,
            extra_options={"ActivationSymmetric": symmetric, "QuantizeBias": not symmetric},
        )
        quantizer.quantize_model()
        quantizer.model.save_model_to_file(str(output))  # It also puts the nodes in order.

    @staticmethod
    def is_quantized(path: Path) -> bool:
        operators = (node.op_type for node in onnx.load(path).graph.node)
        return any("uantizeLinear" in kind or kind.startswith("QLinear") for kind in operators)

    @staticmethod
    def copy_with_card(source: Path, output: Path, card: ModelCard) -> None:
        model = onnx.load(source)
        others = {entry.key: entry.value for entry in model.metadata_props}
        onnx.helper.set_model_props(model, others | {CARD_KEY: card.to_json()})
        onnx.save(model, output)


def _fold_constants(source: Path, output: Path) -> onnx.ModelProto:
    """Fold batch norms, and the casts of 16-bit weights, and name every node."""
    ort, model = require("onnxruntime", "export"), onnx.load(source)
    if (
        max(o.version for o in model.opset_import if o.domain in ("", "ai.onnx"))
        < _PER_CHANNEL_OPSET
    ):
        model = version_converter.convert_version(model, _PER_CHANNEL_OPSET)
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(output)
    ort.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    folded = onnx.shape_inference.infer_shapes(onnx.load(output))
    del folded.opset_import[:]  # The optimiser declares every domain that it knows.
    folded.opset_import.extend(model.opset_import)
    for index, node in enumerate(folded.graph.node):
        node.name = node.name or f"{node.op_type}_{index}"
    onnx.save(folded, output)
    return folded


def _corrected_biases(model: onnx.ModelProto, inputs: list[Any]) -> dict[str, onnx.TensorProto]:
    """For each convolution that has a bias of its own, the bias to use with its rounded kernel."""
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    uses = Counter(name for node in model.graph.node for name in node.input)
    convs = [
        node
        for node in model.graph.node
        if node.op_type == "Conv" and len(node.input) == 3 and uses[node.input[2]] == 1
        if set(node.input[1:]) <= constants.keys() and constants[node.input[1]].ndim == 4
    ]
    probe, means = deepcopy(model), [f"{conv.name}/input_mean" for conv in convs]
    for conv, mean in zip(convs, means, strict=True):
        probe.graph.node.append(onnx.helper.make_node("GlobalAveragePool", conv.input[:1], [mean]))
        probe.graph.output.append(onnx.ValueInfoProto(name=mean))
    ort = require("onnxruntime", "export")
    session = ort.InferenceSession(probe.SerializeToString(), providers=["CPUExecutionProvider"])
    runs = [session.run(means, {model.graph.input[0].name: tensor}) for tensor in inputs]
    corrected = {}
    for conv, *seen in zip(convs, *runs, strict=False):
        kernel, own = (constants[name] for name in conv.input[1:])
        values = bias.corrected_bias(own, kernel, np.mean(seen, axis=0), _WEIGHT_LEVELS)
        corrected[conv.name] = numpy_helper.from_array(values, conv.input[2])
    return corrected


def _rearrangements(model: onnx.ModelProto, tensor: str) -> list[str]:
    transposes = (node for node in model.graph.node if node.op_type == "Transpose")
    return [node.output[0] for node in transposes if node.input[0] == tensor]
