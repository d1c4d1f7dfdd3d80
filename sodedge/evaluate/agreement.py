"""How closely one model's masks follow another's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Probabilities = NDArray[np.float32]


@dataclass(frozen=True)
class Agreement:
    difference: float
    """Mean absolute difference of the probabilities; NaN if either model gave one."""
    blank: bool
    """Most of what the reference finds is missing, which small objects would hide in the mean."""

    def within(self, limit: float) -> bool:
        return self.difference <= limit and not self.blank


def agreement(reference: Sequence[Probabilities], masks: Sequence[Probabilities]) -> Agreement:
    expected, found = np.stack(reference), np.stack(masks)
    objects = expected > 0.9
    blank = objects.mean() > 0.001 and found[objects].mean() < 0.5
    return Agreement(float(np.abs(expected - found).mean()), bool(blank))
