"""The methods for sums over trees."""

import math

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import (
    RandomForestRegressor,
)
from sklearn.tree import DecisionTreeRegressor

import asp_explain as ax
from asp_explain.questions.shap.methods import METHODS
from asp_explain.questions.shap.trees import tables
from asp_explain.runtime.methods import only
from tests.models.zoo import fitted, raw
from tests.questions.shap.oracle import assert_matches, bits, brute_force, shapley_weights
from tests.seeds import seeds


@pytest.mark.parametrize("distribution", ["marginal", "background"])
@pytest.mark.parametrize("name", ["forest of 3", "lightgbm", "lightgbm, zero as missing"])
def test_the_kernels_on_many_rows(name, distribution):
    model, data = fitted(name)
    rows = data.sample(1100, replace=True, random_state=0)
    result = ax.Explainer(model, data[:30], distribution=distribution).shap(rows, target=1)
    for row in (0, 600, 1099):
        assert_matches(
            result, row, brute_force(raw(name, 1), data[:30], rows[row:][:1], distribution)
        )


@pytest.mark.parametrize("distribution", ["marginal", "background", "path"])
@pytest.mark.parametrize("depth", [40, 70])
def test_a_long_conjunction_is_shared_equally(depth, distribution):
    data = 1 - np.vstack([np.zeros(depth), np.eye(depth)])
    chain = DecisionTreeRegressor().fit(data, data.all(axis=1))
    result = ax.Explainer(chain, data, distribution=distribution).shap(data[:6], samples=200)
    assert result.values.sum(axis=1) + result.base_values == pytest.approx(np.eye(6)[0], abs=1e-12)
    assert (result.status == "exact") == (distribution != "background" or depth == 40)
    if distribution != "path" and result.status == "exact":
        assert result.values[0] == pytest.approx((1 - result.base_values[0]) / depth, abs=1e-13)


def test_weights_that_floats_cannot_integrate():
    data = 1 - np.vstack([np.zeros(30), np.eye(30)])
    chain = DecisionTreeRegressor().fit(data, data.all(axis=1))
    weights = np.eye(30)[15] / math.comb(29, 15)
    result = ax.Explainer(chain, data, distribution="uniform").shap(data[:1], weights=weights)
    assert result.values[0] == pytest.approx(2.0**-15, rel=1e-12)


def test_shapley_weights_given_by_hand_are_shap():
    model, data = fitted("boosting")
    explainer = ax.Explainer(model, data)
    by_hand = explainer.shap(data, weights=shapley_weights(4))
    np.testing.assert_allclose(by_hand.values, explainer.shap(data).values, atol=1e-13)


@pytest.mark.parametrize("seed", seeds(8))
@pytest.mark.parametrize("method", ["path tables", "tree levels", "tree walk"])
def test_each_method_matches_brute_force_on_random_trees(method, seed):
    random = np.random.default_rng(seed)
    data = pd.DataFrame(random.choice([0, 1, 2.5, np.nan], (40, 3)), columns=list("abc"))
    forest = RandomForestRegressor(3, max_depth=1 + seed % 8, random_state=seed)
    forest.fit(data, random.normal(size=40) * (random.random(40) < 0.6))
    rows = data[:40].assign(a=random.choice([-1, 0.5, 2.5], 40))
    with only(METHODS, method):
        result = ax.Explainer(forest, data[:9]).shap(rows)
    assert result.methods == [method]
    assert_matches(result, 37, brute_force(forest.predict, data[:9], rows[37:38], "marginal"))


@pytest.mark.parametrize("method", ["path tables", "tree levels", "tree walk"])
def test_trees_without_a_test_give_only_a_base_value(method):
    data = bits(5, 2)
    with only(METHODS, method):
        result = ax.Explainer(DecisionTreeRegressor().fit(data, [3] * 5), data).shap(data)
    assert not result.values.any() and (result.base_values == 3).all()


@pytest.mark.parametrize("entities", [1, 2, 700])
def test_tables_give_the_same_bits_in_numpy_and_compiled(entities):
    random = np.random.default_rng(0)
    slots, rows = np.sort(random.integers(3, size=500)), random.integers(9, size=500)
    decisions = random.integers(8, size=(9, entities), dtype=np.uint8)
    given = random.normal(size=(500, 8)), slots, rows, decisions
    plain, compiled = np.zeros((2, 3, entities))
    tables._look_up.plain(*given, plain)
    tables._look_up.compiled(*given, compiled)
    assert plain.all() and (plain == compiled).all()
