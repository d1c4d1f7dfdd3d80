"""Checks of a file against what a device demands. Each returns the ways in which it fails."""

from collections.abc import Callable
from pathlib import Path

import onnx
from onnx import numpy_helper

from sodedge.quantize.flatbuffer import operator_names, read_flatbuffer, schema
from sodedge.runtime.openvino_backend import core

Rule = Callable[[Path], list[str]]

# From the Edge TPU's table of supported operations.
_EDGE_TPU_OPERATORS = frozenset(
    """ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D EXPAND_DIMS FULLY_CONNECTED
    L2_NORMALIZATION LOGISTIC MAXIMUM MAX_POOL_2D MEAN MINIMUM MUL PACK PAD PRELU QUANTIZE
    REDUCE_MAX REDUCE_MIN RELU RELU6 RELU_N1_TO_1 RESHAPE RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR
    RSQRT SLICE SOFTMAX SPACE_TO_DEPTH SPLIT SQUARED_DIFFERENCE SQUEEZE STRIDED_SLICE SUB SUM TANH
    TRANSPOSE TRANSPOSE_CONV""".split()  # noqa: SIM905
)


def _listed(problem: str, names: set[str]) -> list[str]:
    return [f"{problem}: {', '.join(sorted(names)[:8])}"] if names else []


def static_tflite(path: Path) -> list[str]:
    model = read_flatbuffer(path)
    tensors = (t for t in model.subgraphs[0].tensors if t.shapeSignature is not None)
    dynamic = {tensor.name.decode() for tensor in tensors if -1 in tensor.shapeSignature}
    custom = {code.customCode.decode() for code in model.operatorCodes if code.customCode}
    return _listed("dynamic shapes", dynamic) + _listed("operators that are not built in", custom)


def integer_only(path: Path) -> list[str]:
    model = read_flatbuffer(path)
    graph, types = model.subgraphs[0], schema().TensorType
    floats = {i for i, t in enumerate(graph.tensors) if t.type in (types.FLOAT32, types.FLOAT16)}
    operators = zip(graph.operators, operator_names(model), strict=True)
    return _listed(
        "operators with no INT8 form",
        {name for operator, name in operators if floats & {*operator.inputs, *operator.outputs}},
    )


def edge_tpu_operators(path: Path) -> list[str]:
    others = set(operator_names(read_flatbuffer(path))) - _EDGE_TPU_OPERATORS
    return _listed("operators that the Edge TPU lacks", others)


def static_ir(path: Path) -> list[str]:
    return ["dynamic shapes"] if core().read_model(path).is_dynamic() else []


def tensorrt(path: Path) -> list[str]:
    model = onnx.load(path)
    graph = model.graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    problems = [f"IR version {model.ir_version}, above 9"] if model.ir_version > 9 else []
    zero_points = {
        node.input[2]: constants[node.input[2]]
        for node in graph.node
        if node.op_type in ("QuantizeLinear", "DequantizeLinear") and len(node.input) > 2
    }
    asymmetric = {
        name
        for name, tensor in zero_points.items()
        if tensor.data_type != onnx.TensorProto.INT8 or numpy_helper.to_array(tensor).any()
    }
    dynamic = {
        value.name
        for value in (*graph.input, *graph.output)
        if not all(side.dim_value for side in value.type.tensor_type.shape.dim)
    }
    foreign = {node.op_type for node in graph.node if node.domain not in ("", "ai.onnx")}
    return [
        *problems,
        *_listed("zero points other than a signed 0", asymmetric),
        *_listed("dynamic shapes", dynamic),
        *_listed("operators outside the ONNX standard", foreign),
    ]
