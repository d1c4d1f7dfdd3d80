"""What sodedge needs of a runtime."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Settings:
    """Where and how to run a model."""

    threads: int
    device: str = "cpu"
    options: Mapping[str, Any] = field(default_factory=dict)
    cache_dir: Path | None = None
    precision: str = "auto"
    """`fp32` keeps a GPU from computing a float model in 16 bits."""


@dataclass(frozen=True)
class OperatorTime:
    name: str
    kind: str
    milliseconds: float
    """The mean for one inference."""


@dataclass(frozen=True)
class TensorSpec:
    shape: tuple[int | None, ...]
    """None marks a dynamic side."""
    dtype: np.dtype[Any]
    scale: float = 1.0
    zero_point: int = 0
    """The real value of an integer is (integer - zero_point) × scale."""


class Backend(Protocol):
    """One model, loaded in one runtime. Not thread-safe: `RuntimeModel` serialises calls."""

    inputs: list[TensorSpec]
    outputs: list[TensorSpec]
    card_json: str | None
    placement: str
    """Where the model really runs, as read back from the runtime."""

    def __init__(self, path: Path, settings: Settings) -> None: ...

    def run(self, tensor: NDArray[Any], output_index: int) -> NDArray[Any]:
        """One output, in memory that later calls leave alone."""
        ...

    def close(self) -> None: ...


def is_cpu(device: str) -> bool:
    return device.lower() in ("cpu", "cpuexecutionprovider")


def one_line(error: object) -> str:
    """The end of a runtime's message, where the cause is. It may quote a damaged file's bytes."""
    text = " ".join(str(error).split())[-300:]
    return "".join(character if character.isprintable() else "?" for character in text)
