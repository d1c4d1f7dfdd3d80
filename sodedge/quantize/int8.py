"""From a float file to a verified INT8 file, in any format."""

import contextlib
import sys
import tempfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path

from sodedge.errors import SodEdgeError
from sodedge.images.read import Pixels
from sodedge.quantize.delivery import (
    LIMITS,
    Check,
    ExportedFile,
    Reference,
    VerificationError,
    deliver,
)
from sodedge.quantize.formats import QUANTIZERS
from sodedge.quantize.openvino_int8 import OpenVinoQuantizer
from sodedge.quantize.scheme import Quantizer, Scheme
from sodedge.quantize.sensitivity import fewest_float_layers, worst_layers
from sodedge.runtime.card import ModelCard
from sodedge.runtime.formats import format_of

_RANKING_PHOTOS = 6
_FINE_TUNE = "fine-tune with quantization_aware = true (docs/distil.md)"


def check_scheme(scheme: Scheme) -> None:
    if scheme.integer_only and (scheme.max_drop is not None or scheme.float_layers):
        raise SodEdgeError(f"this target runs no layer in float: to recover accuracy, {_FINE_TUNE}")
    if scheme.max_drop is not None and not 0 < scheme.max_drop <= LIMITS["int8"]:
        raise SodEdgeError(
            f"max_drop must be above 0 and at most {LIMITS['int8']}, got {scheme.max_drop}"
        )


@dataclass(frozen=True)
class Int8Job:
    source: Path
    card: ModelCard
    calibration: list[Pixels]
    reference: Reference
    scheme: Scheme

    def run(self, output: Path, report_layers: int = 0, check: Check | None = None) -> ExportedFile:
        """Write `output`; its notes list the `report_layers` layers that lose most."""
        scheme, notes = self.scheme, []
        # The vendors' tools print their progress, and standard output is for results.
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(sys.stderr):
            candidate = Path(folder, f"int8{self.source.suffix}")
            if report_layers:
                notes.append("Layers that lose most, with the difference that each alone causes:")
                worst = islice(self._worst_layers(candidate), report_layers)
                notes += [
                    f"  {loss:.5f}  {name}" for name, loss in sorted(worst, key=lambda w: -w[1])
                ]
            kept = self._write(candidate)
            notes += [f"Kept in float: {', '.join(kept)}"] if kept else []
            try:
                result = deliver(
                    candidate, output, self.card, self.reference, scheme.max_drop, check
                )
            except VerificationError as error:
                advice = _FINE_TUNE if scheme.integer_only else "see --report-layers and --max-drop"
                raise VerificationError("\n  ".join([f"{error}; {advice}", *notes])) from error
        return replace(result, notes=tuple(notes))

    def _quantizer(self, photos: list[Pixels]) -> Quantizer:
        return QUANTIZERS[format_of(self.source).name](
            self.source, self.card.feed, photos, self.scheme
        )

    def _write(self, candidate: Path) -> list[str]:
        """Write the INT8 file, and return the layers that we left in float."""
        quantizer, max_drop, kept = self._quantizer(self.calibration), self.scheme.max_drop, []
        for pattern in self.scheme.float_layers:
            matches = [n for n in quantizer.layers if n == pattern or fnmatchcase(n, pattern)]
            if not matches:
                raise SodEdgeError(f"no layer of {self.source.name} matches {pattern!r}")
            kept += matches

        def is_enough(more: Collection[str]) -> bool:
            quantizer.write(candidate, [*kept, *more])
            return self.reference.compare(candidate, self.card)[0].within(max_drop or 0)

        if max_drop is not None and isinstance(quantizer, OpenVinoQuantizer):
            quantizer.write_within(candidate, kept, self.reference.photos, max_drop)
            # NNCF measures in the CPU's default precision, and can stop short of the bound.
            if self.reference.compare(candidate, self.card)[0].within(max_drop):
                return kept
        if max_drop is not None:
            kept += fewest_float_layers(
                (name for name, _ in self._worst_layers(candidate)), is_enough
            )
        quantizer.write(candidate, kept)
        return kept

    def _worst_layers(self, trial: Path) -> Iterator[tuple[str, float]]:
        """Ranked on a few photos, since that takes many trials."""
        quantizer = self._quantizer(self.calibration[: 2 * _RANKING_PHOTOS])
        few = Reference(
            self.reference.photos[:_RANKING_PHOTOS], self.reference.masks[:_RANKING_PHOTOS]
        )

        def measure(float_layers: Collection[str]) -> float:
            quantizer.write(trial, float_layers)
            return few.compare(trial, self.card)[0].difference

        yield from worst_layers(quantizer.layers, measure)
