"""The one path from a torch network to verified model files."""

import contextlib
import logging
import sys
import tempfile
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from torch import nn

from sodedge.errors import ModelError, SodEdgeError
from sodedge.export import onnx_file, openvino_file, source, tflite_file
from sodedge.export.graph import Graph, Output
from sodedge.export.targets import TARGETS
from sodedge.files import StrPath
from sodedge.images.read import Pixels
from sodedge.quantize.calibration import choose_photos, sample_photos
from sodedge.quantize.delivery import ExportedFile, Reference, deliver
from sodedge.quantize.int8 import Int8Job, check_scheme
from sodedge.quantize.recipe import read_int8_recipe
from sodedge.quantize.scheme import Scheme
from sodedge.runtime.card import ModelCard
from sodedge.runtime.formats import FORMATS, PRECISIONS
from sodedge.weights import SHIPPED, shipped_file

log = logging.getLogger(__name__)

_WRITERS = {"onnx": onnx_file, "openvino": openvino_file, "tflite": tflite_file}


def export_model(
    model: str | nn.Module,
    output_dir: StrPath,
    *,
    weights: StrPath | None = None,
    formats: Sequence[str] | None = None,
    precisions: Sequence[str] | None = None,
    target: str | None = None,
    size: int | tuple[int, int] | None = None,
    calibration: StrPath | None = None,
    max_drop: float | None = None,
    report_layers: int = 0,
    recipe: StrPath | None = None,
    name: str | None = None,
    mean: Sequence[float] | None = None,
    std: Sequence[float] | None = None,
    output: Output = "logit",
    timing_only: bool = False,
    on_file: Callable[[ExportedFile], object] = lambda _: None,
) -> list[ExportedFile]:
    """Write `NAME-PRECISION[-TARGET].SUFFIX` for each format and precision.

    Each file is run in its own runtime and compared with the torch network before it is written.
    One that fails does not stop the others; the error that follows names every failure.

    Args:
        model: A registered name, or your own network, which takes N×3×H×W RGB as
            (pixel / 255 - mean) / std and gives a one-channel map, or a tuple that starts with one.
        output_dir: The folder to write to.
        weights: The checkpoint of a registered model. The shipped ones have a default.
        formats: Of `onnx`, `openvino` and `tflite`. By default the target's, or ONNX.
        precisions: Of `fp32`, `fp16` and `int8`. By default the target's, or FP32.
        target: A kind of device, whose rules the files must meet.
        size: The input's side, or for your own network also (width, height).
        calibration: A folder of photos, which INT8 needs.
        max_drop: See `quantize_file`, as for `report_layers` and `recipe`.
        name: The start of the file names.
        mean: The preprocessing of your own network, with `std`.
        output: Whether your own network gives a `logit` or a `probability`.
        timing_only: Use seeded random weights, and mark the files as good for timing alone.
        on_file: Called with each file as soon as it is written.
    """
    formats, precisions = _choose(formats, precisions, target)
    plan = read_int8_recipe(recipe)
    scheme = replace(TARGETS[target].scheme if target else Scheme(), max_drop=max_drop)
    schemes = {kind: replace(scheme, float_layers=plan.kept_in_float(kind)) for kind in formats}
    for entry in schemes.values():
        check_scheme(entry)
    tuned = max_drop is not None or report_layers > 0 or recipe is not None
    if tuned and "int8" not in precisions:
        raise SodEdgeError("--max-drop, --report-layers and --recipe apply to --precision int8")
    as_shipped = model in SHIPPED and (weights, size, calibration) == (None, None, None)
    as_shipped = as_shipped and not (tuned or scheme.symmetric or timing_only)
    if "int8" in precisions and calibration is None and not (as_shipped or timing_only):
        raise SodEdgeError("INT8 needs --calibration: a folder of photos like those it will see")

    if not isinstance(model, str):
        graph, card = source.custom(model, size, mean, std, output)
    elif isinstance(size, tuple) or mean is not None or std is not None:
        raise SodEdgeError(
            f"{model} has its own preprocessing: give at most one number as its size"
        )
    else:
        graph, card = source.registered(model, weights, size, timing_only)
    card = replace(card, name=name or card.name, target=target)
    if calibration is None:
        photos = sample_photos(card.feed)
    else:
        photos = choose_photos(calibration, card.feed, plan.calibration)
    reference = graph.reference(photos.held_out)

    written, failures = [], []
    with tempfile.TemporaryDirectory() as folder:
        calibrating = photos.held_out if timing_only else photos.calibration
        job = _Job(
            graph, card, reference, calibrating, Path(folder), str(model) if as_shipped else None
        )
        for kind, precision in product(formats, precisions):
            stem = "-".join(part for part in (card.name, precision, target) if part)
            path = Path(output_dir, stem + FORMATS[kind].suffix)
            log.info("exporting %s", path.name)
            try:
                written.append(job.write(path, kind, precision, schemes[kind], report_layers))
            except ModelError as error:
                failures.append(error)
            else:
                on_file(written[-1])
    if failures:
        raise type(failures[0])("\n".join(map(str, failures))) from failures[0]
    return written


