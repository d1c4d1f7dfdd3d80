"""The options that tune INT8, shared by `export` and `quantize`."""

from pathlib import Path

import click

from sodedge.cli.options import Command

CALIBRATION_HELP = "A folder of photos like those that the model will see."


def int8_options(command: Command) -> Command:
    command = click.option(
        "--recipe",
        type=click.Path(path_type=Path),
        help="A TOML file that names the calibration photos, and layers to keep in float.",
    )(command)
    command = click.option(
        "--report-layers",
        type=click.IntRange(min=0),
        default=0,
        metavar="N",
        help="List the N layers that lose most in INT8.",
    )(command)
    return click.option(
        "--max-drop",
        type=float,
        help="Keep the fewest layers in float that bring the masks' mean difference down to this.",
    )(command)
