"""Float ONNX files, by torch's exporter."""

from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from sodedge.export.graph import Graph
from sodedge.quantize.onnx_int8 import IR_VERSION

OPSET = 18


def write_fp32(graph: Graph, path: Path) -> None:
    program = torch.onnx.export(
        graph,
        graph.example(),
        input_names=["pixels"],
        output_names=["mask"],
        opset_version=OPSET,
        verbose=False,
    )
    assert program is not None
    model = program.model_proto
    model.ir_version = IR_VERSION
    # These fields belong to a later IR version, and hold stack traces with the user's paths.
    body = model.graph
    for part in (body, *body.node, *body.input, *body.output, *body.value_info, *body.initializer):
        part.ClearField("metadata_props")
    onnx.save(model, path)


def write_fp16(fp32: Path, path: Path) -> None:
    """Store the kernels in 16 bits, behind casts that runtimes fold away when they load."""
    model = onnx.load(fp32)
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT and np.prod(tensor.dims[1:]) > 3:
            name, halved = tensor.name, numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(halved, f"{name}.fp16"))
            cast = helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            model.graph.node.insert(0, cast)
    onnx.save(model, path)
