"""Where the header of a text table is, and what separates its columns."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from asp_explain.errors import InputError, notify
from asp_explain.tables.cell_shapes import MISSING
from asp_explain.tables.options import ReadOptions, option
from asp_explain.tables.table import require_distinct
from asp_explain.text import counted

_DELIMITERS = "\t;,|"
_TITLES = 6  # Records among which a second header is looked for.
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*")


@dataclass(frozen=True)
class TextLayout:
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

    @property
    def is_full(self) -> bool:
        # pandas leaves the name of its index empty, so `,name` will do.
        return 2 * self.filled > len(self.cells) or (len(self.cells) == 2 and not self.cells[0])

    @property
    def has_number(self) -> bool:
        return any(map(_NUMBER.fullmatch, self.cells))


def find_layout(head: Sequence[str], reading: ReadOptions, place: str) -> TextLayout:
    """The layout that the first lines of a file show."""
    start = max((reading.header_row or 1) - 1, 0)
    readings = {one: _records(head, one, start) for one in reading.delimiter or _DELIMITERS}
    fits = {one: _fit(records, bool(reading.header_row)) for one, records in readings.items()}
    delimiter = max(fits, key=fits.__getitem__)
    if not fits[delimiter]:
        # One column, whose values may hold decimal commas; or a header over ragged rows.
        delimiter = max(readings, key=lambda one: _width(readings[one][:1]))
    records = readings[delimiter]
    if not records:
        raise InputError("there is no header here. A table starts with its columns' names.", place)
    if reading.header_row == 0:
        return TextLayout(delimiter, [f"c{i + 1}" for i in range(len(records[0].cells))], 0)
    header = records[0] if reading.header_row else _header(records, place)
    require_distinct([name for name in header.cells if name], f"{place}:{header.line}")
    gaps = re.findall(f" ?{re.escape(delimiter)} ?", head[header.line - 1])
    return TextLayout(delimiter, header.cells, header.line, min(map(len, gaps), default=0) > 1)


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


def _fit(records: Sequence[_Record], untitled: bool) -> int:
    """How many records a delimiter cuts into equally many cells, under a header."""
    width = _width(records)
    fitting = [record for record in records if len(record.cells) == width]
    if width < 2 or (fitting[0] is not records[0] and (untitled or _are_numbers(fitting[0].cells))):
        return 0
    return len(fitting)


def _are_numbers(cells: Sequence[str]) -> bool:
    return all(_NUMBER.fullmatch(cell) for cell in cells if cell)


def _header(records: Sequence[_Record], place: str) -> _Record:
    """The first record that could name all columns, if only titles stand above it."""
    width = _width(records)
    full = (r for r in records if len(r.cells) == width and r.is_full)
    header = next(full, records[0])
    index = records.index(header)
    if index and not _are_titles(records[:index], header, records[index + 1 :]):
        header, index = records[0], 0
    later = range(index + 1, min(len(records), _TITLES))
    for rival in [at for at in later if _heads_numbers(records[at], records[at + 1 :])][:1]:
        apart = records[rival].line > records[rival - 1].line + 1
        if not header.is_full or (
            apart and (rival == 1 or header.has_number or header.filled < width)
        ):
            header, index = records[rival], rival
        else:
            advice = f"If it is, give {option('header_row', records[rival].line)}."
            notify(f"{place}:{records[rival].line}: this row looks like a header. {advice}")
    if index:
        notify(
            f"{place}: skipped {counted(index, 'line')} above the header on line {header.line}. "
            "If the header is elsewhere, give --header-row (in Python, header_row=)."
        )
    if _are_numbers(header.cells):
        advice = f"If they are a row, give {option('header_row', 0)}."
        notify(f"{place}:{header.line}: the columns' names are all numbers. {advice}")
    return header


def _heads_numbers(record: _Record, below: Sequence[_Record]) -> bool:
    """Whether it has no gap, and a word above a column that holds only numbers."""
    columns = zip(record.cells, *(row.cells for row in below), strict=False)
    return all(record.cells) and any(
        top not in MISSING and not _NUMBER.fullmatch(top) and any(cells) and _are_numbers(cells)
        for top, *cells in columns
    )


def _are_titles(above: Sequence[_Record], header: _Record, below: Sequence[_Record]) -> bool:
    """Otherwise they are a header with gaps, or the start of a table with ragged rows."""
    short = all(record.filled == 1 or record.cells[0].startswith("#") for record in above)
    apart = header.line > above[-1].line + 1
    if header.has_number:  # It may name years, or be the first row.
        return short and apart
    return short or apart or (len(above) <= 3 and any(record.has_number for record in below))
