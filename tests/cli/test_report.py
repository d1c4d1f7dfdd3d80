import csv
import json

import pytest
from click.testing import CliRunner

from sodedge.bench.results import Machine, Results, Row
from sodedge.cli.main import main


@pytest.fixture
def saved(tmp_path):
    def save(name, machine="Pi 5", status="ok", p50_ms=10.0, spread=0.1, **more):
        interval = {"p50_low_ms": p50_ms - spread, "p50_high_ms": p50_ms + spread}
        row = Row("nano", "litert", "cpu", "int8", status, p50_ms, machine, **interval | more)
        absent = Row("nano", "litert", "npu", "int8", "unavailable: no NPU", machine=machine)
        Results([row, absent], [Machine(machine)]).save(tmp_path / name / "results.json")
        return tmp_path / name / "results.json"

    return save


def test_boards_are_merged_into_one_table(sodedge, saved, tmp_path):
    runs = saved("a", threads=4), saved("b", "Orin", p50_ms=3.5, threads=6), saved("c", p50_ms=12.0)
    out = tmp_path / "out"
    printed = sodedge("report", *runs, "-o", out).stdout
    assert "Across machines" in printed
    assert "| Pi 5 | Orin | Pi 5 (2) |" in (out / "report.md").read_text("utf-8")
    assert "| nano | litert | int8 | cpu | 10.0 | 3.50 | 12.0 |" in (out / "report.md").read_text(
        "utf-8"
    )
    assert "Orin" in (out / "report.html").read_text("utf-8")
    with (out / "results.csv").open(encoding="utf-8") as file:
        assert [row["machine"] for row in csv.DictReader(file)][::2] == ["Pi 5", "Orin", "Pi 5 (2)"]
    assert sodedge("report", out).stdout == printed


@pytest.mark.parametrize(
    ("now", "verdict"),
    [
        ({"p50_ms": 5.0}, None),
        ({"p50_ms": 11.0}, None),
        ({"p50_ms": 12.0}, "20% slower"),
        ({"p50_ms": 12.0, "spread": 2.0}, None),
        ({"p50_ms": 12.0, "noisy": True}, None),
        ({"p50_ms": 20.0, "noisy": True}, "100% slower"),
        ({"p50_ms": 20.0, "machine": "renamed"}, "100% slower"),
        ({"s_measure": 0.85}, "S fell from 0.900 to 0.850"),
        ({"status": "crashed: signal 11"}, "was ok, now crashed"),
    ],
)
def test_only_a_change_beyond_noise_is_a_regression(sodedge, saved, now, verdict):
    baseline = saved("old", s_measure=0.9)
    result = sodedge(
        "report", saved("new", **now), "--baseline", baseline, status=int(bool(verdict))
    )
    assert (f"regression: {verdict}" if verdict else "Against the baseline") in result.stdout


def test_each_board_is_judged_against_its_own_baseline(sodedge, saved, tmp_path):
    sodedge("report", saved("a"), saved("b", "Orin", p50_ms=3.0), "-o", tmp_path / "old")
    now = saved("c"), saved("d", "Orin", p50_ms=6.0)
    result = sodedge("report", *now, "--baseline", tmp_path / "old", status=1)
    assert "regression in 1 of 2 rows" in result.stderr
    sodedge("report", *now, "--baseline", tmp_path / "old", "--tolerance", 150)


def test_a_baseline_with_nothing_in_common_does_not_pass(sodedge, saved):
    result = sodedge("report", saved("new"), "--baseline", saved("old", mode="mlperf"), status=1)
    assert "no working row with the same" in result.stderr


def test_an_input_is_never_overwritten(sodedge, saved):
    first = saved("a")
    before = first.read_bytes()
    sodedge("report", first, saved("b", "Orin"), "-o", first.parent)
    assert first.read_bytes() == before
    assert "Orin" in first.with_name("report.html").read_text("utf-8")


def test_a_terminal_without_unicode_still_gets_the_tables(saved):
    result = CliRunner(charset="ascii").invoke(main, ["report", str(saved("a", "Büro"))])
    assert result.exit_code == 0
    assert "Machine: B?ro" in result.stdout


def test_an_unnamed_machine_takes_its_folders_name(sodedge, saved):
    printed = sodedge("report", saved("garage", "")).stdout
    assert "Machine: garage" in printed
    assert "Across machines" not in printed


ROW = {"model": "m", "backend": "b", "device": "cpu", "precision": "int8", "status": "ok"}


def test_the_documented_keys_are_enough(sodedge, tmp_path):
    path = tmp_path / "least.json"
    path.write_text(json.dumps({"version": 1, "rows": [ROW | {"p50_ms": 7, "later": 1}]}), "utf-16")
    assert "7.00" in sodedge("report", path, "-o", tmp_path / "out").stdout


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot read"),
        ("", "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ([], '"version": 1'),
        ({"version": 2}, "upgrade sodedge"),
        ({"version": 1}, "rows is missing"),
        ({"version": 1, "rows": [ROW]}, "rows[0].p50_ms must be above 0"),
        ({"version": 1, "rows": [ROW | {"p50_ms": "7"}]}, "rows[0].p50_ms must be a number"),
        ({"version": 1, "rows": [ROW | {"p50_ms": 1e999}]}, "rows[0].p50_ms must be a number"),
    ],
    ids=range(9),
)
def test_a_wrong_file_is_named_with_the_cause(sodedge, tmp_path, content, message):
    path = tmp_path / "wrong.json"
    if content is not None:
        path.write_text(content if isinstance(content, str) else json.dumps(content))
    error = sodedge("report", path, status=1).stderr
    assert "wrong.json" in error
    assert message in error
