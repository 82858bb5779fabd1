"""Games too large to enumerate: the kernels on many rows, compiled labels and estimates."""

import math
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeRegressor

import asp_explain as ax
from asp_explain.circuits.layers import Layers
from asp_explain.errors import Notice
from asp_explain.questions.shap import enumeration
from asp_explain.questions.shap import problem as general
from tests.models.zoo import fitted, raw
from tests.questions.shap.oracle import assert_matches, brute_force, shapley_weights


def bits(rows, features, seed=0):
    values = np.random.default_rng(seed).integers(2, size=(rows, features))
    return pd.DataFrame(values, columns=[f"f{index}" for index in range(features)])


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


@pytest.mark.parametrize(
    "name", ["shallow forest", "boosting of 3", "xgboost", "logistic", "categorical bayes"]
)
@pytest.mark.parametrize("weights", ["shapley", [0.5, 0, 0.25, 1]])
def test_compiled_labels_match_enumeration(name, weights, monkeypatch):
    model, data = fitted(name)
    rows = data[:3].assign(debt=[1, 2, 3])
    expected = ax.Explainer(model, data).shap(rows, "label", weights=weights)
    monkeypatch.setattr(general, "ENTITY_LIMIT", 0)
    monkeypatch.setattr(enumeration, "ENTITY_LIMIT", 0)
    result = ax.Explainer(model, data).shap(rows, "label", weights=weights)
    assert result.status == "exact"
    np.testing.assert_allclose(result.values, expected.values, atol=1e-12)
    np.testing.assert_allclose(result.base_values, expected.base_values, atol=1e-12)


def test_ties_that_hang_on_rounding_are_left_to_the_real_model(monkeypatch):
    model, data = fitted("forest")
    monkeypatch.setattr(general, "ENTITY_LIMIT", 0)
    assert ax.Explainer(model, data).shap(data[:1], "label", samples=20).status == "sampled"


def test_a_forest_of_pure_leaves_is_exact_with_its_ties(monkeypatch):
    data = bits(200, 8).drop_duplicates()
    model = RandomForestClassifier(4, random_state=0).fit(data, data.sum(axis=1) % 3)
    expected = ax.Explainer(model, data).shap(data[:9], "label")
    monkeypatch.setattr(general, "ENTITY_LIMIT", 0)
    result = ax.Explainer(model, data).shap(data[:9], "label")
    assert result.status == "exact" and len(set(result.targets)) == 3
    np.testing.assert_allclose(result.values, expected.values, atol=1e-12)


def test_a_majority_of_forty_is_exact_with_its_ties():
    data = bits(50, 40)
    model = LogisticRegression().fit(data, data.f0)
    model.coef_, model.intercept_ = np.ones((1, 40)), np.array([-20.0])
    explainer = ax.Explainer(model, data, distribution="uniform")
    result = explainer.shap(data[:1] * 0 + 1, "label", fractions=True)
    wins = sum(math.comb(40, k) for k in range(21, 41))
    assert result.status == "exact"
    assert set(result.values[0] * 40 * 2**40) == {2**40 - wins}


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        RandomForestClassifier(5, max_depth=3, random_state=0),
        GradientBoostingClassifier(n_estimators=30, max_depth=1, random_state=0),
    ],
)
def test_labels_on_many_features_are_exact_and_near_the_estimate(model):
    data = bits(400, 26)
    model.fit(data, data.sum(axis=1) + data.f0 > 13)
    exact = ax.Explainer(model, data).shap(data[:1], "label")
    estimate = ax.Explainer(model.predict, data).shap(data[:1])
    assert (exact.status, estimate.status) == ("exact", "sampled")
    assert ((estimate.low <= exact.values) & (exact.values <= estimate.high)).mean() > 0.9