def _choose(
    formats: Sequence[str] | None, precisions: Sequence[str] | None, target: str | None
) -> tuple[list[str], list[str]]:
    if target is None:
        return _among("format", formats or ["onnx"], FORMATS), _among(
            "precision", precisions or ["fp32"], PRECISIONS
        )
    device = TARGETS[_among("target", target, TARGETS)[0]]
    allowed = ("int8",) if device.scheme.integer_only else PRECISIONS
    return (
        _among(f"the format for {target}", formats or [device.format], [device.format]),
        _among(f"the precision for {target}", precisions or device.precisions, allowed),
    )


def _among(what: str, values: Sequence[str], choices: Collection[str]) -> list[str]:
    chosen = list(dict.fromkeys([values] if isinstance(values, str) else values))
    for value in chosen:
        if value not in choices:
            raise SodEdgeError(f"{what} must be {' or '.join(choices)}, got {value!r}")
    return chosen


@dataclass(frozen=True)
class _Job:
    graph: Graph
    card: ModelCard
    reference: Reference
    calibration: list[Pixels]
    scratch: Path
    shipped: str | None
    """The student whose shipped INT8 files serve, because nothing about it was changed."""

    def write(
        self, path: Path, kind: str, precision: str, scheme: Scheme, report_layers: int
    ) -> ExportedFile:
        card, target = replace(self.card, precision=precision), TARGETS.get(self.card.target or "")
        check = (lambda file: target.check(file, path.name)) if target else None
        with _converting(path.name):
            if precision == "int8" and self.shipped is None:
                job = Int8Job(
                    self._float(kind, "fp32"), card, self.calibration, self.reference, scheme
                )
                result = job.run(path, report_layers, check)
            else:
                file = (
                    self._shipped_int8(kind)
                    if precision == "int8"
                    else self._float(kind, precision)
                )
                result = deliver(file, path, card, self.reference, check=check)
        return replace(result, notes=(*result.notes, *target.finish(path))) if target else result

    def _float(self, kind: str, precision: str) -> Path:
        path = self.scratch / f"{precision}{FORMATS[kind].suffix}"
        if not path.exists() and precision == "fp32":
            _WRITERS[kind].write_fp32(self.graph, path)
        elif not path.exists():
            _WRITERS[kind].write_fp16(self._float(kind, "fp32"), path)
        return path

    def _shipped_int8(self, kind: str) -> Path:
        path = shipped_file(str(self.shipped), "int8", ".tflite" if kind == "tflite" else ".onnx")
        if kind == "openvino":
            return openvino_file.from_int8_onnx(path, self.scratch / "int8.xml")
        return path


@contextlib.contextmanager
def _converting(name: str) -> Iterator[None]:
    """Keep the converters' chatter off standard output, and make their failures ours."""
    with contextlib.redirect_stdout(sys.stderr), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            yield
        except SodEdgeError:
            raise
        except Exception as error:
            cause = str(error).strip().splitlines()[:3]
            raise ModelError(f"{name} could not be converted: {' '.join(cause)}") from error
