"""Checking a row's masks against its float model's, so that a fast wrong model cannot win."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from sodedge.bench.isolation import NoAnswerError, run_isolated
from sodedge.bench.measure import Output, output_of
from sodedge.bench.plan import Job, exported_as, model_files
from sodedge.bench.results import TIMING_ONLY, UNCHECKED, Row
from sodedge.bench.suite import is_named_model
from sodedge.detect.engine import EngineConfig
from sodedge.errors import ModelError
from sodedge.files import sha256
from sodedge.weights import SHIPPED, shipped_file

# Wider than export's limits for FP16 and INT8. Those are for a mean over many ordinary photos,
# while two of the four samples leave a model unsure, and there rounding moves a mask most.
FLOAT_LIMIT, INT8_LIMIT = 0.02, 0.05
_BLANK_RANGE = 8
"""Of 255: a mask whose values all lie this close together shows nothing."""


class Checker:
    """Finds each network's float model, and runs it once, on the CPU, in a process of its own."""

    def __init__(self, jobs: Sequence[Job], reference: Path | None, timeout: float) -> None:
        models = dict.fromkeys(str(job.config.model) for job in jobs)
        self._files = [Path(model) for model in models if not is_named_model(model)]
        self._reference, self._timeout = reference, timeout
        self._outputs: dict[Path, Output | NoAnswerError] = {}
        if reference is not None:
            preset = next((job.config.preset for job in jobs if job.config.preset), None)
            answer = self._run(reference, preset, jobs[0].size_wh)
            if isinstance(answer, NoAnswerError):
                raise ModelError(f"the reference does not run; {answer}")

    def check(self, job: Job, row: Row, output: Output) -> None:
        """Fill in the row's `check` and `difference`, and fail its status if it is wrong."""
        if output.card.timing_only:
            row.check = TIMING_ONLY
            return
        if output.path is None:
            row.check = "no float model"
            return
        found = self._float_model(job, output.path, output)
        if _is_blank(output):
            row.status = "wrong output: its masks are blank"
        if found is None:
            row.check = UNCHECKED
            return
        row.check = f"against {found.path.name if found.path else found.card.name}"
        difference = np.abs(np.array(output.masks, np.int16) - np.array(found.masks)).mean() / 255
        row.difference = round(float(difference), 5)
        limit = INT8_LIMIT if row.precision == "int8" else FLOAT_LIMIT
        if row.ok and difference > limit:
            row.status = (
                f"wrong output: its masks differ from the float model's by {difference:.3f}, "
                f"over the limit of {limit}"
            )

    def _float_model(self, job: Job, path: Path, output: Output) -> Output | None:
        if self._reference is not None and job.config.model not in SHIPPED:
            given = self._outputs[self._reference.resolve()]
            assert isinstance(given, Output)
            hashes = {given.card.weights_sha256, output.card.weights_sha256}
            if None in hashes or _same_network(output, given):
                return given
        for candidate in self._candidates(job, path, output):
            if candidate.resolve() == path.resolve() and job.on_cpu:
                self._outputs.setdefault(path.resolve(), output)
            found = self._run(candidate, job.config.preset, job.size_wh)
            if (
                isinstance(found, Output)
                and found.card.precision != "int8"
                and not found.card.timing_only
                and not _is_blank(found)
                and _same_network(output, found)
            ):
                return found
        return None

    def _candidates(self, job: Job, path: Path, output: Output) -> Iterator[Path]:
        """Files that may be the float model, the most trusted first. Their cards decide."""
        network = output.card.name
        if network in SHIPPED:
            yield shipped_file(network, "fp16", ".tflite")
        if job.config.model not in SHIPPED:
            nearby = [*self._files, *model_files(path.parent)]
            for precision in ("fp32", "fp16"):
                yield from (file for file in nearby if exported_as(file) == (network, precision))
            yield from (file for file in nearby if file.stem == network)
            if output.card.precision != "int8":
                yield path
            yield from (file for file in self._files if exported_as(file)[1] != "int8")

    def _run(
        self, path: Path, preset: str | None, size_wh: tuple[int, int]
    ) -> Output | NoAnswerError:
        key = path.resolve()
        if key not in self._outputs:
            request = EngineConfig(path, preset=preset), size_wh
            try:
                self._outputs[key] = run_isolated(output_of, request, self._timeout)
            except NoAnswerError as error:
                self._outputs[key] = error
        return self._outputs[key]


def _same_network(output: Output, other: Output) -> bool:
    ours, theirs = output.card, other.card
    if ours.feed.size_wh != theirs.feed.size_wh:
        return False
    if ours.weights_sha256 and theirs.weights_sha256:
        return ours.weights_sha256 == theirs.weights_sha256
    if ours.weights_sha256 and other.path and ours.weights_sha256 == sha256(other.path):
        return True  # It was quantized from that file, which has no card.
    return ours.name == theirs.name


def _is_blank(output: Output) -> bool:
    return all(np.ptp(mask) <= _BLANK_RANGE and mask.size > 1 for mask in output.masks)
