"""A faster backward pass for depthwise convolutions on the CPU.

oneDNN has vectorised depthwise weight gradients only up to 3×3, and is slow on strided input
gradients. Both are rewritten here in terms of the kernels that are fast.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.grad import conv2d_weight


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, stride: int) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        ctx.stride = stride
        return functional.conv2d(
            inputs, weight, None, stride, weight.shape[-1] // 2, 1, len(weight)
        )

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, None]:
        inputs, weight = ctx.saved_tensors
        stride, channels, kernel = ctx.stride, len(weight), weight.shape[-1]
        gradient = gradient.contiguous(memory_format=torch.channels_last)
        input_gradient = None
        if ctx.needs_input_grad[0]:
            spread = gradient
            if stride > 1:
                spread = torch.zeros_like(inputs)
                spread[..., ::stride, ::stride] = gradient
            flipped = weight.flip(-2, -1)
            input_gradient = functional.conv2d(spread, flipped, None, 1, kernel // 2, 1, channels)
        padded = functional.pad(inputs, [kernel // 2] * 4)
        height, width = ((side - 1) * stride + 3 for side in gradient.shape[-2:])
        weight_gradient = torch.empty_like(weight)
        for top in range(0, kernel - 2, 2):
            for left in range(0, kernel - 2, 2):
                window = padded[..., top : top + height, left : left + width]
                weight_gradient[..., top : top + 3, left : left + 3] = conv2d_weight(
                    window.contiguous(memory_format=torch.channels_last),
                    (channels, 1, 3, 3),
                    gradient,
                    stride,
                    groups=channels,
                )
        return input_gradient, weight_gradient, None


class _FastDepthwiseConv(nn.Conv2d):
    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        output: Tensor = _Depthwise.apply(input, weight.to(input.dtype), self.stride[0])
        return output if bias is None else output + bias.to(output.dtype).view(-1, 1, 1)


def speed_up_depthwise(network: nn.Module) -> None:
    """Switch the slow depthwise convolutions of `network` over, in place. Results are unchanged."""
    for conv in network.modules():
        if type(conv) is not nn.Conv2d or not conv.groups == conv.in_channels == conv.out_channels:
            continue
        kernel, stride = conv.kernel_size[0], conv.stride[0]
        plain = ((kernel, kernel), (kernel // 2,) * 2, (stride, stride), (1, 1))
        is_plain = (conv.kernel_size, conv.padding, conv.stride, conv.dilation) == plain
        if is_plain and (kernel == 5 or (kernel == 3 and stride > 1)):
            conv.__class__ = _FastDepthwiseConv
