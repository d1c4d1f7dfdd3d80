"""The report as one HTML page that loads nothing else."""

import base64
import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from sodedge.bench.reports.charts import Style, distribution_chart, frontier_chart, sustained_chart
from sodedge.bench.reports.markup import tag
from sodedge.bench.reports.sections import LATENCY_TITLE
from sodedge.bench.reports.table import Table
from sodedge.bench.results import Results, Row


def html_page(results: Results, tables: Sequence[Table]) -> str:
    style, script = _asset("style", "page.css"), _asset("script", "page.js")
    policy = (
        "default-src 'none'; img-src data:; "
        f"style-src {_digest(style)}; script-src {_digest(script)}"
    )
    title = f"sodedge benchmark: {', '.join(machine.name for machine in results.machines)}"
    head = [
        tag("meta", charset="utf-8"),
        tag("meta", name_="viewport", content_="width=device-width, initial-scale=1"),
        tag("meta", http_equiv="Content-Security-Policy", content_=policy),
        tag("title", title),
        style,
    ]
    titles = [table.title for table in tables]
    split = titles.index(LATENCY_TITLE) + 1 if LATENCY_TITLE in titles else 0
    body = [
        tag("h1", title),
        *_warnings(results),
        *map(_table, tables[:split]),
        *_charts([row for row in results.rows if row.ok]),
        *map(_table, tables[split:]),
        *_sample_masks(results),
        script,
    ]
    page = tag("html", [tag("head", head), tag("body", body)], lang="en")
    return f"<!doctype html>\n{tostring(page, encoding='unicode', method='html')}\n"


def _asset(name: str, file: str) -> Element:
    element = Element(name)
    element.text = Path(__file__).with_name(file).read_text(encoding="utf-8")
    return element


def _digest(element: Element) -> str:
    digest = hashlib.sha256((element.text or "").encode()).digest()
    return f"'sha256-{base64.b64encode(digest).decode()}'"


def _section(title: str, note: str, content: Element) -> Element:
    notes = [tag("p", note)] if note else []
    return tag("section", [tag("h2", title), *notes, tag("div", [content], class_="scroll")])


def _warnings(results: Results) -> Iterator[Element]:
    for machine in results.machines:
        if machine.noisy:
            text = f"{machine.name} was busy with other programs: rows marked noisy may be slow."
            yield tag("p", text, class_="warning")
        if not machine.finished:
            yield tag("p", f"The run on {machine.name} was interrupted.", class_="warning")


def _table(table: Table) -> Element:
    kinds = ["number" if table.is_numeric(i) else "text" for i in range(len(table.headings))]
    headings = [
        tag("th", [tag("button", heading, type="button")], class_=kind, scope="col")
        for heading, kind in zip(table.headings, kinds, strict=True)
    ]
    rows = []
    for row in table.rows:
        cells = []
        for cell, kind in zip(row, kinds, strict=True):
            cells.append(tag("td", cell.text, class_="prose" if len(cell.text) > 40 else kind))
            if cell.number is not None:
                cells[-1].set("data-value", repr(cell.number))
        rows.append(tag("tr", cells))
    grid = tag(
        "table", [tag("thead", [tag("tr", headings)]), tag("tbody", rows)], class_="sortable"
    )
    return _section(table.title, table.note, grid)


def _charts(rows: list[Row]) -> Iterator[Element]:
    style = Style(rows)
    by_dataset = defaultdict(list)  # Scores on different photos cannot share an axis.
    for row in rows:
        if row.ranked and row.s_measure is not None:
            by_dataset[f"{row.scored_photos} photos of {row.dataset}"].append(row)
    frontier_note = "No row is both faster and better than a numbered one."
    for dataset, scored in by_dataset.items():
        chart = frontier_chart(scored, [row.s_measure or 0 for row in scored], "S-measure", style)
        yield _section("Accuracy against latency", f"Scored on {dataset}. {frontier_note}", chart)
    checked = [row for row in rows if row.ranked and row.difference is not None]
    if checked and not by_dataset:
        agreements = [1 - (row.difference or 0) for row in checked]
        yield _section(
            "Accuracy against latency",
            "Without --dataset, accuracy is each row's agreement with its own float model "
            f"(1 − Δ float), which does not compare one network with another. {frontier_note}",
            frontier_chart(checked, agreements, "Agreement with the float model", style),
        )
    if sampled := [row for row in rows if row.samples_ms.get("total")]:
        yield _section(
            "Latency distributions",
            "The line spans every query and the box their middle half. "
            "The bar is the median and the dot the 99th percentile.",
            distribution_chart(sampled, style),
        )
    for row in rows:
        if row.timeline:
            note = "Red marks a stretch in which the system reported throttling."
            yield _section(f"Latency over time: {style.name(row)}", note, sustained_chart(row))


def _sample_masks(results: Results) -> Iterator[Element]:
    style = Style(results.rows)
    # Thread counts and modes give the same masks.
    rows = {(r.machine, r.model, r.backend, r.precision, r.device): r for r in results.rows}
    strips = [
        _strip(style.name(row) + ("" if row.ok else f": {row.status}"), "png", row.masks_png)
        for row in rows.values()
        if row.masks_png
    ]
    if strips:
        photos = _strip("The photos that were timed", "jpeg", results.photos_jpeg)
        yield _section("Sample masks", "", tag("div", [photos, *strips], class_="samples"))


def _strip(caption: str, kind: str, images: list[str]) -> Element:
    pictures = [
        tag("img", src=f"data:image/{kind};base64,{image}", alt=f"{caption}, {number}")
        for number, image in enumerate(images, 1)
    ]
    return tag("figure", [tag("div", pictures), tag("figcaption", caption)])
