"""The graph that goes into every file: pixels in, probabilities out, both channels last."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from sodedge.errors import ModelError
from sodedge.images.read import Pixels
from sodedge.models.network import normalize
from sodedge.quantize.delivery import Reference
from sodedge.runtime.feed import Feed

Output = Literal["logit", "probability"]


@dataclass(frozen=True)
class Normalization:
    mean: tuple[float, ...]
    std: tuple[float, ...]


class Graph(nn.Module):
    """1×H×W×3 RGB in 0 to 255 to 1×H×W×1 probabilities."""

    def __init__(
        self,
        network: nn.Module,
        feed: Feed,
        normalization: Normalization | None = None,
        output: Output = "logit",
    ) -> None:
        super().__init__()
        self.network, self.feed, self.normalization, self.output = (
            network,
            feed,
            normalization,
            output,
        )
        self.eval()

    def forward(self, pixels: Tensor) -> Tensor:
        inputs = pixels.permute(0, 3, 1, 2)
        if self.normalization is not None:
            inputs = normalize(inputs, self.normalization.mean, self.normalization.std)
        result = self.network(inputs)
        result = result[0] if isinstance(result, tuple | list) else result
        if not isinstance(result, Tensor) or result.ndim < 3 or result.shape[:-2].numel() != 1:
            found = tuple(result.shape) if isinstance(result, Tensor) else type(result).__name__
            raise ModelError(f"expected the network to give a one-channel map, got {found}")
        probabilities = result.sigmoid() if self.output == "logit" else result
        return probabilities.reshape(1, *result.shape[-2:], 1)

    def example(self) -> tuple[Tensor]:
        return (torch.zeros(self.feed.shape),)

    @torch.no_grad()
    def gmacs(self) -> float:
        with FlopCounterMode(display=False) as counter:
            try:
                self(*self.example())
            except RuntimeError as error:
                raise ModelError(f"the network fails at {self.feed.size_wh}: {error}") from error
        return round(float(counter.get_total_flops()) / 2e9, 3)

    @torch.no_grad()
    def reference(self, photos: Sequence[Pixels]) -> Reference:
        masks = [self(torch.from_numpy(self.feed.tensor(photo)))[0, ..., 0] for photo in photos]
        if not all(((mask >= 0) & (mask <= 1)).all() for mask in masks):
            raise ModelError(
                'the network\'s output is not in 0 to 1: is it NaN, or output="logit"?'
            )
        return Reference(photos, [mask.numpy() for mask in masks])
