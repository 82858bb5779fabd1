"""The game of a comparison: each player has either its rows from before or those from after.

Both periods' rows are stacked in one table, so that the query is read only once and sees the
sub-instance that a coalition chooses. There, player p's rows from one side have the id 2p + side.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from asp_explain.arrays import Bools, Floats, Ints, Numbers
from asp_explain.errors import InputError, notify
from asp_explain.questions.compare.question import AFTER, BEFORE, SIDES, CompareQuestion
from asp_explain.relational.answers import (
    AnswerList,
    AnswerShape,
    AnswerTable,
    named_rows,
    unrounded_shape,
)
from asp_explain.relational.catalog import ROW, Catalog, Stored, quote
from asp_explain.relational.exogenous import Exogenous
from asp_explain.relational.measures import Measure
from asp_explain.relational.queries import Query
from asp_explain.relational.replay import ReplayedGame
from asp_explain.relational.segment_sums import Sums, joined_rows, player_sums
from asp_explain.relational.segments import (
    SEGMENT,
    Segmentation,
    column_list,
    number_segments,
    read_again,
)
from asp_explain.relational.selection import Key, Selection, describe, not_returned, select
from asp_explain.runtime.budget import Budget

_ID = "__id"  # The column with 2p + side. `ROW` is 2r + side for the table's row r.
_SIDE = f"{ROW} % 2"

Scratch = Callable[[], str]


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

    def play(self, coalitions: Bools, budget: Budget) -> Numbers:
        """Run the query on each line of `coalitions`, which marks the players that are after."""
        return self._run([dict.fromkeys(self._stacked, _chosen(one)) for one in coalitions], budget)

    def play_alone(self, segments: Ints, side: int, budget: Budget) -> Numbers:
        """Run the query on each of these segments alone, with the other tables of that side."""
        others = dict.fromkeys(self.others, f"{_SIDE} = {side}")
        worlds = [{**others, self.split: f"{_ID} = {2 * one + side}"} for one in segments.tolist()]
        return self._run(worlds, budget)

    def ends(self, budget: Budget) -> Numbers:
        """The value before and the value after."""
        return self.play(np.array([[False], [True]]).repeat(self.size, axis=1), budget)

    def sums(self, measure: Measure, side: int, budget: Budget, by_row: bool = False) -> Sums:
        """What each segment, or each row by its position, adds to the measure on one side."""
        player = f"{ROW if by_row else _ID} // 2"
        copies = {
            name: replace(stored, sql=_where(stored, f"{_SIDE} = {side}"), player_column=player)
            for name, stored in self._stacked.items()
        }
        return player_sums(self.table, measure, self._all_but(self.split), budget, copies)

    def positions(self, side: int, budget: Budget) -> Ints:
        """Where the split table's rows of one side stand in their own table."""
        rows = _where(self._stacked[self.split], f"{_SIDE} = {side}")
        select = f"SELECT {ROW} // 2 AS position FROM {rows}"
        return np.asarray(self.table.catalog.run(select, budget).fetchnumpy()["position"])

    def segment_sizes(self, budget: Budget) -> Floats:
        """How many rows each segment has, on both sides together."""
        select = f"SELECT {_ID} // 2 AS segment FROM {self._stacked[self.split].sql}"
        return np.bincount(self.table.catalog.run(select, budget).fetchnumpy()["segment"]) * 1.0

    @property
    def _stacked(self) -> dict[str, Stored]:
        return {name: self.table.query.tables[name] for name in (self.split, *self.others)}

    def _all_but(self, *names: str) -> Exogenous:
        return Exogenous({name: "true" for name in self.table.query.tables if name not in names})

    def _run(self, worlds: Sequence[Mapping[str, str]], budget: Budget) -> Numbers:
        """Each world has a condition for each stacked table."""
        instances = [partial(_rows_under, conditions) for conditions in worlds]
        return ReplayedGame(self.table, self.exogenous).play_on(instances, budget).values[:, 0]


def _rows_under(conditions: Mapping[str, str], stored: Stored) -> str:
    return _where(stored, conditions.get(stored.table.name, "true"))


def _where(stored: Stored, condition: str) -> str:
    return f"(FROM {stored.sql} WHERE {condition})"


def _chosen(coalition: Bools) -> str:
    """SQL for the rows of a coalition. It lists the players on the side that has fewer."""
    usual = 2 * coalition.sum() >= len(coalition)
    listed = ", ".join(map(str, np.flatnonzero(coalition != usual)))
    is_exception = f"{_ID} // 2 IN ({listed})" if listed else "false"
    return f"({_SIDE} = {int(usual)}) <> ({is_exception})"


