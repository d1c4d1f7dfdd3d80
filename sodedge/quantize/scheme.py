"""What a quantizer is asked for, and what each format's quantizer offers."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from sodedge.images.read import Pixels
from sodedge.runtime.card import ModelCard
from sodedge.runtime.feed import Feed


@dataclass(frozen=True)
class Scheme:
    symmetric: bool = False
    """Signed activations with zero points of 0, and float biases, as TensorRT needs. ONNX only."""
    integer_only: bool = False
    """The device cannot run any layer in float."""
    float_layers: tuple[str, ...] = ()
    """Shell-style patterns of the layers to leave in float."""
    max_drop: float | None = None
    """Leave as few more layers in float as bring the difference from the float masks to this."""


class Quantizer(Protocol):
    """A calibrated float file."""

    layers: list[str]
    """The names of the layers that can be quantized, in the order in which they run."""

    def __init__(
        self, source: Path, feed: Feed, photos: Sequence[Pixels], scheme: Scheme
    ) -> None: ...

    def write(self, output: Path, float_layers: Collection[str]) -> None: ...

    @staticmethod
    def is_quantized(path: Path) -> bool: ...

    @staticmethod
    def copy_with_card(source: Path, output: Path, card: ModelCard) -> None: ...
