import pytest
from torch import nn

from sodedge import Detector, ModelError, SodEdgeError
from sodedge.export import export_model, rules
from sodedge.export.targets import TARGETS
from sodedge.runtime.formats import FORMATS
from sodedge.weights import SHIPPED, shipped_file
from tests.networks import PREPROCESSING, redness_network


@pytest.mark.parametrize("name", TARGETS)
def test_each_target_gets_its_files_and_a_command(small_dataset, tmp_path, name):
    files = export_model(
        redness_network(),
        tmp_path,
        name="my net",
        target=name,
        calibration=small_dataset,
        **PREPROCESSING,
    )
    target = TARGETS[name]
    suffix = FORMATS[target.format].suffix
    assert [f.path.name for f in files] == [f"my net-{p}-{name}{suffix}" for p in target.precisions]
    for file in files:
        assert Detector(file.path).engine.card.target == name
        assert f"'{file.path.stem}" in file.notes[-1]


@pytest.mark.parametrize("model", SHIPPED)
def test_vela_puts_each_student_wholly_on_the_npu(sodedge, tmp_path, model):
    printed = sodedge("export", model, "--target", "ethos-u", "-o", tmp_path).stdout
    assert "on the NPU (100.0%), 0 on the CPU" in printed
    assert "KiB of SRAM" in printed
    assert "not a measurement" in printed
    assert b"weights_sha256" in (tmp_path / f"{model}-int8-ethos-u_vela.tflite").read_bytes()


@pytest.mark.parametrize("model", SHIPPED)
def test_students_use_only_the_edge_tpus_operators(model):
    assert rules.edge_tpu_operators(shipped_file(model, "int8", ".tflite")) == []


def test_a_file_for_cpus_breaks_tensorrts_rules():
    (problem,) = rules.tensorrt(shipped_file("nano", "int8", ".onnx"))
    assert problem.startswith("zero points other than a signed 0")


def test_a_file_that_breaks_a_rule_is_not_written(small_dataset, tmp_path):
    network = nn.Sequential(redness_network(), nn.GELU())
    with pytest.raises(ModelError, match="Edge TPU lacks: GELU"):
        export_model(network, tmp_path, target="coral", calibration=small_dataset, **PREPROCESSING)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"target": "ethos-u", "max_drop": 0.01}, "quantization_aware"),
        ({"target": "coral", "precisions": ["fp16"]}, "precision for coral must be int8"),
        ({"target": "jetson", "formats": ["tflite"]}, "format for jetson must be onnx"),
        ({"target": "hailo"}, "target must be raspberry-pi or"),
    ],
)
def test_refuses_what_a_target_cannot_run(tmp_path, arguments, message):
    with pytest.raises(SodEdgeError, match=message):
        export_model("nano", tmp_path, **arguments)
