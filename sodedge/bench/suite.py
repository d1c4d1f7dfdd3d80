"""A suite: which rows to measure, and how."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from sodedge.bench.modes import MODES
from sodedge.bench.records import read_record
from sodedge.bench.results import Published
from sodedge.classical import METHODS
from sodedge.errors import SodEdgeError
from sodedge.runtime.feed import PRESETS
from sodedge.runtime.formats import PRECISIONS
from sodedge.runtime.selection import BACKENDS
from sodedge.weights import SHIPPED

SUITE_VERSION = 1
SUITES = {path.stem: path for path in sorted(Path(__file__).with_name("suites").glob("*.json"))}
LONGEST_SIDE = 8192
MOST_THREADS = 1024


@dataclass(frozen=True)
class Suite:
    """The keys of a suite file, which docs/benchmark.md describes."""

    models: list[str]
    backends: list[str] = field(default_factory=list)
    precisions: list[str] = field(default_factory=list)
    devices: list[str] = field(default_factory=lambda: ["cpu"])
    threads: list[int] = field(default_factory=list)
    modes: list[str] = field(default_factory=lambda: ["quick"])
    size: str = "400x300"
    seconds: float | None = None
    queries: int | None = None
    fps: float = 30.0
    preset: str | None = None
    options: dict[str, str] = field(default_factory=dict)
    published: Published | None = None

    def __post_init__(self) -> None:
        for key, chosen, choices in (
            ("backends", self.backends, BACKENDS),
            ("precisions", self.precisions, PRECISIONS),
            ("modes", self.modes, MODES),
            ("preset", [self.preset] if self.preset else [], PRESETS),
        ):
            for value in chosen:
                if value not in choices:
                    raise ValueError(f"{key} takes {', '.join(choices)}, got {value!r}")
        for key, values, low, high in (
            ("threads", self.threads, 1, MOST_THREADS),
            ("seconds", [self.seconds], 0, 86_400),
            ("queries", [self.queries], 1, 10_000_000),
            ("fps", [self.fps], 0.1, 10_000),
            ("each side of size", self.size_wh, 1, LONGEST_SIDE),
        ):
            for number in values:
                if number is not None and not low <= number <= high:
                    raise ValueError(f"{key} must be from {low} to {high}, got {number}")

    @property
    def size_wh(self) -> tuple[int, int]:
        sides = re.fullmatch(r"(\d+)[xX×](\d+)", self.size)
        if sides is None:
            raise ValueError(f"size must be like 640x480, got {self.size!r}")
        return int(sides[1]), int(sides[2])


def is_named_model(model: str) -> bool:
    return model in SHIPPED or model in METHODS


def load_suite(name_or_file: str) -> Suite:
    """A built-in suite, or a file, whose model paths are relative to its own folder."""
    path = SUITES.get(name_or_file, Path(name_or_file))
    if not path.exists():
        raise SodEdgeError(f"no suite {name_or_file!r}: give {', '.join(SUITES)} or a JSON file")
    if path.is_dir():
        raise SodEdgeError(f"{path} is a folder, not a suite: give a folder of models to --model")
    suite = read_record(path, Suite, SUITE_VERSION, allow_unknown=False)
    models = [m if is_named_model(m) else str(path.parent.absolute() / m) for m in suite.models]
    return replace(suite, models=models)
