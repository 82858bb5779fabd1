"""Where the header of a text table is, and what separates its columns."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from asp_explain.errors import InputError, notify
from asp_explain.tables.options import ReadOptions, option
from asp_explain.tables.table import require_distinct
from asp_explain.text import counted

_DELIMITERS = "\t;,|"
_NUMBER = re.compile(r"[-+]?[\d.,]+")


@dataclass(frozen=True)
class Layout:
    delimiter: str
    names: Sequence[str]  # Empty where the header's cell is.
    skip: int  # How many lines come before the first row.
    padded: bool = False  # Whether the header has spaces at every delimiter, as in `a, b, c`.


@dataclass(frozen=True)
class _Record:
    line: int  # Where it ends.
    cells: Sequence[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def find_layout(head: Sequence[str], reading: ReadOptions, place: str) -> Layout:
    """The layout that the first lines of a file show."""
    start = max((reading.header_row or 1) - 1, 0)
    readings = {one: _records(head, one, start) for one in reading.delimiter or _DELIMITERS}
    delimiter = max(readings, key=lambda one: _fit(readings[one]))
    records = readings[delimiter]
    if not _fit(records) and not reading.delimiter:
        # One column, whose values may hold decimal commas; or a header over ragged rows.
        delimiter = max(readings, key=lambda one: _width(readings[one][:1]))
        records = readings[delimiter]
    if not records:
        raise InputError("there is no header here. A table starts with its columns' names.", place)
    if reading.header_row == 0:
        return Layout(delimiter, [f"c{i + 1}" for i in range(len(records[0].cells))], 0)
    header = records[0] if reading.header_row else _header(records, place)
    require_distinct([name for name in header.cells if name], f"{place}:{header.line}")
    gaps = re.findall(f" ?{re.escape(delimiter)} ?", head[header.line - 1])
    return Layout(delimiter, header.cells, header.line, min(map(len, gaps), default=0) > 1)


def _records(head: Sequence[str], delimiter: str, start: int) -> list[_Record]:
    reader = csv.reader(head[start:], delimiter=delimiter, skipinitialspace=True)
    records = []
    try:
        for cells in reader:
            records.append(_Record(start + reader.line_num, [" ".join(c.split()) for c in cells]))
    except csv.Error:  # A very long cell. The records before it will do.
        pass
    return [record for record in records if record.filled]


def _width(records: Sequence[_Record]) -> int:
    widths = Counter(len(record.cells) for record in records)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _fit(records: Sequence[_Record]) -> int:
    """How many records a delimiter cuts into equally many cells, under a header."""
    width = _width(records)
    fitting = [record for record in records if len(record.cells) == width]
    if width < 2 or (fitting[0] is not records[0] and _is_data(fitting[0])):
        return 0
    return len(fitting)


def _is_data(record: _Record) -> bool:
    return all(_NUMBER.fullmatch(cell) for cell in record.cells if cell)


def _header(records: Sequence[_Record], place: str) -> _Record:
    """The first record that is no title. A title has one cell, or is a comment."""
    width = _width(records)
    for index, record in enumerate(records):
        fits = len(record.cells) == width
        # pandas leaves the name of its index empty, so `,name` is a header.
        alone = record.filled == 1 and not (fits and width == 2 and record.cells[1])
        if width > 1 and (alone or (not fits and record.cells[0].startswith("#"))):
            continue
        if index and len(records[0].cells) == width == 2 and records[0].line + 1 == record.line:
            raise InputError(
                f"this may be a title, or a header that lacks a name. Name the header's line with "
                f"{option('header_row', record.line)}.",
                f"{place}:{records[0].line}",
            )
        if index:
            notify(
                f"{place}: skipped {counted(index, 'line')} above the header on line {record.line}."
            )
        if _is_data(record):
            advice = f"If they are a row, give {option('header_row', 0)}."
            notify(f"{place}:{record.line}: the columns' names are all numbers. {advice}")
        return record
    return records[0]
