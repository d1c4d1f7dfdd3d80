import json

import pytest

from sodedge import SodEdgeError
from sodedge.bench.plan import plan
from sodedge.bench.suite import Suite, load_suite


def rows(*models, **suite):
    jobs = plan(Suite([str(model) for model in models], **suite))
    return [(job.model, job.config.backend, job.precision) for job in jobs]


def touch(folder, *names):
    folder.mkdir(exist_ok=True)
    for name in names:
        (folder / name).touch()
    return folder


def test_table13_has_each_model_runtime_precision_and_device():
    suite = load_suite("table13")
    jobs = [job.row("planned").job for job in plan(suite)]
    assert len(jobs) == len(set(jobs)) == 2 * 3 * 2 * 3 + 3
    published = {row.method: row.seconds for row in suite.published.rows}
    assert (len(published), published["RAS"], published["DRFI"]) == (16, 0.0291, 9)


def test_a_folder_gives_its_model_files_in_their_own_runtimes(tmp_path):
    touch(tmp_path, "a-fp32.onnx", "a-int8.tflite", "a-fp16.xml", "a-fp16.bin", ".partial.onnx")
    assert rows(tmp_path, tmp_path / "a-fp32.onnx") == [
        ("a-fp16.xml", "openvino", "fp16"),
        ("a-fp32.onnx", "onnxruntime", "fp32"),
        ("a-int8.tflite", "litert", "int8"),
    ]
    assert rows(tmp_path, backends=["openvino"], precisions=["fp32"]) == [
        ("a-fp32.onnx", "openvino", "fp32")
    ]


def test_files_of_one_name_are_told_apart(tmp_path):
    old, new = (touch(tmp_path / folder, "a.onnx") / "a.onnx" for folder in ("old", "new"))
    assert [row[0] for row in rows(old, new)] == [str(old), str(new)]


def test_threads_are_swept_for_networks_on_the_cpu():
    suite = Suite(["nano", "rbd"], ["litert"], ["int8"], ["cpu", "gpu"], threads=[1, 2, 2])
    assert [(job.model, job.config.device, job.config.threads) for job in plan(suite)] == [
        ("nano", "cpu", 1),
        ("nano", "cpu", 2),
        ("rbd", "cpu", None),
        ("nano", "gpu", 2),
    ]


@pytest.mark.parametrize(
    ("model", "suite", "message"),
    [
        ("nanno", {}, "unknown model"),
        ("absent.onnx", {}, "no such model file"),
        ("a.tflite", {"backends": ["openvino"]}, "openvino cannot run"),
        ("empty", {}, "holds no .onnx"),
        ("rbd", {"devices": ["gpu"]}, "nothing to measure"),
    ],
)
def test_a_mistake_is_refused_before_anything_runs(tmp_path, monkeypatch, model, suite, message):
    monkeypatch.chdir(touch(tmp_path, "a.tflite"))
    touch(tmp_path / "empty")
    with pytest.raises(SodEdgeError, match=message):
        rows(model, **suite)


def test_a_suites_paths_are_relative_to_its_file(tmp_path):
    path = tmp_path / "mine.json"
    path.write_text(json.dumps({"version": 1, "models": ["nano", "a.onnx"]}), "utf-8-sig")
    assert load_suite(str(path)).models == ["nano", str(tmp_path / "a.onnx")]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "upgrade sodedge"),
        ({"version": None}, '"version": 1'),
        ({"thread": [1]}, "thread is unknown"),
        ({"models": "nano"}, "models must be a list"),
        ({"threads": [1, 1.5]}, r"threads\[1\] must be a whole number"),
        ({"modes": ["fast"]}, "modes takes quick"),
        ({"size": "9000x10"}, "from 1 to 8192"),
        ({"seconds": float("nan")}, "seconds must be a number"),
    ],
)
def test_a_wrong_suite_file_names_the_entry(tmp_path, change, message):
    path = tmp_path / "mine.json"
    path.write_text(json.dumps({"version": 1, "models": ["nano"]} | change))
    with pytest.raises(SodEdgeError, match=message):
        load_suite(str(path))
