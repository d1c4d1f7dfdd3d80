"""Large per-photo arrays on disk, computed once and resumable."""

import hashlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from sodedge.files import write_atomic
from sodedge.progress import track

Arrays = Mapping[str, NDArray[Any]]
_CHUNK = 16


def fingerprint(*parts: object) -> str:
    """A short name for everything that a cache's content depends on."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def cached_arrays(
    folder: Path, count: int, compute: Callable[[slice], Arrays], label: str
) -> Arrays:
    """Memory-map arrays of `count` rows, calling `compute` for the rows that are not on disk."""
    folder.mkdir(parents=True, exist_ok=True)
    marker = folder / "rows-done"
    with FileLock(folder / "lock"):
        done = int(marker.read_text()) if marker.exists() else 0
        if done < count:
            arrays: dict[str, np.memmap[Any, Any]] = {}
            for start in track(range(done, count, _CHUNK), label):
                rows = slice(start, min(start + _CHUNK, count))
                for name, values in compute(rows).items():
                    if name not in arrays:
                        arrays[name] = np.lib.format.open_memmap(
                            folder / f"{name}.npy",
                            mode="r+" if done else "w+",
                            dtype=values.dtype,
                            shape=(count, *values.shape[1:]),
                        )
                    arrays[name][rows] = values
                if rows.stop == count or rows.stop % (32 * _CHUNK) == 0:
                    for array in arrays.values():
                        array.flush()
                    write_atomic(marker, str(rows.stop))
    return {path.stem: np.load(path, mmap_mode="r") for path in folder.glob("*.npy")}
