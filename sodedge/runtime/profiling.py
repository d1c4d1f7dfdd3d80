"""The time of each operator, from the runtime's own profiler."""

from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from sodedge.errors import SodEdgeError
from sodedge.runtime.backend import OperatorTime, Settings
from sodedge.runtime.model import blaming
from sodedge.runtime.selection import BACKENDS

__all__ = ["OperatorTime", "profile_operators"]


def profile_operators(
    path: Path, backend: str, settings: Settings, tensor: NDArray[Any], runs: int
) -> list[OperatorTime]:
    """The operators that run, after the runtime has fused them, and their mean times.

    `tensor` is what `RuntimeModel.prepare` gives. One warm-up run comes first and is not counted.
    Profiling adds time, so the sum is not the model's latency.
    """
    if runs < 1:
        raise SodEdgeError(f"runs must be at least 1, got {runs}")
    with blaming(path, backend):
        return BACKENDS[backend].profile(path, settings, tensor, runs)
