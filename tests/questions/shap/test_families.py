"""Every family of model against brute force on the library's own predictions."""

import pickle

import numpy as np
import pytest
import xgboost

import asp_explain as ax
from tests.models.zoo import MODELS, fitted, raw, tolerance
from tests.questions.shap.oracle import assert_matches, brute_force

pytestmark = pytest.mark.filterwarnings("error::asp_explain.errors.Notice")

CLASSIFIERS = [
    "tree",
    "forest",
    "boosting of 3",
    "xgboost",
    "lightgbm",
    "logistic",
    "categorical bayes",
]


@pytest.mark.parametrize("distribution", ["marginal", "background"])
@pytest.mark.parametrize("name", MODELS)
def test_raw_scores_match_brute_force(name, distribution):
    model, data = fitted(name)
    rows = data[:4] if distribution == "marginal" else data[4:8]
    result = ax.Explainer(model, data[:50], distribution=distribution).shap(rows)
    for row in (0, 3):
        output = raw(name, result.targets[row])
        expected = brute_force(output, data[:50], rows[row : row + 1], distribution)
        assert_matches(result, row, expected, tolerance(name))


@pytest.mark.parametrize(
    "name", ["tree", "xgboost, sparse", "lightgbm, zero as missing", "logistic"]
)
def test_uniform_covers_the_entitys_own_values(name):
    model, data = fitted(name)
    rows = data[:3].assign(debt=[0.05, 2.7, -9.0], age=[35, 30, 41])
    result = ax.Explainer(model, data, distribution="uniform").shap(rows, target=0)
    for row in range(3):
        expected = brute_force(raw(name, 0), data, rows[row : row + 1], "uniform")
        assert_matches(result, row, expected, tolerance(name))


@pytest.mark.parametrize("name", ["forest", "xgboost of 3", "ridge regressor"])
def test_a_given_product_distribution(name):
    model, data = fitted(name)
    given = {
        "debt": {0.07: 0.5, np.nan: 0.25, 3.0: 0.25},
        "home": {"rent": 0.9, "own": 0.1, "other": 0},
        "age": {41: 1},
        "job": {"fixed": 1 / 3, "part time": 2 / 3},
    }
    result = ax.Explainer(model, data, distribution=given).shap(data[:1])
    expected = brute_force(raw(name, result.targets[0]), data, data[:1], given)
    assert_matches(result, 0, expected, tolerance(name))
    assert result.distribution == "product"


@pytest.mark.parametrize("distribution", ["marginal", "background", "empirical"])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_labels_and_probabilities_match_brute_force(name, distribution):
    model, data = fitted(name)
    explainer = ax.Explainer(model, data[:40], distribution=distribution)
    outputs = {
        "label": lambda frame: model.predict(frame) == 0,
        "probability": lambda frame: model.predict_proba(frame)[:, 0],
    }
    for output, function in outputs.items():
        expected = brute_force(function, data[:40], data[5:6], distribution)
        assert_matches(explainer.shap(data[5:6], output, 0), 0, expected, tolerance(name))


@pytest.mark.parametrize("weights", ["banzhaf", [0.5, 0, 0.125, 2], [0, 0, 0, 1]])
@pytest.mark.parametrize("distribution", ["marginal", "background", "empirical"])
@pytest.mark.parametrize("name", ["forest of 3", "gaussian bayes"])
def test_other_semivalues_match_brute_force(name, distribution, weights):
    model, data = fitted(name)
    explainer = ax.Explainer(model, data[:30], distribution=distribution)
    by_size = [1 / 8] * 4 if weights == "banzhaf" else weights
    expected = brute_force(raw(name, 1), data[:30], data[2:3], distribution, by_size)
    for fractions in (False, True):
        result = explainer.shap(data[2:3], target=1, weights=weights, fractions=fractions)
        assert_matches(result, 0, expected)


@pytest.mark.parametrize("name", ["xgboost", "xgboost, missing=0", "xgboost, forest"])
def test_path_is_what_xgboost_computes(name):
    model, data = fitted(name)
    matrix = xgboost.DMatrix(data, missing=model.missing, enable_categorical=True)
    theirs = model.get_booster().predict(matrix, pred_contribs=True)
    result = ax.Explainer(model, distribution="path").shap(data)
    np.testing.assert_allclose(
        np.column_stack([result.values, result.base_values]), theirs, atol=1e-5
    )


@pytest.mark.parametrize("name", ["lightgbm", "lightgbm, zero as missing", "lightgbm regressor"])
def test_path_is_what_lightgbm_computes(name):
    model, data = fitted(name)
    result = ax.Explainer(model, data, distribution="path").shap(data)
    ours = np.column_stack([result.values, result.base_values])
    np.testing.assert_allclose(ours, model.predict(data, pred_contrib=True), atol=1e-9)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_prepared_explainer_survives_pickling(name):
    model, data = fitted(name)
    explainer = ax.Explainer(model, data)
    before = explainer.shap(data[:2], "probability")
    after = pickle.loads(pickle.dumps(explainer)).shap(data[:2], "probability")
    assert (before.values == after.values).all()
