"""Which of a row's values let a person recognise it."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from asp_explain.errors import Error
from asp_explain.runtime.budget import Budget
from asp_explain.tables.store import Store, column_list
from asp_explain.tables.table import ROW, SAMPLE_ROWS, Stored, without_nan

_SAMPLE_COLUMNS = 30  # Labels are chosen among the first columns.
_NARROW = 3  # A table with so few columns shows them all.
_MOST_COLUMNS = 5
_LONGEST = 32
_ROW_NUMBER = re.compile(r"|row_?(names?|id|num(ber)?)?|index|column0|unnamed: 0|_+index\w+", re.I)

Sample = Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class LabelColumns:
    """The columns that label a table's rows. Unless they tell rows apart, the position follows."""

    columns: Sequence[str]
    distinct: bool

    def labels(self, store: Store, stored: Stored, positions: Sequence[int]) -> list[str]:
        values = column_list((ROW, *self.columns))
        where = f"{ROW} IN ({', '.join(map(str, positions))})"
        found = store.run(f"SELECT {values} FROM {stored.sql} WHERE {where}", Budget()).fetchall()
        by_position = {position: self.label(position, cells) for position, *cells in found}
        return [by_position[position] for position in positions]

    def label(self, position: int, values: Sequence[Any]) -> str:
        texts = list(map(_shown, values))
        pairs = [f"{name}={text}" for name, text in zip(self.columns, texts, strict=True)]
        is_cut = any(text.endswith("…") for text in texts)
        if pairs and self.distinct and not is_cut:
            return " ".join(pairs)
        return " ".join([*pairs, f"(row {position})"])


def label_columns(
    store: Store, load: Callable[[Iterable[str]], Stored], read: set[str], fixed: set[str]
) -> LabelColumns:
    """`load` adds columns to the table's copy. Those of the label are in it afterwards."""
    stored = load(())
    try:
        chosen = _choose(_source_sample(store, load, read), read, fixed)
        load(chosen.columns)
    except Error:  # The source has changed or gone, but our copy is here.
        chosen = _choose(_sample(store, stored.columns, stored.sql), read, fixed)
    if chosen.distinct and stored.size > SAMPLE_ROWS:
        values = column_list(chosen.columns)
        select = f"SELECT count(DISTINCT hash({values})) FROM {stored.sql}"
        [(different,)] = store.run(select, Budget()).fetchall()
        return replace(chosen, distinct=different == stored.size)
    return chosen


def _source_sample(store: Store, load: Callable[[Iterable[str]], Stored], read: set[str]) -> Sample:
    """Of the columns that a label may show. Through a driver, only the key is read for it."""
    table = load(()).table
    if table.key is not None:
        wanted = read.union(table.key)
        stored = load(wanted)
        return _sample(store, [name for name in stored.columns if name in wanted], stored.sql)
    first = [name for name in list(table.columns)[:_SAMPLE_COLUMNS] if name not in table.doubts]
    later = [name for name in table.columns if name in read and name not in first]
    columns = first + later[:_SAMPLE_COLUMNS]
    with store.scratch() as scratch:
        rows = (table.read_sample or table.read)(columns, scratch(), Budget())
        return _sample(store, columns, f"({without_nan(table, columns, rows)})")


def _sample(store: Store, columns: Sequence[str], relation: str) -> Sample:
    values = column_list(columns) or "1"
    rows = store.run(f"SELECT {values} FROM {relation} LIMIT {SAMPLE_ROWS}", Budget()).fetchall()
    return dict(zip(columns, zip(*rows, strict=True), strict=False))


def _choose(sample: Sample, read: Collection[str], fixed: Collection[str]) -> LabelColumns:
    """What identifies a row, and what the question reads of it. `distinct` is of the sample.

    Beside a key, the columns that the question `fixed` to one value are left out.
    """
    names = [name for name in sample if name in read or not _ROW_NUMBER.fullmatch(name)]
    if len(names) > _NARROW:
        chosen = _identifiers(sample, names)
        left_out = {*chosen, *fixed} if chosen else set()
        asked = [name for name in names if name in read and name not in left_out]
        if len(chosen) + len(asked) <= _MOST_COLUMNS:
            chosen += asked
        else:
            chosen = _more_telling(sample, chosen, asked, _MOST_COLUMNS)
        if len(chosen) < 2:
            chosen = _more_telling(sample, chosen, names, _NARROW)
        names = [name for name in names if name in chosen]
    return LabelColumns(names, _tell_apart(sample, names))


def _identifiers(sample: Sample, names: Sequence[str]) -> list[str]:
    """A leading key. A serial number says little alone, so a name that follows joins it."""
    first, second = names[:2]
    if not _is_key(sample[first]):
        return []
    size = len(sample[first])
    is_serial = list(sample[first]) in (list(range(size)), list(range(1, size + 1)))
    return [first, second] if is_serial and _is_key(sample[second]) else [first]


def _more_telling(sample: Sample, chosen: list[str], others: Sequence[str], most: int) -> list[str]:
    """With more columns of short values, until rows are told apart or there are `most`."""
    rest = [name for name in others if name not in chosen]
    rest = [name for name in rest if len(str(sample[name][0])) <= _LONGEST] or rest
    chosen = chosen.copy() or [rest.pop(0)]
    while rest and len(chosen) < most and not _tell_apart(sample, chosen):
        chosen.append(max(rest, key=lambda name: _variety(sample, [*chosen, name])))
        rest.remove(chosen[-1])
    return chosen


def _tell_apart(sample: Sample, columns: Sequence[str]) -> bool:
    return bool(columns) and _variety(sample, columns) == len(sample[columns[0]])


def _variety(sample: Sample, columns: Sequence[str]) -> int:
    return len(set(zip(*(map(str, sample[name]) for name in columns), strict=True)))


def _is_key(values: Sequence[Any]) -> bool:
    measured = any(value is None or isinstance(value, float | Decimal) for value in values)
    return not measured and len(set(map(str, values))) == len(values)


def _shown(value: Any) -> str:
    text = "NULL" if value is None else '""' if value == "" else str(value)
    text = text.removesuffix(".0") if isinstance(value, float) else text
    return text if len(text) <= _LONGEST + 4 else text[:_LONGEST] + "…"
