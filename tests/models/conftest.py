import runpy

import pytest
import torch


@pytest.fixture
def stand_in(shared, tmp_path):
    """Write the stand-in for a network's official checkpoint, in the official container."""

    def write(name):
        state = runpy.run_path(str(shared / "checkpoints" / "make_checkpoint.py"))["state_dict"](
            name
        )
        torch.save(state, tmp_path / f"{name}.pth", _use_new_zipfile_serialization=False)
        return tmp_path / f"{name}.pth"

    return write
