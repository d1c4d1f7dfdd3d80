"""Every network that can be exported or trained by name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

from sodedge.errors import ModelError
from sodedge.files import StrPath
from sodedge.models import cpd, u2net
from sodedge.models.checkpoint import read_checkpoint
from sodedge.models.network import Network
from sodedge.models.student import Student, StudentDesign
from sodedge.runtime.feed import Feed
from sodedge.weights import SHIPPED, shipped_checkpoint

Builder = Callable[[bool, Mapping[str, Any]], Network]
"""Takes whether to download ImageNet weights for the backbone, and changes to the design."""


@dataclass(frozen=True)
class ModelSpec:
    build: Builder
    feed: Feed
    licence: str
    source: str
    """Where the trained weights come from."""


def _student(backbone: str, widths: tuple[int, int, int, int], size: int) -> ModelSpec:
    def build(pretrained: bool, changes: Mapping[str, Any]) -> Network:
        design = replace(StudentDesign(backbone, widths), **changes)
        return Student(replace(design, widths=tuple(design.widths)), pretrained=pretrained)  # type: ignore[arg-type]

    return ModelSpec(
        build, Feed((size, size), antialias=True), "Apache-2.0", "shipped with sodedge"
    )


def _u2net(design: u2net.U2NetDesign, file: str) -> ModelSpec:
    return ModelSpec(
        lambda *_: u2net.U2Net(design),
        Feed((320, 320), peak_scale=True),
        "Apache-2.0",
        f"{file}, linked from github.com/xuebinqin/U-2-Net",
    )


def _cpd(network: Callable[[bool], Network], file: str) -> ModelSpec:
    return ModelSpec(
        lambda pretrained, _: network(pretrained),
        Feed((352, 352), antialias=True),
        "none granted for the authors' weights",
        f"{file}, linked from github.com/wuzhe71/CPD",
    )


MODELS: dict[str, ModelSpec] = {
    "nano": _student("mobilenetv4_conv_small.e2400_r224_in1k", (16, 32, 48, 96), 224),
    "base": _student("efficientnet_lite0.ra_in1k", (24, 48, 64, 128), 256),
    "u2netp": _u2net(u2net.SMALL, "u2netp.pth"),
    "u2net": _u2net(u2net.FULL, "u2net.pth"),
    "cpd-vgg": _cpd(cpd.CpdVgg, "CPD.pth"),
    "cpd-resnet": _cpd(cpd.CpdResNet, "CPD-R.pth"),
}


@dataclass(frozen=True)
class LoadedModel:
    network: Network
    feed: Feed
    weights: Path | None
    """None for seeded random weights."""
    provenance: dict[str, Any]


def model_spec(name: str) -> ModelSpec:
    if name not in MODELS:
        raise ModelError(f"unknown model {name!r}: choose from {', '.join(MODELS)}")
    return MODELS[name]


def load_model(name: str, weights: StrPath | None = None) -> LoadedModel:
    """A network in evaluation mode with `weights`, which only the shipped models can do without."""
    spec = model_spec(name)
    if weights is None and name not in SHIPPED:
        raise ModelError(f"{name} needs --weights: {spec.source}")
    checkpoint = read_checkpoint(shipped_checkpoint(name) if weights is None else weights)
    network = spec.build(False, checkpoint.settings.get("design", {}))
    checkpoint.load_into(network, name)
    feed = spec.feed
    if "size" in checkpoint.settings:  # Trained here, on photos that were not scaled to their peak.
        feed = Feed((checkpoint.settings["size"],) * 2, antialias=True)
    return LoadedModel(
        network.eval(), feed, checkpoint.path, checkpoint.settings.get("provenance", {})
    )


def seeded_model(name: str) -> LoadedModel:
    """Random weights, scaled so that activations stay clear of overflow and of slow denormals."""
    spec = model_spec(name)
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(0)
        network = spec.build(False, {})
        for module in network.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.reset_parameters()
                module.momentum = 1.0
            elif isinstance(module, nn.Conv2d):
                # CPD's branches start as copies, which a converter would store only once.
                module.weight *= torch.empty_like(module.weight).uniform_(0.8, 1.2)
        network.train()(torch.rand(2, 3, 128, 128) * 255)
    return LoadedModel(network.eval(), spec.feed, None, {})
