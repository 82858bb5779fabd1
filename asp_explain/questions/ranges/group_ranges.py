"""The least and the greatest value of a group's aggregate."""

from dataclasses import dataclass
from typing import Any

from asp_explain.questions.consistent_answers.findings import is_nested
from asp_explain.questions.ranges.blocks import Blocks
from asp_explain.questions.ranges.rows import refuse
from asp_explain.questions.ranges.terms import RangeTerms
from asp_explain.relational.answers import AnswerShape
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.selection import Key
from asp_explain.runtime.budget import Budget


@dataclass(frozen=True)
class GroupRange:
    answer: Key
    low: Any  # None if the aggregate is NULL in every repair.
    high: Any
    certain: bool  # Whether it is proved that every repair returns the group.
    exact: bool  # If not, the true range lies within this one, if any repair returns the group.


def ranges_of_blocks(terms: RangeTerms, values: Blocks, presence: Blocks) -> list[GroupRange]:
    columns = values.low.tolist(), values.high.tolist(), values.exact.tolist()
    known = dict(zip(values.group.tolist(), zip(*columns, strict=True), strict=True))
    ranges = []
    for line, group in enumerate(presence.group.tolist()):
        low, high, exact = known.get(group, (None, None, True))
        if group in known:
            low, high = terms.scale.values(low, high)
        certain, is_decided = not presence.may_be_empty[line], bool(presence.exact[line])
        ranges.append(GroupRange(terms.keys[group], low, high, certain, exact and is_decided))
    return ranges


def ranges_over(
    table: str, repairs: int, shape: AnswerShape, catalog: Catalog, budget: Budget
) -> list[GroupRange]:
    """From a table of the rows that each `repair` returns, of so many."""
    *keys, value = (output.column for output in shape.shown)
    if is_nested(catalog.describe(table)[value]):
        refuse("lists and structs have no range")
    items = [*keys, f"min({value})", f"max({value})", "count(*)", "count(DISTINCT repair)"]
    select = f"SELECT {', '.join(items)} FROM {table} GROUP BY ALL HAVING count(*) > 0 ORDER BY ALL"
    ranges = []
    for *key, low, high, rows, returning in catalog.run(select, budget).fetchall():
        if rows > returning:
            refuse("a repair returns several rows with one key")
        ranges.append(GroupRange(tuple(key), low, high, returning == repairs, exact=True))
    return ranges
