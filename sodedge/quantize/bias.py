"""Correcting a convolution's bias for the rounding of its kernel.

Rounding errors average out only if the inputs do. U²-Net-small has a channel that stays near 226,
so uncorrected rounding shifts the next layer by tens and fills the whole mask with grey.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

PHOTOS = 8
"""Channel means settle on far fewer photos than ranges do."""


def corrected_bias(
    bias: NDArray[Any], kernel: NDArray[Any], input_means: NDArray[Any], levels: int
) -> NDArray[np.float32]:
    """The bias that keeps each output's mean once `kernel` is rounded to ±`levels` per output.

    `kernel` is outputs × inputs of its group × height × width.
    """
    step = np.abs(kernel).max(axis=(1, 2, 3), keepdims=True).clip(min=1e-20) / levels
    error = (np.rint(kernel / step) * step - kernel).sum(axis=(2, 3))
    by_group = input_means.reshape(-1, kernel.shape[1])
    seen = np.repeat(by_group, len(kernel) // len(by_group), axis=0)
    return np.asarray(bias - (error * seen).sum(axis=1), np.float32)
