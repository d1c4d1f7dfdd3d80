"""Reading and editing a TFLite file as a tree of objects."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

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


def constant(model: Any, index: int) -> NDArray[Any] | None:
    """The values of a float tensor, or None if it is computed."""
    tensor = model.subgraphs[0].tensors[index]
    data = model.buffers[tensor.buffer].data
    return (
        None
        if data is None or not len(data)
        else np.frombuffer(data, np.float32).reshape(tensor.shape)
    )


def set_constant(model: Any, index: int, values: NDArray[Any]) -> None:
    """In a new buffer, since tensors of equal values share theirs."""
    model.subgraphs[0].tensors[index].buffer = len(model.buffers)
    model.buffers.append(schema().BufferT(data=values.ravel().view(np.uint8)))


def widen_weights(model: Any) -> None:
    """Replace 16-bit constants and their DEQUANTIZE operators, which block the quantizer."""
    graph, kept = model.subgraphs[0], []
    for operator, name in zip(graph.operators, operator_names(model), strict=True):
        stored = graph.tensors[operator.inputs[0]]
        if name == "DEQUANTIZE" and stored.type == schema().TensorType.FLOAT16:
            halves = np.frombuffer(model.buffers[stored.buffer].data, np.float16)
            set_constant(model, operator.outputs[0], halves.astype(np.float32))
        else:
            kept.append(operator)
    used = {index for operator in kept for index in operator.inputs}
    for index, tensor in enumerate(graph.tensors):
        if tensor.type == schema().TensorType.FLOAT16 and index not in used:
            model.buffers[tensor.buffer].data, tensor.buffer, tensor.shape = None, 0, [0]
    graph.operators = kept
