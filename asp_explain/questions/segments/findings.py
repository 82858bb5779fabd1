"""Score segments, and find what stands beside each score: its rows, and the value without it."""

from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace

import numpy as np

from asp_explain.arrays import Floats, Ints, Rows
from asp_explain.errors import InputError, OutOfTime, UnsupportedError
from asp_explain.formulas.counting.problem import Tally
from asp_explain.formulas.formula import ROW
from asp_explain.formulas.ragged import distinct
from asp_explain.formulas.walker import Walker
from asp_explain.questions.segments.split import SplitTable, other_tables
from asp_explain.questions.why.explanation import Explanation
from asp_explain.questions.why.methods import explain
from asp_explain.questions.why.question import WhyQuestion
from asp_explain.relational.answers import Answers, AnswerTable, listed_answers, trace_answers
from asp_explain.relational.exogenous import Exogenous
from asp_explain.relational.measures import Measure
from asp_explain.relational.replay import ReplayedGame
from asp_explain.relational.segment_sums import ALWAYS, player_sums
from asp_explain.relational.segments import Segmentation, read_again
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined

_SCORING_SHARE = 0.8  # Of the time.


@dataclass(frozen=True)
class SegmentScores:
    """`rows` and `without` follow the lines of the tally. They are NaN if the time ran out."""

    explanation: Explanation
    by: Segmentation
    rows: Ints | Floats
    without: Floats

    def lines(self, part: Tally) -> Ints:
        """Where the lines of a reordered part of the tally stand in the whole."""
        whole = self.explanation.tally
        width = int(whole.rows.max(initial=0)) + 1
        return (whole.answers * width + whole.rows).searchsorted(part.answers * width + part.rows)


def ask_segments(question: WhyQuestion, by: Segmentation, budget: Budget) -> SegmentScores:
    for name in "cells", "constraints", "probability":
        if getattr(question, name):
            raise UnsupportedError(f"`{name}` is about single rows. Leave it out, or `players`.")
    fixed = {**question.exogenous.conditions, **other_tables(question.query, by)}
    by_rows = replace(question, exogenous=Exogenous(fixed))
    with question.catalog.scratch() as scratch:
        split = SplitTable.of(question.catalog, by, scratch, budget)
        query, shape = read_again(
            question.query, question.shape, question.constants, split.catalog, budget
        )
        by_segments = replace(by_rows, catalog=split.catalog, query=query, shape=shape)
        explanation = explain(by_segments, budget.share(_SCORING_SHARE))
        explanation = replace(explanation, naming=split.naming, hierarchical=None)
        if explanation.unrounded:
            by_rows = by_rows.unrounded(budget) or by_rows
            by_segments = by_segments.unrounded(budget) or by_segments
        rows = without = np.full(len(explanation.tally.rows), np.nan)
        with suppress(OutOfTime):
            without = _values_without(by_segments, explanation, budget)
            rows = _rows_in_answers(by_rows, split, explanation, budget)
    return SegmentScores(explanation, by, rows, without)


def _values_without(question: WhyQuestion, explanation: Explanation, budget: Budget) -> Floats:
    answers, tally = explanation.answers, explanation.tally
    if isinstance(answers, Answers) and answers.numeric:
        return _walked_without(answers, tally.answers, tally.rows, budget)
    segments, lines = np.unique(tally.rows, return_inverse=True)
    with _listed(question, budget) as table:
        game, places = ReplayedGame(table, question.exogenous), _places(table, explanation)
        everyone = game.players(budget)
        values = game.play([everyone[everyone != one] for one in segments], budget).values
    known = np.pad(values.astype(float), ((0, 0), (0, 1)), constant_values=np.nan)
    return np.asarray(known[lines, places[tally.answers]])


def _walked_without(answers: Answers, numbers: Ints, segments: Rows, budget: Budget) -> Floats:
    """Take each segment out of the lineage in turn, and put it back."""
    formula = answers.formula
    walker = Walker(formula, present=formula.leaves)
    leaves = formula.leaves[formula.rows[formula.leaves].searchsorted(segments)]
    if len(answers.keys) == 1:
        return np.asarray(walker.walk(np.repeat(leaves, 2), answers.games[0], budget)[::2], float)
    values, order = np.empty(len(leaves)), np.argsort(leaves, kind="stable")
    for lines in np.split(order, 1 + np.flatnonzero(np.diff(leaves[order]))):
        walker.walk(leaves[lines[:1]], 0, budget)
        values[lines] = walker.values[answers.games[numbers[lines]]]
        walker.walk(leaves[lines[:1]], 0, budget)
    return values


def _rows_in_answers(
    question: WhyQuestion, split: SplitTable, explanation: Explanation, budget: Budget
) -> Ints:
    """Of each line's segment, the rows that take part in its answer; all, if that is not known."""
    tally, segment_of = explanation.tally, split.segment_of_rows(budget)
    with _listed(question, budget) as table:
        places = _places(table, explanation)
        try:
            answers, ids = _taking_part(table, question.exogenous, budget)
        except (InputError, UnsupportedError):
            return np.asarray(np.bincount(segment_of)[tally.rows])
    width, offset = len(split.naming.keys), question.query.tables[split.naming.by.table].offset
    pairs = np.sort(answers * width + segment_of[ids - offset])
    wanted = places[tally.answers] * width + tally.rows
    return np.asarray(pairs.searchsorted(wanted, "right") - pairs.searchsorted(wanted, "left"))


def _taking_part(table: AnswerTable, exogenous: Exogenous, budget: Budget) -> tuple[Ints, Rows]:
    """The distinct pairs of an answer and a row that goes into it."""
    with suppress(Declined):
        sums = player_sums(table, Measure.of(table.query, table.shape), exogenous, budget)
        own, width = sums.players != ALWAYS, int(sums.players.max(initial=0)) + 1
        return np.divmod(distinct(sums.answers[own] * width + sums.players[own]), width)
    answers, rows = trace_answers(table, exogenous, budget), []
    for roots in zip(answers.presence, answers.games, strict=True):
        budget.check("counting the segments' rows")
        nodes = answers.formula.below(roots)
        rows.append(answers.formula.rows[nodes[answers.formula.kinds[nodes] == ROW]])
    numbers = np.repeat(np.arange(len(rows)), list(map(len, rows)))
    return numbers, np.concatenate([np.zeros(0, dtype=np.int64), *rows])


def _listed(question: WhyQuestion, budget: Budget) -> AbstractContextManager[AnswerTable]:
    return listed_answers(
        question.catalog, question.query, question.shape, None, budget, whole=True
    )


def _places(table: AnswerTable, explanation: Explanation) -> Ints:
    """Where each explained answer stands in the table; −1 if the query does not return it."""
    places = {repr(key): place for place, key in enumerate(table.listed.keys)}
    return np.array([places.get(repr(key), -1) for key in explanation.answers.keys], dtype=np.int64)
