"""Reading and writing weights, without running code from the file."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor, nn

from sodedge.errors import ModelError
from sodedge.files import StrPath, write_atomic

WEIGHTS_VERSION = 2


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    tensors: dict[str, Tensor]
    settings: dict[str, Any] = field(default_factory=dict)
    """What `sodedge train` recorded of the network's design; empty for other files."""

    def load_into(self, network: nn.Module, name: str) -> None:
        """Copy the weights into `network`, or say which keys differ."""
        wanted, found = (
            {key: tuple(value.shape) for key, value in tensors.items() if not _is_counter(key)}
            for tensors in (network.state_dict(), self.tensors)
        )
        differences = {
            "missing": [key for key in wanted if key not in found],
            "unexpected": [key for key in found if key not in wanted],
            "of another shape": [
                f"{key} {found[key]} instead of {shape}"
                for key, shape in wanted.items()
                if found.get(key, shape) != shape
            ],
            "not finite": [key for key in found if not self.tensors[key].isfinite().all()],
        }
        problems = [
            f"{len(keys)} keys {kind}: {', '.join(keys[:4])}{', ...' if keys[4:] else ''}"
            for kind, keys in differences.items()
            if keys
        ]
        if problems:
            raise ModelError(f"{self.path} is not a checkpoint of {name}; " + "; ".join(problems))
        network.load_state_dict(self.tensors, strict=False)


def read_checkpoint(path: StrPath) -> Checkpoint:
    """Read safetensors, or a torch state dict, also one wrapped by a trainer or DataParallel."""
    path = Path(path)
    if not path.is_file():
        raise ModelError(f"{path}: no such checkpoint")
    settings = {}
    try:
        if path.suffix == ".safetensors":
            with safe_open(path, "pt") as file:
                state = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
                settings = json.loads((file.metadata() or {}).get("sodedge", "{}"))
        else:
            state = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # Unpickling damaged data can raise anything.
        raise ModelError(
            f"{path} is damaged, or holds more than tensors ({type(error).__name__}): "
            "expected a saved state dict or safetensors"
        ) from error
    if settings.get("version", WEIGHTS_VERSION) > WEIGHTS_VERSION:
        raise ModelError(f"{path} was written by a newer sodedge: upgrade to read it")
    for wrapper in ("state_dict", "model_state_dict", "model"):
        if isinstance(state, Mapping) and isinstance(state.get(wrapper), Mapping):
            state = state[wrapper]
    if not isinstance(state, Mapping) or not all(isinstance(v, Tensor) for v in state.values()):
        raise ModelError(f"{path} holds no state dict of tensors")
    return Checkpoint(path, {k.removeprefix("module."): v for k, v in state.items()}, settings)


def write_weights(path: StrPath, network: nn.Module, settings: Mapping[str, Any]) -> None:
    """Save as safetensors: kernels in 16 bits, the small but wide-ranging vectors in 32."""
    tensors = {
        key: (value.half() if value.ndim > 1 else value).cpu().contiguous()
        for key, value in network.state_dict().items()
        if not _is_counter(key)
    }
    header = json.dumps({**settings, "version": WEIGHTS_VERSION})
    write_atomic(path, save(tensors, {"sodedge": header}))


def _is_counter(key: str) -> bool:
    return key.endswith("num_batches_tracked")
