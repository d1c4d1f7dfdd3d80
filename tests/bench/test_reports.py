import csv
import html
import io
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

from sodedge.bench.photos import sample_photos, thumbnail
from sodedge.bench.reports.charts import frontier
from sodedge.bench.reports.publish import publish
from sodedge.bench.reports.sections import sections
from sodedge.bench.reports.text import csv_text, markdown, print_tables
from sodedge.bench.results import Conditions, Machine, Results, Row, Window

ODD_NAME = "=<script>alert(1)</script>|[bold]*x*\x1b[2J.onnx"
# Runs in a page of the test's own, with the report in a frame, so the report is left as it is.
VISITOR = """<iframe src="report.html" width="1200" onload="visit(this.contentDocument)"></iframe>
<pre></pre><script>
function visit(page) {
  const table = page.querySelector("table"), seen = {orders: []};
  for (const name of ["p50 ms", "p50 ms", "S"]) {
    [...table.querySelectorAll("button")].find((button) => button.textContent === name).click();
    seen.orders.push([...table.tBodies[0].rows].map((row) => row.cells[0].textContent[0]).join(""));
  }
  seen.widths = [...page.images].map((image) => image.naturalWidth);
  seen.frontier = [...page.querySelectorAll(".best title")].map((title) => title.textContent[0]);
  seen.distributions = page.querySelectorAll(".distribution").length;
  seen.scripts = page.scripts.length;
  seen.styled = getComputedStyle(table).borderCollapse;
  document.querySelector("pre").textContent = JSON.stringify(seen);
}
</script>"""


@pytest.fixture
def results():
    photo = sample_photos((400, 300))[0]

    def row(model, p50_ms, s_measure, status="ok", **more):
        more |= {"samples_ms": {"total": [p50_ms, p50_ms * 1.2]}, "machine": "board", "threads": 4}
        more |= {"s_measure": s_measure, "masks_png": [thumbnail(photo[..., 0])]}
        return Row(model, "onnxruntime", "cpu", "int8", status, p50_ms, **more)

    rows = [
        row("a", 100.0, 0.92, timeline=[Window(0, 90, Conditions()), Window(9, 120, Conditions())]),
        row("b", 9.0, 0.90),
        row("c", 20.0, 0.85, p90_ms=22.0, p99_ms=30.0, fps=50.0, learning="deep", difference=0.01),
        row("t", 1.0, None, check="timing only"),
        row("e", 2.0, 0.91, placement="GPU path, emulated on the CPU by llvmpipe"),
        row("w", 0.5, 0.99, "wrong output: its masks are blank"),
        row(ODD_NAME, 500.0, 0.5),
    ]
    return Results(rows, [Machine("board")], photos_jpeg=[thumbnail(photo)])


def test_the_page_works_in_a_browser(results, tmp_path):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("chromium is not installed")
    publish(results, tmp_path)
    assert not re.search(r'(src|href)="(?!data:)', (tmp_path / "report.html").read_text("utf-8"))
    (tmp_path / "visit.html").write_text(VISITOR)
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--allow-file-access-from-files",
        "--dump-dom",
    ]
    flags += ["--no-sandbox"] * (os.geteuid() == 0) + [f"--user-data-dir={tmp_path / 'profile'}"]
    command = [chromium, *flags, (tmp_path / "visit.html").as_uri()]
    page = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    assert json.loads(html.unescape(re.search("<pre>(.*?)</pre>", page)[1])) == {
        "orders": ["tebca=", "=acbet", "=cbeat"],
        "widths": [128] * 8,
        "frontier": ["a", "b"],
        "distributions": 6,
        "scripts": 1,
        "styled": "collapse",
    }


def test_the_frontier_is_exactly_the_points_that_nothing_beats():
    random = np.random.default_rng(0)
    for _ in range(100):
        points = [tuple(point) for point in random.integers(0, 6, (8, 2)).tolist()]
        unbeaten = {
            p for p in points if not any(q != p and q[0] <= p[0] and q[1] >= p[1] for q in points)
        }
        assert [points[index] for index in frontier(points)] == sorted(unbeaten)


def test_a_name_stays_text_in_every_format(results, capsys):
    tables = sections(results)
    print_tables(tables)
    printed = capsys.readouterr().out
    assert "|[bold]*x*" in printed
    assert "\x1b" not in printed
    assert r"=&lt;script>alert(1)&lt;/script>\|\[bold\]\*x\*" in markdown(tables)
    assert list(csv.DictReader(io.StringIO(csv_text(results.rows))))[-1]["model"][:3] == "'=<"


def test_a_wrong_row_has_no_time_in_the_tables(results):
    tables = {table.title: table for table in sections(results)}
    timed = {row[0].text: row[-1].text for row in tables["Time and accuracy"].rows}
    assert "w" not in timed
    assert (timed["t"], timed["e"]) == ("timing only", "emulated")
    assert "wrong output" in tables["Rows without a result"].rows[0][2].text


def test_a_narrow_terminal_keeps_the_main_figures_whole(results, capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "80")
    del results.rows[-1]
    print_tables(sections(results)[:1])
    printed = re.sub(r"\x1b\[[\d;]*m", "", capsys.readouterr().out)
    assert re.search(r"c +onnxruntime +int8 +CPU +4 +deep +20\.0 +0\.850 ", printed)
    assert "Frames/s" not in printed
    assert max(map(len, printed.splitlines())) <= 80
