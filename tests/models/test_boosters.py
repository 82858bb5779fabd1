"""Boosters' files that are damaged, or that do not say what their categories are."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import skops.io
from lightgbm import LGBMRegressor
from typer.testing import CliRunner

import asp_explain as ax
from asp_explain.cli.app import app
from asp_explain.verification import verify_file
from tests.models.zoo import encoded, fitted, lgbm, table, xgb


def outputs(result):
    return result.values.sum(axis=1) + result.base_values


def graded(grades, ordered=False):
    """A frame with a pandas category, and labels that depend on it."""
    random = np.random.default_rng(0)
    codes = random.integers(len(grades), size=200)
    data = pd.DataFrame({"flag": random.integers(2, size=200), "x": random.normal(size=200)})
    data["grade"] = pd.Categorical.from_codes(codes, grades, ordered)
    return data, (codes + data.x + data.flag > 2).astype(int)


def test_xgboost_without_its_categories_asks_for_them(tmp_path):
    data, labels = graded([1, 2, 3, 4])
    model = xgb(enable_categorical=True).fit(data, labels)
    document = json.loads(model.get_booster().save_raw("json"))
    del document["learner"]["gradient_booster"]["model"]["cats"]  # As version 3.0 wrote it.
    path, csv = tmp_path / "model.json", tmp_path / "data.csv"
    path.write_text(json.dumps(document | {"version": [3, 0, 0]}))
    data.to_csv(csv, index=False)
    with pytest.raises(ax.InputError, match="--categories 'grade="):
        ax.Explainer(path, csv)
    margin = model.predict(data, output_margin=True)
    for explainer in (
        ax.Explainer(path, data),
        ax.Explainer(path, csv, categories={"grade": [1, 2, 3, 4]}),
    ):
        assert outputs(explainer.shap(data)) == pytest.approx(margin, abs=1e-5)
    with pytest.raises(ax.InputError, match="`grade` has the value `4`"):
        ax.Explainer(path, csv, categories={"grade": [1, 2, 3]})
    arguments = ["shap", str(path), "--data", str(csv), "--row", "0", "--format", "json"]
    printed = CliRunner().invoke(app, [*arguments, "--categories", "grade=1, 2,3,4"]).stdout
    assert json.loads(printed)["entities"][0]["output"] == pytest.approx(margin[0])
    (tmp_path / "result.json").write_text(printed)
    assert "add up" in str(verify_file(tmp_path / "result.json"))


@pytest.mark.filterwarnings("ignore:the model was fitted without")
@pytest.mark.parametrize("unseen", ["Good", "worst"])  # Before and after the model's own.
def test_xgboost_is_given_no_category_that_it_was_not_fitted_on(unseen):
    data, labels = graded(["fair", "good", "poor"])
    model = xgb(enable_categorical=True).fit(data, labels)
    later = data.astype({"grade": object})
    later.loc[0, "grade"] = unseen
    with pytest.raises(ax.InputError, match=f"`grade` has the category `{unseen}`.*`good`"):
        ax.Explainer(model, later)


def test_xgboost_that_was_fitted_on_codes_needs_no_list():
    data, labels = graded([1, 2, 3, 4])
    data = data.astype({"grade": int})
    model = xgb(enable_categorical=True, feature_types=["q", "q", "c"]).fit(data, labels)
    margin = model.predict(data, output_margin=True)
    assert outputs(ax.Explainer(model, data).shap(data)) == pytest.approx(margin, abs=1e-5)


@pytest.mark.parametrize(
    "names",
    [
        ["égal", "ü", "abc", "öö"],
        ["Köln", "München", "Wien", "Zürich"],
        ["上海", "北京", "广州", "深圳"],
    ],
)
def test_xgboost_with_names_that_are_not_ascii(names, tmp_path):
    data, labels = graded(names)
    model = xgb(enable_categorical=True).fit(data, labels)
    model.save_model(tmp_path / "model.json")
    data.to_csv(tmp_path / "data.csv", index=False)
    margin = model.predict(data, output_margin=True)
    for sources in ((model, data), (tmp_path / "model.json", tmp_path / "data.csv")):
        assert outputs(ax.Explainer(*sources).shap(data)) == pytest.approx(margin, abs=1e-5)


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("grades", [[1, 2, 3, 4], [30, 10, 20], [0, 1, 2], ["b", "a", "c"]])
def test_lightgbm_finds_the_column_of_its_categories(grades, ordered, tmp_path):
    data, labels = graded(grades, ordered)
    model = lgbm().fit(data, labels, categorical_feature=["flag"] if ordered else "auto")
    model.booster_.save_model(tmp_path / "model.txt")
    data.to_csv(tmp_path / "data.csv", index=False)
    result = ax.Explainer(tmp_path / "model.txt", tmp_path / "data.csv").shap(data)
    assert outputs(result) == pytest.approx(model.predict(data, raw_score=True))


def test_lightgbm_asks_where_two_columns_could_have_the_categories():
    data, labels = graded([3, 1, 2, 0], ordered=True)
    data["flag"] *= 3
    model, plain = lgbm().fit(data, labels), data.astype({"grade": int})
    with pytest.raises(ax.InputError, match="does not say which columns"):
        ax.Explainer(model, plain)
    result = ax.Explainer(model, plain, categories={"grade": [3, 1, 2, 0]}).shap(plain)
    assert outputs(result) == pytest.approx(model.predict(data, raw_score=True))


def test_a_lightgbm_forest_averages_its_trees():
    data, labels = table("numeric", 0)
    model = lgbm(LGBMRegressor, boosting_type="rf", subsample=0.7, subsample_freq=1)
    model.fit(data, labels)
    for source in (model, model.booster_):
        assert outputs(ax.Explainer(source, data).shap(data)) == pytest.approx(model.predict(data))


def test_lightgbm_may_split_a_sparse_column_just_below_zero():
    data, _ = table("text")
    model = encoded(lgbm(), sparse_threshold=1).fit(data, data.debt < 0)
    assert "-1.0000000180025095e-35" in model[-1].booster_.model_to_string()
    margin = model.predict(data, raw_score=True)
    assert outputs(ax.Explainer(model, data).shap(data)) == pytest.approx(margin)


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("left_children", 999, "a child is out of range"),
        ("right_children", -1, "a child is out of range"),
        ("left_children", 0, "do not form a tree"),
        ("split_indices", 4, "feature is out of range"),
        ("categories_sizes", 10**6, "a set is out of range"),
    ],
)
def test_a_damaged_xgboost_tree_is_named(field, value, message, tmp_path):
    model, data = fitted("xgboost")
    document = json.loads(model.get_booster().save_raw("json"))
    document["learner"]["gradient_booster"]["model"]["trees"][0][field][0] = value
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(ax.InputError, match=f"model.json.*tree 0: .*{message}"):
        ax.Explainer(tmp_path / "model.json", data)


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (r"left_child=-?\d+", "left_child=0", "do not form a tree"),
        (r"right_child=-?\d+", "right_child=-99", "a child is out of range"),
        (r"split_feature=\d+", "split_feature=4", "feature is out of range"),
        (r"num_leaves=\d+", "num_leaves=99", "wrong length"),
        (r"(?s)(\[num_leaves).*", r"\1", "cut short"),
    ],
)
def test_a_damaged_lightgbm_file_is_named(pattern, replacement, message, tmp_path):
    model, data = fitted("lightgbm")
    text = re.sub(pattern, replacement, model.booster_.model_to_string(), count=1)
    (tmp_path / "model.txt").write_text(text)
    with pytest.raises(ax.InputError, match=f"model.txt.*{message}"):
        ax.Explainer(tmp_path / "model.txt", data)


def test_damaged_trees_inside_a_skops_file_are_refused(tmp_path):
    model, data = fitted("tree")
    damaged = skops.io.loads(skops.io.dumps(model), trusted=["sklearn.tree._tree.Tree"])
    damaged.tree_.children_left[0] = 10**6
    skops.io.dump(damaged, tmp_path / "model.skops")
    with pytest.raises(ax.InputError, match="damaged"):
        ax.Explainer(tmp_path / "model.skops", data)


def test_a_deeply_nested_distribution_is_refused(tmp_path):
    (tmp_path / "chances.json").write_text("[" * 10**5)
    with pytest.raises(ax.InputError, match=r"chances\.json.*too deep"):
        ax.Explainer(*fitted("tree"), distribution=tmp_path / "chances.json")


def squared_error(labels, scores):
    return scores - labels, np.ones(len(labels))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [
        xgb(tree_method="exact", gamma=2),
        xgb(booster="dart", rate_drop=0.5),
        xgb(booster="gblinear"),
        xgb(multi_strategy="multi_output_tree"),
        xgb(num_parallel_tree=2),
        lgbm(linear_tree=True),
        lgbm(min_split_gain=1e9),
        lgbm(objective="multiclassova"),
        lgbm(LGBMRegressor, objective=squared_error),
    ],
    ids=lambda model: type(model).__name__,
)
def test_unusual_but_sound_files_pass_the_check(model, tmp_path):
    data, labels = table("complete", 3)
    model.fit(data, labels)
    is_lightgbm = hasattr(model, "booster_")
    for name in ["model.txt"] if is_lightgbm else ["model.json", "model.ubj"]:
        (model.booster_ if is_lightgbm else model).save_model(tmp_path / name)
        opened = ax.Explainer(tmp_path / name, data)._model
        assert opened.predict(opened.space.encode(data)) == pytest.approx(model.predict(data))
