"""What an app pays for cutouts, video and folders, beside rembg in the same run. Prints Markdown.

    python benchmarks/apps.py --rembg-python rembg-env/bin/python --rembg-weights u2netp.onnx \\
        --photos ECSSD/images [ROW...]

Exits with 1 if a row misses its target. `soak.py` measures memory over long runs.
"""

import argparse
import multiprocessing
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from rembg_peer import Rembg, peak_mb

from sodedge import Detector
from sodedge.images.read import Pixels, list_images, read_photo
from sodedge.images.resize import resize
from sodedge.images.samples import sample_paths
from sodedge.runtime.selection import default_threads

Line = tuple[str, str, str, str, bool]
"""What was measured, our figure, what it is held against, the target, and whether that is met."""


def photos(size_wh: tuple[int, int]) -> Iterator[Pixels]:
    """The cost of edges depends on the picture, so timings are means over the four samples."""
    return (resize(read_photo(path).rgb, size_wh) for path in sample_paths())


def time_cutouts(backend: str, size_wh: tuple[int, int], repeats: int) -> tuple[float, float]:
    """Milliseconds for a cutout and the peak megabytes, in a process that does nothing else."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        return fresh.submit(_cutouts, backend, size_wh, repeats).result()


def _cutouts(backend: str, size_wh: tuple[int, int], repeats: int) -> tuple[float, float]:
    detector, medians = Detector("base", backend), []
    for rgb in photos(size_wh):
        times = []
        for _ in range(repeats + 1):
            start = time.perf_counter()
            detector.predict(rgb).cutout()
            times.append((time.perf_counter() - start) * 1000)
        medians.append(statistics.median(times[1:]))
        del rgb
    return statistics.mean(medians), peak_mb()


def cutout(size_wh: tuple[int, int], times: int, args: argparse.Namespace) -> Iterator[Line]:
    ms, mb = time_cutouts(args.backend, size_wh, args.repeats)
    peer = args.rembg.remove(next(photos(size_wh)), only_mask=False, repeats=args.repeats)
    name, ratio = f"cutout of a {size_wh[0]}×{size_wh[1]} array", peer.p50_ms / ms
    against = f"rembg {peer.p50_ms:.0f} ms: {ratio:.1f}× as fast"
    yield name, f"{ms:.1f} ms", against, f"{times}×", ratio >= times
    if size_wh == (4000, 3000):
        against = f"rembg {peer.peak_mb:.0f} MB: {mb / peer.peak_mb:.2f} of it"
        yield f"{name}, peak memory", f"{mb:.0f} MB", against, "under 0.5", mb < peer.peak_mb / 2


def video(args: argparse.Namespace) -> Iterator[Line]:
    # A panning camera, so that smoothing has motion to deal with.
    frames = [rgb[:, x : x + 1920] for rgb in photos((2220, 1080)) for x in range(0, 300, 2)]
    with Detector("nano", args.backend) as detector:
        detector.predict(frames[0]).blur()
        start = time.perf_counter()
        for result in detector.stream(frames):
            result.blur()
        fps = len(frames) / (time.perf_counter() - start)
    yield "`nano`, 1080p frames to blurred backgrounds", f"{fps:.0f} frames/s", "", "60", fps >= 60


def folder(args: argparse.Namespace) -> Iterator[Line]:
    with tempfile.TemporaryDirectory() as scratch:
        ours, theirs = Path(scratch, "ours"), Path(scratch, "theirs")
        command = [sys.executable, "-m", "sodedge", "predict", args.photos, "-o", ours]
        start = time.perf_counter()
        subprocess.run([*command, "--backend", args.backend], check=True, capture_output=True)
        seconds = time.perf_counter() - start
        peer = args.rembg.command_seconds("p", args.photos, theirs, only_mask=True)
        count = len(list_images(ours))
        if count != len(list_images(theirs)):
            sys.exit("sodedge and rembg wrote different numbers of masks")
    against = f"`rembg p` {peer:.0f} s: {peer / seconds:.1f}× as fast"
    name = f"{count:,} photos to masks, whole command"
    yield name, f"{seconds:.1f} s", against, "15×", peer / seconds >= 15


def huge(args: argparse.Namespace) -> Iterator[Line]:
    usual = time_cutouts(args.backend, (4000, 3000), args.repeats)
    large = time_cutouts(args.backend, (12650, 9487), min(args.repeats, 3))
    for what, unit, low, high in zip(
        ("time", "peak memory"), ("ms", "MB"), usual, large, strict=True
    ):
        against = f"12 megapixels {low:.0f} {unit}: {high / low:.1f}×"
        name = f"cutout of 120 megapixels, {what}"
        yield name, f"{high:.0f} {unit}", against, "at most 12×", high <= 12 * low


ROWS: dict[str, Callable[[argparse.Namespace], Iterator[Line]]] = {
    "1080p": partial(cutout, (1920, 1080), 12),
    "12mp": partial(cutout, (4000, 3000), 6),
    "video": video,
    "folder": folder,
    "120mp": huge,
}


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"{', '.join(ROWS)}; by default all")
    parser.add_argument("--rembg-python", type=Path, help="of an environment with rembg[cpu,cli]")
    parser.add_argument("--rembg-weights", type=Path, help="rembg's u2netp.onnx")
    parser.add_argument("--photos", type=Path, help="a flat folder, for the folder row")
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--repeats", type=int, default=11)
    args = parser.parse_args()
    rows = args.rows or list(ROWS)
    if not set(rows) <= set(ROWS):
        parser.error(f"a ROW is one of {', '.join(ROWS)}")
    if "folder" in rows and args.photos is None:
        parser.error("the folder row needs --photos")
    with Detector("base", args.backend) as detector:
        setup = f"`base` on {detector.backend}, {detector.precision}, {default_threads()} cores"
    if {"1080p", "12mp", "folder"} & set(rows):
        if not (args.rembg_python and args.rembg_weights):
            parser.error("these rows need --rembg-python and --rembg-weights")
        args.rembg = Rembg(args.rembg_python, args.rembg_weights)
        setup += f"; rembg {args.rembg.version()} with U²-Net-small"
    print(f"{setup}.\n\n| | sodedge | against | target | met |\n| --- | --- | --- | --- | --- |")
    missed = False
    for *cells, met in (line for row in rows for line in ROWS[row](args)):
        print(f"| {' | '.join(cells)} | {'yes' if met else 'NO'} |", flush=True)
        missed |= not met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
