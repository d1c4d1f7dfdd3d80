"""Reports as text: for the terminal, in Markdown and in CSV."""

import csv
import io
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import fields

import rich.table
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from sodedge.bench.reports.table import Table, printable
from sodedge.bench.results import Conditions, Row

_PROSE_WIDTH = 64
_SHORT_HEADINGS = {"Precision": "Prec.", "Accelerator": "On", "Threads": "Thr."}
_NESTED = ("conditions", "timeline", "operators", "samples_ms", "masks_png")


def print_tables(tables: Iterable[Table]) -> None:
    """Print to standard output. A terminal too narrow for a table loses its detail columns."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Its encoding may lack Δ, or a letter of a name.
    console = Console()
    if not console.is_terminal:
        console.width = 10_000
    for table in tables:
        headings = table.headings
        shown, details = list(range(len(headings))), list(table.details)
        if _width(table, headings, shown) > console.width:
            headings = [_SHORT_HEADINGS.get(heading, heading) for heading in headings]
        while details and _width(table, headings, shown) > console.width:
            shown.remove(details.pop())
        roomy = _width(table, headings, shown) + len(shown) <= console.width
        grid = rich.table.Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, int(roomy), 0, 0))
        for column in shown:
            numeric = table.is_numeric(column)
            grid.add_column(
                Text(headings[column]),
                justify="right" if numeric else "left",
                no_wrap=numeric,
                overflow="fold",
            )
        for row in table.rows:
            grid.add_row(*(Text(row[column].text) for column in shown))
        console.print(Text(table.title, "bold"))
        if table.note:
            console.print(Text(table.note, "dim"))
        console.print(grid)
        console.print()


def _width(table: Table, headings: list[str], shown: list[int]) -> int:
    widths = [
        max(cell_len(text) for text in (headings[i], *(row[i].text for row in table.rows)))
        for i in shown
    ]
    return sum(min(width, _PROSE_WIDTH) + 1 for width in widths) - 1


def markdown(tables: Iterable[Table]) -> str:
    return "\n".join(["# sodedge benchmark\n", *map(markdown_table, tables)])


def markdown_table(table: Table) -> str:
    rule = ["---:" if table.is_numeric(i) else "---" for i in range(len(table.headings))]
    lines = [
        [_plain(heading) for heading in table.headings],
        rule,
        *([_plain(cell.text) for cell in row] for row in table.rows),
    ]
    note = f"{_plain(table.note)}\n\n" if table.note else ""
    grid = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    return f"## {_plain(table.title)}\n\n{note}{grid}"


def _plain(text: str) -> str:
    """Escape what Markdown would act on. An underscore inside a word is safe."""
    escaped = re.sub(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
    return escaped.replace("&", "&amp;").replace("<", "&lt;")


def csv_text(rows: Sequence[Row]) -> str:
    """Every row, with each of its single values."""
    names = [field.name for field in fields(Row) if field.name not in _NESTED]
    sensors = [field.name for field in fields(Conditions)]
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow([*names, *sensors])
    for row in rows:
        values = [*(getattr(row, n) for n in names), *(getattr(row.conditions, n) for n in sensors)]
        writer.writerow(_not_a_formula(v) if isinstance(v, str) else v for v in values)
    return buffer.getvalue()


def _not_a_formula(text: str) -> str:
    line = printable(text)
    return f"'{line}" if line.startswith(("=", "+", "-", "@")) else line
