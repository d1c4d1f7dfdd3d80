"""What a detector runs: a network in a runtime, or a classical method."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from sodedge.errors import ModelError, SodEdgeError
from sodedge.files import StrPath
from sodedge.images.read import Pixels
from sodedge.runtime.backend import Settings
from sodedge.runtime.card import ModelCard
from sodedge.runtime.model import RuntimeModel
from sodedge.runtime.selection import default_threads, select


class Engine(Protocol):
    """Three thread-safe stages, so that they can be overlapped and timed apart."""

    card: ModelCard
    backend: str
    placement: str
    path: Path | None

    def prepare(self, rgb: Pixels) -> Any: ...

    def infer(self, prepared: Any, /) -> Any: ...

    def finish(self, output: Any, /) -> Pixels:
        """The 8-bit saliency map, at the engine's own resolution."""
        ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class EngineConfig:
    """The arguments of `Detector`, which documents them."""

    model: StrPath = "base"
    backend: str = "auto"
    device: str = "cpu"
    precision: str = "auto"
    threads: int | None = None
    preset: str | None = None
    options: Mapping[str, Any] | None = None
    cache_dir: StrPath | None = None

    def open(self) -> Engine:
        threads = default_threads() if self.threads is None else self.threads
        if not isinstance(threads, int) or threads < 1:
            raise SodEdgeError(f"threads must be a whole number of at least 1, got {threads!r}")
        path, backend = select(self.model, self.backend, self.precision, self.device)
        cache_dir = None if self.cache_dir is None else Path(self.cache_dir)
        settings = Settings(threads, self.device, dict(self.options or {}), cache_dir)
        model = RuntimeModel(path, backend, settings, self.preset)
        stored = model.card.precision
        if (
            stored != "unknown"
            and self.precision != "auto"
            and (stored == "int8") != (self.precision == "int8")
        ):
            raise ModelError(f"{path} is {stored}, and cannot run as {self.precision}")
        return model
