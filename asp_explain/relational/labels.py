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

Sample = Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class LabelColumns:
    """The columns that label a table's rows. Unless they tell rows apart, the position follows."""

    columns: Sequence[str]
    distinct: bool

    def label(self, position: int, values: Sequence[Any]) -> str:
        pairs = [
            f"{name}={_shown(value)}" for name, value in zip(self.columns, values, strict=True)
        ]
        return " ".join(pairs if self.distinct and pairs else [*pairs, f"(row {position})"])


def choose_naming(sample: Sample, used: Collection[str], size: int) -> LabelColumns:
    """All of a narrow table; else a leading key; else the columns that tell most rows apart."""
    names = [name for name in sample if name in used or not _ROW_NUMBER.fullmatch(name)]
    rows = min(size, SAMPLE_ROWS)
    if len(names) <= _MOST_COLUMNS:
        return LabelColumns(names, _variety(sample, names) == rows)
    asked = [name for name in names if name in used]
    first, second = names[:2]
    if _is_key(sample[first]):
        if list(sample[first]) not in (list(range(rows)), list(range(1, rows + 1))):
            return LabelColumns([first], True)
        # A serial number says little alone, so a name or a value that the question used joins it.
        more = [] if _is_key(sample[second]) else [name for name in asked if name != first]
        return LabelColumns([first, *(more[:2] or [second])], True)
    chosen = _most_telling(sample, asked if len(asked) > 1 else [*dict.fromkeys(asked + names)])
    return LabelColumns(
        [name for name in names if name in chosen], _variety(sample, chosen) == size
    )


def _most_telling(sample: Sample, names: Sequence[str]) -> list[str]:
    """The first column, and then those that tell most rows apart, if their values are short."""
    chosen, rest = [names[0]], list(names[1:])
    rest = [name for name in rest if len(str(sample[name][0])) <= _LONGEST] or rest
    while rest and len(chosen) < _MOST_COLUMNS:
        chosen.append(max(rest, key=lambda name: _variety(sample, [*chosen, name])))
        rest.remove(chosen[-1])
        if _variety(sample, chosen) == len(sample[names[0]]):
            break
    return chosen


def _variety(sample: Sample, columns: Sequence[str]) -> int:
    return len(set(zip(*(map(str, sample[name]) for name in columns), strict=True)))


def _is_key(values: Sequence[Any]) -> bool:
    measured = any(value is None or isinstance(value, float | Decimal) for value in values)
    return not measured and len(set(map(str, values))) == len(values)


def _shown(value: Any) -> str:
    text = "NULL" if value is None else '""' if value == "" else str(value)
    text = text.removesuffix(".0") if isinstance(value, float) else text
    return text if len(text) <= _LONGEST + 4 else text[:_LONGEST] + "…"
