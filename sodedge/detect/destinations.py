"""Finding the inputs of a run, and giving each an output that harms no other file."""

import hashlib
import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from sodedge.errors import ImageError
from sodedge.images.read import IMAGE_SUFFIXES, is_image, list_files

STAMP_PREFIX = b"sodedge output v1 "
"""Starts the comment in every picture that a run writes."""
_NAME_BYTES = 255


@dataclass(frozen=True)
class Source:
    path: Path
    relative: Path
    """Its place under the output folder, before it gets the output's suffix."""


def find_sources(
    inputs: Sequence[Path], out: Path | None, on_error: Callable[[ImageError], None]
) -> list[Source]:
    """The named files, and the photos in the named folders. Each folder's tree is mirrored."""
    found: dict[str, Source] = {}
    for given in inputs:
        if not os.path.isdir(given):
            found.setdefault(os.path.abspath(given), Source(given, Path(given.name)))
            continue
        files = list_files(given, lambda e: on_error(ImageError(f"{e.filename}: {e.strerror}")))
        photos = [path for path in files if path.suffix.lower() in IMAGE_SUFFIXES or is_image(path)]
        if out is not None and _is_within(out, given):
            # What an earlier run wrote there is not an input, and anything else is.
            photos = [p for p in photos if not (_is_within(p, out) and holds(p, STAMP_PREFIX))]
        if not photos:
            on_error(ImageError(f"{given}: no photos in this folder"))
        top = Path(os.path.abspath(given)).name if len(inputs) > 1 else ""
        for path in photos:
            found.setdefault(os.path.abspath(path), Source(path, top / path.relative_to(given)))
    return list(found.values())


def name_outputs(
    sources: Sequence[Source], suffixes: Sequence[str], out: Path, inputs: Sequence[Path]
) -> list[Path]:
    """`a.jpg` gives `a.png`; failing that `a.jpg.png`, and then a name with a hash of its path.

    A name fails if it is one of `inputs`, or if two outputs share it on a disk that ignores case.
    Beside its source, `a.png` may be another of the user's photos, so it is never taken.
    """
    protected = identities(inputs)
    attempts = [
        int(identities([s.path.parent]) == identities([out / s.relative.parent])) for s in sources
    ]
    while True:
        names = [out / _name(*each) for each in zip(sources, suffixes, attempts, strict=True)]
        keys = [unicodedata.normalize("NFC", str(name)).casefold() for name in names]
        counts = Counter(keys)
        failed = [
            counts[key] > 1 or bool(identities([name]) & protected)
            for key, name in zip(keys, names, strict=True)
        ]
        if not any(failed):
            return names
        attempts = [attempt + failure for attempt, failure in zip(attempts, failed, strict=True)]


def identities(paths: Sequence[Path]) -> set[tuple[int, int]]:
    """What identifies those of the files that exist, through any link or spelling."""
    stats = (os.stat(path) for path in paths if os.path.exists(path))
    return {(stat.st_dev, stat.st_ino) for stat in stats}


def holds(path: Path, stamp: bytes) -> bool:
    try:
        return stamp in path.read_bytes()
    except OSError:
        return False


def _name(source: Source, suffix: str, attempt: int) -> Path:
    relative = source.relative
    name = (relative.name if attempt else relative.stem) + suffix
    if attempt > 1 or len(os.fsencode(name)) > _NAME_BYTES:
        digest = hashlib.sha256(os.fsencode(f"{attempt}{os.path.abspath(source.path)}")).hexdigest()
        name = f"{relative.stem[:48]}-{digest[:8]}{suffix}"
    return relative.with_name(name)


def _is_within(path: Path, folder: Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))
