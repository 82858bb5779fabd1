"""Shapley values added up by a column."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from asp_explain.arrays import Array, Ints, Numbers
from asp_explain.asp.program import Program
from asp_explain.check.audit import Audit
from asp_explain.errors import InputError
from asp_explain.formulas.counting.problem import SHAPLEY, Tally
from asp_explain.questions.result import Call, Result
from asp_explain.questions.why.audit import audit_why, key_of
from asp_explain.questions.why.document import findings
from asp_explain.questions.why.explanation import Explanation
from asp_explain.questions.why.precision import warning
from asp_explain.questions.why.view import DEFINITIONS, WhyView
from asp_explain.relational.catalog import ROW, Catalog, Stored
from asp_explain.relational.selection import describe
from asp_explain.report.view import Ranking, Section, View, number, score
from asp_explain.runtime.budget import Budget
from asp_explain.scores import Scores, Status
from asp_explain.tables.store import column_list
from asp_explain.text import counted

if TYPE_CHECKING:
    import pandas as pd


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


def roll_up(call: Call, explanation: Explanation, by: Sequence[str]) -> "RollUp":
    catalog, tally = call.subject, explanation.tally
    of_rows = isinstance(catalog, Catalog) and not any(
        map(call.arguments.get, ("cells", "players"))
    )
    if not of_rows or SHAPLEY not in tally.scores:
        raise InputError("a roll-up adds the Shapley values of tables' rows. Ask for those.", "by")
    stored, columns = _locate(catalog, by)
    own = tally[(tally.rows >= stored.offset) & (tally.rows < stored.offset + stored.size)]
    if len(tally.rows) and not len(own.rows):
        remedy = "Name a table that the query reads and that is not exogenous."
        raise InputError(f"no row of `{stored.table.name}` has a score. {remedy}", "by")
    values, codes = _values(catalog, stored, columns)
    keys = own.answers * len(values) + codes[own.rows - stored.offset]
    keys, lines = np.unique(keys, return_inverse=True)
    answers, groups = np.divmod(keys, max(len(values), 1))
    scores = _sums(own.scores[SHAPLEY], lines, len(keys))
    _narrow(scores, own, lines, explanation, call.budget)
    order = np.lexsort([-np.abs(scores.value.astype(float)), answers])
    sizes = np.bincount(lines)[order]
    sums = GroupSums(
        stored.table.name, columns, answers[order], values[groups[order]], sizes, scores[order]
    )
    arguments = {**call.arguments, "by": by[0] if len(by) == 1 else list(by)}
    inputs = list(dict.fromkeys([*call.inputs, *catalog.inputs]))
    return RollUp(replace(call, arguments=arguments, inputs=inputs), explanation, sums)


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


class RollUp(Result):
    """Sums of rows' Shapley values. To score each group as one player, ask with `players`."""

    kind = "rollup"

    def __init__(self, call: Call, explanation: Explanation, sums: GroupSums) -> None:
        self._explanation, self._sums = explanation, sums
        self._why_view = WhyView(explanation, call.arguments)
        super().__init__(call)
        self.stopped = explanation.stopped

    @property
    def _status(self) -> Status:
        return Status.UNKNOWN if self._explanation.tally.unreached else self._sums.scores.weakest

    @property
    def _methods(self) -> tuple[str, ...]:
        return self._explanation.tally.methods

    @cached_property
    def program(self) -> Program:
        """The C-repair program of the first answer."""
        return self._explanation.program()

    def _columns(self) -> dict[str, Array]:
        keys, sums = self._explanation.answers.keys, self._sums
        return {
            "answer": np.fromiter(keys, object, len(keys))[sums.answers],
            "table": np.full(len(sums.rows), sums.table, dtype=object),
            "column": np.full(len(sums.rows), ", ".join(sums.columns), dtype=object),
            "value": sums.values,
            "rows": sums.rows,
            **sums.scores.columns(SHAPLEY),
        }

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self._columns())

    def _findings(self) -> dict[str, Any]:
        columns = self._columns()
        groups = [
            dict(zip(columns, line, strict=True)) for line in zip(*columns.values(), strict=True)
        ]
        return {"groups": groups, **findings(self._explanation)}

    def _view(self, top: int) -> View:
        count, sums = len(self._explanation.answers.keys), self._sums
        shown = range(min(count, top))
        by = [f"{sums.table}.{column}" for column in sums.columns]
        notes = list(self._why_view.notes(count - top))
        if not all(map(self._explanation.games.is_additive, shown)):
            options = " ".join(f"--players {name}" for name in by)
            notes.append(
                "Rows interact here, as in a join, a mean or a ratio, so these sums are not what "
                f"each group adds as a whole. For that, use {options}."
            )
        sections = [self._section(answer, top) for answer in shown]
        return View(
            f"Shapley values by {', '.join(by)}",
            sections or self._why_view.view(top).sections,
            notes,
            {SHAPLEY: DEFINITIONS[SHAPLEY]},
        )

    def _section(self, answer: int, top: int) -> Section:
        sums, by = self._sums, ", ".join(self._sums.columns)
        first, end = np.searchsorted(sums.answers, [answer, answer + 1])
        lines, scores = np.arange(first, min(end, first + top)), sums.scores[first:end]
        keys = [value if len(sums.columns) > 1 else (value,) for value in sums.values[lines]]
        rows = [
            (*(describe((part,)) for part in key), f"{sums.rows[line]:,}", score(sums.scores, line))
            for key, line in zip(keys, lines, strict=True)
        ]
        sentence = (
            f"{warning(scores, 'groups')}{self._why_view.subject(answer)}: "
            f"the rows of {sums.table} account "
            f"for {'about ' if scores.weakest else ''}{number(scores.value.sum())}, "
            f"in {counted(end - first, 'value')} of {by}."
        )
        chart = Ranking(f"{SHAPLEY} by {by}", list(map(describe, keys)), sums.scores[lines])
        headings = [*sums.columns, "rows", SHAPLEY]
        return Section(sentence, headings, rows, end - first - len(rows), [chart])

    @classmethod
    def _audit(cls, document: Mapping[str, Any], subject: Any, audit: Audit) -> None:
        audit_why(document, subject, audit)
        by = document["arguments"]["by"]
        stored, columns = _locate(subject, [by] if isinstance(by, str) else by)
        values, codes = _values(subject, stored, columns)
        gaps: dict[str, float] = defaultdict(float)
        for answer in document["answers"]:
            for row in answer["rows"]:
                if row["table"] == stored.table.name:
                    gaps[key_of([answer["answer"], values[codes[row["row"]]]])] += row[SHAPLEY] or 0
        scale = max([1, *map(abs, gaps.values())])
        for group in document["groups"]:
            gaps[key_of([group["answer"], group["value"]])] -= group[SHAPLEY] or 0
        for key, gap in gaps.items():
            audit.require(abs(gap) <= 1e-9 * scale, f"the group {key} is not the sum of its rows.")
        audit.checked.append("each group is the sum of its rows.")


def _locate(catalog: Catalog, by: Sequence[str]) -> tuple[Stored, tuple[str, ...]]:
    tables, columns = set(), []
    for name in by:
        table_name, dot, column = str(name).rpartition(".")
        if not dot:
            raise InputError(f"write table.column, not `{name}`.", "by")
        table = catalog.table(table_name, "by")
        tables.add(table.name)
        columns.append(table.column(column, "by"))
    if len(tables) != 1:
        raise InputError("a row is of one table, so give columns of just one.", "by")
    return catalog.load(tables.pop(), Budget(), columns), tuple(dict.fromkeys(columns))


def _values(catalog: Catalog, stored: Stored, columns: Sequence[str]) -> tuple[Array, Ints]:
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
