"""How much resident memory grows over a long run, on each backend. Prints Markdown.

    python benchmarks/soak.py [BACKEND...]

Exits with 1 if it grows by 10 MB or more after warming up. Needs the dev extra.
"""

import argparse
import itertools
import multiprocessing
import statistics
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor

import psutil

from sodedge import Detector, Saliency
from sodedge.images.read import read_photo
from sodedge.images.resize import resize
from sodedge.images.samples import sample_paths
from sodedge.runtime.selection import BACKENDS

LIMIT_MB = 10
SIZES = [(320, 240), (1280, 720), (97, 411), (640, 480), (1920, 1080), (1, 1), (500, 375)]
USES = [lambda result: result.mask, Saliency.cutout, Saliency.objects, Saliency.blur, Saliency.crop]


def frames(model: str, backend: str) -> Iterator[None]:
    samples = itertools.cycle(read_photo(path).rgb for path in sample_paths())
    pictures = [resize(next(samples), size_wh) for size_wh in SIZES]
    with Detector(model, backend) as detector:
        for rgb, use in zip(itertools.cycle(pictures), itertools.cycle(USES), strict=False):
            use(detector.predict(rgb))
            yield


def opens(model: str, backend: str) -> Iterator[None]:
    rgb = read_photo(sample_paths()[0]).rgb
    while True:
        with Detector(model, backend) as detector:
            detector.predict(rgb).cutout()
        yield


JOBS = {"frames": (frames, 350, len(SIZES) * len(USES)), "opens": (opens, 20, 5)}
"""Each job's steps, the number that warm up, and the number that one reading averages over."""


def growth_mb(job: str, model: str, backend: str, count: int) -> float:
    steps, warm_up, window = JOBS[job]
    process = psutil.Process()
    sizes = [
        process.memory_info().rss for _ in itertools.islice(steps(model, backend), warm_up + count)
    ]
    return (
        statistics.mean(sizes[-window:]) - statistics.mean(sizes[warm_up - window : warm_up])
    ) / 1e6


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("backends", nargs="*", metavar="BACKEND", default=list(BACKENDS))
    parser.add_argument("--model", default="base")
    parser.add_argument("--frames", type=int, default=10_000)
    parser.add_argument("--opens", type=int, default=200)
    args = parser.parse_args()
    print(f"| `{args.model}` | {args.frames:,} mixed frames | {args.opens} opens and closes |")
    print("| --- | --- | --- |")
    worst = 0.0
    for backend in args.backends:
        grown = []
        for job in JOBS:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                grown.append(
                    fresh.submit(growth_mb, job, args.model, backend, vars(args)[job]).result()
                )
        print(f"| {backend} | {grown[0]:+.1f} MB | {grown[1]:+.1f} MB |", flush=True)
        worst = max(worst, *grown)
    return int(worst >= LIMIT_MB)


if __name__ == "__main__":
    sys.exit(main())