@dataclass(frozen=True)
class Comparison:
    """What all the games of one question share. Its tables last as long as `scratch`."""

    question: CompareQuestion
    scratch: Scratch
    split: str
    others: tuple[str, ...]
    changed_share: float  # Of the rows of `split`, those without an equal on the other side.

    @classmethod
    def of(cls, question: CompareQuestion, scratch: Scratch, budget: Budget) -> Self:
        """The table to split is that of `by` if it changed, and else the one that changed most."""
        counts = {
            name: _count_changes(question, name, scratch, budget)
            for name in question.query.tables
            if question.of_snapshots or any(name in one.conditions for one in question.periods)
        }
        if not counts:
            raise InputError("the query reads no table, so nothing can change.", "sql")
        changed = [name for name, (changes, _) in counts.items() if changes] or list(counts)
        if question.by and question.by.table in changed:
            split = question.by.table
        else:
            split = max(changed, key=counts.__getitem__)
        others = tuple(name for name in changed if name != split and counts[name][0])
        changes, rows = counts[split]
        return cls(question, scratch, split, others, changes / max(rows, 1))

    def game(self, by: Segmentation | None, budget: Budget) -> ChangeGame:
        """Without `by`, the whole table is one segment."""
        catalog = self.question.catalog
        rows, values = self._stack(self.split, budget), list(by.values) if by else ["0"]
        if by and by.table != self.split:
            rows, values = self._with_partners(rows, by, budget)
        segments, rows = number_segments(catalog, rows, values, self.scratch, budget)
        tables = {self.split: self._keep(self.split, rows, SEGMENT, budget)}
        for player, name in enumerate(self.others, len(segments)):
            tables[name] = self._keep(name, self._stack(name, budget), str(player), budget)
        changed = np.ones(len(segments) + len(self.others), dtype=bool)
        if self.question.of_snapshots:
            changed[: len(segments)] = self._differing(tables[self.split], budget)
        stacked = catalog.replacing(tables, _ID, 2 * len(changed))
        query, shape = self._read_on(stacked, budget)
        table = AnswerTable(stacked, query, shape, AnswerList([], []), "")
        return ChangeGame(
            self._with_answer(table, budget), self.split, segments, self.others, changed
        )

    def _read_on(self, catalog: Catalog, budget: Budget) -> tuple[Query, AnswerShape]:
        question = self.question
        return read_again(question.query, question.shape, question.constants, catalog, budget)

    def _stack(self, name: str, budget: Budget) -> str:
        return _stacked_rows(self.question, name, self.scratch, budget)

    def _keep(self, name: str, rows: str, player: str, budget: Budget) -> str:
        """Store stacked rows in their own order, each with its id."""
        columns = column_list([*self.question.catalog.columns_read(name), ROW])
        select = f"SELECT {columns}, 2 * {player} + {_SIDE} AS {_ID} FROM {rows} ORDER BY {ROW}"
        self.question.catalog.run(f"CREATE TABLE {(table := self.scratch())} AS {select}", budget)
        return table

    def _differing(self, table: str, budget: Budget) -> Bools:
        """For each segment, whether it has a row without an equal on the other side."""
        catalog = self.question.catalog
        unmatched = _unmatched(
            table, [*map(quote, catalog.columns_read(self.split)), f"{_ID} // 2"]
        )
        select = (
            f"SELECT max(surplus) > 0 AS differs FROM ({unmatched}) GROUP BY last ORDER BY last"
        )
        return np.asarray(catalog.run(select, budget).fetchnumpy()["differs"])

    def _with_answer(self, table: AnswerTable, budget: Budget) -> AnswerTable:
        """With the one answer, among those of either side, that the user means."""
        stacked, query, keys = (self.split, *self.others), table.query, table.shape.keys
        columns, returned = ", ".join([*(key.column for key in keys), "0"]), self.scratch()
        selects = []
        for side in SIDES:
            rows_of = partial(_rows_under, dict.fromkeys(stacked, f"{_SIDE} = {side}"))
            rows = named_rows(query, query.plain(self.scratch, budget, rows_of, whole=True))
            selects.append(f"SELECT DISTINCT {columns} FROM {rows}")
        union = f"FROM ({' UNION '.join(selects)}) ORDER BY ALL"
        table.catalog.run(f"CREATE TABLE {returned} AS {union}", budget)
        found = [row[:-1] for row in table.catalog.run(f"FROM {returned}", budget).fetchall()]
        names = [key.name for key in keys]
        line = _sole_answer(names, found, self.question.answer)
        aggregate = table.shape.aggregate.name if table.shape.aggregate else None
        listed = AnswerList(names, [found[line]], aggregate=aggregate)
        relation = f"(SELECT 0 AS answer, * FROM {returned} WHERE rowid = {line})"
        return replace(table, listed=listed, relation=relation)

    def _with_partners(self, rows: str, by: Segmentation, budget: Budget) -> tuple[str, list[str]]:
        """The rows with the values of `by` in their partners, and the names of these columns."""
        catalog, other = self.question.catalog, self.question.query.tables[by.table]
        stacked = {name: self._stack(name, budget) for name in self.others} | {self.split: rows}
        [(limit,)] = catalog.run(
            f"SELECT coalesce(max({ROW}), 0) + 1 FROM {rows}", budget
        ).fetchall()
        pairs = []
        for side in SIDES:
            one_side = {
                name: f"(FROM {sql} WHERE {_SIDE} = {side})" for name, sql in stacked.items()
            }
            own_catalog = catalog.replacing(one_side, ROW, 0)
            query, _ = self._read_on(own_catalog, budget)
            partner = replace(other, offset=limit)
            pairs.append(joined_rows(own_catalog, query, query.tables[self.split], partner, budget))
        own, partners = np.concatenate(pairs, axis=1)
        if len(twice := own[1:][np.diff(own) == 0]):
            raise InputError(
                f"row {twice[0] // 2} of `{self.split}` is joined to several rows of `{by.table}`, "
                f"so it is in no one segment. Use a column of `{self.split}`.",
                "by",
            )
        catalog.register(links := self.scratch(), {"__own": own, "__partner": partners})
        names = [f"__value{position}" for position in range(len(by.values))]
        values = ", ".join(f"{sql} AS {name}" for sql, name in zip(by.values, names, strict=True))
        linked = f"SELECT __own, {values} FROM {other.sql} JOIN {links} ON {ROW} = __partner"
        return f"(FROM {rows} LEFT JOIN ({linked}) ON {ROW} = __own)", names


