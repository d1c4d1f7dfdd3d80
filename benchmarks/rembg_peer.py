"""Timing rembg with U²-Net-small. It lives in an environment of its own, so it runs as a child.

    peer = Rembg(Path("rembg-env/bin/python"), Path("u2netp.onnx"))
    peer.remove(rgb, only_mask=True, repeats=20).p50_ms

rembg's first import after installing compiles for a minute: call `version()` before timing a
whole command.
"""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Removal:
    times_ms: list[float]
    """Each whole `remove` call, after one that warms up."""
    peak_mb: float
    """The peak resident memory of the whole process."""
    pixels: NDArray[np.uint8]
    """The mask or the cutout."""

    @property
    def p50_ms(self) -> float:
        return statistics.median(self.times_ms)


@dataclass(frozen=True)
class Rembg:
    python: Path
    """The interpreter of an environment with `rembg[cpu,cli]`."""
    weights: Path
    """rembg's `u2netp.onnx`."""

    def version(self) -> str:
        code = "import importlib.metadata as m, rembg; print(m.version('rembg'))"
        return self._run([self.python, "-c", code])[0].strip()

    def remove(self, rgb: NDArray[np.uint8], *, only_mask: bool, repeats: int = 10) -> Removal:
        """Time `rembg.remove` on an array, with default settings."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "pixels.npy")
            np.save(path, rgb)
            kind = "mask" if only_mask else "cutout"
            output, _ = self._run([self.python, __file__, path, kind, str(repeats)])
            return Removal(**json.loads(output.splitlines()[-1]), pixels=np.load(path))

    def command_seconds(self, mode: str, source: Path, output: Path, *, only_mask: bool) -> float:
        """Time the whole of `rembg i` (one file) or `rembg p` (a folder), start-up included."""
        options = ["-m", "u2netp", *(["--only-mask"] if only_mask else [])]
        return self._run([self.python.with_name("rembg"), mode, *options, source, output])[1]

    def _run(self, command: list[str | Path]) -> tuple[str, float]:
        """The command's output and its seconds. Finding the weights, rembg downloads nothing."""
        with tempfile.TemporaryDirectory() as home:
            shutil.copy(self.weights, Path(home, "u2netp.onnx"))
            settings = {
                "U2NET_HOME": home,
                "ORT_DISABLE_TELEMETRY": "1",
                "GRADIO_ANALYTICS_ENABLED": "False",
                "OMP_NUM_THREADS": str(len(os.sched_getaffinity(0))),  # rembg's thread count.
            }
            start = time.perf_counter()
            done = subprocess.run(
                command, env=os.environ | settings, stdout=subprocess.PIPE, text=True, check=True
            )
            return done.stdout, time.perf_counter() - start


def peak_mb() -> float:
    """This process's peak resident memory. `ru_maxrss` would include the parent's."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def _time_in_this_process(path: str, kind: str, repeats: str) -> None:
    import rembg  # type: ignore[import-not-found]

    rgb, session, times_ms = np.load(path), rembg.new_session("u2netp"), []
    for _ in range(int(repeats) + 1):
        pixels = None  # Holding the last result would add to the peak.
        start = time.perf_counter()
        pixels = rembg.remove(rgb, session=session, only_mask=kind == "mask")
        times_ms.append((time.perf_counter() - start) * 1000)
    print(json.dumps({"times_ms": times_ms[1:], "peak_mb": peak_mb()}))
    np.save(path, np.asarray(pixels))


if __name__ == "__main__":
    _time_in_this_process(*sys.argv[1:])
