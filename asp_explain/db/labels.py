"""Which of a row's values let a person recognise it."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

#: Columns are chosen on the first rows, and among the first columns.
SAMPLE_ROWS, SAMPLE_COLUMNS = 2000, 30
_MOST_COLUMNS = 3
_LONGEST = 32
_ROW_NUMBER = re.compile(r"|row_?(names?|id|num(ber)?)?|index|column0|unnamed: 0|_+index\w+", re.I)


@dataclass(frozen=True)
class Naming:
    """The columns that label a table's rows. Unless they tell rows apart, the position follows."""

    columns: Sequence[str]
    distinct: bool

    def label(self, position: int, values: Sequence[Any]) -> str:
        pairs = [
            f"{name}={_shown(value)}" for name, value in zip(self.columns, values, strict=True)
        ]
        return " ".join(pairs if self.distinct and pairs else [*pairs, f"(row {position})"])


def choose_naming(sample: Mapping[str, Sequence[Any]], used: Collection[str], size: int) -> Naming:
    """All of a narrow table; else a leading key; else the columns that tell most rows apart."""
    names = [name for name in sample if name in used or not _ROW_NUMBER.fullmatch(name)]
    rows = min(size, SAMPLE_ROWS)

    def variety(columns: Sequence[str]) -> int:
        return len(set(zip(*(map(str, sample[name]) for name in columns), strict=True)))

    if len(names) <= _MOST_COLUMNS:
        return Naming(names, variety(names) == rows)
    keys = [name for name in names[:2] if _is_wordlike(sample[name]) and variety([name]) == rows]
    if keys and keys[0] == names[0]:
        # A serial number says little alone, so a name or a value that the question used joins it.
        serial = list(sample[keys[0]]) in (list(range(rows)), list(range(1, rows + 1)))
        more = keys[1:] or [name for name in names[1:] if name in used][:2] or names[1:2]
        return Naming([keys[0], *more] if serial else keys[:1], True)
    pool = [name for name in names if name in used]
    pool = pool if len(pool) > 1 else [*pool, *(name for name in names if name not in pool)]
    chosen = pool[:1]
    while len(chosen) < min(_MOST_COLUMNS, len(pool)) and (
        len(chosen) < 2 or variety(chosen) < rows
    ):
        rest = [name for name in pool if name not in chosen]
        short = [name for name in rest if len(str(sample[name][0])) <= _LONGEST]
        chosen.append(max(short or rest, key=lambda name: variety([*chosen, name])))
    return Naming([name for name in names if name in chosen], variety(chosen) == size)


def _is_wordlike(values: Sequence[Any]) -> bool:
    return not any(value is None or isinstance(value, float | Decimal) for value in values)


def _shown(value: Any) -> str:
    text = "NULL" if value is None else '""' if value == "" else str(value)
    text = text.removesuffix(".0") if isinstance(value, float) else text
    return text if len(text) <= _LONGEST + 4 else text[:_LONGEST] + "…"
