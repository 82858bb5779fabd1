"""Split the stacked rows of both periods into segments, and find the answer to compare."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from asp_explain.arrays import Bools, Rows
from asp_explain.errors import InputError, UnsupportedError, notify
from asp_explain.questions.compare.game import ID, POSITION, SIDE, ChangeGame, rows_under
from asp_explain.questions.compare.guards import (
    depends_on_order,
    require_unnumbered_rows,
)
from asp_explain.questions.compare.question import SIDES, CompareQuestion
from asp_explain.questions.compare.snapshots import Difference, find_differences
from asp_explain.questions.compare.stacking import (
    Scratch,
    aligned,
    count_changes,
    is_reordered,
    stacked_rows,
    unmatched_rows,
)
from asp_explain.questions.compare.traced import TracedChange
from asp_explain.relational.answers import (
    AnswerList,
    AnswerShape,
    AnswerTable,
    returned_rows,
)
from asp_explain.relational.catalog import ROW, Catalog
from asp_explain.relational.partners import joined_rows
from asp_explain.relational.queries import Query
from asp_explain.relational.segments import (
    SEGMENT,
    Segmentation,
    number_segments,
    read_again,
)
from asp_explain.relational.selection import Key, Selection, describe, not_returned, select
from asp_explain.runtime.budget import Budget
from asp_explain.tables.store import column_list


@dataclass(frozen=True)
class ComparisonProblem:
    """What all the games of one question share. Its tables last as long as `scratch`."""

    question: CompareQuestion
    scratch: Scratch
    split: str
    others: tuple[str, ...]
    changed_share: float  # Of the rows of `split`, those without an equal on the other side.
    in_order: bool  # Whether equal rows cancel only if they come in the same order.
    differences: Sequence[Difference]  # Of two snapshots.

    @classmethod
    def of(cls, question: CompareQuestion, scratch: Scratch, budget: Budget) -> Self:
        """The table to split is that of `by` if it changed, and else the one that changed most."""
        counts = {
            name: count_changes(question, name, scratch, budget)
            for name in question.query.tables
            if question.of_snapshots or any(name in one.conditions for one in question.periods)
        }
        if not counts:
            raise InputError("the query reads no table, so nothing can change.", "sql")
        _note_late_reading(question, [name for name, (changes, _) in counts.items() if not changes])
        changed = [name for name, (changes, _) in counts.items() if changes] or list(counts)
        if question.by and question.by.table in changed:
            split = question.by.table
        else:
            split = max(changed, key=counts.__getitem__)
        in_order = question.of_snapshots and depends_on_order(question, budget)
        others = tuple(
            name
            for name, (changes, _) in counts.items()
            if name != split
            and (
                changes
                or not question.of_snapshots  # A condition holds even if no row meets it.
                or (in_order and is_reordered(question, name, scratch, budget))
            )
        )
        require_unnumbered_rows(question, (split, *others), budget)
        differences = find_differences(question, (split, *others), scratch, budget)
        changes, rows = counts[split]
        return cls(question, scratch, split, others, changes / max(rows, 1), in_order, differences)

    def game(self, by: Segmentation | None, budget: Budget) -> ChangeGame:
        """Without `by`, the whole table is one segment."""
        rows, values = self._stack(self.split, budget), list(by.values) if by else ["0"]
        if by and by.table != self.split:
            rows, values = self._with_partners(rows, by, budget)
        return self._game(rows, values, budget)

    def _game(self, rows: str, values: Sequence[str], budget: Budget) -> ChangeGame:
        """The segments are those of some `values` over the split table's stacked `rows`."""
        catalog = self.question.catalog
        segments, rows = number_segments(catalog, rows, values, self.scratch, budget)
        tables = {self.split: self._keep(self.split, rows, SEGMENT, budget)}
        for player, name in enumerate(self.others, len(segments)):
            tables[name] = self._keep(name, self._stack(name, budget), str(player), budget)
        changed = np.ones(len(segments) + len(self.others), dtype=bool)
        if self.question.of_snapshots:
            differs = self._differing(tables[self.split], budget)
            if self.in_order and not differs.all():
                tables[self.split], differs = aligned(
                    catalog, tables[self.split], differs, self.scratch, budget
                )
            changed[: len(segments)] = differs
        stacked = catalog.replacing(tables, ID, 2 * len(changed))
        query, shape = self._read_on(stacked, budget)
        table = AnswerTable(stacked, query, shape, AnswerList([], []), "")
        table = self._with_answer(table, budget)
        return ChangeGame(table, self.split, segments, self.others, changed).checked_for_order(
            budget
        )

    def _read_on(self, catalog: Catalog, budget: Budget) -> tuple[Query, AnswerShape]:
        question = self.question
        return read_again(question.query, question.shape, question.constants, catalog, budget)

    def _stack(self, name: str, budget: Budget) -> str:
        return stacked_rows(self.question, name, self.scratch, budget)

    def _keep(self, name: str, rows: str, player: str, budget: Budget) -> str:
        """Store stacked rows in their own order, each with its id."""
        columns = column_list([*self.question.catalog.columns_read(name), ROW])
        own = f"2 * {player} + {SIDE} AS {ID}, {ROW} // 2 AS {POSITION}"
        select = f"SELECT {columns}, {own} FROM {rows} ORDER BY {ROW}"
        self.question.catalog.run(f"CREATE TABLE {(table := self.scratch())} AS {select}", budget)
        return table

    def _differing(self, table: str, budget: Budget) -> Bools:
        """For each segment, whether it has a row without an equal on the other side."""
        catalog = self.question.catalog
        unmatched = unmatched_rows(catalog, self.split, table, f"{ID} // 2", self.in_order)
        select = (
            f"SELECT max(surplus) > 0 AS differs FROM ({unmatched}) "
            "GROUP BY segment ORDER BY segment"
        )
        return np.asarray(catalog.run(select, budget).fetchnumpy()["differs"])

    def _with_answer(self, table: AnswerTable, budget: Budget) -> AnswerTable:
        """With the one answer, among those of either side, that the user means."""
        stacked, query, keys = (self.split, *self.others), table.query, table.shape.keys
        columns, returned = ", ".join([*(key.column for key in keys), "0"]), self.scratch()
        selects = []
        for side in SIDES:
            rows_of = partial(rows_under, dict.fromkeys(stacked, f"{SIDE} = {side}"))
            rows = returned_rows(query, self.scratch, budget, rows_of, whole=True)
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
        [(last,)] = catalog.run(f"SELECT coalesce(max({ROW}), 0) FROM {rows}", budget).fetchall()
        partner = replace(other, offset=last + 1)  # So that the two tables' ids do not meet.
        pairs = []
        for side in SIDES:
            one_side = {
                name: f"(FROM {sql} WHERE {SIDE} = {side})" for name, sql in stacked.items()
            }
            own_catalog = catalog.replacing(one_side, ROW, 0)
            query, _ = self._read_on(own_catalog, budget)
            pairs.append(joined_rows(own_catalog, query, query.tables[self.split], partner, budget))
        own, partners = np.concatenate([(one.rows, one.partners) for one in pairs], axis=1)
        if not len(own):
            raise InputError(
                f"the query joins no row of `{self.split}` to one of `{by.table}`. "
                f"Use a column of `{self.split}`.",
                "by",
            )
        if len(twice := own[1:][np.diff(own) == 0]):
            raise InputError(
                f"row {twice[0] // 2} of `{self.split}` is joined to several rows of `{by.table}`, "
                f"so it is in no one segment. Use a column of `{self.split}`.",
                "by",
            )
        if self.others or not all(one.drops_the_rest for one in pairs):
            shown = np.concatenate([one.shown for one in pairs])
            if self._counts_any_but(rows, shown, budget):
                raise UnsupportedError(
                    f"the query does not show the partners in `{by.table}` of some rows of "
                    f"`{self.split}` that still bear on the value. Use a column of "
                    f"`{self.split}`, or join the two tables beforehand.",
                    "by",
                )
        catalog.register(links := self.scratch(), {"__ax_own": own, "__ax_partner": partners})
        names = [f"__ax_value{position}" for position in range(len(by.values))]
        values = ", ".join(f"{sql} AS {name}" for sql, name in zip(by.values, names, strict=True))
        linked = f"SELECT __ax_own, {values} FROM {other.sql} JOIN {links} ON {ROW} = __ax_partner"
        return f"(FROM {rows} LEFT JOIN ({linked}) ON {ROW} = __ax_own)", names

    def _counts_any_but(self, rows: str, shown: Rows, budget: Budget) -> bool:
        """Whether some coalition's value may depend on a stacked row that is not among `shown`."""
        catalog = self.question.catalog
        catalog.register(listed := self.scratch(), {"shown": shown})
        is_hidden = f"{ROW} NOT IN (FROM {listed})"
        if not catalog.run(f"SELECT 1 FROM {rows} WHERE {is_hidden} LIMIT 1", budget).fetchall():
            return False
        game = self._game(rows, [is_hidden], budget)
        try:
            traced = TracedChange.of(game.unrounded(budget) or game, budget)
        except (InputError, UnsupportedError):
            return True
        return bool(traced.reached[game.segments.index((True,))])


def _note_late_reading(question: CompareQuestion, unchanged: Sequence[str]) -> None:
    """A source that was opened before and after an update may be read only after it, both times."""
    before, after = (period.catalog.source for period in question.periods)
    is_one_source = before and after and before["tables"] == after["tables"]
    if question.of_snapshots and is_one_source and unchanged:
        notify(
            "before: both snapshots have the same source, and no row differs in "
            f"{', '.join(f'`{name}`' for name in unchanged)}. A table is read when a question "
            "first needs it, not when it is opened. Give a copy of the earlier data."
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
