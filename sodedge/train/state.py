"""The checkpoint file from which a run resumes."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from sodedge.errors import SodEdgeError
from sodedge.files import atomic_path

CHECKPOINT_VERSION = 2


def write_state(path: Path, state: Mapping[str, Any]) -> None:
    with atomic_path(path) as partial:
        torch.save({"version": CHECKPOINT_VERSION, **state}, partial)


@contextmanager
def saved_state(path: Path) -> Iterator[dict[str, Any]]:
    """The state in the current format. An error within the block says that resuming failed."""
    try:
        state = torch.load(path, "cpu", weights_only=True)
        if state["version"] > CHECKPOINT_VERSION:
            raise ValueError("a newer sodedge wrote it")
        if state["version"] == 1 and "design" in state["identity"]:
            state["identity"]["design"]["contexts"] = 1
        yield state
    except Exception as error:  # Unpickling damaged data can raise anything.
        raise SodEdgeError(
            f"cannot resume from {path}: {error}; choose another output folder"
        ) from error
