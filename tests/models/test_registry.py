import json

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

from sodedge import Detector, ModelError
from sodedge.export import export_model
from sodedge.models.cpd import HolisticAttention
from sodedge.models.network import upsample
from sodedge.models.registry import MODELS, load_model, seeded_model
from sodedge.models.student import SubPixelHead
from sodedge.weights import SHIPPED


def reference_case(shared, name):
    size = MODELS[name].feed.size_wh[0]
    photo = np.array(Image.open(shared / "checkpoints" / f"input-{size}.png").convert("RGB"))
    return photo, np.asarray(Image.open(shared / "checkpoints" / f"{name}.expected.png")) / 65535


@pytest.mark.parametrize("name", [name for name in MODELS if name not in SHIPPED])
def test_matches_the_authors_network(shared, stand_in, name):
    photo, expected = reference_case(shared, name)
    model = load_model(name, stand_in(name))
    with torch.no_grad():
        logits = model.network(torch.from_numpy(model.feed.tensor(photo)).permute(0, 3, 1, 2))
    assert np.abs(logits.sigmoid()[0, 0].numpy() - expected).max() < 1e-3


def test_exported_cpd_matches_the_authors_network(shared, stand_in, tmp_path):
    photo, expected = reference_case(shared, "cpd-resnet")
    weights = stand_in("cpd-resnet")
    for file in export_model("cpd-resnet", tmp_path, weights=weights, formats=["onnx", "openvino"]):
        assert np.abs(Detector(file.path).predict(photo).mask / 255 - expected).mean() < 0.004


@pytest.mark.parametrize("name", MODELS)
def test_seeded_weights_are_repeatable_and_give_a_finite_map(name):
    pixels = torch.rand(1, 3, 64, 96) * 255
    with torch.no_grad():
        first, second = (seeded_model(name).network(pixels) for _ in range(2))
    assert first.shape == (1, 1, 64, 96)
    assert first.isfinite().all()
    assert torch.equal(first, second)


def test_seeded_branches_differ_so_that_files_have_their_real_size():
    network = seeded_model("cpd-vgg").network
    first, second = (network.deep_stage(4, branch)[1].weight for branch in (1, 2))
    assert not torch.equal(first, second)


def test_attention_on_an_empty_map_is_finite_in_half_precision():
    attention = HolisticAttention().half()(torch.zeros(1, 1, 44, 44).half())
    assert torch.equal(attention, torch.zeros_like(attention))


def test_the_head_starts_as_bilinear_upsampling():
    head, features = SubPixelHead(1), torch.rand(2, 1, 6, 7)
    expected = upsample(features, 4) * head.weight[0].sum() - 1
    torch.testing.assert_close(head(features)[..., 4:-4, 4:-4], expected[..., 4:-4, 4:-4])


@pytest.mark.parametrize("name", SHIPPED)
def test_added_context_blocks_start_by_changing_nothing(name):
    network, pixels = load_model(name).network, torch.rand(1, 3, 64, 96) * 255
    before, size = network(pixels), len(network.state_dict())
    network.deepen(network.design.contexts + 2)
    assert len(network.state_dict()) > size
    assert torch.equal(network(pixels), before)


@pytest.mark.parametrize("name", SHIPPED)
def test_version_1_weights_have_one_context_block(name, tmp_path):
    network = seeded_model(name).network
    design = {"backbone": network.design.backbone, "widths": network.design.widths}
    header = json.dumps({"version": 1, "model": name, "size": 64, "design": design})
    save_file(network.state_dict(), tmp_path / "w.safetensors", {"sodedge": header})
    loaded, pixels = load_model(name, tmp_path / "w.safetensors").network, torch.rand(1, 3, 64, 64)
    assert loaded.design.contexts == 1
    assert torch.equal(loaded(pixels), network(pixels))


def test_names_what_is_missing():
    with pytest.raises(ModelError, match=r"u2netp needs --weights: u2netp\.pth"):
        load_model("u2netp")
    with pytest.raises(ModelError, match=r"choose from .*cpd-vgg"):
        load_model("cpd")
