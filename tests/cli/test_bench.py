import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from sodedge import Detector
from sodedge.images.samples import sample_paths
from sodedge.weights import shipped_file

SHORT = ("--threads", 1, "--seconds", 0)
NANO_INT8 = ("--model", "nano", "--precision", "int8")
EXTRAS = ("torch", "onnxruntime", "openvino", "scipy", "skimage", "matplotlib", "py_sod_metrics")


def rows_in(folder):
    return json.loads((folder / "results.json").read_text())["rows"]


def start(*arguments, **keywords):
    command = [sys.executable, "-m", "sodedge", "bench", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, **pipes, text=True, **keywords)


def test_table13_gives_every_figure_and_report(sodedge, tmp_path):
    result = sodedge("bench", "--suite", "table13", "--precision", "int8", *SHORT, "-o", tmp_path)
    rows = rows_in(tmp_path)
    measured = [row for row in rows if row["device"] == "cpu"]
    assert [row["model"] for row in measured] == ["base"] * 3 + ["nano"] * 3 + ["sf", "mr", "rbd"]
    for row in measured:
        samples = row["samples_ms"]
        assert (row["status"], row["queries"], len(row["masks_png"])) == ("ok", 6, 4)
        assert row["p50_ms"] == pytest.approx(np.median(samples["total"]), abs=1e-3)
        stages = [samples[stage] for stage in ("preprocess", "inference", "postprocess")]
        assert np.sum(stages, axis=0) == pytest.approx(samples["total"], abs=1e-3)
        assert row["p50_low_ms"] <= row["p50_ms"] <= row["p90_ms"] <= row["p99_ms"]
        assert min(row[key] for key in ("load_ms", "first_inference_ms", "peak_memory_mb")) > 0
        if row["learning"] == "deep":
            assert min(row["file_mb"], row["gmacs"], row["difference"]) > 0
        if row["inference_ms"] < 20:
            alone = np.median(samples["inference_alone"])
            assert row["inference_alone_ms"] == pytest.approx(alone, abs=1e-3)
    others = [row["status"] for row in rows if row["device"] in ("gpu", "npu")]
    assert len(others) == 12
    assert all(status == "ok" or status.startswith("unavailable: ") for status in others)
    reports = [(tmp_path / name).read_text("utf-8") for name in ("report.md", "report.html")]
    for report in (result.stdout, *reports):
        assert "from other hardware" in report
        assert "BASNet" in report
    assert len((tmp_path / "results.csv").read_text("utf-8").splitlines()) == len(rows) + 1
    sodedge("report", tmp_path, "--baseline", tmp_path)


def test_named_files_are_the_only_rows_and_a_bad_one_stops_nothing(sodedge, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bad.tflite").write_bytes(b"not a model")
    good = shipped_file("nano", "fp16", ".tflite")
    result = sodedge("bench", "--model", "bad.tflite", "--model", good, *SHORT, status=1)
    assert "nano-fp16.tflite" in result.stdout
    assert "failed: bad.tflite is damaged" in result.stdout
    assert "rbd" not in result.stdout
    assert os.listdir() == ["bad.tflite"]


def test_it_needs_no_extra(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        f"import sys\nsys.modules.update(dict.fromkeys({EXTRAS}))"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    process = start(*NANO_INT8, "--model", "rbd", *SHORT, "-o", tmp_path / "out", env=environment)
    errors = process.communicate()[1]
    assert process.returncode == 0, errors
    litert, *others = rows_in(tmp_path / "out")
    assert litert["status"] == "ok"
    for row, extra in zip(others, ("openvino", "onnx", "bench"), strict=True):
        assert row["status"].startswith("unavailable")
        assert f"[{extra}]" in row["status"]
    assert (tmp_path / "out/report.html").exists()


def test_a_dataset_scores_each_row_and_profile_lists_operators(sodedge, tmp_path):
    detector, errors = Detector("nano", "onnxruntime", precision="fp16", threads=1), []
    for folder in ("images", "masks"):
        (tmp_path / folder).mkdir()
    for photo in sample_paths()[:2]:
        mask = detector.predict(photo).mask
        errors.append(np.abs(mask / 255 - (mask >= 128)).mean())
        (tmp_path / "images" / photo.name).write_bytes(photo.read_bytes())
        Image.fromarray(mask >= 128).save(tmp_path / "masks" / f"{photo.stem}.png")
    choice = ("--model", "nano", "--backend", "onnxruntime", "--precision", "fp16")
    extras = ("--mode", "quick,mlperf", "--queries", 8, "--dataset", tmp_path, "--profile")
    result = sodedge("bench", *choice, *SHORT, *extras, "-o", tmp_path / "out")
    assert "Slowest operators" in result.stdout
    assert [row["mode"] for row in rows_in(tmp_path / "out")] == ["quick", "mlperf"]
    for row in rows_in(tmp_path / "out"):
        assert (row["scored_photos"], row["queries"]) == (2, 8)
        assert row["mae"] == pytest.approx(np.mean(errors), abs=1e-3)
        times = [operator["milliseconds"] for operator in row["operators"]]
        assert len(times) == 10
        assert times == sorted(times, reverse=True)


@pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_finished_rows_survive_an_interrupt(tmp_path, interrupt):
    model = shipped_file("nano", "fp16", ".tflite")
    process = start(
        *("--model", model, "--threads", 1, "--mode", "quick,sustained", "-o", tmp_path),
        env=os.environ | {"TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    next(line for line in process.stderr if line.startswith("[1/2]"))
    process.send_signal(interrupt)
    process.communicate(timeout=60)
    assert process.returncode != 0
    results = json.loads((tmp_path / "results.json").read_text())
    assert [(row["mode"], row["status"]) for row in results["rows"]] == [("quick", "ok")]
    assert results["machines"][0]["finished"] is False
    assert (tmp_path / "report.html").exists() == (interrupt != signal.SIGKILL)


def test_a_device_that_was_asked_for_must_be_there(sodedge, tmp_path):
    choice = (*NANO_INT8, "--backend", "openvino", "--device", "GPU.9")
    assert "GPU.9" in sodedge("bench", *choice, "-o", tmp_path, status=1).stderr
    assert rows_in(tmp_path)[0]["status"].startswith("unavailable")


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (("--threads", "1,0"), 2),
        (("--mode", "quick,"), 2),
        (("--size", "large"), 2),
        (("--seconds", "nan"), 2),
        (("--limit", 5), 2),
        (("--fps", 15), 2),
        (("--suite", "table14"), 1),
        (("--dataset", "no-such-folder"), 1),
    ],
)
def test_a_wrong_call_measures_nothing(sodedge, arguments, status):
    assert "Measuring" not in sodedge("bench", "--model", "nano", *arguments, status=status).stderr
