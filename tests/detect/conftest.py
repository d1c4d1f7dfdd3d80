import cv2
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from sodedge import Detector
from sodedge.runtime.card import CARD_KEY, ModelCard
from sodedge.runtime.feed import Feed


@pytest.fixture(scope="session")
def redness(tmp_path_factory):
    """A detector whose right answer is known: sigmoid((red - green - 40) / 6), at 64 × 64."""
    constants = {"weights": [[1 / 6], [-1 / 6], [0]], "bias": [-40 / 6]}
    graph = helper.make_graph(
        [
            helper.make_node("MatMul", ["image", "weights"], ["sum"]),
            helper.make_node("Add", ["sum", "bias"], ["logit"]),
            helper.make_node("Sigmoid", ["logit"], ["map"]),
        ],
        "redness",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 64, 64, 3])],
        [helper.make_tensor_value_info("map", TensorProto.FLOAT, [1, 64, 64, 1])],
        [numpy_helper.from_array(np.float32(value), name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
    card = ModelCard("redness", "fp32", Feed((64, 64)))
    helper.set_model_props(model, {CARD_KEY: card.to_json()})
    path = tmp_path_factory.mktemp("redness") / "redness.onnx"
    path.write_bytes(model.SerializeToString())
    with Detector(path, threads=1) as detector:
        yield detector


@pytest.fixture(scope="session")
def scene():
    """`scene(size_wh, (x, y, radius), ...)`: red discs on green."""

    def draw(size_wh, *discs, color=(220, 40, 40), background=(30, 140, 60)):
        rgb = np.full((size_wh[1], size_wh[0], 3), background, np.uint8)
        for x, y, radius in discs:
            cv2.circle(rgb, (x, y), radius, color, -1, cv2.LINE_AA)
        return rgb

    return draw
