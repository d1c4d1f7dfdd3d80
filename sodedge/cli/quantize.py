"""`sodedge quantize`."""

from pathlib import Path
from typing import Any

import click

from sodedge.cli.int8_options import CALIBRATION_HELP, int8_options
from sodedge.cli.options import DETECTOR_OPTIONS
from sodedge.vendors import require


@click.command("quantize")
@click.argument("path", metavar="FILE", type=click.Path(path_type=Path))
@click.option(
    "--calibration", required=True, type=click.Path(path_type=Path), help=CALIBRATION_HELP
)
@click.option("-o", "output", required=True, type=click.Path(path_type=Path), help="The INT8 file.")
@DETECTOR_OPTIONS["preset"]
@int8_options
def command(**arguments: Any) -> None:
    """Quantize a float .onnx, .xml or .tflite FILE to INT8, and verify the result."""
    click.echo(require("sodedge.quantize", "export").quantize_file(**arguments))
