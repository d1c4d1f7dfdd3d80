import pytest
import torch
from safetensors.torch import save_file
from torch import nn

from sodedge import ModelError
from sodedge.models.checkpoint import read_checkpoint, write_weights


def network():
    return nn.Sequential(nn.Conv2d(3, 4, 1), nn.BatchNorm2d(4))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda state: state,
        lambda state: {"epoch": 3, "state_dict": state},
        lambda state: {f"module.{key}": value for key, value in state.items()},
    ],
)
def test_reads_the_usual_containers(tmp_path, wrap):
    saved, loaded = network(), network()
    torch.save(wrap(saved.state_dict()), tmp_path / "w.pth")
    read_checkpoint(tmp_path / "w.pth").load_into(loaded, "net")
    assert torch.equal(loaded[0].weight, saved[0].weight)


def test_names_the_keys_that_differ(tmp_path):
    state = network().state_dict()
    state["extra"] = state.pop("1.bias")
    state["0.weight"] = torch.zeros(2)
    state["0.bias"][0] = torch.nan
    torch.save(state, tmp_path / "w.pth")
    expected = r"missing: 1\.bias.*unexpected: extra.*shape: 0\.weight \(2,\).*not finite: 0\.bias"
    with pytest.raises(ModelError, match=expected):
        read_checkpoint(tmp_path / "w.pth").load_into(network(), "net")


def test_runs_no_code_from_the_file(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return (tmp_path / "ran").mkdir, ()

    torch.save({"weight": MakesAFolder()}, tmp_path / "w.pth")
    with pytest.raises(ModelError, match="more than tensors"):
        read_checkpoint(tmp_path / "w.pth")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["w.pth", "w.safetensors"])
@pytest.mark.parametrize("content", [b"", b"<html>Quota exceeded</html>"])
def test_refuses_a_failed_download(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ModelError, match="damaged"):
        read_checkpoint(tmp_path / name)


def test_keeps_settings_and_refuses_a_newer_format(tmp_path):
    path = tmp_path / "w.safetensors"
    write_weights(path, network(), {"size": 64})
    assert read_checkpoint(path).settings == {"version": 2, "size": 64}
    save_file(network().state_dict(), path, {"sodedge": '{"version": 3}'})
    with pytest.raises(ModelError, match="newer sodedge"):
        read_checkpoint(path)
