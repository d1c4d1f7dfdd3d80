import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from sodedge.runtime.card import CARD_KEY, ModelCard
from sodedge.runtime.feed import Feed


@pytest.fixture
def tiny_model(tmp_path):
    """Write a real ONNX file whose map is `gain` × brightness + `bias`."""

    def write(file, *, gain=1.0, bias=0.0, precision="fp32", weights="a" * 64, **card):
        constants = {"gain": gain / 255, "bias": bias}
        graph = helper.make_graph(
            [
                helper.make_node("ReduceMean", ["rgb"], ["grey"], axes=[3]),
                helper.make_node("Mul", ["grey", "gain"], ["scaled"]),
                helper.make_node("Add", ["scaled", "bias"], ["map"]),
            ],
            "tiny",
            [helper.make_tensor_value_info("rgb", TensorProto.FLOAT, (1, 32, 32, 3))],
            [helper.make_tensor_value_info("map", TensorProto.FLOAT, (1, 32, 32, 1))],
            [numpy_helper.from_array(np.array(v, np.float32), k) for k, v in constants.items()],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
        described = ModelCard("tiny", precision, Feed((32, 32)), weights_sha256=weights, **card)
        helper.set_model_props(model, {CARD_KEY: described.to_json()})
        path = tmp_path / file
        path.parent.mkdir(exist_ok=True)
        onnx.save(model, path)
        return path

    return write
