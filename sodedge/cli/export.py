"""`sodedge export`."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import click

from sodedge.cli.int8_options import CALIBRATION_HELP, int8_options
from sodedge.runtime.formats import FORMATS, PRECISIONS
from sodedge.vendors import require


def _list_of(choices: Collection[str]) -> Callable[..., list[str] | None]:
    def parse(
        context: click.Context, option: click.Parameter, text: str | None
    ) -> list[str] | None:
        choice = click.Choice(list(choices), case_sensitive=False)
        return (
            text and [choice.convert(item.strip(), option, context) for item in text.split(",")]
        ) or None

    return parse


@click.command("export")
@click.argument("model", required=False)
@click.option(
    "--weights", multiple=True, metavar="FILE", help="With --suite: MODEL=FILE, repeatable."
)
@click.option("--format", "formats", callback=_list_of(FORMATS), help=f"Of {','.join(FORMATS)}.")
@click.option(
    "--precision", "precisions", callback=_list_of(PRECISIONS), help=f"Of {','.join(PRECISIONS)}."
)
@click.option(
    "--target",
    help="raspberry-pi, jetson, intel-cpu, intel-gpu, intel-npu, android, ethos-u or coral.",
)
@click.option("--size", type=int, help="The input's side, a multiple of 32.")
@click.option("--calibration", type=click.Path(path_type=Path), help=CALIBRATION_HELP)
@int8_options
@click.option("--suite", type=click.Choice(["table13"]), help="Export a benchmark suite's models.")
@click.option(
    "-o", "output_dir", required=True, type=click.Path(path_type=Path), help="The folder."
)
def command(
    model: str | None, weights: tuple[str, ...], suite: str | None, **arguments: Any
) -> None:
    """Export MODEL (u2netp, u2net, cpd-vgg, cpd-resnet, nano or base), and verify each file.

    Without --format, --precision or --target, writes FP32 ONNX. Agreement is the mean absolute
    difference from the torch network's masks.
    """
    if (model is None) == (suite is None):
        raise click.UsageError("give either MODEL or --suite")
    if suite is not None:
        if any("=" not in item for item in weights):
            raise click.UsageError("with --suite, --weights takes MODEL=FILE")
        files = dict(item.split("=", 1) for item in weights)
        require("sodedge.export.suite", "export").export_suite(
            files, on_file=click.echo, **arguments
        )
    elif len(weights) > 1:
        raise click.UsageError("one MODEL takes one --weights")
    else:
        export_model = require("sodedge.export", "export").export_model
        export_model(
            model, weights=weights[0] if weights else None, on_file=click.echo, **arguments
        )
