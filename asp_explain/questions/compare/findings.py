"""From a `compare` question to what was found."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from asp_explain.arrays import Bools, Floats
from asp_explain.errors import InputError, OutOfTime, UnsupportedError
from asp_explain.formulas.counting.problem import SHAPLEY, ScoreRequest
from asp_explain.questions.compare.comparison import ComparisonProblem
from asp_explain.questions.compare.game import ChangeGame
from asp_explain.questions.compare.methods import (
    METHODS,
    REVERSAL_METHODS,
    Attempt,
    Contributions,
    ShareProblem,
)
from asp_explain.questions.compare.question import CompareQuestion
from asp_explain.questions.compare.reversal import (
    ROUNDING,
    Reversal,
    ReversalProblem,
    Target,
    program_facts,
)
from asp_explain.questions.compare.search import (
    IDENTIFIER,
    LEAST_EXCESS,
    Search,
    search_columns,
    segmentation,
)
from asp_explain.questions.compare.snapshots import require_same_values
from asp_explain.questions.compare.totals import Totals
from asp_explain.questions.why.methods import ROUNDED_PLAYERS
from asp_explain.relational.answers import AnswerList
from asp_explain.relational.segments import Segmentation
from asp_explain.relational.selection import Key
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined, distinct_names, for_engine, solve
from asp_explain.scores import Scores

_BREAKDOWNS = 3  # How many of the best ways to split the table are scored, if that is cheap.
_SEARCH_SHARE = 0.5  # Of the time.


@dataclass(frozen=True)
class Breakdown:
    """The change by one segmentation. Its lines have the largest share of the change first."""

    by: Segmentation
    ends: tuple[float, float]  # The value before and after.
    names: Sequence[Key]  # Of all players, by number.
    players: Sequence[int]  # Of each line.
    alone: Floats  # By side and line; NaN for a whole table.
    undefined: Bools  # Where that is a ratio without a denominator, which counts as 0.
    scores: Scores
    methods: tuple[str, ...]
    cut_short: bool
    notes: tuple[str, ...]

    @property
    def change(self) -> float:
        return self.ends[1] - self.ends[0]

    @property
    def segments(self) -> list[Key]:
        return [self.names[player] for player in self.players]


@dataclass(frozen=True)
class Fewest:
    """The fewest players of a breakdown to reverse."""

    reversal: Reversal
    program: Mapping[str, Any] | None = None  # The facts for `reversal_program`.
    methods: tuple[str, ...] = ()
    cut_short: bool = False


@dataclass(frozen=True)
class Change:
    """All but `breakdowns` and `search` is about the first breakdown, which is the best."""

    answer: AnswerList  # The one that is compared.
    breakdowns: Sequence[Breakdown]
    fewest: Fewest
    rate_and_mix: tuple[float, float] | None  # Of the value without any rounding.
    common_direction: int  # As `Totals` gives it.
    unrounded: bool  # Whether a rounding of the whole value is left out of the game.
    without_number: Sequence[int]  # The sides whose value is none, and only counts as 0.
    search: Search | None
    cut_short: bool

    @property
    def methods(self) -> tuple[str, ...]:
        return distinct_names(*(one.methods for one in self.breakdowns), self.fewest.methods)


def ask_compare(question: CompareQuestion, budget: Budget) -> Change:
    request = ScoreRequest((SHAPLEY,), question.fractions)
    with question.catalog.scratch() as scratch:
        comparison, search = ComparisonProblem.of(question, scratch, budget), None
        if question.by:
            first, others = question.by, list[Segmentation]()
        else:
            search = search_columns(comparison, budget, budget.share(_SEARCH_SHARE))
            first, *others = _best(search, comparison, budget)

        game = comparison.game(first, budget)
        bare = game.unrounded(budget) or game
        totals = _totals(bare, budget)
        is_additive = totals is not None and totals.is_additive
        players = np.count_nonzero(totals.reached if totals and is_additive else game.changed)
        if bare is not game and players <= ROUNDED_PLAYERS:
            problem = ShareProblem(game, None, request)
        else:
            problem = ShareProblem(bare, totals, request)
        require_same_values(question, comparison.differences, problem.game, budget)
        shares, best = _break_down(problem, first, budget)
        without_number = list(_without_number(game, best, budget))
        fewest = _fewest(question, problem, shares, best, budget)

        is_proved = all(one.is_harmless for one in comparison.differences)
        if problem.totals is None or not is_additive or not is_proved:
            others = []  # Further breakdowns would cost too much.
        breakdowns = [best, *_further(comparison, others, request, budget)]
    is_incomplete = len(breakdowns) <= len(others) or bool(search and search.cut_short)
    return Change(
        bare.table.listed,
        breakdowns,
        fewest,
        totals.rate_and_mix() if totals else None,
        totals.common_direction() if totals else 0,
        problem.game.is_unrounded,
        without_number,
        search,
        is_incomplete or fewest.cut_short or any(one.cut_short for one in breakdowns),
    )


def _without_number(game: ChangeGame, best: Breakdown, budget: Budget) -> Iterator[int]:
    for side, value in enumerate(best.ends):
        with suppress(InputError, OutOfTime):  # A query that fails on a side has a note of its own.
            if value == 0 and not game.has_number(side, budget):
                yield side


def _further(
    comparison: ComparisonProblem,
    splits: Sequence[Segmentation],
    request: ScoreRequest,
    budget: Budget,
) -> Iterator[Breakdown]:
    """As many as there is time for."""
    with suppress(OutOfTime):
        for by in splits:
            game = comparison.game(by, budget)
            game = game.unrounded(budget) or game
            _, breakdown = _break_down(
                ShareProblem(game, _totals(game, budget), request), by, budget
            )
            yield breakdown


def player_names(game: ChangeGame) -> list[Key]:
    return [*game.segments, *((f"(table {name})",) for name in game.others)]


def _best(search: Search, comparison: ComparisonProblem, budget: Budget) -> list[Segmentation]:
    """The best split, and others that show some concentration. An identifier is the last resort."""
    ranked = search.ranked[:_BREAKDOWNS]
    ranked = ranked[:1] + [one for one in ranked[1:] if search.tried[one].excess >= LEAST_EXCESS]
    identifiers = [(column,) for column, reason in search.skipped.items() if reason == IDENTIFIER]
    if not (ranked := ranked or list(identifiers[:1])):
        reasons = ", ".join(f"`{name}` ({why})" for name, why in list(search.skipped.items())[:8])
        raise InputError(
            f"no column of `{comparison.split}` splits it into segments: {reasons}. Name a "
            "column or an expression with `by`."
        )
    needed = {column for columns in ranked for column in columns}
    comparison.question.catalog.load(comparison.split, budget, needed)  # In one read.
    return [segmentation(comparison, columns, budget) for columns in ranked]


def _totals(game: ChangeGame, budget: Budget) -> Totals | None:
    with suppress(Declined):
        return Totals.of(game, budget)
    return None


def _break_down(
    problem: ShareProblem, by: Segmentation, budget: Budget
) -> tuple[Contributions, Breakdown]:
    solution = solve(METHODS, problem, Attempt(), budget)
    if (shares := solution.known.shares) is None:
        budget.check("sharing the change out")
        raise UnsupportedError(" ".join(solution.reasons).strip())
    game, tally = problem.game, shares.tally
    before, after = shares.ends.tolist()
    if not before.is_integer() and math.isclose(before, after, rel_tol=ROUNDING):
        before = after

    # After the tally's own scores comes a zero, for the players that it lacks.
    zero = Scores.exact(np.array([Fraction(0) if problem.request.fractions else 0.0]))
    places = np.full(game.size, len(tally.rows))
    places[tally.rows] = np.arange(len(tally.rows))
    scores = Scores.concatenate([tally.scores[SHAPLEY], zero])[places]

    listed = np.flatnonzero(shares.reached)
    along = np.nan_to_num(scores.value[listed].astype(float)) * np.copysign(1, after - before)
    players = listed[np.argsort(-along.astype(np.float32), kind="stable")]
    alone = np.pad(shares.alone, ((0, 0), (0, len(game.others))), constant_values=np.nan)
    undefined = np.zeros(alone.shape, dtype=bool)
    if problem.totals:
        undefined[:, : len(game.segments)] = problem.totals.lacks_denominator()
    return shares, Breakdown(
        by,
        (before, after),
        player_names(game),
        players.tolist(),
        alone[:, players],
        undefined[:, players],
        scores[players],
        distinct_names(solution.methods, tally.methods),
        tally.cut_short,
        shares.notes,
    )


def _fewest(
    question: CompareQuestion,
    shared: ShareProblem,
    shares: Contributions,
    best: Breakdown,
    budget: Budget,
) -> Fewest:
    game, totals = shared.game, shared.totals
    if not best.change:
        return Fewest(Reversal((), 0))
    if totals and (not totals.is_additive or (totals.denominators < 0).any()):
        totals = None
    candidates = np.array([one for one in best.players if game.changed[one]], dtype=np.int64)
    target = Target(*best.ends, question.share)
    problem = ReversalProblem(target, game.size, candidates, shares.play, totals, shares.effort)
    solution = solve(for_engine(REVERSAL_METHODS, question.engine), problem, Reversal(), budget)
    if question.engine == "clingo" and solution.declined and not budget.expired:
        reason = solution.reasons[0]
        raise UnsupportedError(f'{reason}, so there is no program. Use engine="auto".')
    facts = None
    with suppress(Declined, OutOfTime):
        facts = program_facts(problem, budget)
    cut_short = budget.expired and not solution.known.settled
    return Fewest(solution.known, facts, solution.methods, cut_short)
