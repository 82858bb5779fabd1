"""The least and the greatest value of a group's aggregate."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from asp_explain.questions.ranges.rows import refuse
from asp_explain.relational.selection import Key


@dataclass(frozen=True)
class GroupRange:
    answer: Key
    low: Any  # None if the aggregate is NULL in every repair.
    high: Any
    certain: bool  # Whether it is proved that every repair returns the group.
    exact: bool  # If not, the true range lies within this one, if any repair returns the group.


def ranges_over(each: Iterable[list[tuple[Key, Any]]]) -> list[GroupRange]:
    """From the keys and values that each of all the repairs returns."""
    taken, repairs = defaultdict(list), 0
    for rows in each:
        repairs += 1
        if any(isinstance(value, list | dict) for _, value in rows):
            refuse("lists and structs have no range")
        if len(dict(rows)) < len(rows):
            refuse("a repair returns several rows with one key")
        for key, value in rows:
            taken[key].append(value)
    ranges = []
    for key, values in taken.items():
        known = sorted((one for one in values if one is not None), key=_with_nan_last) or [None]
        ranges.append(GroupRange(key, known[0], known[-1], len(values) == repairs, exact=True))
    return ranges


def _with_nan_last(value: Any) -> tuple[bool, Any]:
    return isinstance(value, float) and math.isnan(value), value
