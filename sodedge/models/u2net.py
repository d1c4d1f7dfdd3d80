"""U²-Net (Qin et al., 2020), with the attribute names of the authors' checkpoints."""

from collections import OrderedDict
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from sodedge.models.network import Network, Outputs, normalize, resize_to


@dataclass(frozen=True)
class U2NetDesign:
    """The (inner, output) channels of each stage, finest first."""

    encoder: tuple[tuple[int, int], ...]
    decoder: tuple[tuple[int, int], ...]


SMALL = U2NetDesign(((16, 64),) * 6, ((16, 64),) * 5)
FULL = U2NetDesign(
    ((32, 64), (32, 128), (64, 256), (128, 512), (256, 512), (256, 512)),
    ((16, 64), (32, 64), (64, 128), (128, 256), (256, 512)),
)


def _unit(inputs: int, outputs: int, dilation: int) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, 3, padding=dilation, dilation=dilation)
    return nn.Sequential(OrderedDict(conv_s1=conv, bn_s1=nn.BatchNorm2d(outputs), relu=nn.ReLU()))


def _halve(features: Tensor) -> Tensor:
    odd = any(side % 2 for side in features.shape[-2:])
    return functional.max_pool2d(features, 2, ceil_mode=odd)


def _join(coarse: Tensor, skip: Tensor) -> Tensor:
    same_size = coarse.shape[-2:] == skip.shape[-2:]
    return torch.cat([coarse if same_size else resize_to(coarse, skip), skip], dim=1)


class ResidualU(nn.Module):
    """One stage: a small U-Net. The two deepest stages dilate where the others pool."""

    def __init__(self, stage: int, inputs: int, inner: int, outputs: int) -> None:
        super().__init__()
        self.depth, self.pools = max(8 - stage, 4), stage <= 4
        self.rebnconvin = _unit(inputs, outputs, 1)
        for level in range(1, self.depth + 1):
            pooled_dilation = 2 if level == self.depth else 1
            dilation = pooled_dilation if self.pools else 2 ** (level - 1)
            outer = outputs if level == 1 else inner
            self.add_module(f"rebnconv{level}", _unit(outer, inner, dilation))
            if level < self.depth:
                self.add_module(f"rebnconv{level}d", _unit(2 * inner, outer, dilation))

    def forward(self, features: Tensor) -> Tensor:
        features = entry = self.rebnconvin(features)
        skips = []
        for level in range(1, self.depth + 1):
            if self.pools and 1 < level < self.depth:
                features = _halve(features)
            features = self.get_submodule(f"rebnconv{level}")(features)
            skips.append(features)
        for level in range(self.depth - 1, 0, -1):
            features = self.get_submodule(f"rebnconv{level}d")(_join(features, skips[level - 1]))
        return torch.add(features, entry)


class U2Net(Network):
    def __init__(self, design: U2NetDesign) -> None:
        super().__init__()
        widths = [3, *(outputs for _, outputs in design.encoder)]
        for stage, channels in enumerate(design.encoder, 1):
            self.add_module(f"stage{stage}", ResidualU(stage, widths[stage - 1], *channels))
        for stage, channels in enumerate(design.decoder, 1):
            self.add_module(f"stage{stage}d", ResidualU(stage, 2 * widths[stage], *channels))
        for stage, (_, outputs) in enumerate([*design.decoder, design.encoder[-1]], 1):
            self.add_module(f"side{stage}", nn.Conv2d(outputs, 1, 3, padding=1))
        self.outconv = nn.Conv2d(6, 1, 1)

    def outputs(self, pixels: Tensor) -> Outputs:
        skips = [self.get_submodule("stage1")(normalize(pixels))]
        for stage in range(2, 7):
            skips.append(self.get_submodule(f"stage{stage}")(_halve(skips[-1])))
        decoded = [skips.pop()]
        for stage in range(5, 0, -1):
            decoded.insert(0, self.get_submodule(f"stage{stage}d")(_join(decoded[0], skips.pop())))
        sides = [self.get_submodule(f"side{n}")(features) for n, features in enumerate(decoded, 1)]
        sides[1:] = [resize_to(side, pixels) for side in sides[1:]]
        return Outputs([self.outconv(torch.cat(sides, dim=1)), *sides])
