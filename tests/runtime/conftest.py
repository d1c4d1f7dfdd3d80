import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from sodedge.runtime.card import CARD_KEY, ModelCard
from sodedge.runtime.openvino_backend import core
from sodedge.vendors import require
from sodedge.weights import SHIPPED, shipped_file


@pytest.fixture(autouse=True)
def private_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def openvino_pairs(tmp_path_factory):
    """A folder with the shipped INT8 students as OpenVINO IR."""
    folder = tmp_path_factory.mktemp("ir")
    for name in SHIPPED:
        model = core().read_model(shipped_file(name, "int8", ".onnx"))
        card = ModelCard.from_json(model.get_rt_info(["framework", CARD_KEY]).astype(str))
        model.set_rt_info("", ["framework", CARD_KEY])
        model.set_rt_info(card.to_json(), CARD_KEY)
        require("openvino", "openvino").save_model(model, folder / f"{name}-int8.xml", False)
    return folder


@pytest.fixture
def tiny_onnx(tmp_path):
    """Writes a model whose outputs are the mean of the input's channels times each gain."""

    def write(shape=(1, 8, 8, 3), card=None, gains=(1 / 255,), name="tiny.onnx"):
        nodes = [
            helper.make_node("ReduceMean", ["x"], ["mean"], axes=[shape.index(3)]),
            *(helper.make_node("Mul", ["mean", f"g{i}"], [f"y{i}"]) for i in range(len(gains))),
        ]
        result = [1 if side == 3 else side for side in shape]
        graph = helper.make_graph(
            nodes,
            "tiny",
            [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)],
            [
                helper.make_tensor_value_info(f"y{i}", onnx.TensorProto.FLOAT, result)
                for i in range(len(gains))
            ],
            [numpy_helper.from_array(np.float32(gain), f"g{i}") for i, gain in enumerate(gains)],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=9)
        if card is not None:
            text = card if isinstance(card, str) else card.to_json()
            helper.set_model_props(model, {CARD_KEY: text})
        onnx.save(model, tmp_path / name)
        return tmp_path / name

    return write


@pytest.fixture
def python(tmp_path):
    """Runs a program in a new interpreter, and returns what it printed."""

    def run(program, *arguments, prefix=(), environment=os.environ):
        done = subprocess.run(
            [*map(str, prefix), sys.executable, "-c", program, *map(str, arguments)],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            errors="replace",
            timeout=300,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
