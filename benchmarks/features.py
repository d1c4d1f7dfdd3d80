"""Milliseconds for each kind of result, from Python and from the command line. Prints Markdown.

    python benchmarks/features.py PHOTO

The photo is resized to a small and a large size. A Python figure runs from an array to the result;
a command's runs from a new process and a JPEG to a PNG on disk.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import product
from pathlib import Path
from unittest.mock import patch

from PIL import Image

from sodedge import Detector, Saliency
from sodedge.images.read import read_photo
from sodedge.images.resize import resize
from sodedge.runtime.selection import BACKENDS

SIZES = [(640, 480), (3840, 2160)]
RESULTS = {
    "objects": Saliency.objects,
    "crop": Saliency.crop,
    "mask": lambda result: result.mask,
    "cutout": Saliency.cutout,
    "composite": Saliency.composite,
    "blur": Saliency.blur,
    "overlay": Saliency.overlay,
}
COMMANDS = ("mask", "cutout")


def median_ms(call, seconds=0.25):
    times, end = [], time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def split_ms(detector, rgb, calls=200):
    """A mask's time inside the network and outside it, both from the same calls."""
    infer, inside, outside = detector.engine.infer, [], []

    def timed(tensor):
        start = time.perf_counter()
        result = infer(tensor)
        inside.append(time.perf_counter() - start)
        return result

    with patch.object(detector.engine, "infer", timed):
        for _ in range(calls):
            start = time.perf_counter()
            _ = detector.predict(rgb).mask
            outside.append(time.perf_counter() - start - inside[-1])
    return 1000 * statistics.median(inside), 1000 * statistics.median(outside)


def python_ms(detector, rgb):
    yield from split_ms(detector, rgb)
    for use in RESULTS.values():
        yield median_ms(lambda use=use: use(detector.predict(rgb)))


def command_ms(backend, threads, photo):
    for output in COMMANDS:
        command = [sys.executable, "-m", "sodedge", "predict", photo, "--output", output]
        command += ["-o", photo.with_suffix(".png"), "--backend", backend, f"--threads={threads}"]
        yield median_ms(partial(subprocess.run, command, check=True, capture_output=True))


def main(path):
    heads = ["photo", "backend", "threads", "network", "mask, less network", *RESULTS]
    heads += [f"`--output {output}`" for output in COMMANDS]
    print(f"| {' | '.join(heads)} |\n|{' --- |' * len(heads)}")
    with tempfile.TemporaryDirectory() as folder:
        for size_wh, backend, threads in product(SIZES, BACKENDS, (1, 2)):
            rgb, photo = resize(read_photo(path).rgb, size_wh), Path(folder, "photo.jpg")
            Image.fromarray(rgb).save(photo, quality=92)
            with Detector("base", backend, threads=threads) as detector:
                cells = [f"{ms:.2f}" for ms in python_ms(detector, rgb)]
            cells += [f"{ms:.0f}" for ms in command_ms(backend, threads, photo)]
            size = "{}×{}".format(*size_wh)
            print(f"| {size} | {backend} | {threads} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
