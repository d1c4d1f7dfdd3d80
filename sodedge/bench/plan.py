"""Turning a suite into jobs, one for each row."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from sodedge.bench.modes import MODES, Length
from sodedge.bench.results import Row
from sodedge.bench.suite import Suite, is_named_model
from sodedge.classical import METHODS, method
from sodedge.detect.engine import EngineConfig
from sodedge.errors import ModelError, SodEdgeError
from sodedge.runtime.backend import is_cpu
from sodedge.runtime.formats import FORMAT_OF_SUFFIX, PRECISIONS, format_of
from sodedge.runtime.selection import BACKENDS, default_threads, select
from sodedge.weights import SHIPPED

_EXPORTED_NAME = re.compile(rf"(.+?)-({'|'.join(PRECISIONS)})(-.+)?")


@dataclass(frozen=True)
class Job:
    model: str
    """The name of the model in reports."""
    precision: str
    """As far as it is known before the file is opened."""
    config: EngineConfig
    mode: str
    length: Length
    size_wh: tuple[int, int]
    fps: float
    profile: bool = False
    dataset: Path | None = None
    limit: int | None = None

    @property
    def classical(self) -> bool:
        return self.config.model in METHODS

    @property
    def on_cpu(self) -> bool:
        return is_cpu(self.config.device)

    def row(self, status: str) -> Row:
        """This job's row, without measurements."""
        return Row(
            self.model,
            self.config.backend,
            self.config.device,
            self.precision,
            status,
            mode=self.mode,
            threads=self.config.threads,
            size="{}x{}".format(*self.size_wh),
            learning="none" if self.classical else "deep",
        )


def plan(suite: Suite, cache_dir: Path | None = None) -> list[Job]:
    """Every model × runtime × precision × device × thread count × mode, each once."""
    models = _models(suite)
    names = Counter(Path(model).name for model in models)
    jobs = []
    for device, model in product(dict.fromkeys(suite.devices), models):
        name = Path(model).name if names[Path(model).name] == 1 else model
        on_cpu = is_cpu(device)
        threads = list(dict.fromkeys(suite.threads)) or [default_threads()]
        common = EngineConfig(model, "auto", device, "auto", None, None, suite.options, cache_dir)
        if model in METHODS:
            variants = [(EngineConfig(model, method.BACKEND), method.PRECISION)] if on_cpu else []
        else:
            variants = [
                (replace(config, threads=count), precision)
                for config, precision in _variants(common, suite)
                for count in (threads if on_cpu else [max(threads)])
            ]
        for (config, precision), mode in product(variants, dict.fromkeys(suite.modes)):
            length = Length(
                suite.queries or MODES[mode].queries,
                MODES[mode].seconds if suite.seconds is None else suite.seconds,
            )
            jobs.append(Job(name, precision, config, mode, length, suite.size_wh, suite.fps))
    if not jobs:
        raise SodEdgeError("nothing to measure: no model fits these backends, devices and modes")
    return jobs


def exported_as(path: Path) -> tuple[str | None, str]:
    """The network and precision in a name that `sodedge export` gave."""
    parts = _EXPORTED_NAME.fullmatch(path.stem)
    return (parts[1], parts[2]) if parts else (None, "unknown")


def model_files(folder: Path) -> list[Path]:
    try:
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise ModelError(f"cannot list {folder}: {error.strerror}") from error
    return [path for path in paths if path.suffix.lower() in FORMAT_OF_SUFFIX]


def _models(suite: Suite) -> list[str]:
    """Names and files, each once. The suite's choices thin out a folder, but never a named file."""
    found: dict[str | Path, str] = {}
    for model in suite.models:
        path = Path(model)
        if is_named_model(model):
            found[model] = model
        elif path.is_dir():
            files = model_files(path)
            if not files:
                raise ModelError(f"{path} holds no {', '.join(FORMAT_OF_SUFFIX)} file")
            for file in files:
                wanted = exported_as(file)[1] in ("unknown", *(suite.precisions or PRECISIONS))
                if wanted and _readers(file, suite):
                    found.setdefault(file.resolve(), str(file))
        else:
            # This refuses an unknown name or suffix, and a file that no chosen backend reads.
            select(model, "auto", "auto", "cpu")
            select(model, (_readers(path, suite) or suite.backends)[0], "auto", "cpu")
            if not path.exists():
                raise ModelError(f"{path}: no such model file")
            found.setdefault(path.resolve(), model)
    return list(found.values())


def _readers(path: Path, suite: Suite) -> list[str]:
    if not suite.backends:
        return [select(path, "auto", "auto", "cpu")[1]]
    return [backend for backend in format_of(path).backends if backend in suite.backends]


def _variants(config: EngineConfig, suite: Suite) -> Iterator[tuple[EngineConfig, str]]:
    on_cpu = is_cpu(config.device)
    if config.model not in SHIPPED:
        path = Path(config.model)
        stored = exported_as(path)[1]
        # Unless told otherwise, a GPU computes an FP32 file in 16 bits.
        asked = "fp32" if stored == "fp32" and not on_cpu else "auto"
        for backend in _readers(path, suite):
            yield replace(config, backend=backend, precision=asked, preset=suite.preset), stored
        return
    # A student has one float file, so fp32 and fp16 differ only on an accelerator.
    precisions = ["fp16" if p == "fp32" and on_cpu else p for p in suite.precisions]
    for backend, precision in product(
        dict.fromkeys(suite.backends or BACKENDS), dict.fromkeys(precisions or ("fp16", "int8"))
    ):
        yield replace(config, backend=backend, precision=precision), precision