def _stacked_rows(question: CompareQuestion, name: str, scratch: Scratch, budget: Budget) -> str:
    """A table's rows of both sides, with the columns that the question has read so far."""
    home, selects = question.catalog, []
    columns = home.columns_read(name)
    for side, period in enumerate(question.periods):
        stored = period.catalog.load(name, budget, columns)
        values = [f"{quote(stored.table.column(one))} AS {quote(one)}" for one in columns]
        select = (
            f"SELECT {', '.join([*values, f'2 * {ROW} + {side} AS {ROW}'])} FROM {stored.sql} "
            f"WHERE {period.conditions.get(name, 'true')}"
        )
        if period.catalog is not home:
            home.receive(received := scratch(), period.catalog, select)
            select = f"FROM {received}"
        selects.append(select)
    return f"({' UNION ALL '.join(selects)})"


def _count_changes(
    question: CompareQuestion, name: str, scratch: Scratch, budget: Budget
) -> tuple[int, int]:
    """How many of a table's rows on both sides changed, and how many there are."""
    catalog, rows = question.catalog, _stacked_rows(question, name, scratch, budget)
    if question.of_snapshots:
        unmatched = _unmatched(rows, [*map(quote, catalog.columns_read(name)), "true"])
        select = f"SELECT sum(surplus), sum(size) FROM ({unmatched})"
        [(changes, size)] = catalog.run(select, budget).fetchall()
        return changes or 0, size or 0
    select = f"SELECT count(*) - count_if({_SIDE} = 1), count_if({_SIDE} = 1) FROM {rows}"
    [sizes] = catalog.run(select, budget).fetchall()
    for side, word in (BEFORE, "before"), (AFTER, "after"):
        if not sizes[side] and (condition := question.periods[side].written.get(name)):
            notify(f"{word}: no row of `{name}` has {condition}. Check the condition.")
    total = sum(filter(None, sizes))
    return total, total


def _unmatched(rows: str, values: Sequence[str]) -> str:
    """For each set of equal rows: its `size`, the `surplus` of one side, and its `last` value."""
    surplus = f"abs(sum(2 * ({_SIDE}) - 1))"
    return (
        f"SELECT count(*) AS size, {surplus} AS surplus, any_value({values[-1]}) AS last "
        f"FROM {rows} GROUP BY ({', '.join(values)})"
    )


def _sole_answer(names: Sequence[str], keys: Sequence[Key], answer: Selection) -> int:
    if not keys and answer is None:
        raise InputError("the query returns nothing on either side. To learn why, ask why-not.")
    fitting = select(names, keys, answer)
    if not fitting:
        raise not_returned(names, keys, answer)
    if len(fitting) > 1:
        known = ", ".join(describe(keys[line]) for line in fitting[:5])
        raise InputError(
            f"the query has {len(fitting):,} answers, and one value is compared. Name it with "
            f"`answer`, such as: {known}. To compare groups, put them in `before` and `after`."
        )
    return fitting[0]
