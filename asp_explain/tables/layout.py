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
_HEADER_SEARCH = 6  # Among so many records, a second header is looked for.
_MOST_TITLES = 3  # More full lines than this above a header are the start of a table.
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*")
_YEAR = re.compile(r"(19|20)\d\d")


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
    is_apart: bool  # Whether an empty line comes before it.

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def is_full(self) -> bool:
        """Whether enough cells are filled for a header."""
        has_unnamed_index = len(self.cells) == 2 and not self.cells[0]  # pandas writes `,name`.
        return 2 * self.filled > len(self.cells) or has_unnamed_index

    @property
    def has_number(self) -> bool:
        return any(map(_NUMBER.fullmatch, self.cells))


def find_layout(head: Sequence[str], reading: ReadOptions, place: str) -> TextLayout:
    """The layout that the first lines of a file show."""
    delimiter, records = _best_split(head, reading)
    if not records:
        raise InputError("there is no header here. A table starts with its columns' names.", place)
    if reading.header_row == 0:
        return TextLayout(delimiter, [f"c{i + 1}" for i in range(len(records[0].cells))], 0)
    header = records[0] if reading.header_row else _header(records, place)
    require_distinct([name for name in header.cells if name], f"{place}:{header.line}")
    separators = re.findall(f" ?{re.escape(delimiter)} ?", head[header.line - 1])
    padded = bool(separators) and delimiter not in separators
    return TextLayout(delimiter, header.cells, header.line, padded)


def _best_split(head: Sequence[str], reading: ReadOptions) -> tuple[str, list[_Record]]:
    """The delimiter that cuts the most records evenly, and the records that it gives."""
    start = max((reading.header_row or 1) - 1, 0)
    splits = {one: _records(head, one, start) for one in reading.delimiter or _DELIMITERS}
    header_is_first = bool(reading.header_row)
    fits = {one: _even_records(records, header_is_first) for one, records in splits.items()}
    delimiter = max(fits, key=fits.__getitem__)
    if not fits[delimiter]:
        # One column, whose values may hold decimal commas; or a header over ragged rows.
        delimiter = max(splits, key=lambda one: _usual_width(splits[one][:1]))
    return delimiter, splits[delimiter]


def _records(head: Sequence[str], delimiter: str, start: int) -> list[_Record]:
    reader = csv.reader(head[start:], delimiter=delimiter, skipinitialspace=True)
    records = list[_Record]()
    try:
        for cells in reader:
            trimmed = [" ".join(cell.split()) for cell in cells]
            is_apart = bool(records) and not records[-1].filled
            records.append(_Record(start + reader.line_num, trimmed, is_apart))
    except csv.Error:  # A very long cell. The records before it will do.
        pass
    return [record for record in records if record.filled]


def _usual_width(records: Sequence[_Record]) -> int:
    widths = Counter(len(record.cells) for record in records)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _even_records(records: Sequence[_Record], header_is_first: bool) -> int:
    """How many records have the usual number of cells; 0 unless a header leads them."""
    width = _usual_width(records)
    if width < 2:
        return 0
    even = [record for record in records if len(record.cells) == width]
    follows_titles = even[0] is not records[0]
    if follows_titles and (header_is_first or _are_numbers(even[0].cells)):
        return 0
    return 0 if follows_titles and _is_one_column(records, even) else len(even)


def _is_one_column(records: Sequence[_Record], even: Sequence[_Record]) -> bool:
    """Whether records that split evenly are only a few values with the delimiter in them.

    They would otherwise be a table of text under more titles than it has rows.
    """
    single = [record for record in records if len(record.cells) == 1]
    has_empty_line = any(record.is_apart for record in records[1:])
    return (
        len(single) + len(even) == len(records)
        and len(single) >= len(even)
        and not has_empty_line
        and not any(record.has_number for record in even)
    )


def _are_numbers(cells: Sequence[str]) -> bool:
    return all(_NUMBER.fullmatch(cell) for cell in cells if cell)


def _header(records: Sequence[_Record], place: str) -> _Record:
    """The record that names the columns. Whatever is unusual about the choice gets a note."""
    index = _first_full_record(records)
    rival = _later_header(records, index)
    if rival is not None and _is_better_header(records, rival, index):
        index = rival
    elif rival is not None:
        advice = f"If it is, give {option('header_row', records[rival].line)}."
        notify(f"{place}:{records[rival].line}: this row looks like a header. {advice}")
    header = records[index]
    if index:
        notify(
            f"{place}: skipped {counted(index, 'line')} above the header on line {header.line}. "
            "If the header is elsewhere, give --header-row (in Python, header_row=)."
        )
    advice = f"If they are a row, give {option('header_row', 0)}."
    if _are_numbers(header.cells):
        notify(f"{place}:{header.line}: the columns' names are all numbers. {advice}")
    elif _passes_for_a_row(header, records[index + 1 :]):
        notify(f"{place}:{header.line}: the columns' names look like the values below. {advice}")
    return header


def _passes_for_a_row(header: _Record, below: Sequence[_Record]) -> bool:
    """Whether it has numbers other than years, and no word above a column of numbers."""
    names_years = all(map(_YEAR.fullmatch, filter(_NUMBER.fullmatch, header.cells)))
    return all(header.cells) and not names_years and not _heads_numbers(header, below)


def _first_full_record(records: Sequence[_Record]) -> int:
    """The first record that could name all columns, if only titles stand above it; else 0."""
    width = _usual_width(records)
    for index, record in enumerate(records):
        if len(record.cells) == width and record.is_full:
            above, below = records[:index], records[index + 1 :]
            return index if above and _are_titles(above, record, below) else 0
    return 0


def _later_header(records: Sequence[_Record], index: int) -> int | None:
    """A record soon after this one that looks like a header too."""
    later = range(index + 1, min(len(records), _HEADER_SEARCH))
    return next((at for at in later if _heads_numbers(records[at], records[at + 1 :])), None)


def _is_better_header(records: Sequence[_Record], later: int, earlier: int) -> bool:
    """Whether the earlier record is a title, though it could pass for a header."""
    title = records[earlier]
    if not title.is_full:
        return True
    stands_alone = later == 1
    has_gaps = title.filled < _usual_width(records)
    return records[later].is_apart and (stands_alone or title.has_number or has_gaps)


def _heads_numbers(record: _Record, below: Sequence[_Record]) -> bool:
    """Whether it has no gap, and a word above a column that holds only numbers."""
    if not all(record.cells):
        return False
    for top, *cells in zip(record.cells, *(row.cells for row in below), strict=False):
        is_word = top not in MISSING and not _NUMBER.fullmatch(top)
        if is_word and any(cells) and _are_numbers(cells):
            return True
    return False


def _are_titles(above: Sequence[_Record], header: _Record, below: Sequence[_Record]) -> bool:
    """Otherwise they are a header with gaps, or the start of a table with ragged rows."""
    short = all(record.filled == 1 or record.cells[0].startswith("#") for record in above)
    if header.has_number:  # It may name years, or be the first row.
        return short and header.is_apart
    heads_numbers = any(record.has_number for record in below)
    return short or header.is_apart or (heads_numbers and len(above) <= _MOST_TITLES)
