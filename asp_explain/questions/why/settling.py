"""Let DuckDB settle every close call of some small lineages.

Floats and exact arithmetic agree on all other subsets, so this gives the games that replay would
give, with a small part of its runs.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Self

import numpy as np

from asp_explain.arrays import Bools, Floats, Ints, Rows
from asp_explain.errors import OutOfTime
from asp_explain.formulas.close_calls import Steps, are_close, side_by_side
from asp_explain.formulas.counting.games import FEWEST_SAMPLES
from asp_explain.formulas.walker import on_all_worlds
from asp_explain.questions.why.cancellation import BLURRING_RATIO
from asp_explain.questions.why.explanation import Explanation
from asp_explain.questions.why.played import score_played
from asp_explain.questions.why.problem import WhyProblem
from asp_explain.questions.why.sampler import Playable
from asp_explain.relational.answers import AnswerList, Answers
from asp_explain.relational.provenance.rounding import AT_BOUNDS, float_order_notes
from asp_explain.relational.replay import ReplayedGame
from asp_explain.runtime.budget import Budget

_TIME_SHARE = 0.4
_MOST_ANSWERS = 1_000
_TABULATED_VALUES = 2**23
_RUNS = 2_500
_READ_ROWS = 20_000_000  # In all runs together.
_LISTED_ROWS = 200_000  # Likewise, of the players that their SQL names.
_CHECKED_WORLDS = 8  # Beside none, all and the close calls.


@dataclass
class _Table:
    """One answer on every subset of its rows. A line is a subset's place in `all_worlds`."""

    rows: Rows
    holds: Bools
    values: Floats
    is_close: Bools
    asked: Ints  # The lines that DuckDB runs: the close calls, and a few others as a spot check.

    @classmethod
    def of(cls, own: Answers, steps: Steps, budget: Budget) -> Self:
        roots = np.concatenate([own.presence, own.games, steps.operands])
        values = on_all_worlds(own.formula, roots, budget)
        is_close = steps.meet_bounds(values[:, 2:])
        drawn = np.random.default_rng(budget.seed).integers(len(values), size=_CHECKED_WORLDS)
        asked = np.union1d(np.flatnonzero(is_close), [0, len(values) - 1, *drawn])
        rows = own.formula.rows[own.formula.leaves]
        return cls(rows, values[:, 0] != 0, values[:, 1].copy(), is_close, asked)

    @property
    def _bits(self) -> Ints:
        return 1 << np.arange(len(self.rows))[::-1]

    @property
    def is_blurred(self) -> bool:
        """Whether the last bit of a value would show in the scores."""
        return bool(np.abs(self.values).max() > BLURRING_RATIO * max(1, float(np.ptp(self.values))))

    def asked_worlds(self) -> list[Rows]:
        return [self.rows[present] for present in self.asked[:, None] & self._bits != 0]

    def correct(self, holds: Bools, values: Floats | None) -> bool:
        """Take DuckDB's outcomes on the asked lines; whether it differs only on close calls."""
        agree = holds == self.holds[self.asked]
        self.holds[self.asked] = holds
        if values is not None:
            agree &= are_close(self.values[self.asked], values)
            self.values[self.asked] = values
        return bool((agree | self.is_close[self.asked]).all())

    def play(self, worlds: Bools, _: Budget) -> tuple[Bools, Floats]:
        lines = worlds @ self._bits
        return self.holds[lines, None], self.values[lines, None]


@dataclass(frozen=True)
class Settled:
    """Each answer's game, with DuckDB's outcomes on its close calls."""

    answers: AnswerList
    playables: list[Playable]

    def scored(self, problem: WhyProblem, budget: Budget) -> Explanation:
        explanation = score_played(self.answers, self.playables, problem.wanted, budget)
        methods = ("replay of close calls", *explanation.tally.methods)
        notes = float_order_notes(problem.query.doubts)
        return replace(explanation, tally=replace(explanation.tally, methods=methods), notes=notes)


def can_settle(problem: WhyProblem) -> bool:
    """A plan's order of adding may change with rows that are no part of an answer."""
    question, doubts = problem.question, problem.query.doubts
    needs_lineage = question.possible or question.cascade or question.scoring.accuracy
    return not (needs_lineage or problem.query.reorders) and bool(doubts) and {*doubts} <= AT_BOUNDS


def settle(answers: Answers, game: ReplayedGame, valued: bool, budget: Budget) -> Settled | None:
    """None if that takes too many runs, or too much of a time limit."""
    with suppress(OutOfTime):
        return _settled(answers, game, valued, budget.share(_TIME_SHARE))
    return None


def _settled(answers: Answers, game: ReplayedGame, valued: bool, budget: Budget) -> Settled | None:
    """None also if DuckDB differs on a subset that is no close call."""
    if not (tables := _tabulated(answers, budget)):
        return None
    worlds, runs = _runs(tables)
    is_affordable = len(worlds) <= min(_RUNS, _READ_ROWS // (game.scanned_rows + 1))
    if not is_affordable or sum(map(len, worlds)) > _LISTED_ROWS:
        return None
    outcomes = game.play(worlds, budget)
    if outcomes.failed.any():
        return None
    for answer, (table, own) in enumerate(zip(tables, runs, strict=True)):
        values = outcomes.values[own, answer].astype(float) if valued else None
        if not table.correct(outcomes.holds[own, answer], values) or table.is_blurred:
            return None
    playables = [
        Playable(np.array([answer]), table.rows, table.play, FEWEST_SAMPLES, enumerable=True)
        for answer, table in enumerate(tables)
    ]
    return Settled(game.table.listed, playables)


def _tabulated(answers: Answers, budget: Budget) -> list[_Table]:
    """A table for each answer, or no table if they would be too large."""
    if len(answers.keys) > _MOST_ANSWERS:
        return []
    tables, room = [], _TABULATED_VALUES
    for answer in range(len(answers.keys)):
        own = answers.only([answer]).trimmed()
        steps = Steps(own.formula)
        if (room := room - ((2 + len(steps.operands)) << len(own.formula.leaves))) < 0:
            return []
        tables.append(_Table.of(own, steps, budget))
        if len(tables[-1].asked) > _RUNS:
            return []
    return tables


def _runs(tables: list[_Table]) -> tuple[list[Rows], list[Ints]]:
    """The sub-instances to run, and for each table the runs that have its asked lines.

    Answers with no row in common share their runs.
    """
    asked = [table.asked_worlds() for table in tables]
    rows = np.concatenate([table.rows for table in tables])
    if len(np.unique(rows)) == len(rows):
        return side_by_side(asked), [np.arange(len(own)) for own in asked]
    distinct = {world.tobytes(): world for world in chain(*asked)}
    numbers = {key: run for run, key in enumerate(distinct)}
    runs = [np.array([numbers[world.tobytes()] for world in own]) for own in asked]
    return list(distinct.values()), runs
