"""The game of a comparison: each player has either its rows from before or those from after.

Both periods' rows are stacked in one table, so that the query is read only once and sees the
sub-instance that a coalition chooses. There, player p's rows from one side have the id 2p + side.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from asp_explain.arrays import Bools, Floats, Ints, Numbers
from asp_explain.errors import notify
from asp_explain.questions.compare.question import SIDES
from asp_explain.relational.answers import (
    AnswerTable,
    returned_rows,
    unrounded_shape,
)
from asp_explain.relational.catalog import ROW, Stored
from asp_explain.relational.exogenous import Exogenous
from asp_explain.relational.measures import Measure
from asp_explain.relational.replay import ReplayedGame
from asp_explain.relational.segment_sums import Sums, player_sums, require_apart
from asp_explain.relational.selection import Key
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined

ID = "__ax_id"  # The column with 2p + side. `ROW` is 2r + side for the table's row r.
SIDE = f"{ROW} % 2"
POSITION = "__ax_position"  # The column with r, which stays if `ROW` is numbered anew.


@dataclass(frozen=True)
class ChangeGame:
    """The players are the `segments` of the table `split`, and then the `others`, each whole."""

    table: AnswerTable  # With the one answer that is compared.
    split: str
    segments: Sequence[Key]
    others: Sequence[str]
    changed: Bools  # By player: whether its two sides may differ.
    is_unrounded: bool = False  # Whether the query's rounding of the whole value is left out.

    @property
    def size(self) -> int:
        return len(self.changed)

    @property
    def exogenous(self) -> Exogenous:
        """The tables that are the same on both sides."""
        return self._all_but(self.split, *self.others)

    def unrounded(self, budget: Budget) -> Self | None:
        """The same game without the rounding around the whole value; None if there is none."""
        old = self.table
        shaped = old.shape.aggregate and unrounded_shape(old.query, old.shape.aggregate, budget)
        if not shaped:
            return None
        query, shape = shaped
        columns = ", ".join(["answer", *(key.column for key in shape.keys)])
        relation = f"(FROM {old.relation} AS compared({columns}))"
        table = replace(old, query=query, shape=shape, relation=relation)
        return replace(self, table=table, is_unrounded=True)

    def checked_for_order(self, budget: Budget) -> Self:
        """If the value depends on the order of equal rows, these do not cancel after all."""
        if self.changed.all():
            return self
        coalitions = np.array([np.zeros(self.size, dtype=bool), ~self.changed])
        before, with_equal_rows_after = self.play(coalitions, budget).astype(float)
        if math.isclose(before, with_equal_rows_after, rel_tol=1e-9, abs_tol=1e-9):
            return self
        return replace(self, changed=np.ones(self.size, dtype=bool))

    def play(self, coalitions: Bools, budget: Budget) -> Numbers:
        """Run the query on each line of `coalitions`, which marks the players that are after."""
        return self._run([dict.fromkeys(self._stacked, _chosen(one)) for one in coalitions], budget)

    def play_alone(self, segments: Ints, side: int, budget: Budget) -> Numbers:
        """Run the query on each of these segments alone, with the other tables of that side."""
        others = dict.fromkeys(self.others, f"{SIDE} = {side}")
        worlds = [{**others, self.split: f"{ID} = {2 * one + side}"} for one in segments.tolist()]
        return self._run(worlds, budget)

    def play_each_alone(self, budget: Budget) -> Floats:
        """By side and segment."""
        segments = np.arange(len(self.segments))
        return np.array([self.play_alone(segments, side, budget) for side in SIDES], dtype=float)

    def ends(self, budget: Budget) -> Numbers:
        """The value before and the value after."""
        return self.play(np.array([[False], [True]]).repeat(self.size, axis=1), budget)

    def has_number(self, side: int, budget: Budget) -> bool:
        """Whether the aggregate is a finite number on one side. If not, it only counts as 0."""
        table, shape = self.table, self.table.shape
        if shape.aggregate is None or not shape.numeric:
            return True
        rows_of = partial(rows_under, dict.fromkeys(self._stacked, f"{SIDE} = {side}"))
        tests = [f"returned.{k.column} IS NOT DISTINCT FROM listed.{k.column}" for k in shape.keys]
        tests.append(f"isfinite(returned.{shape.aggregate.column}::DOUBLE)")
        with table.catalog.scratch() as scratch:
            rows = returned_rows(table.query, scratch, budget, rows_of, whole=True)
            select = f"SELECT 1 FROM {rows}, {table.relation} listed WHERE {' AND '.join(tests)}"
            return bool(table.catalog.run(select, budget).fetchall())

    def sums(self, measure: Measure, side: int, budget: Budget, by_row: bool = False) -> Sums:
        """What each segment, or each row by its position, adds to the measure on one side."""
        player = f"{ROW if by_row else ID} // 2"
        copies = {
            name: replace(stored, sql=_where(stored, f"{SIDE} = {side}"), player_column=player)
            for name, stored in self._stacked.items()
        }
        return player_sums(self.table, measure, self._all_but(self.split), budget, copies)

    def is_additive(self, measure: Measure, budget: Budget) -> bool:
        """Whether every coalition has just the sums of its segments, given that each side has.

        Rows that never meet on one side may do so in a mixture, as if a key changed its segment.
        """
        if self.others:
            return False
        try:
            require_apart(self.table, measure, self.split, len(SIDES), budget)
        except Declined:
            return False
        return True

    def positions(self, side: int, budget: Budget) -> Ints:
        """Where the split table's rows of one side stand in their own table."""
        rows = _where(self._stacked[self.split], f"{SIDE} = {side}")
        select = f"SELECT {ROW} // 2 AS position FROM {rows}"
        return np.asarray(self.table.catalog.run(select, budget).fetchnumpy()["position"])

    def segment_sizes(self, budget: Budget) -> Floats:
        """How many rows each segment has, on both sides together."""
        select = f"SELECT {ID} // 2 AS segment FROM {self._stacked[self.split].sql}"
        segments = self.table.catalog.run(select, budget).fetchnumpy()["segment"]
        return np.bincount(segments).astype(float)

    @property
    def _stacked(self) -> dict[str, Stored]:
        return {name: self.table.query.tables[name] for name in (self.split, *self.others)}

    def _all_but(self, *names: str) -> Exogenous:
        return Exogenous.all_but(self.table.query.tables, *names)

    def _run(self, worlds: Sequence[Mapping[str, str]], budget: Budget) -> Numbers:
        """Each world has a condition for each stacked table."""
        instances = [partial(rows_under, conditions) for conditions in worlds]
        outcomes = ReplayedGame(self.table, self.exogenous).play_on(instances, budget)
        if outcomes.failed.any():
            notify(
                "on some segments' rows the query ends in an error. There its value counts as 0."
            )
        return outcomes.values[:, 0]


def rows_under(conditions: Mapping[str, str], stored: Stored) -> str:
    return _where(stored, conditions.get(stored.table.name, "true"))


def _where(stored: Stored, condition: str) -> str:
    return f"(FROM {stored.sql} WHERE {condition})"


def _chosen(coalition: Bools) -> str:
    """SQL for the rows of a coalition. It lists the players on the side that has fewer."""
    usual = 2 * coalition.sum() >= len(coalition)
    listed = ", ".join(map(str, np.flatnonzero(coalition != usual)))
    is_exception = f"{ID} // 2 IN ({listed})" if listed else "false"
    return f"({SIDE} = {int(usual)}) <> ({is_exception})"
