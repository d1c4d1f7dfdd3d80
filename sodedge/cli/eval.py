"""`sodedge eval`."""

from contextlib import ExitStack
from pathlib import Path

import click
from click.core import ParameterSource

from sodedge.cli.options import DETECTOR_OPTIONS, detector_options
from sodedge.detect.detector import Detector
from sodedge.detect.engine import EngineConfig
from sodedge.errors import SodEdgeError
from sodedge.evaluate.maps import detector_maps, ready_maps
from sodedge.vendors import require


@click.command("eval")
@click.argument("dataset", type=click.Path(path_type=Path))
@click.option(
    "--maps",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Score the ready maps in this folder, named as the photos are, instead of a model.",
)
@click.option("--stretch", is_flag=True, help="Min-max stretch each map first, as papers do.")
@click.option("--json", "as_json", is_flag=True, help="Print the scores as JSON.")
@click.option(
    "-o",
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write the scores, and the PR, F and ROC curves, to this folder.",
)
@detector_options
def command(
    dataset: Path,
    maps: Path | None,
    stretch: bool,
    as_json: bool,
    out: Path | None,
    config: EngineConfig,
) -> None:
    """Score a model, or ready maps, on DATASET: a folder of photos and their masks."""
    source_of = click.get_current_context().get_parameter_source
    given = [name for name in DETECTOR_OPTIONS if source_of(name) != ParameterSource.DEFAULT]
    unused = [name.replace("_", "-") for name in given if name != "threads"]
    if maps is not None and unused:
        raise click.UsageError(f"--maps runs no model, so it cannot go with --{unused[0]}")
    scoring = require("sodedge.evaluate.scoring", "eval")
    if out is not None:
        report = require("sodedge.evaluate.report", "eval")
        report.check_folder(out)

    subject = {"dataset": str(dataset)}
    with ExitStack() as stack:
        if maps is not None:
            predict = ready_maps(maps)
            subject["maps"] = str(maps)
        else:
            detector = stack.enter_context(Detector.from_config(config))
            predict = detector_maps(detector)
            subject |= {
                "model": str(config.model),
                "backend": detector.backend,
                "device": detector.device,
                "precision": detector.precision,
            }
        scores = scoring.score_dataset(dataset, predict, stretch=stretch, threads=config.threads)

    click.echo(scores.to_json(**subject) if as_json else scores.to_text())
    if out is not None:
        report.write_report(scores, out, **subject)
    if failed := len(scores.failures):
        raise SodEdgeError(
            f"{failed} of {failed + scores.count} pairs could not be scored, and the figures "
            "leave them out"
        )
