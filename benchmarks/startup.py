"""What a new user pays: the plain install's size, and a cold start beside rembg's. Prints Markdown.

    python benchmarks/startup.py --rembg-python rembg-env/bin/python --rembg-weights u2netp.onnx

It builds the wheel and installs it in a new environment. Exits with 1 if a row misses its target.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rembg_peer import Rembg

from sodedge.images.samples import sample_paths

ROOT = Path(__file__).parent.parent
ROUNDS = 5
# A child's peak memory starts at its parent's, so a small process stands between.
PEAK_OF_CHILD = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def megabytes(path):
    return int(output_of("du", "-s", "--block-size=1", path).split()[0]) / 1e6


def seconds(command):
    start = time.perf_counter()
    output_of(*command)
    return time.perf_counter() - start


def rows(rembg, scratch):
    output_of(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", scratch, ROOT)
    (wheel,) = scratch.glob("*.whl")
    yield "the wheel, MB", megabytes(wheel), None, 60
    environment = scratch / "env"
    output_of(sys.executable, "-m", "venv", environment)
    output_of(environment / "bin/pip", "install", "-q", wheel)
    yield "the environment, MB", megabytes(environment), megabytes(rembg.python.parents[1]), 440

    photo, cutout = sample_paths()[2], scratch / "cutout.png"
    command = [environment / "bin/sodedge", "predict", photo, "-o", cutout, "--output", "cutout"]
    rembg.version()
    ours, theirs = [], []
    for _ in range(ROUNDS):
        ours.append(seconds(command))
        theirs.append(rembg.command_seconds("i", photo, scratch / "theirs.png", only_mask=False))
    peer = statistics.median(theirs)
    yield "new process to cutout on disk, s", statistics.median(ours), peer, peer / 5
    peak = int(output_of(sys.executable, "-c", PEAK_OF_CHILD, *command)) * 1024 / 1e6
    yield "peak memory of that process, MB", peak, None, 130


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rembg-python", type=Path, required=True)
    parser.add_argument("--rembg-weights", type=Path, required=True)
    arguments = parser.parse_args()
    rembg, missed = Rembg(arguments.rembg_python, arguments.rembg_weights), False
    print("| | sodedge | rembg | at most |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        for name, ours, theirs, limit in rows(rembg, Path(scratch)):
            cells = ["" if value is None else f"{value:.3g}" for value in (ours, theirs, limit)]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
            missed |= ours > limit
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
