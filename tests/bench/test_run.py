import pytest

from sodedge import SodEdgeError
from sodedge.bench import isolation, run
from sodedge.bench.run import Benchmark, RunOptions
from sodedge.bench.suite import Suite


def benchmark(*models, options=None, **suite):
    suite = {"threads": [1], "seconds": 0} | suite
    made = Benchmark(Suite([str(m) for m in models], **suite), options or RunOptions())
    list(made)
    return made


def test_a_fast_wrong_model_cannot_win(tiny_model):
    tiny_model("tiny-fp32.onnx")
    made = benchmark(
        tiny_model("tiny-int8.onnx", precision="int8", bias=0.01),
        tiny_model("inverted.onnx", precision="int8", gain=-1, bias=1),
        tiny_model("blank.onnx", precision="int8", gain=0, weights="b" * 64),
        tiny_model("stranger.onnx", precision="int8", weights="c" * 64),
        tiny_model("seeded.onnx", gain=0, timing_only=True),
    )
    right, inverted, blank, stranger, seeded = made.results.rows
    assert (right.status, right.check) == ("ok", "against tiny-fp32.onnx")
    assert right.difference == pytest.approx(0.01, abs=0.002)
    assert inverted.status.startswith("wrong output: its masks differ")
    assert blank.status == "wrong output: its masks are blank"
    assert (stranger.status, stranger.check) == ("ok", "unchecked")
    assert (seeded.status, seeded.check, seeded.masks_png) == ("ok", "timing only", [])
    assert [row.ranked for row in made.results.rows] == [True, False, False, False, False]
    assert made.problem().startswith("2 of 5 rows went wrong")


def test_the_float_model_can_be_named(tiny_model):
    options = RunOptions(reference=tiny_model("elsewhere/float.onnx"))
    made = benchmark(tiny_model("mine.onnx", precision="int8", bias=0.3), options=options)
    (row,) = made.results.rows
    assert row.check == "against float.onnx"
    assert row.status.startswith("wrong output")


def test_a_reference_that_does_not_run_is_refused_at_once(tiny_model, tmp_path):
    with pytest.raises(SodEdgeError, match=r"reference does not run.*no such model file"):
        benchmark(tiny_model("mine.onnx"), options=RunOptions(reference=tmp_path / "absent.onnx"))


def test_an_absent_device_costs_one_process(tiny_model, monkeypatch):
    started = []

    def counted(function, *arguments):
        started.append(function.__name__)
        return isolation.run_isolated(function, *arguments)

    monkeypatch.setattr(run, "run_isolated", counted)
    made = benchmark(*(tiny_model(f"{n}.onnx") for n in range(4)), devices=["NoSuchProvider"])
    assert started == ["probe"]
    assert [(row.unavailable, row.p50_ms) for row in made.results.rows] == [(True, None)] * 4
    assert "NoSuchProvider" in made.problem()


def test_paced_throughput_and_sustained_runs(tiny_model):
    modes = ["paced", "throughput", "sustained"]
    made = benchmark(tiny_model("tiny-fp32.onnx"), modes=modes, threads=[2], seconds=0.2, fps=50)
    paced, throughput, sustained = made.results.rows
    assert made.problem() is None
    assert paced.frames >= 10
    assert paced.frames - paced.queries <= paced.missed_deadlines <= paced.frames
    assert paced.fps <= paced.camera_fps == 50
    assert throughput.streams == 2
    assert throughput.queries == len(throughput.samples_ms["total"])
    first, last = sustained.timeline[0], sustained.timeline[-1]
    assert sustained.slowdown == pytest.approx(last.p50_ms / first.p50_ms, abs=0.001)
    assert made.results.machines[0].finished


def test_memory_is_the_rows_own(tiny_model):
    ballast = bytearray(b"x" * 400_000_000)
    (row,) = benchmark(tiny_model("tiny-fp32.onnx")).results.rows
    assert 20 < row.peak_memory_mb < len(ballast) / 1e6