@pytest.mark.parametrize("weights", ["shapley", "banzhaf"])
@pytest.mark.parametrize("distribution", ["marginal", "background", "empirical"])
@pytest.mark.parametrize("conditioned", [False, True])
def test_intervals_cover_the_truth(distribution, weights, conditioned, monkeypatch):
    data = bits(60, 5).query("f0 + f1 < 2")
    knowledge = ":- val(f0,1), val(f1,1)."
    explainer = ax.Explainer(lambda d: d.f0 + d.f1 * d.f2 + d.f3 > 1, data, knowledge, distribution)
    asked = {"X": data[:3], "weights": weights, "conditioned": conditioned}
    truth = explainer.shap(**asked).values
    for limit in ("ENTITY_LIMIT", "RULED_LIMIT", "_PLAYER_LIMIT"):
        monkeypatch.setattr(enumeration, limit, 0)
    explainer = ax.Explainer(lambda d: d.f0 + d.f1 * d.f2 + d.f3 > 1, data, knowledge, distribution)
    result = explainer.shap(**asked, samples=3000)
    assert result.status == "sampled"
    assert ((result.low <= truth) & (truth <= result.high)).mean() > 0.85
    assert abs(result.values - truth).max() < 0.04 and (result.high - result.low).max() < 0.08


def test_an_extreme_row_that_no_sample_meets_is_within_the_interval():
    data = bits(1000, 25).assign(f0=[0.5] * 999 + [1000.5])
    result = ax.Explainer(lambda frame: frame.f0, data).shap(data[:1], samples=20)
    assert result.values[0, 0] == 0 and result.low[0, 0] <= -1


def test_estimates_depend_on_the_seed_alone():
    data = bits(30, 25)
    explainer = ax.Explainer(lambda frame: frame.sum(axis=1) > 12, data)
    alone = explainer.shap(data[:9], samples=50).values
    with ThreadPoolExecutor(2) as pool:
        assert (explainer.shap(data[:9], samples=50, executor=pool).values == alone).all()
    assert (explainer.shap(data[5:9], samples=50, jobs=2).values == alone[5:]).all()
    assert (explainer.shap(data[:9], samples=50, seed=1).values != alone).any()


def test_a_network_that_does_not_compile_is_sampled(monkeypatch):
    def outgrow(*_):
        raise ax.LimitError("too large")

    monkeypatch.setattr(Layers, "compile", outgrow)
    network = ax.BinaryNetwork(weights=[np.ones((31, 1))], biases=[np.zeros(1)])
    with pytest.warns(Notice, match="too large to compile"):
        result = ax.Explainer(network).shap(np.ones((1, 31)))
    assert result.status == "sampled"
    assert ((result.low <= 0.5 / 31) & (result.high >= 0.5 / 31)).mean() > 0.9


def test_a_time_limit_keeps_what_is_known():
    def slow(frame):
        time.sleep(0.01)
        return frame.sum(axis=1) > 12

    data = bits(300, 25)
    result = ax.Explainer(slow, data).shap(data, time_limit=1)
    statuses = result.to_frame().shap_status
    assert (statuses.iloc[0], statuses.iloc[-1], result.stopped) == ("sampled", "unknown", True)
    assert "The time ran out" in str(result)
    result.verify()


def test_a_hurried_estimate_does_not_spoil_later_calls():
    def model(frame):
        time.sleep(delay * len(frame))
        return frame.sum(axis=1) > 7

    delay, data = 0, bits(20, 15)
    explainer = ax.Explainer(model, data)
    delay = 1e-4
    assert explainer.shap(data[:2], time_limit=0.5, samples=2).status != "exact"
    delay = 0
    assert explainer.shap(data[:2]).status == "exact"


def test_no_time_gives_no_numbers():
    model, data = fitted("forest")
    result = ax.Explainer(model, data).shap(data, time_limit=0)
    assert result.status == "unknown" and np.isnan(result.values).all()


def test_shapley_weights_given_by_hand_are_shap():
    model, data = fitted("boosting")
    explainer = ax.Explainer(model, data)
    by_hand = explainer.shap(data, weights=shapley_weights(4))
    np.testing.assert_allclose(by_hand.values, explainer.shap(data).values, atol=1e-13)
