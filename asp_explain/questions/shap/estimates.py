"""Estimates from random orders of the features, along which the entity's values are put in."""

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from asp_explain.arrays import Array
from asp_explain.errors import LimitError, OutOfTime
from asp_explain.questions.shap.game import Attribution, ShapGame
from asp_explain.runtime.budget import Budget
from asp_explain.scores import Scores

SAMPLES = 2000
_CELLS = 2**21  # Of the entities in one batch.
_TRIES = 20_000  # Draws for one admissible entity.

#: From each feature's rank in some orders, an unbiased estimate of G for each order's prefixes.
Walk = Callable[[Array, np.random.Generator, Budget], Array]


def sample(game: ShapGame, walk: Walk, seen: Array, budget: Budget) -> Attribution:
    """Every entity gets the same random numbers, so its estimate does not depend on the others.

    A raw output has no known range. The outputs `seen` on the data widen the intervals by what a
    rare, extreme row could add.
    """
    features, wanted = len(game.model.space), budget.samples or SAMPLES
    random = np.random.default_rng(budget.seed)
    # In a random order, each coalition of k others comes first with chance 1 / (n · C(n−1, k)).
    weights = enumerate(game.weights.among(features).weights)
    scale = np.array([w * features * math.comb(features - 1, k) for k, w in weights], dtype=float)
    draws: list[Array] = []
    done, low, high = 0, seen.min(initial=math.inf), seen.max(initial=-math.inf)
    with suppress(OutOfTime):
        while done < wanted:
            count = min(max(7 * done, 16), max(_CELLS // features**2, 2), wanted - done)
            ranks = random.permuted(np.tile(np.arange(features), (count, 1)), axis=1)
            values = walk(ranks, random, budget)
            gains = np.take_along_axis(np.diff(values) * scale, ranks, axis=1)
            draws.append(np.column_stack([values[:, 0], gains]))
            done, low, high = done + count, min(low, values.min()), max(high, values.max())
    if not draws:
        return Attribution.unknown(np.zeros((1, features)))
    width = high - low if game.output == "raw" else 1.0
    spread = width * np.append(1, np.full(features, 2 * abs(scale).max()))
    table = np.concatenate(draws)
    mean = table.mean(axis=0)
    noise = Scores.from_moments(0 * mean, ((table - mean) ** 2).sum(axis=0), done, spread)
    scores = Scores(mean, mean + noise.low, mean + noise.high, noise.status, done)
    return Attribution(scores[None, 1:], scores[:1])


def by_drawing(
    game: ShapGame, entity: Array, ranks: Array, random: np.random.Generator, budget: Budget
) -> Array:
    """One draw serves all prefixes of an order. Where the rules reject it, others are tried."""
    count, features = ranks.shape
    inside = ranks[:, None, :] < np.arange(features + 1)[:, None]
    mixed = np.where(inside, entity, _draw(game, count, random)[:, None])
    rejected = ~game.admits(entity, mixed.reshape(-1, features), budget).reshape(count, -1)
    mixed[rejected] = _redrawn(game, entity, inside[rejected], random, budget)
    return game.outputs(mixed.reshape(-1, features), budget).reshape(count, features + 1)


def _redrawn(
    game: ShapGame, entity: Array, inside: Array, random: np.random.Generator, budget: Budget
) -> Array:
    """For each coalition, the first admissible one of many draws."""
    found, waiting, tries = np.empty(inside.shape), np.arange(len(inside)), 0
    while len(waiting):
        if tries > _TRIES:
            raise LimitError(
                f"admissible entities are too rare to sample: {tries:,} draws gave none. "
                "Loosen the rules, or do not condition."
            )
        each = int(np.clip(tries, 2, max(2**15 // len(waiting), 2)))
        drawn = _draw(game, len(waiting) * each, random).reshape(len(waiting), each, -1)
        mixed = np.where(inside[waiting, None], entity, drawn)
        admitted = game.admits(entity, mixed.reshape(-1, len(entity)), budget).reshape(-1, each)
        found[waiting] = mixed[np.arange(len(waiting)), admitted.argmax(axis=1)]
        waiting, tries = waiting[~admitted.any(axis=1)], tries + each
    return found


def _draw(game: ShapGame, count: int, random: np.random.Generator) -> Array:
    distribution = game.distribution
    if not distribution.independent:
        return distribution.rows[random.integers(len(distribution.rows), size=count)]
    columns = [random.choice(m.values, count, p=m.probabilities) for m in distribution.marginals]
    return np.column_stack(columns)


def by_agreeing(
    agree: Array, outputs: Array, ranks: Array, _: np.random.Generator, budget: Budget
) -> Array:
    """Under the empirical distribution, G itself: a row counts until it first disagrees."""
    count, features = ranks.shape
    values = np.empty((count, features + 1))
    for index, rank in enumerate(ranks):
        budget.check("sampling")
        leaves = np.where(agree, features, rank).min(axis=1)
        sums, rows = (
            np.bincount(leaves, by, features + 1)[::-1].cumsum() for by in (outputs, None)
        )
        values[index] = (sums / rows)[::-1]
    return values
