"""Shapley values added up by a column."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from asp_explain.arrays import Array, Ints
from asp_explain.asp.program import Program
from asp_explain.check.audit import Audit
from asp_explain.errors import InputError
from asp_explain.formulas.counting.problem import SHAPLEY
from asp_explain.questions.result import Call, Result
from asp_explain.questions.why.audit import audit_why, key_of
from asp_explain.questions.why.document import findings
from asp_explain.questions.why.explanation import Explanation
from asp_explain.questions.why.view import DEFINITIONS, WhyView
from asp_explain.relational.catalog import Catalog, Stored, quote
from asp_explain.relational.selection import describe
from asp_explain.report.view import Ranking, Section, View, number, score
from asp_explain.runtime.budget import Budget
from asp_explain.scores import Scores, Status
from asp_explain.text import counted

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class GroupSums:
    """A line for each answer and value of the column, the largest sums of an answer first."""

    table: str
    column: str
    answers: Ints
    values: Array
    rows: Ints  # How many have the value.
    scores: Scores


def roll_up(call: Call, explanation: Explanation, by: str) -> "RollUp":
    catalog, tally = call.subject, explanation.tally
    if not isinstance(catalog, Catalog) or SHAPLEY not in tally.scores or call.arguments["cells"]:
        raise InputError("a roll-up adds the Shapley values of tables' rows. Ask for those.", "by")
    stored, column = _locate(catalog, by)
    own = tally[(tally.rows >= stored.offset) & (tally.rows < stored.offset + stored.size)]
    if len(tally.rows) and not len(own.rows):
        remedy = "Name a table that the query reads and that is not exogenous."
        raise InputError(f"no row of `{stored.table.name}` has a score. {remedy}", "by")
    values, codes = _values(catalog, stored, column)
    keys = own.answers * len(values) + codes[own.rows - stored.offset]
    keys, lines = np.unique(keys, return_inverse=True)
    answers, groups = np.divmod(keys, max(len(values), 1))
    scores = _sums(own.scores[SHAPLEY], lines, len(keys))
    order = np.lexsort([-np.abs(scores.value.astype(float)), answers])
    sums = GroupSums(
        stored.table.name,
        column,
        answers[order],
        values[groups[order]],
        np.bincount(lines)[order],
        scores[order],
    )
    inputs = list(dict.fromkeys([*call.inputs, *catalog.inputs]))
    call = replace(call, arguments={**call.arguments, "by": by}, inputs=inputs)
    return RollUp(call, explanation, sums)


class RollUp(Result):
    """The intervals of estimates are added too, which errs on the wide side."""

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
            "column": np.full(len(sums.rows), sums.column, dtype=object),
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
        count, shown = len(self._explanation.answers.keys), self._why_view
        sections = [self._section(answer, top) for answer in range(min(count, top))]
        title = f"Shapley values by {self._sums.table}.{self._sums.column}"
        notes = list(shown.notes(count - top))
        return View(
            title, sections or shown.view(top).sections, notes, {SHAPLEY: DEFINITIONS[SHAPLEY]}
        )

    def _section(self, answer: int, top: int) -> Section:
        first, end = np.searchsorted(self._sums.answers, [answer, answer + 1])
        lines = np.arange(first, min(end, first + top))
        labels = [describe((value,)) for value in self._sums.values[lines]]
        rows = [
            (label, f"{self._sums.rows[line]:,}", score(self._sums.scores, line))
            for label, line in zip(labels, lines, strict=True)
        ]
        share = number(self._sums.scores.value[first:end].sum())
        sentence = (
            f"{self._why_view.subject(answer)}: the rows of {self._sums.table} account for "
            f"{'about ' if self._sums.scores[first:end].weakest else ''}{share}, "
            f"in {counted(end - first, 'value')} of {self._sums.column}."
        )
        chart = Ranking(f"{SHAPLEY} by {self._sums.column}", labels, self._sums.scores[lines])
        return Section(
            sentence, [self._sums.column, "rows", SHAPLEY], rows, end - first - len(rows), [chart]
        )

    @classmethod
    def _audit(cls, document: Mapping[str, Any], subject: Any, audit: Audit) -> None:
        arguments = document["arguments"]
        audit_why(document, subject, audit)
        stored, column = _locate(subject, arguments["by"])
        values, codes = _values(subject, stored, column)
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


def _locate(catalog: Catalog, by: str) -> tuple[Stored, str]:
    table, dot, column = by.rpartition(".")
    if not dot:
        raise InputError(f"write table.column, not `{by}`.", "by")
    column = catalog.table(table, "by").column(column, "by")
    return catalog.load(table, Budget(), [column]), column


def _values(catalog: Catalog, stored: Stored, column: str) -> tuple[Array, Array]:
    """The column's distinct values, and each row's position among them."""
    name = quote(column)
    values = catalog.run(
        f"SELECT DISTINCT {name} FROM {stored.sql} ORDER BY 1", Budget()
    ).fetchall()
    ranks = (
        f"SELECT dense_rank() OVER (ORDER BY {name}) - 1 AS code FROM {stored.sql} ORDER BY __row"
    )
    codes = catalog.run(ranks, Budget()).fetchnumpy()["code"]
    return np.fromiter((value for (value,) in values), object, len(values)), np.asarray(codes)


def _sums(scores: Scores, lines: Array, count: int) -> Scores:
    def total(values: Array, combine: np.ufunc = np.add) -> Array:
        totals = np.zeros(count, dtype=values.dtype)
        combine.at(totals, lines, values)
        return totals

    value, low, high = map(total, (scores.value, scores.low, scores.high))
    return Scores(value, low, high, total(scores.status, np.maximum), scores.samples)
