"""Estimates from random orders of the features, along which the entity's values are put in."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator

from asp_explain.arrays import Bools, Entities, Floats, Ints
from asp_explain.errors import LimitError
from asp_explain.formulas.sampling import Samples, sample
from asp_explain.questions.shap.attribution import Attribution
from asp_explain.questions.shap.game import ShapGame
from asp_explain.runtime.budget import Budget

SAMPLES = 2000
_FIRST_BATCH, _BATCH_GROWTH = 16, 7  # Small at first, so that a short time limit gets an estimate.
_CELLS = 2**21  # Of the entities in one batch.
_TRIES = 20_000  # Draws for one admissible entity.
_REDRAWN_AT_ONCE = 2**15
_SEEN_ROWS = 100_000

#: From each feature's rank in some orders, an unbiased estimate of G for each order's prefixes.
Prefixes = Callable[[Ints, Generator, Budget], Floats]


class RandomOrders:
    """Every entity gets the same random numbers, so its estimate does not depend on the others.

    A raw output has no known range. Those seen on the data widen the intervals by what a rare,
    extreme row could add.
    """

    def __init__(self, game: ShapGame, budget: Budget) -> None:
        self._game, rows = game, game.distribution.rows
        if game.distribution.name != "empirical":
            rows = rows[: _SEEN_ROWS if game.output == "raw" else 0]
        self._seen = game.outputs(rows, budget)
        # In a random order, each coalition of k others comes first with chance 1 / (n · C(n−1, k)).
        count = len(game.model.space)
        weights = enumerate(game.weights.among(count).weights)
        self._scale = np.array([w * count * math.comb(count - 1, k) for k, w in weights], float)

    def __call__(self, entity: Floats, budget: Budget) -> Attribution:
        game = self._game
        if game.distribution.name != "empirical":
            return self._estimate(entity, partial(_by_drawing, game, entity), self._seen, budget)
        admitted = game.admits(entity, game.distribution.rows, budget)
        agree, outputs = game.distribution.agreement(entity)[admitted], self._seen[admitted]
        return self._estimate(entity, partial(_by_agreeing, agree, outputs), outputs, budget)

    def _estimate(
        self, entity: Floats, prefixes: Prefixes, seen: Floats, budget: Budget
    ) -> Attribution:
        features, wanted = len(entity), budget.samples or SAMPLES
        random = np.random.default_rng(budget.seed)
        extremes = [seen.min(), seen.max()] if len(seen) else []

        def draw(at_most: int) -> Samples:
            """G(∅), then each feature's weighted gain, along some more orders."""
            grown = max(_BATCH_GROWTH * (wanted - at_most), _FIRST_BATCH)
            count = min(grown, max(_CELLS // features**2, 2), at_most)
            ranks = random.permuted(np.tile(np.arange(features), (count, 1)), axis=1)
            values = prefixes(ranks, random, budget)
            extremes.extend([values.min(), values.max()])
            gains = np.take_along_axis(np.diff(values) * self._scale, ranks, axis=1)
            return Samples.of(np.column_stack([values[:, 0], gains]))

        samples = sample(draw, Samples.none(1 + features), wanted, budget)
        if not samples.count:
            return Attribution.unknown(entity[None], interactions=False)
        width = np.ptp(extremes) if self._game.output == "raw" else 1.0
        scores = samples.means(width * np.append(1, np.full(features, 2 * abs(self._scale).max())))
        return Attribution(scores[None, 1:], scores[:1])


def _by_drawing(
    game: ShapGame, entity: Floats, ranks: Ints, random: Generator, budget: Budget
) -> Floats:
    """One draw serves all prefixes of an order. Where the rules reject it, others are tried."""
    count, features = ranks.shape
    inside = ranks[:, None, :] < np.arange(features + 1)[:, None]
    mixed = np.where(inside, entity, _drawn(game, count, random)[:, None])
    rejected = ~game.admits(entity, mixed.reshape(-1, features), budget).reshape(count, -1)
    mixed[rejected] = _redrawn(game, entity, inside[rejected], random, budget)
    return game.outputs(mixed.reshape(-1, features), budget).reshape(count, features + 1)


def _redrawn(
    game: ShapGame, entity: Floats, inside: Bools, random: Generator, budget: Budget
) -> Entities:
    """For each coalition, the first admissible one of many draws."""
    found, waiting, tries = np.empty(inside.shape), np.arange(len(inside)), 0
    while len(waiting):
        if tries > _TRIES:
            raise LimitError(
                f"admissible entities are too rare to sample: {tries:,} draws gave none. "
                "Loosen the rules, or do not condition."
            )
        each = int(np.clip(tries, 2, max(_REDRAWN_AT_ONCE // len(waiting), 2)))
        drawn = _drawn(game, len(waiting) * each, random).reshape(len(waiting), each, -1)
        mixed = np.where(inside[waiting, None], entity, drawn)
        admitted = game.admits(entity, mixed.reshape(-1, len(entity)), budget).reshape(-1, each)
        found[waiting] = mixed[np.arange(len(waiting)), admitted.argmax(axis=1)]
        waiting, tries = waiting[~admitted.any(axis=1)], tries + each
    return found


def _drawn(game: ShapGame, count: int, random: Generator) -> Entities:
    distribution = game.distribution
    if not distribution.independent:
        return distribution.rows[random.integers(len(distribution.rows), size=count)]
    columns = [random.choice(m.values, count, p=m.probabilities) for m in distribution.marginals]
    return np.column_stack(columns)


def _by_agreeing(
    agree: Bools, outputs: Floats, ranks: Ints, _: Generator, budget: Budget
) -> Floats:
    """Under the empirical distribution, G itself: a row counts until it first disagrees."""
    count, features = ranks.shape
    values = np.empty((count, features + 1))
    for order, rank in enumerate(ranks):
        budget.check("sampling")
        longest_prefix = np.where(agree, features, rank).min(axis=1)
        sums = np.bincount(longest_prefix, outputs, features + 1)[::-1].cumsum()
        rows = np.bincount(longest_prefix, minlength=features + 1)[::-1].cumsum()
        values[order] = (sums / rows)[::-1]
    return values
