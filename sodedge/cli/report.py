"""`sodedge report`."""

import logging
from pathlib import Path

import click

from sodedge.errors import SodEdgeError

log = logging.getLogger(__name__)


@click.command("report")
@click.argument(
    "paths", metavar="RESULTS.json...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@click.option(
    "--baseline",
    type=click.Path(path_type=Path),
    help="Earlier results. Exit with 1 if a row has got worse by more than noise.",
)
@click.option(
    "--tolerance",
    type=click.IntRange(min=0),
    default=10,
    help="The percentage of slowing that is allowed on top of the confidence intervals.",
)
@click.option(
    "-o",
    "--out",
    type=click.Path(path_type=Path, file_okay=False),
    help="A folder for results.json, results.csv, report.md and report.html.",
)
def command(
    paths: tuple[Path, ...], baseline: Path | None, tolerance: int, out: Path | None
) -> None:
    """Merge the results of `sodedge bench` from one or more machines into one report."""
    from sodedge.bench.regression import compare
    from sodedge.bench.reports.publish import publish
    from sodedge.bench.results import RESULTS_NAME, Results, merge, results_file

    runs = [Results.load(path) for path in paths]
    changes = [] if baseline is None else compare(Results.load(baseline), runs, tolerance / 100)
    merged = merge(runs)
    if out is not None:
        target = out / RESULTS_NAME
        inputs = [results_file(path) for path in (*paths, baseline) if path is not None]
        if target.exists() and any(target.samefile(path) for path in inputs):
            log.info("%s is an input, so it is left as it is", target)
        else:
            merged.save(target)
    publish(merged, out, changes)
    if worse := sum(change.regression is not None for change in changes):
        raise SodEdgeError(f"regression in {worse} of {len(changes)} rows, against {baseline}")
