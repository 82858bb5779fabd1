"""Counting scores of a game that is known only by its values: all of them, or a sample."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from asp_explain.arrays import Bools, Floats, Ints, Numbers, Rows
from asp_explain.formulas.counting.problem import SEMIVALUE, SHAPLEY, ScoreRequest
from asp_explain.formulas.hashing import mix
from asp_explain.formulas.sampling import Draw, Samples, sample
from asp_explain.formulas.truth_table import Play, TruthTable
from asp_explain.runtime.budget import Budget
from asp_explain.scores import Scores

FEWEST_SAMPLES = 30  # For the normal approximation.


def table_scores(
    table: TruthTable, rows: Rows, request: ScoreRequest, budget: Budget
) -> dict[str, Scores]:
    """The exact scores of the `rows` that the table's axes stand for."""

    def values(name: str) -> Numbers:
        if name == SHAPLEY:
            return table.shapley(budget)
        if name == SEMIVALUE:
            assert request.semivalue
            return table.semivalues(request.semivalue, budget)
        return table.effects(request.chances(name, rows, table.exact), budget)

    return {name: request.exact_scores(values(name)) for name in request.scores}


class Game(Protocol):
    """What sampling asks of a game."""

    def along(self, order: Ints) -> Floats:
        """The value with no player, and after each player of the order has joined."""

    def gains(self, present: Bools) -> Floats:
        """For each player, the value with it minus that without it, the others being as given."""


@dataclass(frozen=True)
class PlayedGame:
    """A game that is played afresh on each coalition."""

    play: Play

    def along(self, order: Ints) -> Floats:
        ranks = np.argsort(order)
        return np.array([self.play(ranks < size) for size in range(len(order) + 1)], dtype=float)

    def gains(self, present: Bools) -> Floats:
        players = np.arange(len(present))
        flipped = np.array([self.play(present ^ (players == one)) for one in players], dtype=float)
        return np.asarray(np.where(present, -1, 1) * (flipped - float(self.play(present))))


def random_orders(rows: Rows, seed: int) -> Iterator[Ints]:
    """Orders of the rows' positions. Two rows come in the same order whichever others there are."""
    random, keys = np.random.default_rng(seed), mix(rows.astype(np.int64))
    while True:
        yield np.argsort(mix(keys + random.integers(2**64, dtype=np.uint64)))


def contributions(name: str, game: Game, rows: Rows, request: ScoreRequest, seed: int) -> Draw:
    """Draws of every row's marginal contribution, whose means are the named score.

    For Shapley values a draw is an order of the rows, so its contributions add up to the whole.
    """
    random, chances = np.random.default_rng(seed), request.chances(name, rows)
    orders = random_orders(rows, seed)

    def draw(_: int) -> Samples:
        if name != SHAPLEY:
            return Samples.of(game.gains(random.random(len(rows)) < chances)[None])
        order, gains = next(orders), np.empty(len(rows))
        gains[order] = np.diff(game.along(order))
        return Samples.of(gains[None])

    return draw


def estimates(samples: Samples, wanted: int, boolean: bool, least_spread: float = 0) -> Scores:
    """Scores from sampled contributions. `least_spread` gives a width where no sample moved."""
    if samples.count < min(wanted, FEWEST_SAMPLES):
        limit = 1 if boolean else np.inf
        return Scores.unknown(len(samples.total), -limit, limit)
    seen = max(samples.highest, 0) - min(samples.lowest, 0)
    return samples.means(max(seen, 1 if boolean else least_spread))


def sampled_scores(
    game: Game, rows: Rows, request: ScoreRequest, wanted: int, boolean: bool, budget: Budget
) -> tuple[dict[str, Scores], bool]:
    """Estimates from `wanted` samples for each score, and whether the time cut them short."""
    scores, cut_short = {}, False
    for done, name in enumerate(request.scores):
        draw = contributions(name, game, rows, request, budget.seed)
        share = budget.share(1 / (len(request.scores) - done))
        samples = sample(draw, Samples.none(len(rows)), wanted, share)
        scores[name] = estimates(samples, wanted, boolean)
        cut_short |= samples.count < wanted
    return scores, cut_short
