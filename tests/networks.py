"""A network small enough to export in seconds, whose masks still depend on the photo."""

import torch
from torch import nn

PREPROCESSING = {"size": (64, 48), "mean": (0.5, 0.4, 0.3), "std": (0.25, 0.2, 0.3)}


def redness_network():
    """Marks what is redder than it is blue, so that swapped channels or axes show."""
    torch.manual_seed(0)
    first, second, last = (
        nn.Conv2d(3, 8, 3, padding=1),
        nn.Conv2d(8, 8, 3, padding=1),
        nn.Conv2d(8, 1, 1),
    )
    with torch.no_grad():
        first.weight[0, :, 1, 1] += torch.tensor([1.0, 0.0, -1.0])
        second.weight[0, 0, 1, 1] += 2
        last.weight[0, 0] = 4
        last.bias.fill_(-2)
    return nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), last)


class Fragile(nn.Module):
    """`redness_network` with a layer that INT8 ruins: one huge channel swamps the useful one."""

    def __init__(self):
        super().__init__()
        self.body = redness_network()
        self.spread, self.gather = nn.Conv2d(1, 2, 1), nn.Conv2d(2, 1, 3, padding=1, bias=False)
        with torch.no_grad():
            self.spread.weight.copy_(torch.tensor([1.0, 5000.0]).view(2, 1, 1, 1))
            self.spread.bias.copy_(torch.tensor([10.0, 0.0]))
            self.gather.weight.zero_()[0, 0, 1, 1] = 1

    def forward(self, inputs):
        return self.gather(self.spread(self.body(inputs).clamp(-8, 8)).relu()) - 10
