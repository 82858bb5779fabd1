"""Worked examples, and cases that other tools get wrong."""

import itertools
from fractions import Fraction as F

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import asp_explain as ax
from tests.questions.shap.oracle import assert_matches, brute_force

WEATHER = pd.DataFrame(
    itertools.product(["sunny", "overcast", "rain"], ["high", "normal"], ["strong", "weak"]),
    columns=["outlook", "humidity", "wind"],
)
PLAY_RULES = """
label(yes) :- val(outlook,"overcast").
label(yes) :- val(outlook,"sunny"), val(humidity,"normal").
label(yes) :- val(outlook,"rain"), val(wind,"weak").
label(no) :- not label(yes).
"""
FORMULA = "(~x1 & ~x2 & ~x3) | (x1 & x2) | (x2 & x3)"


def play(days):
    sunny = (days.outlook == "sunny") & (days.humidity == "normal")
    return (days.outlook == "overcast") | sunny | (days.outlook == "rain") & (days.wind == "weak")


@pytest.mark.parametrize("model", [play, PLAY_RULES])
def test_play(model):
    day = {"wind": "weak", "outlook": "sunny", "humidity": "normal"}
    result = ax.Explainer(model, WEATHER, distribution="uniform").shap(day, fractions=True)
    assert result.values.tolist() == [[F(-1, 12), F(1, 3), F(1, 12)]]
    assert result.base_values.tolist() == [F(2, 3)]
    assert result.data.tolist() == [["sunny", "normal", "weak"]]
    assert (result.feature_names, result.output) == (list(WEATHER), "label")


def test_a_circuit_under_uniform_and_product_distributions():
    circuit = ax.Circuit.from_formula(FORMULA)
    uniform = ax.Explainer(circuit).shap([[1, 1, 1]], fractions=True)
    assert uniform.values.tolist() == [[F(1, 24), F(5, 12), F(1, 24)]]
    assert 2**3 * (1 - uniform.values.sum()) == circuit.count()
    chances = {"x1": 1 / 4, "x2": 2 / 3, "x3": 0.9}
    given = {name: {1: chance, 0: 1 - chance} for name, chance in chances.items()}
    product = ax.Explainer(circuit, distribution=given).shap([[1, 1, 1]], fractions=True)
    assert product.values.tolist() == [[F(1, 48), F(19, 60), F(1, 48)]]


@pytest.mark.parametrize("weights", ["shapley", "banzhaf", [1, 0, 0.25, 0.5]])
@pytest.mark.parametrize("distribution", ["uniform", "marginal", "background", "empirical"])
def test_circuits_and_networks_match_brute_force(distribution, weights):
    random = np.random.default_rng(5)
    data = pd.DataFrame(random.integers(2, size=(12, 4)), columns=["x1", "x2", "x3", "x4"])
    layers = [random.normal(size=(4, 3)), random.normal(size=(3, 1))]
    network = ax.BinaryNetwork(weights=layers, biases=[random.normal(size=3), np.zeros(1)])
    by_size = {"shapley": None, "banzhaf": [1 / 8] * 4}.get(str(weights), weights)
    for model, target in ((network, 1), (ax.Circuit.from_formula("x1 & ~x2 | x3 & x4 & x2"), 0)):
        expected = brute_force(
            lambda frame: model.predict(frame) == target,  # noqa: B023
            *(data, data[1:2], distribution, by_size),
        )
        assert abs(expected[0]).sum() > 0
        explainer = ax.Explainer(model, data, distribution=distribution)
        for fractions in (False, True):
            result = explainer.shap(data, target=target, weights=weights, fractions=fractions)
            assert_matches(result, 1, expected)
            assert isinstance(result.values[1, 0], F) == fractions


def test_a_stump_between_its_two_values():
    data = np.array([[0.1], [0.2]])
    stump = DecisionTreeClassifier().fit(data, [0, 1])
    assert stump.predict([[0.15]]) == [1]
    for distribution in ("marginal", "background", "path"):
        assert ax.Explainer(stump, data, None, distribution).shap([[0.15]]).values == [[0.5]]


def test_histogram_boosting_on_a_middle_category():
    data = np.tile([[0], [1], [2]], (50, 1))
    model = HistGradientBoostingClassifier(max_iter=10, categorical_features=[0])
    model.fit(data, data[:, 0] == 1)
    result = ax.Explainer(model, data).shap([[1]])
    assert result.values[0, 0] > 0
    assert result.values.sum() + result.base_values == pytest.approx(model.decision_function([[1]]))


def test_all_of_the_background_counts():
    data = pd.DataFrame({"x": [0] * 999 + [1]})
    for model in (DecisionTreeRegressor().fit(data, data.x), lambda frame: frame.x):
        explainer = ax.Explainer(model, data, distribution="background")
        assert explainer.shap(data[:1]).values == pytest.approx(np.array([[-0.001]]), abs=1e-15)
        assert explainer.shap(data[:1], fractions=True).values[0, 0] == F(-1, 1000)


def test_a_function_needs_only_a_distribution():
    given = {"a": {0: 0.5, 2: 0.5}, "kind": {"x": 0.25, "y": 0.75}}
    explainer = ax.Explainer(lambda frame: frame.a * 0.25 + (frame.kind == "x"), distribution=given)
    result = explainer.shap({"a": 2, "kind": "y"})
    assert (result.output, result.values.tolist()) == ("raw", [[0.25, -0.25]])
