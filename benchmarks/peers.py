"""Time a whole `predict(array).mask` beside rembg's U²-Net-small mask, in one run.

    python benchmarks/peers.py --rembg-python rembg-env/bin/python --rembg-weights u2netp.onnx \
        --model base --model nano --model out/u2netp-int8.xml

Everyone gets the same photo and the same CPUs, and takes turns in several rounds, so that a change
in the machine's speed falls on all alike. Prints a Markdown table.
"""

import statistics
import time
from dataclasses import asdict
from pathlib import Path

import click
from rembg_peer import Rembg

from sodedge import Detector, SodEdgeError
from sodedge.bench.machine import describe_machine
from sodedge.bench.photos import sample_photos
from sodedge.bench.plan import plan
from sodedge.bench.reports.table import Column, tabulate
from sodedge.bench.reports.text import markdown_table
from sodedge.bench.suite import Suite
from sodedge.images.read import Pixels
from sodedge.runtime.formats import PRECISIONS
from sodedge.runtime.selection import BACKENDS

SIZE_WH = (640, 480)
FEWEST_CALLS = 4
WARM_UP_SECONDS = 0.2
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def time_calls(detector: Detector, rgb: Pixels, calls: int, seconds: float) -> list[float]:
    times_ms: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times_ms) < calls or time.perf_counter() < deadline:
        start = time.perf_counter()
        _ = detector.predict(rgb).mask
        times_ms.append((time.perf_counter() - start) * 1000)
    return times_ms


@click.command(help=__doc__)
@click.option("--rembg-python", type=FILE, required=True, help="Of an environment with rembg.")
@click.option("--rembg-weights", type=FILE, required=True, help="rembg's u2netp.onnx.")
@click.option("--model", "models", multiple=True, default=("base", "nano"), show_default=True)
@click.option("--backend", "backends", multiple=True, type=click.Choice(list(BACKENDS)))
@click.option("--precision", "precisions", multiple=True, type=click.Choice(PRECISIONS))
@click.option("--preset", help="For files without a model card.")
@click.option("--rounds", type=click.IntRange(min=1), default=3, show_default=True)
@click.option("--seconds", default=0.5, show_default=True, help="For each model in each round.")
def main(
    rembg_python: Path,
    rembg_weights: Path,
    models: tuple[str, ...],
    backends: tuple[str, ...],
    precisions: tuple[str, ...],
    preset: str | None,
    rounds: int,
    seconds: float,
) -> None:
    try:
        jobs = plan(Suite(list(models), list(backends), list(precisions), preset=preset))
        detectors = {
            (job.model, job.config.backend, job.precision): Detector(**asdict(job.config))
            for job in jobs
        }
    except (SodEdgeError, ValueError) as error:
        raise click.ClickException(str(error)) from error
    rembg, rgb = Rembg(rembg_python, rembg_weights), sample_photos(SIZE_WH)[0]
    peer = f"rembg {rembg.version()} (u2netp)", "onnxruntime", "fp32"
    times_ms: dict[tuple[str, str, str], list[float]] = {key: [] for key in (peer, *detectors)}
    for _ in range(rounds):
        times_ms[peer] += rembg.remove(rgb, only_mask=True, repeats=FEWEST_CALLS).times_ms
        for key, detector in detectors.items():
            time_calls(detector, rgb, 1, WARM_UP_SECONDS)  # The last one's threads also settle.
            times_ms[key] += time_calls(detector, rgb, FEWEST_CALLS, seconds)

    medians = {key: statistics.median(samples) for key, samples in times_ms.items()}
    machine = describe_machine()
    table = tabulate(
        "Beside rembg",
        "A whole call from a {}×{} array to its mask, ".format(*SIZE_WH)
        + f"on {machine.cpus} CPUs of {machine.cpu}. Rounds: {rounds}.",
        medians,
        [
            Column("Model", lambda key: key[0]),
            Column("Runtime", lambda key: key[1]),
            Column("Precision", lambda key: key[2]),
            Column("Calls", lambda key: len(times_ms[key])),
            Column("Median ms", lambda key: medians[key]),
            Column("Times as fast as rembg", lambda key: medians[peer] / medians[key], 1),
        ],
    )
    click.echo(markdown_table(table))


if __name__ == "__main__":
    main()
