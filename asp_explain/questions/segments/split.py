"""A table split into segments, so that tracing and replay take each segment for one player."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from asp_explain.arrays import Array, Ints, Rows
from asp_explain.errors import InputError
from asp_explain.relational.catalog import ROW, Catalog
from asp_explain.relational.queries import Query
from asp_explain.relational.segments import SEGMENT, Segmentation, number_segments
from asp_explain.relational.selection import Key, describe, select
from asp_explain.runtime.budget import Budget
from asp_explain.tables.store import column_list


@dataclass(frozen=True)
class SegmentNaming:
    """A segment goes by its table and its values, where a row has its table and position."""

    by: Segmentation
    keys: Sequence[Key]

    def columns(self, players: Rows) -> dict[str, Array]:
        keys = np.fromiter((self.keys[one] for one in players.tolist()), object, len(players))
        return {"table": np.full(len(players), self.by.table, dtype=object), "row": keys}

    def labels(self, players: Rows) -> list[str]:
        return [describe(self.keys[player]) for player in players.tolist()]

    def find(self, table: str, row: Any) -> int:
        wanted = [row] if row is None else row
        if table.casefold() != self.by.table.casefold():
            raise InputError(f"the players are segments of `{self.by.table}`, not of `{table}`.")
        if len(found := select(self.by.headings, self.keys, wanted)) != 1:
            known = ", ".join(map(describe, self.keys[:5]))
            raise InputError(f"{row!r} is not one segment. Name one, such as: {known}.")
        return found[0]


@dataclass(frozen=True)
class SplitTable:
    catalog: Catalog  # In which the table's players are its segments, numbered from 0.
    naming: SegmentNaming
    relation: str

    @classmethod
    def of(
        cls, catalog: Catalog, by: Segmentation, scratch: Callable[[], str], budget: Budget
    ) -> Self:
        stored, relation = catalog.load(by.table, budget, ()), scratch()
        keys, rows = number_segments(catalog, stored.sql, by.values, scratch, budget)
        columns = column_list([*catalog.columns_read(by.table), ROW, SEGMENT])
        catalog.run(
            f"CREATE TABLE {relation} AS SELECT {columns} FROM {rows} ORDER BY {ROW}", budget
        )
        split = catalog.replacing({by.table: relation}, SEGMENT, len(keys))
        return cls(split, SegmentNaming(by, keys), relation)

    def segment_of_rows(self, budget: Budget) -> Ints:
        numbers = self.catalog.run(f"SELECT {SEGMENT} FROM {self.relation}", budget).fetchnumpy()
        return np.asarray(numbers[SEGMENT])


def other_tables(query: Query, by: Segmentation) -> dict[str, str]:
    """The conditions that make every table but the split one exogenous."""
    return {name: "true" for name in query.tables if name != by.table}
