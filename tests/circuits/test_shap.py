import random
from fractions import Fraction as F

import numpy as np
import pytest

import asp_explain as ax
from asp_explain.circuits.quadrature import banzhaf_rule
from asp_explain.circuits.semivalues import Semivalue
from asp_explain.circuits.shap import shap
from asp_explain.runtime.budget import Budget
from tests.circuits import oracles


def scores(circuit, entities, chances, weights=None):
    return shap(circuit._gates, np.array(entities), np.array(chances), Budget(), weights)


def random_case(seed, most):
    rng = random.Random(seed)
    n = rng.randint(1, most)
    gates = oracles.random_circuit(rng, n)
    entities = [rng.choices([0, 1], k=n) for _ in range(2)]
    chances = [rng.choice([F(0), F(1), F(1, 2), F(2, 3), F(9, 10), F(1, 7)]) for _ in range(n)]
    return gates, ax.Circuit.from_gates(gates, n), entities, chances


@pytest.mark.parametrize("seed", range(40))
def test_semivalues_match_their_definition(seed, monkeypatch):
    if seed % 2:  # As for many features.
        monkeypatch.setattr("asp_explain.circuits.shap._PACKED_BITS", 0)
    gates, circuit, entities, chances = random_case(seed, 5)
    n, floats = len(chances), [float(chance) for chance in chances]
    own = random.Random(seed).choices([F(0), F(1, 3), F(5), F(-2, 7)], k=n)
    for weights, exact, rounded in [
        (oracles.shapley_weights(n), None, None),
        ([F(2, 2**n)] * n, banzhaf_rule(exact=True), banzhaf_rule()),
        (own, Semivalue.of(own, n), Semivalue.of(own, n)),
    ]:
        table = oracles.truth_table(gates, n)
        expected = [oracles.semivalues(table, entity, chances, weights) for entity in entities]
        assert scores(circuit, entities, chances, exact).tolist() == expected
        found = scores(circuit, entities, floats, rounded)
        assert found == pytest.approx(np.array(expected, dtype=float), abs=1e-13)


@pytest.mark.parametrize("seed", range(25))
def test_shap_matches_the_published_recurrence(seed):
    gates, circuit, entities, chances = random_case(seed, 12)
    expected = oracles.shap_by_recurrence(gates, entities[0], chances)
    assert scores(circuit, entities[:1], chances).tolist() == [expected]


@pytest.mark.parametrize("seed", range(20))
def test_uniform_shap_counts_the_models(seed):
    gates, circuit, entities, chances = random_case(seed, 7)
    n, table = len(chances), oracles.truth_table(gates, len(chances))
    for entity, row in zip(entities, scores(circuit, entities, [F(1, 2)] * n), strict=True):
        assert 2**n * (table[tuple(entity)] - sum(row)) == sum(table.values())


def test_parity_has_the_largest_coefficients():
    circuit = ax.Circuit.from_formula(" ^ ".join(f"x{i}" for i in range(1, 42)))
    assert scores(circuit, [[1] * 41], [F(0)] * 41).tolist() == [[F(1, 41)] * 41]


def test_a_wide_gate_keeps_its_smallest_scores():
    circuit = ax.Circuit.from_formula(" | ".join(f"x{i}" for i in range(1, 301)))
    ones, zeros = scores(circuit, [[1] * 300, [0] * 300], [0.5] * 300)
    assert ones == pytest.approx(np.full(300, 2.0**-300 / 300), rel=1e-9, abs=0)
    assert zeros == pytest.approx(np.full(300, -1 / 300), rel=1e-9)


@pytest.mark.parametrize("chance", [0.5, 0.4, 0.8])
def test_fewer_points_for_even_chances_keep_the_digits(chance):
    """Parity has the highest degree and the largest coefficients that so many features allow."""
    circuit = ax.Circuit.from_formula(" ^ ".join(f"x{i}" for i in range(1, 202)))
    each = 0.5 / 201  # The mean is 1/2 to 44 digits, and the features share the rest evenly.
    found = scores(circuit, [[1] * 201, [0] * 201], [chance] * 201)
    assert found == pytest.approx(np.outer([each, -each], np.ones(201)), rel=1e-12, abs=0)


def test_entities_split_across_passes_get_the_same_scores():
    circuit = ax.Circuit.from_formula("(x1 ^ x2 ^ x3) | x4 & x5 & ~x6")
    entities, chances = oracles.cube(6) * 3, [0.3] * 6
    singly = [scores(circuit, [entity], chances)[0] for entity in entities]
    assert scores(circuit, entities, chances) == pytest.approx(np.array(singly), abs=1e-15)
