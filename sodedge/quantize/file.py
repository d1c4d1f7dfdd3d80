"""Quantizing a float file that the user already has."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

from sodedge.errors import ModelError, SodEdgeError
from sodedge.files import StrPath
from sodedge.quantize.calibration import choose_photos
from sodedge.quantize.delivery import ExportedFile, Reference, open_file
from sodedge.quantize.formats import QUANTIZERS
from sodedge.quantize.int8 import Int8Job, check_scheme
from sodedge.quantize.recipe import read_int8_recipe
from sodedge.quantize.scheme import Scheme
from sodedge.runtime.formats import format_of


def quantize_file(
    path: StrPath,
    output: StrPath,
    *,
    calibration: StrPath,
    preset: str | None = None,
    max_drop: float | None = None,
    report_layers: int = 0,
    recipe: StrPath | None = None,
) -> ExportedFile:
    """Write an INT8 copy of a float `.onnx`, `.xml` or `.tflite` file, verified against it.

    Args:
        path: The float file.
        output: The file to write, in the same format.
        calibration: A folder of photos like those that the model will see.
        preset: How to feed a file without a model card: `u2net` or `cpd`.
        max_drop: Leave the fewest layers in float that bring the mean absolute difference of the
            masks down to this.
        report_layers: How many of the layers that lose most to list in the result's notes.
        recipe: A TOML file that names the calibration photos, and layers to leave in float.
    """
    path, output, plan = Path(path), Path(output), read_int8_recipe(recipe)
    kind = format_of(path)
    if format_of(output) != kind:
        raise SodEdgeError(f"{output} must end in {kind.suffix}, as {path.name} does")
    if output.exists() and path.exists() and output.samefile(path):
        raise SodEdgeError(f"{output} is the float file itself: choose another name")
    scheme = Scheme(float_layers=plan.kept_in_float(kind.name), max_drop=max_drop)
    with closing(open_file(path, preset)) as model:
        if QUANTIZERS[kind.name].is_quantized(path):
            raise ModelError(f"{path} is already quantized: start from the float file")
        # The file is no longer checked against a target's rules, so it cannot claim one.
        card = replace(model.card, precision="int8", target=None)
        check_scheme(scheme)
        photos = choose_photos(calibration, card.feed, plan.calibration)
        reference = Reference(photos.held_out, [model.probabilities(p) for p in photos.held_out])
    return Int8Job(path, card, photos.calibration, reference, scheme).run(output, report_layers)
