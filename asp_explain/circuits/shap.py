"""SHAP and other semivalues of a circuit's features, under a product distribution.

Let each feature keep the entity's value e with probability t, and else be redrawn with its own
chance q. Then it is true with probability e + (1−t)(q − e), and its mean marginal contribution is
e − q times the circuit's derivative there. A semivalue is a weighted sum of that over some t.
"""

import math
from fractions import Fraction

import numpy as np

from asp_explain.arrays import Ints, Numbers
from asp_explain.circuits.expectation import degree, passes
from asp_explain.circuits.gates import Gates
from asp_explain.circuits.gradient import Evaluator
from asp_explain.circuits.quadrature import Rule, exact_rule, shapley_rule
from asp_explain.circuits.semivalues import Semivalue
from asp_explain.runtime.budget import Budget

_PACKED_BITS = 2**13


def shap(
    gates: Gates,
    entities: Ints,
    chances: Numbers,
    budget: Budget,
    weights: Semivalue | Rule | None = None,
) -> Numbers:
    """A Boolean circuit's scores by (entity, feature): fractions if `chances` are, else floats.

    `weights` picks another score than SHAP: a semivalue, or a rule of the same type of number as
    the chances, such as Banzhaf's. Raises `OutOfTime`.
    """
    players = max(degree(gates), 1)
    if isinstance(weights, Rule):
        return _integrate(gates, entities, chances, weights, budget)
    if weights is None and chances.dtype != object:
        travel = float(np.maximum(chances, 1 - chances).max(initial=0.5))
        return _integrate(gates, entities, chances, shapley_rule(players, travel=travel), budget)
    exact = np.array([Fraction(chance) for chance in chances], dtype=object)
    scores = _exactly(gates, entities, exact, _moments(weights, players), budget)
    return scores.astype(chances.dtype)


def interactions(
    gates: Gates,
    entities: Ints,
    chances: Numbers,
    budget: Budget,
    weights: Semivalue | Rule | None = None,
) -> Numbers:
    """The interaction index by (entity, feature, feature), with 0 on the diagonal.

    The circuit is linear in each variable. So a feature's interactions are e − q times the change
    in the others' scores, when it is fixed at 1 instead of at 0.
    """
    pairs = np.zeros((*entities.shape, gates.variables), dtype=chances.dtype)
    for feature in range(gates.variables):
        scores = []
        for bit in (0, 1):
            fixed_entities, fixed_chances = entities.copy(), chances.copy()
            fixed_entities[:, feature] = fixed_chances[feature] = bit
            scores.append(shap(gates, fixed_entities, fixed_chances, budget, weights))
        shift = entities[:, [feature]].astype(chances.dtype) - chances[feature]
        pairs[:, feature] = shift * (scores[1] - scores[0])
    return pairs


def _moments(semivalue: Semivalue | None, players: int) -> list[Fraction]:
    """What each (1−t)^k adds to a score. It is the derivative where k others must be absent."""
    moments = [Fraction(1, power + 1) for power in range(players)]
    if semivalue is not None:
        for power in reversed(range(min(players, len(semivalue.weights)))):
            semivalue = semivalue.among(power + 1)
            moments[power] = semivalue.weights[0]
    return moments


def _exactly(
    gates: Gates, entities: Ints, chances: Numbers, moments: list[Fraction], budget: Budget
) -> Numbers:
    """Put 1 − t = s times the chances' denominator: at a whole s, all numbers are quick integers.

    The derivatives are polynomials in s. Short ones are read off their value at one huge s, a
    coefficient from each group of its bits (Kronecker). Long ones are interpolated.
    """
    step = math.lcm(*(chance.denominator for chance in chances))
    moments = [moment / step**power for power, moment in enumerate(moments)]
    # Each variable's p and 1 − p have coefficients that add up to at most 1 + 2 step in size.
    bits = (gates.variables + 1) * (2 * step + 1).bit_length() + 1
    if bits * len(moments) > _PACKED_BITS:
        rule = exact_rule(moments)
        rule = Rule(1 - step * rule.true, step * rule.true, rule.weights, rule.scale)
        return _integrate(gates, entities, chances, rule, budget)
    huge, half = np.array([step << bits], dtype=object), 1 << (bits - 1)
    rule = Rule(1 - huge, huge, np.ones(1, dtype=object), step)
    packed, scores = _integrate(gates, entities, chances, rule, budget) // 1, 0
    for moment in moments:
        coefficients = (packed + half) % (2 * half) - half
        packed = (packed - coefficients) >> bits
        scores = scores + coefficients * (moment / step)
    return np.asarray(scores)


def _integrate(
    gates: Gates, entities: Ints, chances: Numbers, rule: Rule, budget: Budget
) -> Numbers:
    exact = chances.dtype == object
    # By (the entity's value, variable, point). Neither is a difference: both may be tiny.
    redrawn = np.outer(chances, rule.false), np.outer(1 - chances, rule.false)
    true = np.stack([redrawn[0], redrawn[0] + rule.true])
    false = np.stack([redrawn[1] + rule.true, redrawn[1]])
    if exact:
        true, false = map(np.vectorize(_simplest, otypes=[object]), (true, false))
    bits = entities.astype(np.intp)
    variables = np.arange(gates.variables)[:, None]
    totals = np.zeros(entities.shape, dtype=chances.dtype)
    gradient = Evaluator(gates)
    for part in passes(gates, len(bits) * len(rule.weights), exact):
        budget.check("computing SHAP")
        entity, point = np.divmod(np.arange(part.start, part.stop), len(rule.weights))
        cells = bits[entity].T, variables, point
        slopes = gradient(true[cells], false[cells])[1] * rule.weights[point]
        firsts = np.flatnonzero(np.diff(entity, prepend=-1))
        totals[entity[firsts]] += np.add.reduceat(slopes, firsts, axis=1).T
    return np.asarray(totals * rule.scale * (bits - chances))


def _simplest(number: Fraction) -> int | Fraction:
    return number.numerator if number.denominator == 1 else number
