"""The Cascaded Partial Decoder (Wu, Su and Huang, 2019), written from the paper.

Attribute names follow the authors' checkpoints, so that those load unchanged.
"""

from collections import OrderedDict
from collections.abc import Callable
from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn import functional

from sodedge.models.backbones import create_backbone
from sodedge.models.network import Network, Outputs, normalize, upsample

Unit = Callable[[int, int, tuple[int, int], int], nn.Module]
"""Makes the decoder's basic layer from input and output channels, kernel and dilation."""

_WIDTH = 32
_SMALLEST_SPAN = 1 / 128
"""The least that attention is divided by. The paper's 1e-8 is zero in FP16, and in INT8."""


def _conv(
    inputs: int, outputs: int, kernel: tuple[int, int], dilation: int, bias: bool = True
) -> nn.Module:
    padding = (kernel[0] // 2 * dilation, kernel[1] // 2 * dilation)
    return nn.Conv2d(inputs, outputs, kernel, padding=padding, dilation=dilation, bias=bias)


def _conv_norm(inputs: int, outputs: int, kernel: tuple[int, int], dilation: int) -> nn.Module:
    conv = _conv(inputs, outputs, kernel, dilation, bias=False)
    return nn.Sequential(OrderedDict(conv=conv, bn=nn.BatchNorm2d(outputs)))


def _double(features: Tensor) -> Tensor:
    return upsample(features, align_corners=True)


class ReceptiveFields(nn.Module):
    """Four paths of growing reach, which reduce a backbone level to the decoder's width."""

    def __init__(self, unit: Unit, inputs: int) -> None:
        super().__init__()
        for index, reach in enumerate((1, 3, 5, 7)):
            shapes = [((1, reach), 1), ((reach, 1), 1), ((3, 3), reach)] if index else []
            layers = [unit(_WIDTH, _WIDTH, kernel, dilation) for kernel, dilation in shapes]
            self.add_module(
                f"branch{index}", nn.Sequential(unit(inputs, _WIDTH, (1, 1), 1), *layers)
            )
        self.conv_cat = unit(4 * _WIDTH, _WIDTH, (3, 3), 1)
        self.conv_res = unit(inputs, _WIDTH, (1, 1), 1)

    def forward(self, features: Tensor) -> Tensor:
        paths = [self.get_submodule(f"branch{index}")(features) for index in range(4)]
        return functional.relu(self.conv_cat(torch.cat(paths, 1)) + self.conv_res(features))


class PartialDecoder(nn.Module):
    """Gates each level by the deeper ones, then joins all three into logits."""

    def __init__(self, unit: Unit) -> None:
        super().__init__()

        def square(multiple: int) -> nn.Module:
            return unit(multiple * _WIDTH, multiple * _WIDTH, (3, 3), 1)

        self.conv_upsample1, self.conv_upsample2 = square(1), square(1)
        self.conv_upsample3, self.conv_upsample4 = square(1), square(1)
        self.conv_upsample5, self.conv_concat2 = square(2), square(2)
        self.conv_concat3, self.conv4 = square(3), square(3)
        self.conv5 = nn.Conv2d(3 * _WIDTH, 1, 1)

    def forward(self, fine: Tensor, middle: Tensor, deep: Tensor) -> Tensor:
        deep = _double(deep)
        fine = self.conv_upsample2(_double(deep)) * self.conv_upsample3(_double(middle)) * fine
        joined = torch.cat([self.conv_upsample1(deep) * middle, self.conv_upsample4(deep)], 1)
        joined = torch.cat([fine, self.conv_upsample5(_double(self.conv_concat2(joined)))], 1)
        logits: Tensor = self.conv5(self.conv4(self.conv_concat3(joined)))
        return logits


class HolisticAttention(nn.Module):
    """Widens the first branch's map with a learned blur."""

    def __init__(self) -> None:
        super().__init__()
        bell = torch.exp(-((torch.arange(31) - 15) ** 2) / (2 * 4**2))
        self.gaussian_kernel = nn.Parameter((torch.outer(bell, bell) / bell.sum() ** 2)[None, None])

    def forward(self, attention: Tensor) -> Tensor:
        blurred = functional.conv2d(attention, self.gaussian_kernel, padding=15)
        # Pooling finds the extremes because, unlike reductions, every INT8 toolchain has it.
        whole = list(blurred.shape[-2:])
        blurred = blurred + functional.max_pool2d(blurred * -1, whole)
        span = functional.max_pool2d(blurred, whole)
        return torch.maximum(
            blurred / torch.maximum(span, span.new_tensor(_SMALLEST_SPAN)), attention
        )


class Cpd(Network):
    """Two branches over shared shallow layers; the first one's map masks the second one's input."""

    def __init__(self, unit: Unit, first_level: int, channels: tuple[int, int, int]) -> None:
        super().__init__()
        self.levels = range(first_level, first_level + 3)
        for branch in (1, 2):
            for level, inputs in zip(self.levels, channels, strict=True):
                self.add_module(f"rfb{level}_{branch}", ReceptiveFields(unit, inputs))
            self.add_module(f"agg{branch}", PartialDecoder(unit))
        self.HA = HolisticAttention()

    def shared(self, normalized: Tensor) -> Tensor:
        raise NotImplementedError

    def deep_stage(self, level: int, branch: int) -> nn.Module:
        raise NotImplementedError

    def to_full_size(self, logits: Tensor) -> Tensor:
        raise NotImplementedError

    def outputs(self, pixels: Tensor) -> Outputs:
        features = self.shared(normalize(pixels))
        attention = self._branch(1, features)
        detection = self._branch(2, features * self.HA(attention.sigmoid()))
        return Outputs([self.to_full_size(detection), self.to_full_size(attention)])

    def _branch(self, branch: int, features: Tensor) -> Tensor:
        reduced = []
        for level in self.levels:
            if level > self.levels[0]:
                features = self.deep_stage(level, branch)(features)
            reduced.append(self.get_submodule(f"rfb{level}_{branch}")(features))
        logits: Tensor = self.get_submodule(f"agg{branch}")(*reduced)
        return logits


class CpdVgg(Cpd):
    def __init__(self, pretrained: bool = False) -> None:
        super().__init__(_conv, 3, (256, 512, 512))
        source = create_backbone("vgg16.tv_in1k", pretrained=pretrained, features_only=True)
        convs = iter(layer for layer in source.modules() if isinstance(layer, nn.Conv2d))
        self.vgg = nn.ModuleDict()
        for level, depth in enumerate((2, 2, 3, 3, 3), 1):
            layers = [next(convs) for _ in range(depth)]
            for suffix in ("_1", "_2") if level > 3 else ("",):
                stage = nn.Sequential(*([nn.AvgPool2d(2)] if level > 1 else []))
                for index, conv in enumerate(layers, 1):
                    stage.add_module(f"conv{level}_{index}{suffix}", deepcopy(conv))
                    stage.add_module(f"relu{index}", nn.ReLU())
                self.vgg[f"conv{level}{suffix}"] = stage

    def shared(self, normalized: Tensor) -> Tensor:
        features: Tensor = self.vgg["conv3"](self.vgg["conv2"](self.vgg["conv1"](normalized)))
        return features

    def deep_stage(self, level: int, branch: int) -> nn.Module:
        return self.vgg[f"conv{level}_{branch}"]

    def to_full_size(self, logits: Tensor) -> Tensor:
        return upsample(logits, 4)


class CpdResNet(Cpd):
    _SHARED = ("conv1", "bn1", "act1", "maxpool", "layer1", "layer2")

    def __init__(self, pretrained: bool = False) -> None:
        super().__init__(_conv_norm, 2, (512, 1024, 2048))
        source = create_backbone("resnet50.a1_in1k", pretrained=pretrained)
        self.resnet = nn.ModuleDict({name: source.get_submodule(name) for name in self._SHARED})
        for name in ("layer3", "layer4"):
            for branch in (1, 2):
                self.resnet[f"{name}_{branch}"] = deepcopy(source.get_submodule(name))

    def shared(self, normalized: Tensor) -> Tensor:
        for name in self._SHARED:
            normalized = self.resnet[name](normalized)
        return normalized

    def deep_stage(self, level: int, branch: int) -> nn.Module:
        return self.resnet[f"layer{level}_{branch}"]

    def to_full_size(self, logits: Tensor) -> Tensor:
        return upsample(logits, 8, align_corners=True)
