"""Simulating INT8 while training, so that the weights learn to tolerate it."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from timm.layers.norm_act import BatchNormAct2d
from torch import Tensor, nn
from torch.nn.utils import parametrize

from sodedge.models.student import Context

_WEIGHT_LEVELS = 63  # Seven bits, the coarsest that any of our exports uses.


def _straight_through(values: Tensor, rounded: Tensor) -> Tensor:
    return values + (rounded - values).detach()


class _RoundKernel(nn.Module):
    """Per output channel, so that folding batch norm in later gives the same integers."""

    def forward(self, weight: Tensor) -> Tensor:
        step = weight.abs().amax(dim=(1, 2, 3), keepdim=True).clamp(min=1e-12) / _WEIGHT_LEVELS
        return _straight_through(weight, (weight / step).round() * step)


def _round_activations(_: nn.Module, __: object, output: Tensor) -> Tensor:
    """The batch's range stands in for the one that calibration will find."""
    low, high = torch.aminmax(output.detach().float())
    step = (high.clamp(min=0) - low.clamp(max=0)).clamp(min=1e-12) / 255
    return _straight_through(output, ((output / step).round() * step).to(output.dtype))


def _ends_an_operator(module: nn.Module) -> bool:
    """Whether a runtime stores this module's output, after fusing convolution, norm and ReLU."""
    fused_unit = isinstance(module, nn.Sequential) and any(
        isinstance(layer, nn.Conv2d) for layer in module
    )
    residual = isinstance(module, Context) or getattr(module, "has_skip", False)
    return fused_unit or residual or isinstance(module, BatchNormAct2d)


@contextmanager
def simulate_int8(network: nn.Module) -> Iterator[None]:
    """Round kernels and activations inside the block; the stored weights stay in float."""
    convolutions = [module for module in network.modules() if isinstance(module, nn.Conv2d)]
    hooks = [
        module.register_forward_hook(_round_activations)
        for module in network.modules()
        if _ends_an_operator(module)
    ]
    for conv in convolutions:
        parametrize.register_parametrization(conv, "weight", _RoundKernel())
    try:
        yield
    finally:
        for hook in hooks:
            hook.remove()
        for conv in convolutions:
            parametrize.remove_parametrizations(conv, "weight", leave_parametrized=False)
