"""`sodedge bench`."""

import logging
import signal
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from sodedge.bench.modes import MODES
from sodedge.cli.options import DETECTOR_OPTIONS, Command
from sodedge.errors import SodEdgeError
from sodedge.runtime.formats import PRECISIONS
from sodedge.runtime.selection import BACKENDS, default_threads

log = logging.getLogger(__name__)


class _Several(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """Values of one type, separated by commas."""

    name = "list"

    def __init__(self, each: Any, words: dict[str, list[Any]]) -> None:
        self._each, self._words = each, words

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        values = []
        for part in (part.strip() for part in value.split(",")):
            if not part:
                self.fail(f"{value!r} has an empty entry", param, ctx)
            known = self._words.get(part)
            values += [self._each.convert(part, param, ctx)] if known is None else known
        return values


def _several(
    name: str, key: str, each: Any, text: str, **words: list[Any]
) -> Callable[[Command], Command]:
    return click.option(
        name,
        key,
        multiple=True,
        type=_Several(each, words),
        callback=lambda _, __, groups: [value for group in groups for value in group],
        help=text,
    )


def _thread_sweep() -> list[int]:
    cpus = default_threads()
    return sorted({cpus, *(2**power for power in range(cpus.bit_length()))})


@click.command("bench")
@click.option("--suite", metavar="NAME|FILE", help="table13, or a JSON file.")
@click.option(
    "--model",
    "models",
    multiple=True,
    help="base, nano, sf, mr, rbd, a model file, or a folder of model files. Repeatable.",
)
@_several("--backend", "backends", click.Choice(list(BACKENDS)), ", ".join(BACKENDS), auto=[])
@_several("--precision", "precisions", click.Choice(PRECISIONS), ", ".join(PRECISIONS), auto=[])
@_several("--device", "devices", click.STRING, "cpu, gpu, npu, or a vendor's own name.")
@_several(
    "--threads",
    "threads",
    click.IntRange(min=1),
    "Thread counts, or sweep for 1, 2, 4 and so on. By default, every CPU that may be used.",
    sweep=_thread_sweep(),
)
@_several("--mode", "modes", click.Choice(list(MODES)), f"{', '.join(MODES)}. By default, quick.")
@click.option("--seconds", type=float, help="The least time for a row, instead of the mode's.")
@click.option("--queries", type=int, help="The fewest queries for a row, instead of the mode's.")
@click.option("--fps", type=float, help="The camera's rate in the paced mode. By default, 30.")
@click.option("--size", metavar="WxH", help="The size of the photos. By default, 400x300.")
@click.option("--profile", is_flag=True, help="List each row's slowest operators.")
@click.option("--dataset", type=click.Path(path_type=Path), help="Score each row on this folder.")
@click.option("--limit", type=click.IntRange(min=1), help="Score at most this many photos.")
@click.option(
    "--reference",
    type=click.Path(path_type=Path),
    help="The float model to check the files against, if it is not beside them.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    help="Seconds without progress that mean a hang. By default, 60 on a CPU and 900 elsewhere.",
)
@click.option("--name", help="This machine's name in reports. By default, its board or CPU.")
@DETECTOR_OPTIONS["preset"]
@DETECTOR_OPTIONS["options"]
@DETECTOR_OPTIONS["cache_dir"]
@click.option(
    "-o",
    "--out",
    type=click.Path(path_type=Path, file_okay=False),
    help="A folder for results.json, results.csv, report.md and report.html.",
)
def command(suite: str | None, models: tuple[str, ...], out: Path | None, **chosen: Any) -> None:
    """Time models on this machine, each in a process of its own, and check their masks.

    Each --model is added to the suite. Without --suite only those are run, and with neither,
    table13. A LIST has commas between its values, and gives a row for each.
    """
    from sodedge.bench.reports.publish import publish
    from sodedge.bench.reports.sections import outcome
    from sodedge.bench.reports.table import printable
    from sodedge.bench.results import RESULTS_NAME
    from sodedge.bench.run import Benchmark, RunOptions
    from sodedge.bench.suite import Suite, load_suite

    options = RunOptions(**{key: chosen.pop(key) for key in vars(RunOptions())})
    if options.limit is not None and options.dataset is None:
        raise click.UsageError("--limit needs --dataset")
    base = Suite([]) if models and suite is None else load_suite(suite or "table13")
    given = {key: value for key, value in chosen.items() if value not in (None, [], {})}
    try:
        planned = replace(base, models=[*base.models, *models], **given)
    except ValueError as error:
        raise click.UsageError(str(error)) from error
    if "fps" in given and "paced" not in planned.modes:
        raise click.UsageError("--fps needs --mode paced")

    benchmark = Benchmark(planned, options)
    results = benchmark.results
    log.info("Measuring %d rows on %s", len(benchmark), printable(results.machines[0].name))
    on_terminate = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        for number, row in enumerate(benchmark, 1):
            if not row.unavailable:
                if out is not None:
                    results.save(out / RESULTS_NAME)
                log.info("[%d/%d] %s", number, len(benchmark), outcome(row))
    finally:
        signal.signal(signal.SIGTERM, on_terminate)
        if results.rows:
            if out is not None:
                results.save(out / RESULTS_NAME)
            publish(results, out)
    if problem := benchmark.problem(required_devices=chosen["devices"]):
        raise SodEdgeError(printable(problem))
