"""Labels that are compiled to decision diagrams."""

import math

import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import asp_explain as ax
from asp_explain.questions.shap.methods import METHODS
from asp_explain.runtime.methods import only
from tests.models.zoo import fitted
from tests.questions.shap.oracle import bits


@pytest.mark.parametrize(
    "name", ["shallow forest", "boosting of 3", "xgboost", "logistic", "categorical bayes"]
)
@pytest.mark.parametrize("weights", ["shapley", [0.5, 0, 0.25, 1]])
def test_compiled_labels_match_enumeration(name, weights):
    model, data = fitted(name)
    rows = data[:3].assign(debt=[1, 2, 3])
    expected = ax.Explainer(model, data).shap(rows, "label", weights=weights)
    with only(METHODS, "decision diagram"):
        result = ax.Explainer(model, data).shap(rows, "label", weights=weights)
    assert result.status == "exact"
    np.testing.assert_allclose(result.values, expected.values, atol=1e-12)
    np.testing.assert_allclose(result.base_values, expected.base_values, atol=1e-12)


def test_ties_that_hang_on_rounding_are_left_to_the_real_model():
    model, data = fitted("forest")
    with only(METHODS, "decision diagram", "sampling"):
        assert ax.Explainer(model, data).shap(data[:1], "label", samples=20).status == "sampled"


def test_a_forest_of_pure_leaves_is_exact_with_its_ties():
    data = bits(200, 8).drop_duplicates()
    model = RandomForestClassifier(4, random_state=0).fit(data, data.sum(axis=1) % 3)
    expected = ax.Explainer(model, data).shap(data[:9], "label")
    with only(METHODS, "decision diagram"):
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


def test_rules_over_many_features_are_compiled_rather_than_run():
    rules = "".join(f"label(1) :- val(f{n},1), val(f{n + 1},1). " for n in range(0, 16, 2))
    data = bits(30, 16)
    result = ax.Explainer(f"{rules} label(0) :- not label(1).", data).shap(data[:2])
    formula = " | ".join(f"f{n} & f{n + 1}" for n in range(0, 16, 2))
    expected = ax.Explainer(ax.Circuit.from_formula(formula), data).shap(data[:2])
    assert result.methods == ["decision diagram"]
    np.testing.assert_allclose(result.values, expected.values, atol=1e-12)
