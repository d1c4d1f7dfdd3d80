"""What every network in the registry has in common."""

from typing import NamedTuple

from torch import Tensor, nn
from torch.nn import functional

from sodedge.images.normalization import IMAGENET_MEAN, IMAGENET_STD


class Outputs(NamedTuple):
    logits: list[Tensor]
    """The N×1×H×W result first, then any side outputs that training supervises."""
    features: tuple[Tensor, ...] = ()
    """Backbone features, finest first, that can learn from a teacher's."""


class Network(nn.Module):
    """N×3×H×W RGB pixels in 0 to 255 in, N×1×H×W logits out."""

    def outputs(self, pixels: Tensor) -> Outputs:
        raise NotImplementedError

    def forward(self, pixels: Tensor) -> Tensor:
        return self.outputs(pixels).logits[0]


def normalize(
    pixels: Tensor,
    mean: tuple[float, ...] = IMAGENET_MEAN,
    std: tuple[float, ...] = IMAGENET_STD,
) -> Tensor:
    """Normalise N×3×H×W pixels in 0 to 255, given statistics for values in 0 to 1."""
    offset = pixels.new_tensor([255 * value for value in mean]).view(1, 3, 1, 1)
    gain = pixels.new_tensor([1 / (255 * value) for value in std]).view(1, 3, 1, 1)
    return (pixels - offset) * gain


def conv_unit(inputs: int, outputs: int, kernel: int, *, relu: bool = True) -> nn.Sequential:
    """Convolution, batch norm and, unless told otherwise, ReLU."""
    conv = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), *([nn.ReLU()] if relu else []))


def upsample(features: Tensor, factor: int = 2, *, align_corners: bool = False) -> Tensor:
    return functional.interpolate(
        features, scale_factor=factor, mode="bilinear", align_corners=align_corners
    )


def resize_to(features: Tensor, reference: Tensor) -> Tensor:
    """Bilinearly resize to the height and width of `reference`."""
    return functional.interpolate(features, size=reference.shape[-2:], mode="bilinear")
