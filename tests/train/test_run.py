import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from sodedge import Detector, SodEdgeError
from sodedge.export import export_model
from sodedge.models.checkpoint import read_checkpoint
from sodedge.models.recipes import read_recipe
from sodedge.models.registry import load_model
from sodedge.quantize.recipe import Int8Recipe
from sodedge.train import loop, teaching
from sodedge.train.recipe import Recipe
from sodedge.train.run import train
from sodedge.weights import shipped_file
from tests.conftest import ROOT


@pytest.fixture
def recipe(tmp_path, small_dataset):
    """Write a recipe for a few small steps; keyword arguments add to, or replace, its keys."""

    def write(name="run", model="nano", **changes):
        tables = {
            "data": {"labelled": [str(small_dataset)], "validation": 0.2, "side": 64, "cache": "c"},
            "network": {"pretrained": False},
            "schedule": {"epochs": 1, "sizes": [64], "batch": 8, "validations": 1},
        }
        lines = [f'model = "{model}"', f'output = "{name}"']
        for table in tables | changes:
            keys = tables.get(table, {}) | changes.get(table, {})
            lines += [f"[{table}]", *(f"{k} = {json.dumps(v)}" for k, v in keys.items())]
        (tmp_path / f"{name}.toml").write_text("\n".join(lines))
        return tmp_path / f"{name}.toml"

    return write


def last_entry(weights):
    return json.loads(weights.with_name("log.jsonl").read_text().splitlines()[-1])


def same_weights(first, second):
    first, second = read_checkpoint(first).tensors, read_checkpoint(second).tensors
    return all(torch.equal(first[key], second[key]) for key in first)


def test_fits_a_teacher_distils_it_fine_tunes_and_exports(recipe, small_dataset, tmp_path):
    schedule = {"epochs": 20, "rate": 5e-3}
    teacher = train(recipe("t", "teacher", network={"encoder_size": 56}, schedule=schedule))
    assert last_entry(teacher)["mae"] < 0.1
    design = {"pretrained": True, "widths": [16, 16, 16, 16]}
    taught = {"file": str(teacher), "feature_width": 24}
    student = train(recipe("s", teacher=taught, network=design, schedule=schedule))
    assert last_entry(student)["mae"] < 0.1
    assert student.with_name("curves.png").read_bytes().startswith(b"\x89PNG")
    (features,) = tmp_path.glob("c/*/teacher-*/features.npy")
    assert np.load(features).shape[1] == 24
    aware = {"quantization_aware": True, "rate": 1e-4, "backbone_rate": 1e-4}
    tuned = train(recipe("q", network={"start_from": str(student)}, schedule=aware))
    assert last_entry(tuned)["mae"] < 0.1
    assert not same_weights(student, tuned)
    (file,) = export_model(
        "nano", tmp_path, weights=tuned, precisions=["int8"], calibration=small_dataset
    )
    assert Detector(file.path).engine.card.feed.size_wh == (64, 64)


@pytest.mark.parametrize(
    "teacher", [{"model": "nano"}, {"file": str(shipped_file("nano", "int8", ".tflite"))}]
)
def test_a_teacher_labels_photos_once(recipe, small_dataset, tmp_path, teacher, monkeypatch):
    data = {"labelled": [], "unlabelled": [str(small_dataset / "images")]}
    first = train(recipe("a", data=data, teacher=teacher))
    for labeller in ("_exported_teacher", "_torch_teacher"):
        monkeypatch.setattr(teaching, labeller, lambda *_: None)
    assert same_weights(first, train(recipe("b", data=data, teacher=teacher)))


def test_an_interrupted_run_resumes_to_the_same_weights(recipe, monkeypatch):
    schedule = {"epochs": 2, "sizes": [32, 64]}
    whole = train(recipe("whole", schedule=schedule))
    step = loop.Trainer._step

    def die_at_step_3(trainer, *arguments):
        if trainer.position.step == 3:
            raise KeyboardInterrupt
        return step(trainer, *arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "_CHECKPOINT_SECONDS", 0)
        patch.setattr(loop.Trainer, "_step", die_at_step_3)
        train(recipe("cut", schedule=schedule))
    assert torch.load(whole.parent.parent / "cut/checkpoint.pt")["position"]["step"] == 3
    assert same_weights(whole, train(recipe("cut", schedule=schedule)))
    with pytest.raises(SodEdgeError, match="trained with another design"):
        train(recipe("cut", schedule=schedule, network={"widths": [8, 8, 8, 8]}))


