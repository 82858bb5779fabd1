"""The command line's way to what a `Why` has methods for: witnesses, contingency sets and more."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from asp_explain.arrays import Rows
from asp_explain.questions.why.explanation import Explanation
from asp_explain.relational.row_names import names
from asp_explain.relational.selection import describe
from asp_explain.report.view import Section, score
from asp_explain.runtime.budget import Budget
from asp_explain.text import counted


@dataclass(frozen=True)
class FollowUps:
    """What to ask of each answer. A row is given as its table and its position."""

    witnesses: bool = False
    probability: bool = False
    contingencies_of: tuple[str, Any] | None = None
    above: tuple[str, Any, Fraction] | None = None


@dataclass(frozen=True)
class Reply:
    """One follow-up on one answer, in words and as JSON. `sets` are listed below the sentence."""

    answer: int
    sentence: str
    fields: dict[str, Any]
    sets: tuple[Rows, ...] = ()

    def section(self, explanation: Explanation, top: int) -> Section:
        lines = [
            (f"{len(rows):,}", "; ".join(explanation.naming.labels(rows[:top])) or "(none)")
            for rows in self.sets[:top]
        ]
        return Section(
            self.sentence, ["size", "rows"] if lines else [], lines, len(self.sets) - len(lines)
        )


def follow_up(explanation: Explanation, asked: FollowUps, budget: Budget) -> Iterator[Reply]:
    naming = explanation.naming
    for answer in range(len(explanation.answers.keys)):
        subject = (
            describe(explanation.answers.keys[answer])
            if explanation.answers.columns
            else "The answer"
        )
        if asked.witnesses:
            sets = tuple(explanation.witnesses(answer, None, budget))
            sentence = (
                f"{subject} has {counted(len(sets), 'minimal witness', 'minimal witnesses')}."
            )
            yield Reply(answer, sentence, {"witnesses": [names(naming, one) for one in sets]}, sets)
        if asked.probability:
            scores = explanation.games.expectation(answer, explanation.request, budget)
            what = "probability" if explanation.answers.boolean else "expected value"
            fields = {name: one[0] for name, one in scores.columns("probability").items()}
            yield Reply(answer, f"{subject} has the {what} {score(scores, 0)}.", fields)
    if asked.contingencies_of:
        row = naming.find(*asked.contingencies_of)
        for answer, about in _answers_with(explanation, row):
            sets = tuple(sorted(explanation.causes.minimal(answer, row, None, budget), key=len))
            found = {
                "row": names(naming, np.array([row]))[0],
                "sets": [names(naming, one) for one in sets],
            }
            sentence = f"{about} has {counted(len(sets), 'minimal contingency set')}."
            yield Reply(answer, sentence, {"contingencies": found}, sets)
    if asked.above:
        table, position, threshold = asked.above
        row = naming.find(table, position)
        for answer, about in _answers_with(explanation, row):
            above = explanation.is_above(answer, row, threshold, budget)
            found = {
                "row": names(naming, np.array([row]))[0],
                "threshold": threshold,
                "above": above,
            }
            sentence = (
                f"{about} has {'a' if above else 'no'} responsibility above {threshold} (proved)."
            )
            yield Reply(answer, sentence, {"responsibility_above": found})


def _answers_with(explanation: Explanation, row: int) -> Iterator[tuple[int, str]]:
    """The answers that list a row, or else the first, each with the words that open a sentence."""
    tally, answers = explanation.tally, explanation.answers
    [label] = explanation.naming.labels(np.array([row]))
    for answer in tally.answers[tally.rows == row].tolist() or range(len(answers.keys))[:1]:
        opening = f"For {describe(answers.keys[answer])}, " if answers.columns else ""
        yield answer, opening + label.replace("  ", " ")
