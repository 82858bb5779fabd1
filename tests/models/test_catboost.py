"""CatBoost's models, against their own predictions and their own SHAP values."""

import pickle
import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor, Pool
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator

import asp_explain as ax
from asp_explain.errors import Notice
from asp_explain.models.importers import catb, oblivious
from tests.models.zoo import WORDS, table
from tests.questions.shap.oracle import assert_matches, brute_force, coalitions, scores_of

pytestmark = pytest.mark.filterwarnings("error::asp_explain.errors.Notice")

COMBINED = {"cat_features": [*WORDS, "age"], "max_ctr_complexity": 4, "one_hot_max_size": 1}
#: The table's form, the number of classes, and the options.
MODELS = {
    "numbers": ("numeric", 2, {}),
    "gaps go right": ("numeric", 3, {"nan_mode": "Max"}),
    "regressor": ("text", 0, {"cat_features": WORDS, "max_ctr_complexity": 1}),
    "one-hot": ("text", 2, {"cat_features": WORDS, "one_hot_max_size": 9}),
    "combined": ("text", 2, COMBINED),
    "combined, of 3": ("text", 3, COMBINED),
    "depthwise": ("numeric", 3, {"grow_policy": "Depthwise"}),
    "leaf by leaf": ("numeric", 2, {"grow_policy": "Lossguide"}),
}


@cache
def fitted(name):
    form, classes, options = MODELS[name]
    data, labels = table(form, classes)
    kind = CatBoostClassifier if classes else CatBoostRegressor
    quiet = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
    return kind(iterations=25, depth=4, **quiet, **options).fit(data, labels), data


def raw(model, target):
    def output(frame):
        scores = model.predict(frame, prediction_type="RawFormulaVal")
        return scores[:, target] if scores.ndim == 2 else scores

    return output


@pytest.mark.parametrize("name", MODELS)
def test_scores_match_brute_force(name):
    model, data = fitted(name)
    result = ax.Explainer(model, data).shap(data)
    assert result.output == "raw" and result.methods != ["enumeration"]
    expected = brute_force(raw(model, result.targets[7]), data, data[7:8], "marginal")
    assert_matches(result, 7, expected)


@pytest.mark.parametrize("name", ["numbers", "one-hot", "regressor"])
def test_path_is_what_catboost_computes(name):
    model, data = fitted(name)
    pool = Pool(data, cat_features=model.get_cat_feature_indices())
    theirs = model.get_feature_importance(pool, type="ShapValues")
    result = ax.Explainer(model, data, distribution="path").shap(data)
    np.testing.assert_allclose(np.c_[result.values, result.base_values], theirs, atol=1e-9)


def test_path_follows_its_definition_in_trees_that_are_not_symmetric():
    """CatBoost's own values are no judge here, since they do not add up to its prediction."""
    model, data = fitted("leaf by leaf")
    entity, trees = data.dropna()[:1], catb._document(model)["trees"]

    def weight(node):
        return weight(node["left"]) + weight(node["right"]) if "split" in node else node["weight"]

    def expected(node, kept):
        if "split" not in node:
            return node["value"]
        name = data.columns[node["split"]["float_feature_index"]]
        if name in kept:
            goes_right = np.float32(entity[name].item()) > np.float32(node["split"]["border"])
            return expected(node["right" if goes_right else "left"], kept)
        left = weight(node["left"]) / weight(node) if weight(node) else 0.5
        return left * expected(node["left"], kept) + (1 - left) * expected(node["right"], kept)

    game = {kept: sum(expected(tree, kept) for tree in trees) for kept in coalitions(list(data))}
    result = ax.Explainer(model, data, distribution="path").shap(entity)
    assert_matches(result, 0, scores_of(game, list(data)))


def test_path_is_refused_on_combinations():
    model, data = fitted("combined")
    with pytest.raises(ax.UnsupportedError, match="combinations of features"):
        ax.Explainer(model, data, distribution="path").shap(data)


@pytest.mark.parametrize("suffix", ["cbm", "json", "pkl"])
@pytest.mark.parametrize("name", ["combined", "regressor", "gaps go right"])
def test_files_give_what_the_object_gives(name, suffix, tmp_path):
    model, data = fitted(name)
    path = tmp_path / f"model.{suffix}"
    if suffix == "pkl":
        path.write_bytes(pickle.dumps(model))
    else:
        model.save_model(str(path), format=suffix)
    data.to_csv(tmp_path / "data.csv", index=False)
    result = ax.Explainer(path, tmp_path / "data.csv", allow_pickle=True).shap(data)
    np.testing.assert_allclose(
        result.values, ax.Explainer(model, data).shap(data).values, atol=1e-9
    )


def test_plans_flip_the_model_at_its_own_threshold():
    model, data = fitted("combined")
    model = model.copy()
    model.set_probability_threshold(0.7)
    assert (model.predict(data) != (model.predict_proba(data)[:, 1] > 0.5)).any()
    entity = data.dropna()[:1]
    plans = ax.Explainer(model, data).counterfactuals(entity)
    assert model.predict(entity.assign(**plans.changes[0])) != model.predict(entity)


def test_too_many_combinations_make_a_black_box(monkeypatch):
    model, data = fitted("combined")
    monkeypatch.setattr(oblivious, "COMBINATION_LIMIT", 2)
    with pytest.warns(Notice, match='combinations of categories.*output="probability"'):
        result = ax.Explainer(model, data).shap(data[:1], "raw")
    assert_matches(result, 0, brute_force(raw(model, 1), data, data[:1], "marginal"))


def test_categories_in_another_spelling_get_a_notice():
    model, data = fitted("regressor")
    with pytest.warns(Notice, match="every category of `home`"):
        ax.Explainer(model, data.assign(home=data.home.str.upper()))
    with pytest.raises(ax.InputError, match="Give text or integers"):
        ax.Explainer(model, data.assign(home=pd.Timestamp("2020-01-01")))


def test_damaged_files_are_named(tmp_path):
    model, data = fitted("combined")
    binary, text = tmp_path / "model.cbm", tmp_path / "model.json"
    model.save_model(str(binary))
    binary.write_bytes(binary.read_bytes()[:-500])
    model.save_model(str(text), format="json")
    text.write_text(re.sub(r'"hash_stride":\s*\d+', '"hash_stride":2147483647', text.read_text()))
    for path in (binary, text):
        with pytest.raises(ax.InputError, match=f"{path.name}.*cannot be read"):
            ax.Explainer(path, data)


def test_a_wrapper_need_not_know_the_names_of_the_columns():
    model, data = fitted("one-hot")
    calibrated = CalibratedClassifierCV(FrozenEstimator(model)).fit(*table("text", 2))
    result = ax.Explainer(calibrated, data).shap(data[:2])
    assert (result.values == ax.Explainer(model, data).shap(data[:2]).values).all()
