"""Compare the inference time of `sodedge bench` with that of OpenVINO's `benchmark_app`.

    python benchmarks/second_opinion.py out/u2netp-int8.xml sodedge/weights/base-fp16.onnx

The two take turns on the same file with the same settings. Prints a Markdown table, and exits with
1 if they differ by more than 10% on any file. benchmark_app loops on one input, so a fast model's
time in such a loop is what is compared. Its time between the other stages of a query is shown too.
"""

import json
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from sodedge.bench.machine import describe_machine
from sodedge.bench.reports.table import Column, tabulate
from sodedge.bench.reports.text import markdown_table
from sodedge.bench.results import Row
from sodedge.bench.run import Benchmark, RunOptions
from sodedge.bench.suite import Suite
from sodedge.runtime.selection import default_threads

LIMIT = 0.1
# `require` loads it with OpenVINO's telemetry off, which its own launcher would leave on.
BENCHMARK_APP = (
    "from sodedge.vendors import require; "
    "require('openvino.tools.benchmark.main', 'openvino').main()"
)


def our_row(path: Path, preset: str | None, threads: int, seconds: int) -> Row:
    suite = Suite([str(path)], ["openvino"], threads=[threads], seconds=seconds, preset=preset)
    (row,) = Benchmark(suite, RunOptions())
    if row.inference_ms is None:
        raise click.ClickException(f"{row.label}: {row.status}")
    return row


def theirs_ms(path: Path, threads: int, seconds: int) -> float:
    """Its median for one synchronous request, configured as sodedge configures the CPU."""
    config = {
        "INFERENCE_NUM_THREADS": str(threads),
        "INFERENCE_PRECISION_HINT": "f32",
        "ENABLE_CPU_PINNING": "NO",
    }
    with tempfile.TemporaryDirectory() as folder:
        config_file = Path(folder, "config.json")
        config_file.write_text(json.dumps({"CPU": config}))
        arguments = ["-m", path.resolve(), "-d", "CPU", "-hint", "latency", "-api", "sync"]
        # Left alone it would rebuild the model to take bytes, and so time another graph.
        arguments += ["-ip", "f32", "-t", str(seconds), "-load_config", config_file]
        command = [sys.executable, "-c", BENCHMARK_APP, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True)
    median = re.search(r"Median:\s+([\d.]+) (ms|us)", done.stdout)
    if done.returncode or median is None:
        raise click.ClickException(f"benchmark_app failed:\n{(done.stdout + done.stderr)[-2000:]}")
    return float(median[1]) / (1000 if median[2] == "us" else 1)


@click.command(help=__doc__)
@click.argument(
    "files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option("--preset", help="For files without a model card.")
@click.option("--threads", type=click.IntRange(min=1), default=default_threads())
@click.option("--rounds", type=click.IntRange(min=1), default=9, show_default=True)
@click.option("--seconds", type=click.IntRange(min=1), default=2, help="For each turn.")
def main(
    files: tuple[Path, ...], preset: str | None, threads: int, rounds: int, seconds: int
) -> None:
    in_query, ours, theirs, noisy = {}, {}, {}, {}
    for path in files:
        rows, times_ms = [], []
        for _ in range(rounds):
            rows.append(our_row(path, preset, threads, seconds))
            times_ms.append(theirs_ms(path, threads, seconds))
        in_query[path] = statistics.median(row.inference_ms or 0 for row in rows)
        ours[path] = statistics.median(r.inference_alone_ms or r.inference_ms or 0 for r in rows)
        theirs[path] = statistics.median(times_ms)
        noisy[path] = any(row.noisy for row in rows)
    differences = {path: ours[path] / theirs[path] - 1 for path in files}
    machine = describe_machine()
    table = tabulate(
        "Beside benchmark_app",
        f"Median inference time on {machine.cpu}, over {rounds} rounds of {seconds} s, "
        f"with OpenVINO {machine.versions['openvino']}.",
        differences,
        [
            Column("File", lambda path: path.name),
            Column("Threads", lambda _: threads),
            Column("Inside a query ms", lambda path: in_query[path]),
            Column("sodedge ms", lambda path: ours[path]),
            Column("benchmark_app ms", lambda path: theirs[path]),
            Column("Difference %", lambda path: 100 * differences[path], 1),
            Column("Remarks", lambda path: "noisy" if noisy[path] else None),
        ],
    )
    click.echo(markdown_table(table))
    if any(abs(difference) > LIMIT for difference in differences.values()):
        raise click.ClickException(f"the two differ by more than {LIMIT:.0%}")


if __name__ == "__main__":
    main()
