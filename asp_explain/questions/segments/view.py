"""The scores of segments in words, tables and charts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from asp_explain.formulas.counting.problem import SHAPLEY, Tally
from asp_explain.questions.segments.findings import SegmentScores
from asp_explain.questions.why.view import DEFINITIONS, WhyView
from asp_explain.report.view import Chart, Ranking, Section, View, number, percent, score
from asp_explain.report.wording import leading, listing
from asp_explain.scores import Status
from asp_explain.text import counted

_BESIDE = {
    "rows": "How many of the segment's rows take part in the answer.",
    "without": "The value with only this segment gone. For an answer, 1 if it stays and 0 if not.",
}


@dataclass(frozen=True)
class SegmentView:
    found: SegmentScores
    arguments: Mapping[str, Any]

    @property
    def _by_rows(self) -> WhyView:
        return WhyView(self.found.explanation, self.arguments)

    def view(self, top: int) -> View:
        explanation = self.found.explanation
        count = len(explanation.answers.keys)
        sections = [self._section(answer, top) for answer in range(min(count, top))]
        scores = {
            name: DEFINITIONS[name].replace("row", "segment") for name in explanation.tally.scores
        }
        return View(
            f"The query's answers by {self.found.by.heading}",
            sections or self._by_rows.view(top).sections,
            list(self._by_rows.notes(count - top)),
            _BESIDE | scores,
        )

    def _section(self, answer: int, top: int) -> Section:
        explanation = self.found.explanation
        own = explanation.lines(answer)
        everyone, shown = explanation.ranked(own), explanation.ranked(own, top)
        lines, labels = self.found.lines(shown), explanation.naming.labels(shown.rows)
        columns = {
            "rows": [_known(rows, "{:,}".format) for rows in self.found.rows[lines]],
            "without": [_known(value, number) for value in self.found.without[lines]],
        }
        for name, scores in shown.scores.items():
            columns[name] = [score(scores, line) for line in range(len(labels))]
        if whole := _shared_out(everyone):
            columns["share"] = [percent(one / whole) for one in shown.scores[SHAPLEY].value]
        charts: list[Chart] = [Ranking(name, labels, one) for name, one in shown.scores.items()]
        return Section(
            self._sentence(answer, everyone),
            [self.found.by.heading, *columns],
            list(zip(labels, *columns.values(), strict=True)),
            len(everyone.rows) - len(labels),
            charts if labels else [],
        )

    def _sentence(self, answer: int, tally: Tally) -> str:
        explanation = self.found.explanation
        segments = f"{counted(len(tally.rows), 'segment')} by {self.found.by.heading}"
        if answer >= explanation.answers.returned:
            return f"{self._by_rows.subject(answer)} is only possible, and depends on {segments}."
        link = " depends on" if explanation.answers.values is None else ", from"
        sentence = f"{self._by_rows.subject(answer)}{link} {segments}"
        if whole := _shared_out(tally):
            shares = tally.scores[SHAPLEY].value.astype(float) / whole
            first = leading(shares)
            names = listing(explanation.naming.labels(tally.rows[first]), len(first))
            verb = "accounts" if len(first) == 1 else "account"
            sentence += f"; {names} {verb} for {percent(shares[first].sum())} of it"
        if explanation.has_causes:
            least, most = explanation.resilience(answer)
            if least == most:
                fewest = "No deletion" if most is None else f"Deleting {counted(most, 'segment')}"
                sentence += f". {fewest} removes it (proved)"
        return f"{sentence}."


def _shared_out(tally: Tally) -> float:
    """What exact Shapley values add up to; 0 if there are none, or they cancel."""
    if SHAPLEY not in tally.scores or tally.scores[SHAPLEY].weakest != Status.EXACT:
        return 0
    values = tally.scores[SHAPLEY].value.astype(float)
    return float(values.sum()) if abs(values.sum()) > 1e-9 * np.abs(values).sum() else 0


def _known(value: float, written: Callable[[float], str]) -> str:
    return "unknown" if np.isnan(value) else written(value)
