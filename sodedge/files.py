"""Writing files so that a reader sees the whole file or none of it."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sodedge.errors import SodEdgeError

StrPath = str | os.PathLike[str]


@contextmanager
def atomic_path(path: StrPath) -> Iterator[Path]:
    """Yield a hidden sibling with the same suffix, which replaces `path` if the block succeeds."""
    path = Path(path)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        partial.replace(path)
    except OSError as error:
        raise SodEdgeError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            partial.unlink()


def write_atomic(path: StrPath, data: bytes | str) -> None:
    """Write bytes, or text as UTF-8, creating the parent folders."""
    with atomic_path(path) as partial:
        partial.write_bytes(data.encode(errors="replace") if isinstance(data, str) else data)


def sha256(path: StrPath) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()
