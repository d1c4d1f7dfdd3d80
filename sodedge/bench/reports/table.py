"""A table that every report format can show."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Cell:
    text: str
    """Plain text on one line. Each format escapes it."""
    number: float | None = None
    """What a numeric cell sorts by."""


@dataclass(frozen=True)
class Column(Generic[T]):
    heading: str
    read: Callable[[T], "str | float | Cell | None"]
    decimals: int | None = None
    """By default, as many as give three figures."""
    setting: bool = False
    """If every row has the same value, it is said once, in the table's note."""
    detail: bool = False
    """A narrow terminal may leave it out."""


@dataclass(frozen=True)
class Table:
    title: str
    note: str
    headings: list[str]
    rows: list[list[Cell]]
    details: list[int]

    def is_numeric(self, column: int) -> bool:
        return any(row[column].number is not None for row in self.rows)


def tabulate(title: str, note: str, items: Iterable[T], columns: Sequence[Column[T]]) -> Table:
    """Make a table without the columns that are empty in every row."""
    items = list(items)
    kept, notes = [], [note] if note else []
    for column in columns:
        cells = [_cell(column.read(item), column.decimals) for item in items]
        texts = {cell.text for cell in cells}
        if texts <= {""}:
            continue
        if column.setting and len(texts) == 1:
            notes.append(f"{column.heading}: {cells[0].text}.")
        else:
            kept.append((column, cells))
    return Table(
        printable(title),
        printable(" ".join(notes)),
        [printable(column.heading) for column, _ in kept],
        [list(row) for row in zip(*(cells for _, cells in kept), strict=True)],
        [index for index, (column, _) in enumerate(kept) if column.detail],
    )


def figure(value: float, decimals: int | None = None) -> str:
    if decimals is None:
        decimals = 0 if isinstance(value, int) else sum(abs(value) < top for top in (1, 10, 100))
    return f"{value:.{decimals}f}"


def printable(text: str) -> str:
    """One line, with nothing that a terminal would act on."""
    return "".join(c if c.isprintable() else "\ufffd" for c in " ".join(text.split()))


def _cell(value: str | float | Cell | None, decimals: int | None) -> Cell:
    if value is None or isinstance(value, str):
        return Cell(printable(value or ""))
    if isinstance(value, Cell):
        return Cell(printable(value.text), value.number)
    return Cell(figure(value, decimals), value)
