"""Add up the Shapley values of the rows that share the values of some columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from asp_explain.arrays import Array, Ints, Numbers
from asp_explain.errors import InputError
from asp_explain.formulas.counting.problem import SHAPLEY, Tally
from asp_explain.questions.result import Call
from asp_explain.questions.why.explanation import Explanation
from asp_explain.relational.catalog import ROW, Catalog, Stored
from asp_explain.relational.segments import table_in
from asp_explain.runtime.budget import Budget
from asp_explain.scores import Scores, Status
from asp_explain.tables.store import column_list

_RESAMPLING_SECONDS = 1.5  # Under a time limit, which the call itself may have used up.


@dataclass(frozen=True)
class GroupSums:
    """A line for each answer and group of rows, the largest sums of an answer first."""

    table: str
    columns: tuple[str, ...]
    answers: Ints
    values: Array  # Of the one column, or tuples for several.
    rows: Ints  # How many are in the group.
    scores: Scores


def group_sums(call: Call, explanation: Explanation, by: Sequence[str]) -> GroupSums:
    catalog, tally = call.subject, explanation.tally
    has_other_players = call.arguments.get("cells") or call.arguments.get("players")
    of_rows = isinstance(catalog, Catalog) and not has_other_players
    if not of_rows or SHAPLEY not in tally.scores:
        raise InputError("a roll-up adds the Shapley values of tables' rows. Ask for those.", "by")
    stored, columns = group_columns(catalog, by)
    own = tally[(tally.rows >= stored.offset) & (tally.rows < stored.offset + stored.size)]
    if len(tally.rows) and not len(own.rows):
        remedy = "Name a table that the query reads and that is not exogenous."
        raise InputError(f"no row of `{stored.table.name}` has a score. {remedy}", "by")
    values, codes = group_values(catalog, stored, columns)
    keys = own.answers * len(values) + codes[own.rows - stored.offset]
    keys, lines = np.unique(keys, return_inverse=True)
    answers, groups = np.divmod(keys, max(len(values), 1))
    scores = _sums(own.scores[SHAPLEY], lines, len(keys))
    _narrow(scores, own, lines, explanation, call.budget)
    order = np.lexsort([-np.abs(scores.value.astype(float)), answers])
    sizes = np.bincount(lines)[order]
    return GroupSums(
        stored.table.name, columns, answers[order], values[groups[order]], sizes, scores[order]
    )


def _narrow(sums: Scores, own: Tally, lines: Ints, explanation: Explanation, asked: Budget) -> None:
    """Give estimates the intervals of each sample's sums, in which the rows' errors cancel.

    Row k of the tally is part of sum `lines[k]`. Out of time, the rows' added intervals stay.
    """
    budget, shapley = Budget(seed=asked.seed), own.scores[SHAPLEY]
    if asked.time_limit is not None:
        budget = budget.share(at_most=max(asked.remaining, _RESAMPLING_SECONDS))
    for answer in np.unique(own.answers[shapley.status == Status.SAMPLED]).tolist():
        if budget.expired:
            return
        mine, players = own.answers == answer, explanation.games.players(answer)
        first, groups = lines[mine].min(), np.full(len(players), -1)
        groups[players.searchsorted(own.rows[mine])] = lines[mine] - first
        found = explanation.games.sampled_sums(answer, groups, shapley.samples, budget)
        if found.weakest == Status.SAMPLED:
            places = first + np.arange(len(found.value))
            sums.low[places] = np.minimum(found.low, sums.value[places])
            sums.high[places] = np.maximum(found.high, sums.value[places])


def group_columns(catalog: Catalog, by: Sequence[str]) -> tuple[Stored, tuple[str, ...]]:
    tables, columns = set(), []
    for name in by:
        # Both names may hold dots. If no table fits, the last dot gives a name to complain of.
        table_name, mark, column = table_in(str(name), catalog) or str(name).rpartition(".")
        if mark != ".":
            raise InputError(f"write table.column, not `{name}`.", "by")
        table = catalog.table(table_name, "by")
        tables.add(table.name)
        columns.append(table.column(column, "by"))
    if len(tables) != 1:
        raise InputError("a row is of one table, so give columns of just one.", "by")
    return catalog.load(tables.pop(), Budget(), columns), tuple(dict.fromkeys(columns))


def group_values(catalog: Catalog, stored: Stored, columns: Sequence[str]) -> tuple[Array, Ints]:
    """The columns' distinct values, and each row's position among them."""
    listed, budget = column_list(columns), Budget()
    distinct = f"SELECT DISTINCT {listed} FROM {stored.sql} ORDER BY {listed}"
    keys = catalog.run(distinct, budget).fetchall()
    ranks = (
        f"SELECT dense_rank() OVER (ORDER BY {listed}) - 1 AS code FROM {stored.sql} ORDER BY {ROW}"
    )
    codes = catalog.run(ranks, budget).fetchnumpy()["code"]
    values = keys if len(columns) > 1 else (value for (value,) in keys)
    return np.fromiter(values, object, len(keys)), np.asarray(codes)


def _sums(scores: Scores, lines: Ints, count: int) -> Scores:
    def total(values: Numbers, combine: np.ufunc = np.add) -> Numbers:
        totals = np.zeros(count, dtype=values.dtype)
        combine.at(totals, lines, values)
        return totals

    value, low, high = map(total, (scores.value, scores.low, scores.high))
    return Scores(value, low, high, total(scores.status, np.maximum), scores.samples)
