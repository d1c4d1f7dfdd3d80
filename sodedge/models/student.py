"""The students: a timm backbone and a top-down decoder of operators that NPUs map whole."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from sodedge.errors import ModelError
from sodedge.images.normalization import IMAGENET_MEAN, IMAGENET_STD
from sodedge.models.backbones import create_backbone
from sodedge.models.network import Network, Outputs, conv_unit, upsample


@dataclass(frozen=True)
class StudentDesign:
    backbone: str
    """The name of a network of timm's MobileNet or EfficientNet family."""
    widths: tuple[int, int, int, int]
    """Decoder channels at strides 4, 8, 16 and 32."""
    contexts: int = 1
    """How many `Context` blocks follow each other at stride 32."""


class Context(nn.Module):
    """Lets each place compare itself with the whole scene, and then with its surroundings."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.scene = nn.Conv2d(width, width, 1, bias=False)
        self.place = nn.Conv2d(width, width, 3, padding=1)
        self.local = conv_unit(width, width, 3, relu=False)

    def forward(self, features: Tensor) -> Tensor:
        scene = self.scene(features.mean(dim=(2, 3), keepdim=True))
        mixed = functional.relu(self.place(features) + scene)
        return functional.relu(features + self.local(mixed))


class Merge(nn.Module):
    """One top-down step: doubles the coarse features and adds the backbone's finer ones."""

    def __init__(self, coarse: int, fine: int, width: int) -> None:
        super().__init__()
        self.reduce = conv_unit(coarse, width, 1, relu=False)
        self.lateral = conv_unit(fine, width, 1, relu=False)
        self.blend = conv_unit(width, width, 3)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        merged = functional.relu(upsample(self.reduce(coarse)) + self.lateral(fine))
        blended: Tensor = self.blend(merged)
        return blended


class SubPixelHead(nn.Conv2d):
    """Predicts the 4×4 pixels of each cell as 16 channels, starting out as bilinear upsampling.

    Resizing a single channel is slow in OpenVINO, and Ethos-U maps neither a ×4 resize nor
    depth-to-space. Placing the four rows side by side and reshaping is fast everywhere.
    """

    def __init__(self, width: int) -> None:
        super().__init__(width, 16, 3, padding=1)
        taps = upsample(torch.eye(9).view(9, 1, 3, 3), 4)[:, 0, 4:8, 4:8].reshape(9, 16)
        with torch.no_grad():
            self.weight.copy_(taps.T.reshape(16, 1, 3, 3) * torch.randn(width, 1, 1) / width)
        assert self.bias is not None
        nn.init.constant_(self.bias, -1)

    def forward(self, input: Tensor) -> Tensor:
        count, _, height, width = input.shape
        cells = super().forward(input).permute(0, 2, 3, 1)
        rows = [cells[..., start : start + 4] for start in range(0, 16, 4)]
        return torch.cat(rows, dim=2).reshape(count, 1, 4 * height, 4 * width)


class Student(Network):
    """Takes any height and width that are multiples of 32."""

    def __init__(self, design: StudentDesign, *, pretrained: bool = False) -> None:
        super().__init__()
        self.design = design
        self.backbone: Any = create_backbone(
            design.backbone, pretrained=pretrained, features_only=True, out_indices=(1, 2, 3, 4)
        )
        stem, norm = (getattr(self.backbone, name, None) for name in ("conv_stem", "bn1"))
        if not (isinstance(stem, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d)):
            raise ModelError(f"{design.backbone} is not of timm's MobileNet or EfficientNet family")
        _fold_normalization(stem, norm)
        channels, widths = self.backbone.feature_info.channels(), design.widths
        self.top = nn.Sequential(conv_unit(channels[3], widths[3], 1), Context(widths[3]))
        self.merges = nn.ModuleList(Merge(widths[i + 1], channels[i], widths[i]) for i in (2, 1, 0))
        self.head = SubPixelHead(widths[0])
        self.deepen(design.contexts)

    def deepen(self, contexts: int) -> None:
        """Add `Context` blocks until there are `contexts`. Until trained, they change nothing."""
        present = len(self.top) - 1
        if contexts < present:
            raise ModelError(f"these weights have {present} context blocks: none can be taken away")
        for _ in range(contexts - present):
            block = Context(self.design.widths[3]).train(self.training)
            nn.init.zeros_(block.local.get_parameter("1.weight"))
            self.top.append(block)
        self.design = replace(self.design, contexts=contexts)

    def outputs(self, pixels: Tensor) -> Outputs:
        *fine, coarse = self.backbone(pixels)
        features = self.top(coarse)
        for merge, lateral in zip(self.merges, reversed(fine), strict=True):
            features = merge(features, lateral)
        return Outputs([self.head(features)], (fine[-1], coarse))


@torch.no_grad()
def _fold_normalization(conv: nn.Conv2d, norm: nn.BatchNorm2d) -> None:
    """Make an ImageNet stem take raw pixels, so that the graph needs no scaling operators."""
    mean, std = (torch.tensor(v).view(3, 1, 1) * 255 for v in (IMAGENET_MEAN, IMAGENET_STD))
    conv.weight /= std
    assert norm.running_mean is not None
    norm.running_mean += (conv.weight * mean).sum(dim=(1, 2, 3))
