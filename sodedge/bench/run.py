"""Running a suite, row by row."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sodedge.bench.check import Checker
from sodedge.bench.isolation import NoAnswerError, run_isolated
from sodedge.bench.machine import describe_machine
from sodedge.bench.measure import Measurement, measure, probe
from sodedge.bench.photos import sample_photos, thumbnail
from sodedge.bench.plan import Job, plan
from sodedge.bench.results import Results, Row
from sodedge.bench.sensors import Reading, Sensors, conditions_between
from sodedge.bench.suite import Suite
from sodedge.evaluate.datasets import find_dataset
from sodedge.runtime.selection import BACKENDS
from sodedge.vendors import require

log = logging.getLogger(__name__)

CPU_TIMEOUT = 60.0
ACCELERATOR_TIMEOUT = 900.0
"""TensorRT can take minutes to build an engine."""


@dataclass(frozen=True)
class RunOptions:
    """The options of `sodedge bench` that belong to one run rather than to a suite."""

    dataset: Path | None = None
    limit: int | None = None
    reference: Path | None = None
    profile: bool = False
    timeout: float | None = None
    name: str | None = None
    cache_dir: Path | None = None


class Benchmark:
    """Checks its arguments when made. Iterating it measures each row and adds it to `results`."""

    def __init__(self, suite: Suite, options: RunOptions) -> None:
        self._options = options
        self._jobs = [
            replace(job, profile=options.profile, dataset=options.dataset, limit=options.limit)
            for job in plan(suite, options.cache_dir)
        ]
        if options.dataset is not None:
            dataset = find_dataset(options.dataset)
            require("sodedge.evaluate.scoring", "bench")
            for path in (*dataset.photos_without_mask, *dataset.masks_without_photo):
                log.warning("%s has no partner in the dataset and is not scored", path)
        self._checker = Checker(self._jobs, options.reference, options.timeout or CPU_TIMEOUT)
        self._sensors = Sensors()
        self._machine = replace(
            describe_machine(options.name), power_source=self._sensors.power_source, finished=False
        )
        self._probed: set[tuple[str, str]] = set()
        self._refused: dict[int, str] = {}
        self._scored: dict[tuple[str, ...], Row] = {}
        self.results = Results(
            [],
            [self._machine],
            [suite.published] if suite.published else [],
            [thumbnail(photo) for photo in sample_photos(suite.size_wh)],
        )

    def __len__(self) -> int:
        return len(self._jobs)

    def __iter__(self) -> Iterator[Row]:
        for index, job in enumerate(self._jobs):
            self._probe(job)
            row = job.row(self._refused[index]) if index in self._refused else self._measure(job)
            row.machine = self._machine.name
            self.results.rows.append(row)
            self._machine.noisy |= row.noisy
            self._machine.finished = index + 1 == len(self._jobs)
            yield row

    def problem(self, required_devices: Sequence[str] = ()) -> str | None:
        """Why the run counts as a failure. An absent device does so only if it was required."""
        rows = self.results.rows
        failed = [row for row in rows if not row.ok and not row.unavailable]
        if failed:
            first = f"{failed[0].label}: {failed[0].status}"
            return f"{len(failed)} of {len(rows)} rows went wrong; {first}"
        for group in (rows, *([r for r in rows if r.device == d] for d in required_devices)):
            if group and not any(row.ok for row in group):
                return f"{group[0].label} is {group[0].status}"
        return None

    def _timeout(self, job: Job) -> float:
        return self._options.timeout or (CPU_TIMEOUT if job.on_cpu else ACCELERATOR_TIMEOUT)

    def _probe(self, job: Job) -> None:
        """Learn in one process which rows of a doubtful runtime and device cannot even open."""
        place = job.config.backend, job.config.device
        if job.classical or place in self._probed or (job.on_cpu and BACKENDS[place[0]].installed):
            return
        self._probed.add(place)
        group = {
            index: other.config
            for index, other in enumerate(self._jobs)
            if (other.config.backend, other.config.device) == place
        }
        if len(group) > 1:
            try:
                statuses = run_isolated(probe, list(group.values()), self._timeout(job))
            except NoAnswerError as error:
                statuses = [str(error)]  # The other rows get their own try.
            self._refused.update(zip(group, statuses, strict=False))

    def _measure(self, job: Job) -> Row:
        # Thread counts and modes give the same masks, so only the first of them is scored.
        engine = job.model, job.config.backend, job.precision, job.config.device
        scored = self._scored.get(engine)
        readings: list[Reading] = []
        try:
            measurement = run_isolated(
                measure,
                replace(job, dataset=None) if scored else job,
                self._timeout(job),
                lambda: readings.append(self._sensors.read()),
            )
        except NoAnswerError as error:
            return job.row(str(error))
        row = measurement.row
        self._scored.setdefault(engine, row)
        if scored:
            row.dataset, row.scored_photos = scored.dataset, scored.scored_photos
            row.s_measure, row.mae = scored.s_measure, scored.mae
        _add_conditions(measurement, readings)
        self._checker.check(job, row, measurement.output)
        return row


def _add_conditions(measurement: Measurement, readings: list[Reading]) -> None:
    row, start, end = measurement.row, measurement.start, measurement.end
    row.conditions = conditions_between(readings, start, end)
    edges = [*(start + window.start_s for window in row.timeline), end]
    for window, begins, ends in zip(row.timeline, edges, edges[1:], strict=False):
        window.conditions = conditions_between(readings, begins, ends)
