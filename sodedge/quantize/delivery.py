"""Checking a model file in its real runtime, and only then putting it in place."""

import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path

from sodedge.errors import ModelError
from sodedge.evaluate.agreement import Agreement, Probabilities, agreement
from sodedge.files import atomic_path
from sodedge.images.read import Pixels
from sodedge.quantize.formats import QUANTIZERS
from sodedge.runtime.backend import Settings
from sodedge.runtime.card import ModelCard
from sodedge.runtime.checksum import seal
from sodedge.runtime.formats import format_of, member_files
from sodedge.runtime.model import RuntimeModel
from sodedge.runtime.selection import default_threads

Check = Callable[[Path], None]
"""Raises if a file breaks its target's rules."""

LIMITS = {"fp32": 0.001, "fp16": 0.005, "int8": 0.02}
"""The most that a file's masks may differ from the float network's, on average."""


class VerificationError(ModelError):
    """A converted model does not give the original's masks."""


@dataclass(frozen=True)
class ExportedFile:
    path: Path
    size_bytes: int
    agreement: float | None
    """Mean absolute difference from the float network's masks; None for a timing-only file."""
    latency_ms: float
    """The network alone, on this machine's CPU."""
    notes: tuple[str, ...] = ()
    """Layers kept in float, a compiler's report, the command to run on the device."""

    def __str__(self) -> str:
        check = "timing only" if self.agreement is None else f"agreement {self.agreement:.5f}"
        summary = (
            f"{self.size_bytes / 1e6:.2f} MB, {check}, latency {self.latency_ms:.1f} ms on this CPU"
        )
        return "\n  ".join([f"{self.path}: {summary}", *self.notes])


@dataclass(frozen=True)
class Reference:
    """Photos, and the masks that the float network gives for them."""

    photos: Sequence[Pixels]
    masks: Sequence[Probabilities]

    def compare(self, path: Path, card: ModelCard) -> tuple[Agreement, float]:
        """A file's agreement with these masks, and its median milliseconds for one."""
        masks, seconds = run_file(path, card, self.photos)
        return agreement(self.masks, masks), 1000 * seconds


def open_file(path: Path, preset: str | None = None) -> RuntimeModel:
    return RuntimeModel(path, format_of(path).backends[0], Settings(default_threads()), preset)


def run_file(
    path: Path, card: ModelCard, photos: Sequence[Pixels]
) -> tuple[list[Probabilities], float]:
    """The masks that a file gives when fed as `card` says, and the median seconds for one."""
    with tempfile.TemporaryDirectory() as folder:
        carded = Path(folder, path.name)
        QUANTIZERS[format_of(path).name].copy_with_card(path, carded, card)
        masks = []
        seconds: list[float] = []
        with closing(open_file(carded)) as model:
            for photo in photos:
                masks.append(model.probabilities(photo))
                tensor, start = model.prepare(photo), time.perf_counter()
                if len(seconds) < 5:
                    model.infer(tensor)
                    seconds.append(time.perf_counter() - start)
    return masks, statistics.median(seconds)


def deliver(
    candidate: Path,
    output: Path,
    card: ModelCard,
    reference: Reference,
    limit: float | None = None,
    check: Check | None = None,
) -> ExportedFile:
    """Verify `candidate`, and write it with its card to `output`, or raise and write nothing."""
    if check is not None:
        check(candidate)
    limit = LIMITS[card.precision] if limit is None else limit
    found, latency_ms = reference.compare(candidate, card)
    if not card.timing_only and not found.within(limit):
        fault = "are blank" if found.blank else f"differ by more than {limit:g}"
        raise VerificationError(
            f"{output.name} was not written: its masks {fault} (mean absolute difference from the "
            f"float network {found.difference:.4f}, on {len(reference.photos)} photos)"
        )
    card = replace(card, agreement=None if card.timing_only else found.difference)
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        staged = Path(folder, f"model{output.suffix}")
        QUANTIZERS[format_of(output).name].copy_with_card(candidate, staged, card)
        seal(staged)
        # Every member is copied before any is renamed, and the named one is renamed last.
        for source, member in reversed(
            list(zip(member_files(staged), member_files(output), strict=True))
        ):
            shutil.copyfile(source, stack.enter_context(atomic_path(member)))
    size = sum(member.stat().st_size for member in member_files(output))
    return ExportedFile(output, size, card.agreement, latency_ms)
