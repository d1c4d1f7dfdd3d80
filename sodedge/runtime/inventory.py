"""The backends and devices of this machine, and what is wrong with them."""

import json
import os
import platform
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from sodedge.runtime import probe
from sodedge.runtime.backend import one_line
from sodedge.runtime.litert_interpreter import NUMPY_2_PROBLEM
from sodedge.runtime.selection import BACKENDS, default_threads
from sodedge.vendors import install_advice, is_installed

PROBE_SECONDS = 120
JETPACK_RELEASE = Path("/etc/nv_tegra_release")
_ONNXRUNTIME_WHEEL = re.compile(r"onnxruntime(?!-(genai|extensions|tools|ep)\b)(-.*)?")
"""The wheels that each install the package `onnxruntime`, as its add-ons do not."""


@dataclass(frozen=True)
class Device:
    name: str
    """What to give as `device`."""
    usable: bool
    description: str


@dataclass
class BackendStatus:
    name: str
    installed: bool
    version: str | None = None
    devices: list[Device] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    install: str | None = None
    """How to get it, if it is not installed."""


@dataclass(frozen=True)
class Inventory:
    python: str
    numpy: str
    machine: str
    threads: int
    backends: list[BackendStatus]
    problems: list[str]
    """Those of each backend, and those between packages."""
    version: int = 1


def take_inventory() -> Inventory:
    """Loads no runtime in this process."""
    with ThreadPoolExecutor() as pool:
        backends = list(pool.map(_status, BACKENDS))
    problems = _conflicts() + [problem for backend in backends for problem in backend.problems]
    return Inventory(
        platform.python_version(),
        np.__version__,
        platform.machine(),
        default_threads(),
        backends,
        list(dict.fromkeys(problems)),
    )


def _status(name: str) -> BackendStatus:
    if not BACKENDS[name].installed:
        return BackendStatus(name, installed=False, install=install_advice(BACKENDS[name].extra))
    status = BackendStatus(name, installed=True)
    output, failure = _run_probe(name)
    for line in output.decode(errors="replace").splitlines():
        if line.startswith(probe.MARK):
            finding = json.loads(line.removeprefix(probe.MARK))
            status.version = finding.get("version", status.version)
            if "device" in finding:
                status.devices.append(Device(**finding["device"]))
            if "problem" in finding:
                status.problems.append(finding["problem"])
    if failure and status.version is None:
        status.problems.append(
            f"{name} {failure} on import: install another release, one built for this machine"
        )
    elif failure:
        status.problems.append(f"{name} {failure} while trying its devices: check their drivers")
    return status


def _run_probe(name: str) -> tuple[bytes, str | None]:
    """What the probe printed, and how it ended if it ended badly."""
    search_path = os.pathsep.join(os.path.abspath(entry) for entry in sys.path)
    with TemporaryDirectory() as folder:  # For a core dump, and so that no local file is imported.
        try:
            done = subprocess.run(
                [sys.executable, "-m", probe.__name__, name],
                cwd=folder,
                env=os.environ | {"PYTHONPATH": search_path},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=PROBE_SECONDS,
            )
        except subprocess.TimeoutExpired as late:
            return late.stdout or b"", f"hangs (for over {PROBE_SECONDS} s)"
    if done.returncode < 0:
        return done.stdout, f"crashes ({signal.strsignal(-done.returncode)})"
    if done.returncode:
        said = one_line(done.stderr.decode(errors="replace"))
        return done.stdout, f"crashes (exit status {done.returncode}{said and ': ' + said})"
    return done.stdout, None


def _conflicts() -> list[str]:
    names = (wheel.metadata["Name"] or "" for wheel in metadata.distributions())
    wheels = sorted({name.lower().replace("_", "-") for name in names})
    problems = []
    runtimes = [name for name in wheels if _ONNXRUNTIME_WHEEL.fullmatch(name)]
    if len(runtimes) > 1:
        problems.append(
            f"{' and '.join(runtimes)} are installed at once, and overwrite each other: "
            f"run pip uninstall {' '.join(runtimes)}, then install only the one you need"
        )
    has_tflite = "tflite-runtime" in wheels or is_installed("tflite_runtime")
    if has_tflite and not np.__version__.startswith("1."):
        problems.append(NUMPY_2_PROBLEM)
    if JETPACK_RELEASE.exists() and "opencv-python-headless" in wheels:
        problems.append(
            "opencv-python-headless, which has no GStreamer, hides JetPack's own cv2: "
            "run pip uninstall opencv-python-headless"
        )
    return problems
