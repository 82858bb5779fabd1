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
    for answer in range(len(explanation.answers.keys)):
        if asked.witnesses:
            yield _witnesses(explanation, answer, budget)
        if asked.probability:
            yield _probability(explanation, answer, budget)
    if asked.contingencies_of:
        yield from _contingencies(
            explanation, explanation.naming.find(*asked.contingencies_of), budget
        )
    if asked.above:
        table, position, threshold = asked.above
        yield from _above(explanation, explanation.naming.find(table, position), threshold, budget)


def _witnesses(explanation: Explanation, answer: int, budget: Budget) -> Reply:
    sets = tuple(explanation.witnesses(answer, None, budget))
    how_many = counted(len(sets), "minimal witness", "minimal witnesses")
    fields = {"witnesses": [names(explanation.naming, one) for one in sets]}
    return Reply(answer, f"{_subject(explanation, answer)} has {how_many}.", fields, sets)


def _probability(explanation: Explanation, answer: int, budget: Budget) -> Reply:
    scores = explanation.games.expectation(answer, explanation.request, budget)
    what = "probability" if explanation.answers.boolean else "expected value"
    fields = {name: column[0] for name, column in scores.columns("probability").items()}
    sentence = f"{_subject(explanation, answer)} has the {what} {score(scores, 0)}."
    return Reply(answer, sentence, fields)


def _contingencies(explanation: Explanation, row: int, budget: Budget) -> Iterator[Reply]:
    [name] = names(explanation.naming, np.array([row]))
    for answer, opening in _answers_with(explanation, row):
        sets = tuple(sorted(explanation.causes.minimal(answer, row, None, budget), key=len))
        found = {"row": name, "sets": [names(explanation.naming, one) for one in sets]}
        sentence = f"{opening} has {counted(len(sets), 'minimal contingency set')}."
        yield Reply(answer, sentence, {"contingencies": found}, sets)


def _above(
    explanation: Explanation, row: int, threshold: Fraction, budget: Budget
) -> Iterator[Reply]:
    [name] = names(explanation.naming, np.array([row]))
    for answer, opening in _answers_with(explanation, row):
        above = explanation.is_above(answer, row, threshold, budget)
        found = {"row": name, "threshold": threshold, "above": above}
        sentence = (
            f"{opening} has {'a' if above else 'no'} responsibility above {threshold} (proved)."
        )
        yield Reply(answer, sentence, {"responsibility_above": found})


def _subject(explanation: Explanation, answer: int) -> str:
    answers = explanation.answers
    return describe(answers.keys[answer]) if answers.columns else "The answer"


def _answers_with(explanation: Explanation, row: int) -> Iterator[tuple[int, str]]:
    """The answers that list a row, or else the first, each with the words that open a sentence."""
    tally, answers = explanation.tally, explanation.answers
    [label] = explanation.naming.labels(np.array([row]))
    for answer in tally.answers[tally.rows == row].tolist() or range(len(answers.keys))[:1]:
        opening = f"For {describe(answers.keys[answer])}, " if answers.columns else ""
        yield answer, opening + label.replace("  ", " ")
