import numpy as np
import pytest
import torch
from torch.nn.functional import conv2d

from sodedge.quantize.bias import corrected_bias


@pytest.mark.parametrize("groups", [1, 2, 6])
@pytest.mark.parametrize("seed", range(3))
def test_a_rounded_kernel_gives_the_same_output_on_the_mean_input(seed, groups):
    rng = np.random.default_rng(seed)
    kernel, bias = rng.normal(size=(12, 6 // groups, 3, 3)), rng.normal(size=12)
    means = rng.uniform(0, 250, 6)
    step = np.abs(kernel).max(axis=(1, 2, 3), keepdims=True) / 64
    rounded = np.rint(kernel / step) * step

    def output(kernel, bias):
        inputs = torch.tensor(means).view(1, 6, 1, 1).expand(1, 6, 3, 3)
        return conv2d(inputs, torch.tensor(kernel), torch.tensor(bias).double(), groups=groups)

    expected = output(kernel, bias)
    assert (output(rounded, bias) - expected).abs().max() > 1
    assert (output(rounded, corrected_bias(bias, kernel, means, 64)) - expected).abs().max() < 1e-4
