import numpy as np
import onnx
import pytest
import torch
from onnx import numpy_helper
from PIL import Image

from sodedge import Detector, ModelError, SodEdgeError
from sodedge.export import VerificationError, export_model
from sodedge.export.rules import integer_only
from sodedge.quantize import quantize_file
from sodedge.quantize.delivery import LIMITS
from sodedge.runtime.formats import FORMATS, PRECISIONS, member_files
from sodedge.runtime.openvino_backend import core
from tests.networks import PREPROCESSING, Fragile, redness_network

SUFFIXES = [entry.suffix for entry in FORMATS.values()]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, small_dataset):
    folder = tmp_path_factory.mktemp("exported")
    everything = {"formats": list(FORMATS), "precisions": PRECISIONS, **PREPROCESSING}
    export_model(redness_network(), folder, name="red", calibration=small_dataset, **everything)
    return folder


@pytest.fixture(scope="module")
def case(small_dataset):
    """A photo at the network's size, and its mask computed without sodedge."""
    photo = np.array(Image.open(small_dataset / "images" / "0.jpg").resize(PREPROCESSING["size"]))
    inputs = (photo / 255 - PREPROCESSING["mean"]) / PREPROCESSING["std"]
    with torch.no_grad():
        logits = redness_network()(torch.tensor(inputs).float().permute(2, 0, 1)[None])
    return photo, logits.sigmoid()[0, 0].numpy()


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_each_file_gives_the_networks_mask_and_has_its_card(folder, case, suffix, precision):
    detector = Detector(folder / f"red-{precision}{suffix}")
    photo, expected = case
    assert 0.05 < expected.mean() < 0.95
    assert np.abs(detector.predict(photo).mask / 255 - expected).mean() < LIMITS[precision] + 0.001
    card = detector.engine.card
    assert (card.name, card.precision, card.feed.size_wh) == ("red", precision, (64, 48))
    assert card.agreement <= LIMITS[precision]
    assert len(card.weights_sha256) == 64


def test_nothing_else_is_left_and_no_file_names_a_local_path(folder):
    assert len(list(folder.iterdir())) == 12
    assert not [path for path in folder.iterdir() if b"site-packages" in path.read_bytes()]


def test_int8_weights_cannot_overflow_a_cpu_without_vnni(folder):
    tensors = onnx.load(folder / "red-int8.onnx").graph.initializer
    kernels = [numpy_helper.to_array(tensor) for tensor in tensors]
    operators = core().read_model(folder / "red-int8.xml").get_ops()
    kernels += [op.data for op in operators if op.get_type_name() == "Constant"]
    kernels = [k.astype(int) for k in kernels if k.dtype == np.int8 and k.ndim == 4 and k.size > 8]
    assert len(kernels) == 4
    assert max(np.abs(kernel).max() for kernel in kernels) == 64


def test_onnx_is_valid_and_old_enough_for_jetpack_5(folder):
    for path in folder.glob("*.onnx"):
        onnx.checker.check_model(path, full_check=True)
        assert onnx.load(path).ir_version <= 9


def test_int8_tflite_is_integer_from_input_to_output(folder):
    assert integer_only(folder / "red-int8.tflite") == []
    assert "CONV_2D" in integer_only(folder / "red-fp32.tflite")[0]


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_quantizes_a_float_file(sodedge, folder, small_dataset, case, tmp_path, suffix, precision):
    output = tmp_path / f"small{suffix}"
    source = folder / f"red-{precision}{suffix}"
    printed = sodedge("quantize", source, "--calibration", small_dataset, "-o", output).stdout
    assert printed.startswith(f"{output}: ")
    assert all(word in printed for word in ("MB", "agreement", "latency"))
    assert np.abs(Detector(output).predict(case[0]).mask / 255 - case[1]).mean() < 0.02
    with pytest.raises(ModelError, match="already quantized"):
        quantize_file(output, tmp_path / f"again{suffix}", calibration=small_dataset)
    if suffix == ".tflite":
        assert integer_only(output) == []


def test_quantize_keeps_its_input(folder, small_dataset):
    source = folder / "red-fp32.onnx"
    with pytest.raises(SodEdgeError, match="the float file itself"):
        quantize_file(source, source, calibration=small_dataset)
    with pytest.raises(SodEdgeError, match=r"must end in \.onnx"):
        quantize_file(source, folder / "other.tflite", calibration=small_dataset)


@pytest.fixture(scope="module")
def fragile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fragile")
    export_model(Fragile(), folder, formats=list(FORMATS), **PREPROCESSING)
    return folder


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_ruined_int8_file_is_refused_and_max_drop_recovers_it(
    fragile, small_dataset, tmp_path, suffix
):
    source, output = fragile / f"fragile-fp32{suffix}", tmp_path / f"int8{suffix}"
    with pytest.raises(VerificationError, match=r"(?s)not written.*--max-drop.*Layers that lose"):
        quantize_file(source, output, calibration=small_dataset, report_layers=2)
    assert list(tmp_path.iterdir()) == []
    result = quantize_file(source, output, calibration=small_dataset, max_drop=0.015)
    assert result.agreement <= 0.015
    assert sorted(tmp_path.iterdir()) == sorted(member_files(output))
    with pytest.raises(ModelError, match="already quantized"):
        quantize_file(output, tmp_path / f"again{suffix}", calibration=small_dataset)


def test_a_recipe_keeps_layers_in_float(fragile, small_dataset, tmp_path):
    recipe, arguments = (
        tmp_path / "int8.toml",
        (fragile / "fragile-fp32.tflite", tmp_path / "o.tflite"),
    )
    recipe.write_text('[float_layers]\ntflite = ["*_[5-9]", "mask"]')
    result = quantize_file(*arguments, calibration=small_dataset, recipe=recipe)
    assert result.notes[0].startswith("Kept in float: ") and "conv_2d_8" in result.notes[0]
    recipe.write_text('[float_layers]\ntflite = ["typo"]')
    with pytest.raises(SodEdgeError, match="matches 'typo'"):
        quantize_file(*arguments, calibration=small_dataset, recipe=recipe)


def test_one_failure_spares_the_other_files_and_an_earlier_good_one(small_dataset, tmp_path):
    (tmp_path / "fragile-int8.onnx").write_bytes(b"earlier")
    network = Fragile().train()
    with pytest.raises(VerificationError, match=r"fragile-int8\.onnx was not written"):
        export_model(
            network,
            tmp_path,
            precisions=["int8", "fp32"],
            calibration=small_dataset,
            **PREPROCESSING,
        )
    assert (tmp_path / "fragile-int8.onnx").read_bytes() == b"earlier"
    assert (tmp_path / "fragile-fp32.onnx").exists()
    assert network.training


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"precisions": ["int8"], **PREPROCESSING}, "needs --calibration"),
        ({"formats": ["coreml"], **PREPROCESSING}, "format must be onnx or"),
        ({"max_drop": 0.01, **PREPROCESSING}, "apply to --precision int8"),
        ({"output": "probability", **PREPROCESSING}, "not in 0 to 1"),
        ({"size": 64}, "needs its preprocessing"),
    ],
)
def test_refuses_before_converting(tmp_path, arguments, message):
    with pytest.raises(SodEdgeError, match=message):
        export_model(redness_network(), tmp_path, **arguments)
    assert list(tmp_path.iterdir()) == []


def test_timing_only_files_are_marked_and_cannot_predict(tmp_path):
    (file,) = export_model("nano", tmp_path, precisions=["int8"], size=64, timing_only=True)
    assert "timing only" in str(file)
    with pytest.raises(ModelError, match="timing only"):
        Detector(file.path)
