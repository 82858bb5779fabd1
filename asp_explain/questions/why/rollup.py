"""The result of adding Shapley values up by a column."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from asp_explain.arrays import Array
from asp_explain.asp.program import Program
from asp_explain.check.audit import Audit
from asp_explain.formulas.counting.problem import SHAPLEY
from asp_explain.questions.document import records
from asp_explain.questions.result import Call, Result
from asp_explain.questions.why.audit import audit_why, key_of
from asp_explain.questions.why.document import findings
from asp_explain.questions.why.explanation import Explanation
from asp_explain.questions.why.group_sums import GroupSums, group_columns, group_sums, group_values
from asp_explain.questions.why.precision import warning
from asp_explain.questions.why.view import DEFINITIONS, WhyView
from asp_explain.relational.selection import describe
from asp_explain.report.view import Ranking, Section, View, number, score
from asp_explain.scores import Status
from asp_explain.text import counted

if TYPE_CHECKING:
    import pandas as pd


def roll_up(call: Call, explanation: Explanation, by: Sequence[str]) -> "RollUp":
    sums = group_sums(call, explanation, by)
    arguments = {**call.arguments, "by": by[0] if len(by) == 1 else list(by)}
    inputs = list(dict.fromkeys([*call.inputs, *call.subject.inputs]))
    return RollUp(replace(call, arguments=arguments, inputs=inputs), explanation, sums)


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
        return self._call.with_constants(self._explanation.program())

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
        return {"groups": records(self._columns()), **findings(self._explanation)}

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
        stored, columns = group_columns(subject, [by] if isinstance(by, str) else by)
        values, codes = group_values(subject, stored, columns)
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