def test_a_version_1_run_resumes_whichever_design_is_shipped_now(recipe):
    network = {"widths": [8, 8, 8, 8]}
    whole = train(recipe(network=network))
    path = whole.with_name("checkpoint.pt")
    state = torch.load(path)
    del state["identity"]["design"]["contexts"]
    state["position"] |= {"progress": 0.5, "best": -1}
    torch.save(state | {"version": 1}, path)
    weights = train(recipe(network={"start_from": "shipped"}, schedule={"epochs": 2}))
    assert last_entry(weights)["step"] > state["position"]["step"]
    assert load_model("nano", weights).network.design.widths == (8, 8, 8, 8)


def test_trained_weights_gain_context_blocks_but_lose_none(recipe):
    deeper = train(recipe("a", network={"start_from": "shipped", "contexts": 2}))
    assert load_model("nano", deeper).network.design.contexts == 2
    assert read_checkpoint(deeper).tensors["top.2.local.1.weight"].any()
    with pytest.raises(SodEdgeError, match="have 2 context blocks"):
        train(recipe("b", network={"start_from": str(deeper), "contexts": 1}))


def test_a_time_budget_ends_the_whole_schedule_early(recipe):
    entry = last_entry(train(recipe(schedule={"epochs": 10_000, "minutes": 0.02})))
    assert entry["progress"] == 1
    assert entry["epoch"] < 1000
    assert "s_measure" in entry


def test_two_processes_share_an_epoch(recipe, tmp_path):
    alone = last_entry(train(recipe("one", schedule={"batch": 4})))
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    path = recipe("two", schedule={"batch": 4})
    subprocess.run(
        [*torchrun, "--master-addr", "127.0.0.1", "-m", "sodedge", "train", path],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        check=True,
        timeout=300,
    )
    assert last_entry(tmp_path / "two/weights.safetensors")["step"] == (alone["step"] + 1) // 2


def test_cpd_trains_its_decoders_and_not_its_frozen_backbone(recipe):
    path = recipe(model="cpd-resnet", network={"freeze": ["resnet"]}, schedule={"batch": 16})
    tensors = read_checkpoint(train(path)).tensors
    assert torch.equal(
        tensors["resnet.layer4_1.0.conv1.weight"], tensors["resnet.layer4_2.0.conv1.weight"]
    )
    assert tensors["agg1.conv4.bn.bias"].any() and tensors["agg2.conv4.bn.bias"].any()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"schedule": {"epoch": 3}}, r"schedule\.epoch: Extra inputs"),
        ({"schedule": {"sizes": [100]}}, "multiple of 32"),
        ({"data": {"unlabelled": ["."]}}, r"needs a \[teacher\]"),
        ({"data": {"cache": "${NOT_SET_ANYWHERE}/c"}}, "NOT_SET_ANYWHERE is not set"),
        ({"network": {"freeze": ["stem"]}}, "no layer 'stem'"),
        ({"network": {"backbone": "resnet18"}}, "MobileNet or EfficientNet"),
        ({"network": {"backbone": "mobilnet"}}, "mobilnet"),
        ({"teacher": {"file": "absent.onnx"}}, "no such teacher"),
        ({"model": "huge"}, "unknown model"),
    ],
)
def test_a_wrong_recipe_names_its_fault(recipe, changes, message):
    with pytest.raises(SodEdgeError, match=message):
        train(recipe(**changes))


def test_a_recipe_saved_by_notepad_reads_the_same(recipe):
    path = recipe()
    clean = read_recipe(path, Recipe)
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert read_recipe(path, Recipe) == clean


def test_the_projects_own_recipes_are_valid(monkeypatch):
    monkeypatch.setenv("SODEDGE_RUNS", "runs")
    models = {read_recipe(path, Recipe).model for path in (ROOT / "export").glob("*.toml")}
    assert models == {"teacher", "base", "nano"}
    for path in (ROOT / "quantize").glob("*.toml"):
        assert len(read_recipe(path, Int8Recipe).calibration) == 64
