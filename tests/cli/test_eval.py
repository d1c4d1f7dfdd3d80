import csv
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from sodedge.evaluate.scores import METRICS


@pytest.fixture
def dataset(tmp_path):
    """Three red squares on green, and beside the set, maps of them at a fifth of full strength."""
    for name, left in (("a", 10), ("b c", 20), ("[bold]é", 30)):
        mask = np.zeros((60, 80), np.uint8)
        mask[14:44, left : left + 40] = 255
        photo = np.where(mask[..., None], np.uint8([200, 30, 30]), np.uint8([40, 120, 60]))
        for folder, pixels in (("set/images", photo), ("set/masks", mask), ("maps", mask // 5)):
            (tmp_path / folder).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(tmp_path / folder / f"{name}.png")
    return tmp_path / "set"


@pytest.fixture
def maps(dataset):
    return dataset.parent / "maps"


def test_maps_are_scored_as_delivered_unless_stretched(sodedge, dataset, maps):
    plain = json.loads(sodedge("eval", dataset, "--maps", maps, "--json").stdout)
    stretched = json.loads(sodedge("eval", dataset, "--maps", maps, "--json", "--stretch").stdout)
    assert (plain["version"], plain["count"], plain["stretch"]) == (1, 3, False)
    assert plain["mae"] == pytest.approx(0.8 * 0.25)
    assert (stretched["mae"], stretched["stretch"]) == (0, True)
    assert all(isinstance(plain[name], float) for name in METRICS)


def test_text_names_every_figure(sodedge, dataset, maps):
    lines = sodedge("eval", dataset, "--maps", maps).stdout.splitlines()
    assert [line.split("  ")[0] for line in lines] == ["photos scored", "maps", *METRICS.values()]
    assert lines[2].split() == ["MAE", "0.2000"]


def test_a_model_with_a_report(sodedge, dataset, tmp_path):
    out = tmp_path / "new" / "out"
    printed = json.loads(sodedge("eval", dataset, "--model", "rbd", "--json", "-o", out).stdout)
    assert (printed["model"], printed["backend"]) == ("rbd", "numpy")
    assert printed["s_measure"] > 0.9
    assert {path.name for path in out.iterdir()} == {"scores.json", "curves.csv", "curves.png"}
    assert json.loads((out / "scores.json").read_text()) == printed
    rows = list(csv.DictReader((out / "curves.csv").read_text().splitlines()))
    assert [int(row["threshold"]) for row in rows] == list(range(256))
    assert max(float(row["f"]) for row in rows) == printed["max_f"]
    assert np.asarray(Image.open(out / "curves.png")).std() > 0


def test_a_report_replaces_a_report_but_never_an_input(sodedge, dataset, maps, tmp_path):
    for _ in range(2):
        sodedge("eval", dataset, "--maps", maps, "-o", tmp_path / "out")
    shutil.copy(maps / "a.png", maps / "curves.png")
    assert "curves.png" in sodedge("eval", dataset, "--maps", maps, "-o", maps, status=1).stderr
    assert (maps / "curves.png").read_bytes() == (maps / "a.png").read_bytes()


def test_a_fresh_process_prints_only_json(dataset, tmp_path):
    call = ["eval", dataset, "--model", "mr", "--json", "-o", tmp_path / "out"]
    run = subprocess.run([sys.executable, "-m", "sodedge", *call], capture_output=True, check=True)
    assert json.loads(run.stdout)["count"] == 3


def test_a_real_network(sodedge, shared, tmp_path):
    for kind in ("images", "masks"):
        (tmp_path / kind).mkdir()
        for path in sorted((shared / "data" / "DUTS-TR-500" / kind).iterdir())[:2]:
            shutil.copy(path, tmp_path / kind)
    model = shared / "u2netp" / "u2netp.onnx"
    result = sodedge("eval", tmp_path, "--model", model, "--preset=u2net", "--threads=1", "--json")
    assert json.loads(result.stdout)["s_measure"] > 0.85


def test_maps_of_another_size_and_format(sodedge, dataset, maps):
    Image.open(maps / "a.png").resize((160, 160)).convert("RGB").save(maps / "a.bmp")
    (maps / "a.png").unlink()
    scores = json.loads(sodedge("eval", dataset, "--maps", maps, "--json").stdout)
    assert (scores["count"], scores["mae"]) == (3, pytest.approx(0.2, abs=0.005))


def test_files_without_a_partner_are_reported(sodedge, dataset, maps):
    photo, mask = dataset / "images" / "[bold]é.png", dataset / "masks" / "a.png"
    (dataset / "masks" / photo.name).unlink()
    (dataset / "images" / mask.name).unlink()
    result = sodedge("eval", dataset, "--maps", maps, "--json")
    scores = json.loads(result.stdout)
    assert (scores["count"], scores["photos_without_mask"]) == (1, [str(photo)])
    assert scores["masks_without_photo"] == [str(mask)]
    assert f"{photo} has no mask" in result.stderr and f"{mask} has no photo" in result.stderr
    assert "photos without a mask" in sodedge("eval", dataset, "--maps", maps).stdout


def test_bad_files_fail_the_run_but_do_not_stop_it(sodedge, dataset, maps):
    (maps / "a.png").unlink()
    (dataset / "masks" / "b c.png").write_text("not a picture")
    result = sodedge("eval", dataset, "--maps", maps, "--json", status=1)
    scores = json.loads(result.stdout)
    assert (scores["count"], list(scores["failures"])) == (1, ["a", "b c"])
    assert "no map named a" in result.stderr and "2 of 3 pairs" in result.stderr


def test_nothing_to_score(sodedge, dataset, maps, tmp_path):
    def error(*arguments):
        result = sodedge("eval", *arguments, status=1)
        assert not result.stdout
        return result.stderr

    assert "no such dataset folder" in error(tmp_path / "absent", "--maps", maps)
    assert "no such folder" in error(dataset, "--maps", tmp_path / "absent")
    assert "no pair could be scored" in error(dataset, "--maps", dataset)
    (tmp_path / "empty").mkdir()
    assert "holds no maps" in error(dataset, "--maps", tmp_path / "empty")


def test_malformed_calls(sodedge, dataset, maps):
    assert "--model" in sodedge("eval", dataset, "--maps", maps, "--model", "base", status=2).stderr
    assert "file" in sodedge("eval", dataset, "--maps", maps, "-o", maps / "a.png", status=2).stderr


def test_a_missing_extra_is_named(sodedge, dataset, maps, monkeypatch):
    for module in ("scoring", "metrics"):
        monkeypatch.delitem(sys.modules, f"sodedge.evaluate.{module}", raising=False)
    monkeypatch.setitem(sys.modules, "py_sod_metrics", None)
    assert ".[eval]" in sodedge("eval", dataset, "--maps", maps, status=1).stderr
