"""What a benchmark found, and its JSON file."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from sodedge.bench.records import read_record
from sodedge.files import write_atomic

RESULTS_VERSION = 1
RESULTS_NAME = "results.json"
OK = "ok"
UNAVAILABLE = "unavailable"
"""Starts the status of a row whose device or runtime this machine lacks."""
TIMING_ONLY = "timing only"
UNCHECKED = "unchecked"


@dataclass
class Machine:
    name: str
    started: str | None = None
    board: str | None = None
    cpu: str | None = None
    cpus: int | None = None
    """How many the benchmark was allowed to use."""
    cpu_features: list[str] = field(default_factory=list)
    memory_mb: float | None = None
    system: str | None = None
    governor: str | None = None
    power_mode: str | None = None
    power_source: str | None = None
    versions: dict[str, str] = field(default_factory=dict)
    noisy: bool = False
    """Some row was measured while other programs were using the CPUs."""
    finished: bool = True
    """False if the run was interrupted."""


@dataclass
class Conditions:
    """The sensors over a stretch of time; None where the system exposes none."""

    temperature_c: float | None = None
    frequency_mhz: float | None = None
    power_w: float | None = None
    throttled: bool | None = None


@dataclass
class Window:
    """One stretch of a sustained run."""

    start_s: float
    p50_ms: float
    conditions: Conditions


@dataclass
class Operator:
    name: str
    kind: str
    milliseconds: float
    share: float
    """Of the time of all the model's operators."""


@dataclass
class Row:
    """One model in one runtime, precision, device, thread count and mode. See docs/benchmark.md."""

    model: str
    backend: str
    device: str
    precision: str
    status: str
    p50_ms: float | None = None
    machine: str = ""
    mode: str = "quick"
    threads: int | None = None
    size: str | None = None
    network: str | None = None
    learning: str | None = None
    placement: str | None = None
    note: str | None = None

    p50_low_ms: float | None = None
    p50_high_ms: float | None = None
    p90_ms: float | None = None
    p99_ms: float | None = None
    fps: float | None = None
    queries: int | None = None
    load_ms: float | None = None
    first_inference_ms: float | None = None
    preprocess_ms: float | None = None
    inference_ms: float | None = None
    postprocess_ms: float | None = None
    inference_alone_ms: float | None = None
    peak_memory_mb: float | None = None
    file_mb: float | None = None
    gmacs: float | None = None

    check: str | None = None
    difference: float | None = None
    dataset: str | None = None
    scored_photos: int | None = None
    s_measure: float | None = None
    mae: float | None = None
    card_s_measure: float | None = None

    noisy: bool = False
    other_load: float | None = None
    conditions: Conditions = field(default_factory=Conditions)

    camera_fps: float | None = None
    frames: int | None = None
    missed_deadlines: int | None = None
    streams: int | None = None
    slowdown: float | None = None
    timeline: list[Window] = field(default_factory=list)
    operators: list[Operator] = field(default_factory=list)
    samples_ms: dict[str, list[float]] = field(default_factory=dict)
    masks_png: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.ok and not (self.p50_ms and self.p50_ms > 0):
            raise ValueError(f"p50_ms must be above 0 where the status is ok, got {self.p50_ms}")

    @property
    def ok(self) -> bool:
        return self.status == OK

    @property
    def unavailable(self) -> bool:
        return self.status.startswith(UNAVAILABLE)

    @property
    def emulated(self) -> bool:
        """A software driver stood in for the device, so the time is not the device's."""
        return "emulated" in (self.placement or "")

    @property
    def ranked(self) -> bool:
        """Whether its time is real and its output right, so that it may count as the best."""
        checked = self.s_measure is not None or self.check != UNCHECKED
        return self.ok and self.check != TIMING_ONLY and checked and not self.emulated

    @property
    def job(self) -> tuple[str, str, str, str, str, str | None]:
        """What makes rows of different machines comparable."""
        return self.model, self.backend, self.precision, self.device, self.mode, self.size

    @property
    def label(self) -> str:
        threads = f"{self.threads} thread{'s' * (self.threads != 1)}" if self.threads else ""
        mode = "" if self.mode == "quick" else self.mode
        parts = (self.model, self.backend, self.precision, self.device, threads, mode)
        return " · ".join(part for part in parts if part)


@dataclass
class PublishedRow:
    method: str
    seconds: float
    accelerator: str
    learning: str
    runtime: str


@dataclass
class Published:
    """Figures that others measured, on other hardware."""

    source: str
    hardware: str
    rows: list[PublishedRow]


@dataclass
class Results:
    rows: list[Row]
    machines: list[Machine] = field(default_factory=list)
    published: list[Published] = field(default_factory=list)
    photos_jpeg: list[str] = field(default_factory=list)
    """Base64 thumbnails of the photos that were timed."""

    def save(self, path: Path) -> None:
        write_atomic(path, json.dumps({"version": RESULTS_VERSION, **vars(self)}, default=vars))

    @classmethod
    def load(cls, path: Path) -> "Results":
        """Read a results file, or the one in a folder. Every row then names a listed machine."""
        path = results_file(path)
        results = read_record(path, cls, RESULTS_VERSION, allow_unknown=True)
        machines, unnamed = results.machines, path.resolve().parent.name
        for machine in machines:
            machine.name = machine.name or unnamed
        for row in results.rows:
            row.machine = machines[0].name if len(machines) == 1 else row.machine or unnamed
        unlisted = dict.fromkeys(row.machine for row in results.rows)
        machines += [Machine(name) for name in unlisted if all(m.name != name for m in machines)]
        return results


def results_file(path: Path) -> Path:
    return path / RESULTS_NAME if path.is_dir() else path


def merge(runs: Sequence[Results]) -> Results:
    """Join runs. Machines that share a name are numbered, so that their rows stay apart."""
    merged = Results([])
    for run in runs:
        names = {}
        for machine in run.machines:
            name, number = machine.name, 1
            while any(name == taken.name for taken in merged.machines):
                number += 1
                name = f"{machine.name} ({number})"
            names[machine.name] = name
            merged.machines.append(replace(machine, name=name))
        merged.rows += [replace(row, machine=names[row.machine]) for row in run.rows]
        merged.published += [table for table in run.published if table not in merged.published]
        merged.photos_jpeg = merged.photos_jpeg or run.photos_jpeg
    return merged
