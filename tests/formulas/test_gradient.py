from fractions import Fraction
from math import comb

import numpy as np
import pytest

from asp_explain.circuits.gates import AND, CHOICE, EITHER, NOT, OR, Gates
from asp_explain.circuits.gradient import integrate
from asp_explain.circuits.quadrature import banzhaf_rule, shapley_rule
from asp_explain.circuits.semivalues import Semivalue
from asp_explain.runtime.budget import Budget

# x0 ? (x1 or x2) : (x1 and x3, or not x1)
GATES = Gates.of(
    4, [(OR, [1, 2]), (AND, [1, 3]), (NOT, [1]), (EITHER, [5, 6]), (CHOICE, [0, 4, 7])], 8
)


def game(x):
    return bool(x & 6 if x & 1 else (x & 10) == 10 or not x & 2)


def semivalue(weights):
    return [
        sum(weights[s.bit_count()] * (game(s | 1 << i) - game(s)) for s in range(16) if ~s >> i & 1)
        for i in range(4)
    ]


@pytest.mark.parametrize(
    ("rule", "weights"),
    [
        (lambda exact: shapley_rule(4, exact), Semivalue.shapley(4).weights),
        (banzhaf_rule, Semivalue.banzhaf(4).weights),
    ],
)
def test_rules_give_their_semivalues(rule, weights):
    assert list(integrate(GATES, rule(True), Budget())) == semivalue(weights)
    assert integrate(GATES, rule(False), Budget()) == pytest.approx(semivalue(weights), abs=1e-14)


def test_any_weights_by_size():
    weights = [Fraction(3), Fraction(-1, 7), 0, Fraction(5, 2)]
    assert list(integrate(GATES, Semivalue.of(weights, 4).rule(), Budget())) == semivalue(weights)
    assert Semivalue.shapley(9).among(4) == Semivalue.shapley(4)


@pytest.mark.parametrize("players", [1, 2, 81, 82, 500, 20_000])
def test_the_float_rule_integrates_every_coalition_size(players):
    rule = shapley_rule(players)
    for size in {0, players // 3, players // 2, players - 1}:
        logarithm = size * np.log(rule.true) + (players - 1 - size) * np.log(rule.false)
        ways = comb(players - 1, size)
        shift = max(ways.bit_length() - 60, 0)
        logarithm += np.log(float(ways >> shift)) + shift * np.log(2)
        assert players * rule.weights @ np.exp(logarithm) == pytest.approx(1, rel=1e-10)
