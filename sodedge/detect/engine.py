"""What a detector runs: a network in a runtime, or a classical method."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from sodedge.classical import METHODS
from sodedge.classical.method import BACKEND, PRECISION, ClassicalMethod
from sodedge.errors import DeviceError, ModelError, SodEdgeError
from sodedge.files import StrPath
from sodedge.images.memory import reuse_large_buffers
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

    def settings(self) -> Settings:
        threads = default_threads() if self.threads is None else self.threads
        if not isinstance(threads, int) or threads < 1:
            raise SodEdgeError(f"threads must be a whole number of at least 1, got {threads!r}")
        cache_dir = None if self.cache_dir is None else Path(self.cache_dir)
        return Settings(threads, self.device, dict(self.options or {}), cache_dir, self.precision)

    def open(self) -> Engine:
        settings = self.settings()
        reuse_large_buffers()
        if self.model in METHODS:
            return self._open_classical(str(self.model))
        path, backend = select(self.model, self.backend, self.precision, self.device, self.options)
        model = RuntimeModel(path, backend, settings, self.preset)
        stored = model.card.precision
        if (
            stored != "unknown"
            and self.precision != "auto"
            and (stored == "int8") != (self.precision == "int8")
        ):
            raise ModelError(f"{path} is {stored}, and cannot run as {self.precision}")
        return model

    def _open_classical(self, name: str) -> Engine:
        if str(self.device).lower() != "cpu":
            raise DeviceError(f"{name} runs only on the CPU, not on {self.device!r}: use cpu")
        if self.backend not in ("auto", BACKEND):
            raise ModelError(f"{name} is not a network, so {self.backend} cannot run it: use auto")
        if self.precision not in ("auto", PRECISION):
            raise ModelError(f"{name} is {PRECISION}, and cannot run as {self.precision}")
        if self.options:
            raise ModelError(f"{name} takes no options, got {', '.join(self.options)}")
        return ClassicalMethod(name)
