"""Which method shares a change out among the segments, and which finds the fewest to reverse.

A formula from sums or from tracing is scored by the methods in `formulas/counting/methods.py`.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from asp_explain.arrays import Bools, Floats, Ints, Numbers
from asp_explain.errors import InputError, OutOfTime, UnsupportedError
from asp_explain.formulas.counting.games import (
    FEWEST_SAMPLES,
    PlayedGame,
    sampled_scores,
    table_scores,
)
from asp_explain.formulas.counting.methods import count
from asp_explain.formulas.counting.problem import SHAPLEY, ScoreRequest, Tally
from asp_explain.formulas.formula import Cone
from asp_explain.formulas.rationals import FLOAT_NOISE, as_fractions
from asp_explain.formulas.truth_table import TruthTable, all_worlds
from asp_explain.questions.compare import reversal
from asp_explain.questions.compare.confirmation import confirm_lineage, confirm_sums, own_values
from asp_explain.questions.compare.game import ChangeGame
from asp_explain.questions.compare.precision import Blur
from asp_explain.questions.compare.totals import Totals
from asp_explain.questions.compare.traced import TracedChange
from asp_explain.relational.provenance.rounding import float_order_notes
from asp_explain.relational.replay import ENUMERATED_PLAYERS, SAMPLED_PLAYERS
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined, Method
from asp_explain.scores import Scores

SAMPLED_RUNS = 4_000  # Of the query, unless that would give too few samples.
CHEAP_PLAYS = 2**ENUMERATED_PLAYERS  # For the fewest segments, where the query need not run.
REPLAYS = 500  # The same, where it must.


@dataclass(frozen=True)
class ShareProblem:
    game: ChangeGame
    totals: Totals | None  # If the value is a sum or a ratio of sums.
    request: ScoreRequest


@dataclass(frozen=True)
class Contributions:
    """The Shapley values, and the game in the form that their method left it."""

    tally: Tally  # A player that it lacks has 0.
    ends: Floats  # The value before and after.
    alone: Floats  # By side and segment.
    reached: Bools  # By player: whether the value reads any of its rows.
    play: reversal.PlayCoalitions
    effort: int  # How many more coalitions can be afforded.
    notes: tuple[str, ...] = ()  # How DuckDB's floats may differ from the values of `play`.


@dataclass(frozen=True)
class Attempt:
    """The first method that shares the change out settles the question."""

    shares: Contributions | None = None

    @property
    def settled(self) -> bool:
        return self.shares is not None


def _by_sums(problem: ShareProblem, _: Attempt, budget: Budget) -> Attempt:
    game, totals = problem.game, problem.totals
    if totals is None or not totals.is_additive:
        raise Declined
    if problem.request.fractions and np.any(np.array([totals.numerators, totals.denominators]) % 1):
        raise Declined  # Sums of floats are no exact fractions.

    def play(coalitions: Bools, _: Budget) -> Floats:
        return totals.play(coalitions)

    ends, notes = confirm_sums(game, play, totals.in_singles, budget)
    tally = _scored(totals.cone(), problem.request, budget)
    blur = Blur.of(game, np.abs(totals.numerators).sum(axis=1).max(), budget)
    if blur.spoils(tally):
        is_mended = not totals.is_ratio and not blur.hides_last_digit
        tally = blur.rounded(tally) if is_mended else _unless_replayable(game, blur, tally)
    alone = totals.alone()
    return Attempt(Contributions(tally, ends, alone, totals.reached, play, CHEAP_PLAYS, notes))


def _by_tracing(problem: ShareProblem, _: Attempt, budget: Budget) -> Attempt:
    try:
        traced = TracedChange.of(problem.game, budget)
        ends, notes = confirm_lineage(traced, budget)
        alone = own_values(traced, budget)
        tally = _scored(traced.cone, problem.request, budget)
    except (InputError, UnsupportedError) as error:  # Stacked rows meet that no coalition has.
        raise Declined(str(error)) from error
    blur = Blur.of(problem.game, max(np.abs(ends).max(), np.abs(alone).max(initial=0)), budget)
    if blur.spoils(tally):
        tally = _unless_replayable(problem.game, blur, tally)
    return Attempt(
        Contributions(tally, ends, alone, traced.reached, traced.play, CHEAP_PLAYS, notes)
    )


def _by_replay(problem: ShareProblem, _: Attempt, budget: Budget) -> Attempt:
    game, request = problem.game, problem.request
    players = np.flatnonzero(game.changed)
    if len(players) > SAMPLED_PLAYERS:
        raise Declined(
            f"Running the query again and again instead works for up to {SAMPLED_PLAYERS} "
            f"segments, and here are {len(players):,}. Choose a coarser `by`."
        )
    ends, alone = game.ends(budget).astype(float), game.play_each_alone(budget)
    replayed, everyone = _Replayed(game, players, budget), np.ones(game.size, dtype=bool)
    notes = float_order_notes(game.table.query.doubts)
    if len(players) <= ENUMERATED_PLAYERS:
        with suppress(OutOfTime):
            values = replace(replayed, budget=budget.share(0.7)).values()
            scores = table_scores(_gains(values, request.fractions), players, request, Budget())
            tally = Tally.of(players, scores, methods=("enumeration",))
            play = partial(_looked_up, values, players)
            return Attempt(Contributions(tally, ends, alone, everyone, play, CHEAP_PLAYS, notes))
    wanted = budget.samples or max(FEWEST_SAMPLES, SAMPLED_RUNS // (len(players) + 1))
    scores, cut_short = sampled_scores(replayed, players, request, wanted, False, budget)
    cut_short |= len(players) <= ENUMERATED_PLAYERS  # Enumeration ran out of time.
    tally = Tally.of(players, scores, cut_short, ("sampling",))
    return Attempt(Contributions(tally, ends, alone, everyone, game.play, REPLAYS, notes))


METHODS = (
    Method("segment sums", _by_sums),
    Method("tracing", _by_tracing),
    Method("replay", _by_replay),
)

REVERSAL_METHODS = (
    Method("sorting", reversal.by_sorting),
    Method("greedy", reversal.by_shares),
    Method("enumeration", reversal.by_enumeration),
    Method("clingo", reversal.by_clingo, uses_clingo=True),
)


def _scored(cone: Cone, request: ScoreRequest, budget: Budget) -> Tally:
    tally = count(cone.formula, np.array([cone.root]), request, budget)
    if not tally.unreached:
        return tally
    unknown = Scores.unknown(len(cone.rows), -np.inf, np.inf)
    return Tally.of(cone.rows, {SHAPLEY: unknown}, cut_short=True)


def _unless_replayable(game: ChangeGame, blur: Blur, tally: Tally) -> Tally:
    """Bounds for blurred contributions, if replay cannot give them with all their digits."""
    players = np.flatnonzero(game.changed)
    if len(players) <= ENUMERATED_PLAYERS:
        raise Declined("the value has too many digits for floats.")
    return blur.bounded(tally, players)


@dataclass(frozen=True)
class _Replayed:
    """The game of the players that changed, as the truth table and the sampler ask for it."""

    game: ChangeGame
    players: Ints
    budget: Budget

    def values(self) -> Numbers:
        """Of every coalition, in the order of a truth table."""
        return self._play(all_worlds(len(self.players)))

    def along(self, order: Ints) -> Floats:
        return self._play(np.argsort(order) < np.arange(len(order) + 1)[:, None]).astype(float)

    def gains(self, present: Bools) -> Floats:
        return PlayedGame(lambda coalition: self._play(coalition[None])[0]).gains(present)

    def _play(self, lines: Bools) -> Numbers:
        coalitions = np.ones((len(lines), self.game.size), dtype=bool)
        coalitions[:, self.players] = lines
        return self.game.play(coalitions, self.budget)


def _gains(values: Numbers, exact: bool) -> TruthTable:
    """Each value less the first, which is taken off before a float can drop any digits."""
    values = as_fractions(values, FLOAT_NOISE) if exact else values
    gains = (values - values[0]).astype(object if exact else float)
    return TruthTable(gains.reshape((2,) * (len(values).bit_length() - 1)))


def _looked_up(values: Numbers, players: Ints, coalitions: Bools, _: Budget) -> Numbers:
    cells = coalitions[:, players] @ 2 ** np.arange(len(players))[::-1]
    return np.asarray(values[cells])
