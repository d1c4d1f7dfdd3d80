"""Where an accelerator's compiled engines are kept."""

import hashlib
import os
import platform
from pathlib import Path

from sodedge.errors import SodEdgeError
from sodedge.files import sha256
from sodedge.runtime.backend import Settings
from sodedge.runtime.formats import member_files

_MACHINE_FILES = ("/proc/device-tree/model", "/etc/nv_tegra_release", "/proc/driver/nvidia/version")
"""The board, its JetPack release and its driver, where the machine has them."""


def engine_folder(path: Path, settings: Settings, *versions: object) -> Path:
    """A folder for just these weights, settings, runtime versions and hardware.

    TensorRT's provider names an engine after the model's file name and graph, so in one folder it
    would serve the old engine for retrained weights.
    """
    key = (
        [sha256(member) for member in member_files(path)],
        settings.device.lower(),
        settings.precision == "fp32",
        sorted((name, str(value)) for name, value in settings.options.items()),
        versions,
        platform.machine(),
        [Path(name).read_bytes() for name in _MACHINE_FILES if os.access(name, os.R_OK)],
    )
    root = settings.cache_dir or _default_root()
    folder = root / hashlib.sha256(repr(key).encode()).hexdigest()[:24]
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SodEdgeError(
            f"cannot keep compiled engines in {root} ({error.strerror}): give another cache_dir"
        ) from error
    return folder.absolute()


def _default_root() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sodedge" / "engines"
