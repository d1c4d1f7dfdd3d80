"""Printing a report, and writing it in every format."""

import logging
from collections.abc import Sequence
from pathlib import Path

from sodedge.bench.regression import Change
from sodedge.bench.reports.page import html_page
from sodedge.bench.reports.sections import sections
from sodedge.bench.reports.text import csv_text, markdown, print_tables
from sodedge.bench.results import Results
from sodedge.files import write_atomic

log = logging.getLogger(__name__)


def publish(results: Results, folder: Path | None, changes: Sequence[Change] = ()) -> None:
    """The files come first, so that a closed pipe cannot lose them."""
    tables = sections(results, changes)
    if folder is not None:
        write_atomic(folder / "results.csv", csv_text(results.rows))
        write_atomic(folder / "report.md", markdown(tables))
        write_atomic(folder / "report.html", html_page(results, tables))
    print_tables(tables)
    if folder is not None:
        log.info("Wrote %s", folder / "report.html")
