"""Comparing a run with a baseline."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sodedge.bench.results import Results, Row
from sodedge.errors import SodEdgeError

log = logging.getLogger(__name__)

_S_MEASURE_DROP = 0.005


@dataclass(frozen=True)
class Change:
    before: Row
    after: Row
    allowed_ms: float | None
    """The slowest median that noise can explain."""
    regression: str | None


def compare(baseline: Results, runs: Sequence[Results], tolerance: float) -> list[Change]:
    """Judge each row that worked in the baseline against the same row of the same machine.

    Machines are matched by name, unless there is only one on each side. `tolerance` is the share
    by which two processes may differ for no reason that either one's samples show.
    """
    machines = [machine for run in runs for machine in run.machines]
    sole = len(baseline.machines) == len(machines) == 1
    if sole and baseline.machines[0].name != machines[0].name:
        log.warning("Comparing %r with %r", machines[0].name, baseline.machines[0].name)
    changes, missing = [], 0
    for before in (row for row in baseline.rows if row.ok):
        matches = [
            _judge(before, after, tolerance)
            for run in runs
            for after in run.rows
            if (sole or after.machine == before.machine) and _same_row(before, after)
        ]
        changes += matches
        missing += not matches
    if not changes:
        raise SodEdgeError(
            "the baseline has no working row with the same machine name, model, runtime, "
            "precision, device, threads, mode and photo size as one of the results"
        )
    if missing:
        log.warning("%d of the baseline's rows are not in the results, and are not judged", missing)
    return changes


def _same_row(before: Row, after: Row) -> bool:
    if after.precision == "unknown":  # A file that no longer opens has no card to read it from.
        before = replace(before, precision="unknown")
    return (before.job, before.threads) == (after.job, after.threads)


def _judge(before: Row, after: Row, tolerance: float) -> Change:
    if not after.ok or before.p50_ms is None or after.p50_ms is None:
        return Change(before, after, None, f"was ok, now {after.status}")
    share = tolerance * (2 if before.noisy or after.noisy else 1)
    allowed_ms = before.p50_ms * (1 + share) + _half_interval(before) + _half_interval(after)
    reasons = []
    if after.p50_ms > allowed_ms:
        reasons.append(f"{after.p50_ms / before.p50_ms - 1:.0%} slower")
    if (
        (before.dataset, before.scored_photos) == (after.dataset, after.scored_photos)
        and before.s_measure is not None
        and after.s_measure is not None
        and before.s_measure - after.s_measure > _S_MEASURE_DROP
    ):
        reasons.append(f"S fell from {before.s_measure:.3f} to {after.s_measure:.3f}")
    return Change(before, after, allowed_ms, "; ".join(reasons) or None)


def _half_interval(row: Row) -> float:
    if row.p50_low_ms is None or row.p50_high_ms is None:
        return 0.0
    return abs(row.p50_high_ms - row.p50_low_ms) / 2
