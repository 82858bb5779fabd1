"""SHAP by its definition, on data frames, sharing no code with the product."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pandas as pd


def bits(rows, features, seed=0):
    values = np.random.default_rng(seed).integers(2, size=(rows, features))
    return pd.DataFrame(values, columns=[f"f{index}" for index in range(features)])


def coalitions(names):
    return [frozenset(c) for k in range(len(names) + 1) for c in itertools.combinations(names, k)]


def marginals(data, entity, distribution):
    """Feature → [(value, weight)]."""
    if isinstance(distribution, dict):
        return {name: list(distribution[name].items()) for name in data}
    if distribution == "marginal":
        counts = {name: data[name].value_counts(dropna=False) for name in data}
        return {name: [(v, n) for v, n in c.items() if n] for name, c in counts.items()}
    both = pd.concat([data, entity])
    return {name: [(value, 1) for value in both[name].unique()] for name in data}


def completions(data, entity, distribution):
    """Entities with their coalition's number and their weight."""
    own, lines = entity.to_dict("records")[0], []
    if distribution in ("background", "empirical"):
        rows = data.to_dict("records")
    else:
        options = marginals(data, entity, distribution)
    for number, inside in enumerate(coalitions(list(data))):
        if distribution == "background":
            lines += [(row | {name: own[name] for name in inside}, number, 1) for row in rows]
        elif distribution == "empirical":
            agreeing = [row for row in rows if all(same(row[n], own[n]) for n in inside)]
            lines += [(row, number, 1) for row in agreeing]
        else:
            choices = [[(own[name], 1)] if name in inside else options[name] for name in data]
            for choice in itertools.product(*choices):
                values, weights = zip(*choice, strict=True)
                lines.append((dict(zip(data, values, strict=True)), number, math.prod(weights)))
    entities, numbers, weights = zip(*lines, strict=True)
    return pd.DataFrame(entities).astype(data.dtypes), np.array(numbers), np.array(weights, float)


def same(one, other):
    return one == other or (pd.isna(one) and pd.isna(other))


def shapley_weights(count):
    return [Fraction(1, count * math.comb(count - 1, size)) for size in range(count)]


def expectations(output, data, entity, distribution, admits=None):
    """G of each coalition."""
    frame, numbers, masses = completions(data, entity, distribution)
    if admits:
        masses = masses * np.asarray(admits(frame))
    outputs = np.asarray(output(frame), dtype=float)
    means = np.bincount(numbers, masses * outputs) / np.bincount(numbers, masses)
    return dict(zip(coalitions(list(data)), means, strict=True))


def brute_force(output, data, entity, distribution, weights=None, admits=None):
    """The scores and the base value of a one-row frame."""
    return scores_of(expectations(output, data, entity, distribution, admits), list(data), weights)


def scores_of(game, names, weights=None):
    """The scores and the base value, from G of each coalition."""
    weights = weights or shapley_weights(len(names))
    scores = [
        sum(float(weights[len(s)]) * (game[s | {name}] - game[s]) for s in game if name not in s)
        for name in names
    ]
    return np.array(scores), game[frozenset()]


def brute_force_interactions(output, data, entity, distribution):
    """As Lundberg, Erion and Lee (2018) define them."""
    game, count = expectations(output, data, entity, distribution), data.shape[1]
    table = np.zeros((count, count))
    for (i, one), (j, other) in itertools.permutations(enumerate(data), 2):
        for s in coalitions([name for name in data if name not in (one, other)]):
            surplus = game[s | {one, other}] - game[s | {one}] - game[s | {other}] + game[s]
            orders = math.factorial(len(s)) * math.factorial(count - len(s) - 2)
            table[i, j] += surplus * orders / (2 * math.factorial(count - 1))
    return table + np.diag(brute_force(output, data, entity, distribution)[0] - table.sum(axis=1))


def assert_matches(result, row, expected, tolerance=1e-9):
    scores, base = expected
    assert result.status == "exact"
    np.testing.assert_allclose(result.values[row].astype(float), scores, rtol=0, atol=tolerance)
    assert abs(result.base_values[row] - base) <= tolerance
