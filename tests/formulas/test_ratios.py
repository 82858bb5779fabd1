"""Ratios of sums: the integral against the query itself, run on every subset of the rows."""

import numpy as np
import pandas as pd
import pytest

import asp_explain as ax
from asp_explain.circuits.quadrature import reciprocal_rule
from asp_explain.formulas.counting import ratios
from asp_explain.formulas.counting.methods import METHODS, count
from asp_explain.formulas.counting.problem import ScoreRequest
from asp_explain.formulas.formula import DIVIDE, SUM, TRUE, FormulaBuilder
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import only
from tests.seeds import seeds

SCORES = ("shapley", "banzhaf", "causal_effect")
QUERIES = [
    "SELECT sum(a) / sum(b) FROM t",
    "SELECT 100.0 * sum(a) / nullif(sum(b), 0) + 1 FROM t JOIN u USING (k)",
    "SELECT coalesce(avg(a), 7) FROM t JOIN u USING (k)",
    "SELECT avg(a * w) - avg(b * w) / 2 FROM t JOIN u ON t.k <= u.k",
    "SELECT CASE WHEN sum(b) = 0 THEN 0 ELSE count(a) / sum(b) END FROM t JOIN u USING (k)",
    "SELECT avg(coalesce(w, a)) FROM t LEFT JOIN u USING (k)",
    "SELECT max(a) / count(*) FROM t",
]


def scores_by(method, database, sql):
    with only(METHODS, method):
        result = database.why(sql, scores=SCORES, probability={"t": "p"})
    assert method in result.methods
    return result.to_frame().set_index(["table", "row"])[list(SCORES)]


@pytest.mark.parametrize("sql", QUERIES)
@pytest.mark.parametrize("seed", seeds(2))
def test_the_integral_agrees_with_enumeration(sql, seed):
    random = np.random.default_rng(seed)
    t = {
        "k": np.arange(9) % 3,
        "a": random.integers(-50, 900, 9) / 10,
        "b": random.permutation([0, 0, 0.001, 1, 1, 2.5, 7, 40, 9000]),
        "p": random.choice([0, 0.3, 0.9, 1], 9),
    }
    database = ax.Database(
        {"t": pd.DataFrame(t), "u": pd.DataFrame({"k": [0, 1, 2], "w": [1, 2, 5]})}
    )
    expected = scores_by("enumeration", database, sql)
    found = scores_by("integral", database, sql).reindex(expected.index, fill_value=0)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-10 * expected.abs().max(axis=None))


def segments(size, seed):
    """A ratio in which each leaf swaps one pair of sums for another."""
    random, builder = np.random.default_rng(seed), FormulaBuilder()
    leaves = builder.rows(np.arange(size))
    terms = np.concatenate([leaves, builder.negation(leaves), [TRUE]])[None]
    counts = random.integers(0, 40, terms.size) * (random.random(terms.size) < 0.7) / 4
    sums = [builder.add(SUM, terms, w) for w in (counts * random.normal(9, 5, terms.size), counts)]
    roots = builder.add(DIVIDE, np.column_stack(sums))
    return builder.build(), roots


@pytest.mark.parametrize("seed", seeds(3))
def test_absent_rows_and_constants_may_count_too(seed):
    request, found = ScoreRequest(SCORES[:2]), []
    for method in "integral", "enumeration":
        with only(METHODS, method):
            found.append(count(*segments(9, seed), request, Budget()).scores)
    for name in request.scores:
        np.testing.assert_allclose(found[0][name].value, found[1][name].value, atol=1e-11)


def test_the_adaptive_rule_agrees_with_the_exact_one(monkeypatch):
    def shapley():
        return count(*segments(600, 0), ScoreRequest(("shapley",)), Budget()).scores["shapley"]

    adaptive = shapley()
    monkeypatch.setattr(ratios, "_FIXED_RULE_ROWS", 600)
    assert not adaptive.weakest
    np.testing.assert_allclose(adaptive.value, shapley().value, rtol=0, atol=1e-12)


def test_a_sum_of_exponentials_gives_the_reciprocal():
    points, weights = reciprocal_rule(0.01, 1e7)
    divisors = np.geomspace(0.01, 1e7, 2000)
    assert np.abs(np.exp(-np.outer(divisors, points)) @ weights * divisors - 1).max() < 2e-12


def test_a_negative_denominator_is_left_to_other_methods():
    database = ax.Database({"t": pd.DataFrame({"a": range(9), "b": np.arange(9) - 2.5})})
    assert "enumeration" in database.why("SELECT sum(a) / sum(b) FROM t").methods


@pytest.mark.parametrize("keys", [3, 200])
def test_the_adaptive_rule_agrees_with_the_exact_one_over_a_join(keys, monkeypatch):
    random = np.random.default_rng(keys)
    t = pd.DataFrame({"k": random.integers(keys, size=120), "a": random.integers(1, 99, size=120)})
    database = ax.Database({"t": t, "u": pd.DataFrame({"k": range(keys)})})

    def shapley():
        result = database.why("SELECT sum(a * k) / sum(a) FROM t JOIN u USING (k)")
        assert "integral" in result.methods
        return result.to_frame().set_index(["table", "row"]).shapley

    exact = shapley()
    monkeypatch.setattr(ratios, "_FIXED_RULE_ROWS", 0)
    assert (shapley() - exact).abs().max() < 1e-10 * exact.abs().max()
