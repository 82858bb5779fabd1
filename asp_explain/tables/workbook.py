"""Excel workbooks. Each sheet is read as the CSV file that it would be saved as."""

import csv
import io
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from asp_explain.errors import Error, InputError, notify
from asp_explain.runtime.budget import Budget
from asp_explain.tables.delimited import HEAD_LINES, read_text, text_header
from asp_explain.tables.options import ReadOptions
from asp_explain.tables.store import Store
from asp_explain.tables.table import OfferedTable, Table

if TYPE_CHECKING:
    from openpyxl import Workbook

# Text that is not what its number would be written as.
_LOSSY = re.compile(r"\+\d+|\d+\.\d*0|\d[eE]\d+")


def workbook_entries(store: Store, path: Path, reading: ReadOptions) -> list[OfferedTable]:
    """A table for each sheet with content. A sole one goes by the file's name."""
    with _opened(path) as book:
        filled = {sheet.title: _first_rows(sheet.values) for sheet in book.worksheets}
    # A sheet of one line beside a table is a note.
    sheets = [sheet for sheet, rows in filled.items() if rows == max(filled.values()) > 0]
    return [
        OfferedTable(
            sheet if len(sheets) > 1 else path.stem,
            f"{path}[{sheet}]",
            partial(_open_sheet, store, path, sheet, reading),
            [path],
            partial(_header, path, sheet, reading),
        )
        for sheet in sheets
    ]


def _first_rows(rows: Iterable[Iterable[object]]) -> int:
    """How many rows have content: 0, 1, or 2 for any more."""
    filled = (row for row in rows if any(cell is not None for cell in row))
    return len(list(islice(filled, 2)))


@contextmanager
def _opened(path: Path, computed: bool = True) -> Iterator["Workbook"]:
    import openpyxl

    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # About styles that it drops.
            with closing(openpyxl.load_workbook(path, read_only=True, data_only=computed)) as book:
                for sheet in book.worksheets:
                    sheet.reset_dimensions()  # Some writers lie.
                yield book
    except Error:
        raise
    except Exception as error:  # A damaged archive can fail in any of several libraries.
        message = f"this is no readable workbook ({error}). Save it again as .xlsx."
        raise InputError(message, str(path)) from None


def _open_sheet(
    store: Store, path: Path, sheet: str, reading: ReadOptions, name: str, budget: Budget
) -> Table:
    rows, blanks, lossy, place = [], set(), [], f"{path}[{sheet}]"
    swaps_dates = (reading.date_format or "").startswith("%Y-%d")
    dates: list[str] = []
    spans: list[str] = []
    pointed: set[int] = set()
    with _opened(path) as book:
        for row in book[sheet].rows:
            budget.check(f"reading {path}")
            rows.append([_text(cell.value, reading.decimal or ".") for cell in row])
            stored = [cell for cell in row if hasattr(cell, "coordinate")]
            blanks |= {c.coordinate for c in stored if c.value is None and c.data_type == "n"}
            lossy += [c for c in stored if isinstance(c.value, str) and _LOSSY.fullmatch(c.value)]
            pointed |= {at for at, cell in enumerate(row) if isinstance(cell.value, float)}
            if swaps_dates:
                dates += [c.coordinate for c in stored if isinstance(c.value, date)][:1]
            spans += [c.coordinate for c in stored if isinstance(c.value, timedelta)][:1]
    if dates:
        message = f"{dates[0]} holds a date, whose day and month `date_format` would swap."
        raise InputError(f"{message} Leave it out, or format all dates as text.", place)
    if spans:
        notify(f"{place}: {spans[0]} holds a duration, which is read as text. Cast it to INTERVAL.")
    if blanks:
        _require_computed(path, sheet, blanks, budget)
    if lossy:
        cell = lossy[0]
        notify(
            f"{place}: {cell.coordinate} holds the text {cell.value!r}. A column whose cells all "
            "look like numbers is read as numbers, unless --text names it (in Python, text=)."
        )
    with_commas = replace(reading, delimiter=",")
    return read_text(store, _as_csv(rows), place, with_commas, name, budget, pointed)


def _header(path: Path, sheet: str, reading: ReadOptions) -> Sequence[str]:
    with _opened(path) as book:
        head = islice(book[sheet].values, HEAD_LINES + (reading.header_row or 0))
        rows = [[_text(cell, ".") for cell in row] for row in head]
    return text_header(_as_csv(rows), replace(reading, delimiter=","), f"{path}[{sheet}]")


def _as_csv(rows: Sequence[list[str]]) -> io.StringIO:
    width = max(map(len, rows))
    text = io.StringIO()
    padded = (row + [""] * (width - len(row)) if any(row) else [] for row in rows)
    csv.writer(text, lineterminator="\n").writerows(padded)
    text.seek(0)
    return text


def _require_computed(path: Path, sheet: str, blanks: set[str], budget: Budget) -> None:
    """A program that writes formulas leaves their values out, which would pass for NULL."""
    with _opened(path, computed=False) as book:
        for row in book[sheet].rows:
            budget.check(f"reading {path}")
            formulas = (cell.coordinate for cell in row if cell.data_type == "f")
            if unsaved := [place for place in formulas if place in blanks]:
                raise InputError(
                    f"the formula in {unsaved[0]} has no saved value. Open the workbook in a "
                    "spreadsheet program, and save it again.",
                    f"{path}[{sheet}]",
                )


def _text(cell: object, decimal: str) -> str:
    if isinstance(cell, datetime) and cell.time() == time():
        return str(cell.date())
    if isinstance(cell, timedelta):  # Python's own text has a comma, which no cast takes.
        return re.sub(r"(days?), ", r"\1 ", str(cell))
    if isinstance(cell, float):
        return str(cell).replace(".", decimal)
    return "" if cell is None else str(cell)
