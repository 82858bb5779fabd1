"""What only a part of a model knows: its columns, its categories, and that it has changed."""

import copy
import json

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    BaggingClassifier,
    GradientBoostingClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.naive_bayes import CategoricalNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import asp_explain as ax

pytestmark = pytest.mark.filterwarnings("ignore::asp_explain.errors.Notice")

DATA = pd.DataFrame({"region": [1, 2, 9] * 20, "my age": [20, 30] * 30})
OLDER = (DATA["my age"] > 25).astype(int)


def catboost(**options):
    return CatBoostClassifier(2, 1, verbose=0, allow_writing_files=False, thread_count=1, **options)


def lightgbm():
    return LGBMClassifier(n_estimators=2, min_child_samples=2, verbose=-1, n_jobs=1)


def xgboost(**options):
    return XGBClassifier(n_estimators=2, n_jobs=1, **options)


class Step(TransformerMixin, BaseEstimator):
    def __init__(self, function):
        self.function = function

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return self.function(X)


def assert_age_decides(model, data):
    scores = ax.Explainer(model, data).shap(data[:1], output="label")
    found = dict(zip(scores.feature_names, scores.values[0], strict=True))
    assert found == pytest.approx({"region": 0, "my age": -0.5})


@pytest.mark.parametrize(
    ("function", "fitted_on"),
    [
        (lambda rows: rows[["my age"]], DATA),
        (lambda rows: pd.DataFrame(rows).reindex(columns=["my age"], fill_value=0), DATA),
        (lambda rows: rows[:, 1:], DATA.to_numpy()),
        (np.sqrt, DATA.to_numpy()),
    ],
)
def test_a_first_step_of_ones_own_gets_what_it_was_fitted_on(function, fitted_on):
    model = make_pipeline(Step(function), DecisionTreeClassifier()).fit(fitted_on, OLDER)
    assert_age_decides(model, DATA)


def test_an_array_does_not_hide_the_order_of_columns_from_a_model():
    model = make_pipeline(Step(np.sqrt), DecisionTreeClassifier()).fit(DATA, OLDER)
    with pytest.raises(ax.InputError, match="feature names"):
        assert_age_decides(model, DATA.iloc[:, ::-1])


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline("passthrough", StandardScaler(), DecisionTreeClassifier()),
        VotingClassifier([("one", catboost())], voting="soft"),
        VotingClassifier([("one", DecisionTreeClassifier()), ("other", lightgbm())], voting="soft"),
    ],
)
def test_columns_match_the_names_that_a_part_knows(model):
    assert_age_decides(model.fit(DATA, OLDER), DATA.iloc[:, ::-1])


@pytest.mark.parametrize(
    ("last", "options", "dtype", "as_function"),
    [
        ([lightgbm()], {"lgbmclassifier__categorical_feature": [0]}, int, False),
        ([xgboost(enable_categorical=True, feature_types=["c", "q"])], {}, int, False),
        ([catboost(cat_features=[0])], {}, int, False),
        (
            [make_column_transformer((OneHotEncoder(), [0])), DecisionTreeClassifier()],
            {},
            object,
            True,
        ),
    ],
)
def test_integers_stay_categories_in_a_black_box(last, options, dtype, as_function):
    data = DATA.astype({"region": dtype})
    model = make_pipeline(FunctionTransformer(pd.DataFrame.to_numpy), *last)
    model.fit(data, data.region == 2, **options)
    explainer = ax.Explainer(model.predict if as_function else model, data)
    assert [one.categorical for one in explainer._model.space.features] == [True, False]


@pytest.mark.parametrize(
    ("make", "change"),
    [
        (xgboost, lambda model, _: model.get_booster().set_attr(best_iteration="0")),
        (xgboost, lambda model, other: model.get_booster().load_model(other)),
        (lightgbm, lambda model, _: setattr(model.booster_, "best_iteration", 1)),
    ],
)
def test_a_change_inside_a_booster_shows_and_a_setting_does_not(make, change):
    model = make().fit(DATA, OLDER)
    explainer = ax.Explainer(model, DATA)
    model.set_params(device="cpu", importance_type="gain", random_state=1)
    assert explainer.shap(DATA[:1]).status == "exact"
    change(model, xgboost().fit(DATA, 1 - OLDER).get_booster().save_raw())
    with pytest.raises(ax.InputError, match="Make a new Explainer"):
        explainer.shap(DATA[:1])


@pytest.mark.parametrize(
    "model",
    [
        BaggingClassifier(CategoricalNB(min_categories=31), 3, random_state=0),
        VotingClassifier([("bayes", CategoricalNB())]),
    ],
    ids=lambda model: type(model).__name__,
)
def test_categorical_naive_bayes_has_categories_inside_an_ensemble(model):
    explainer = ax.Explainer(model.fit(DATA, DATA.region == 9), DATA)
    plans = explainer.counterfactuals(DATA.iloc[0], cost="distance")
    assert (plans.changes, plans.to_frame().cost.tolist()) == ([{"region": 9}], [1])


@pytest.mark.parametrize("regions", [[9, 1, 2], ["z", "01", "b"]])
@pytest.mark.parametrize("booster", [lightgbm(), xgboost(enable_categorical=True)], ids=["l", "x"])
def test_a_black_box_gets_its_pandas_categories_from_a_csv_file(booster, regions, tmp_path):
    data = DATA.assign(region=pd.Categorical(regions * 20, categories=regions))
    model = VotingClassifier([("only", booster.set_params(learning_rate=1))])
    model.fit(data, data.region == regions[0])
    data.to_csv(tmp_path / "data.csv", index=False)
    for source in (model, model.predict):
        scores = ax.Explainer(source, tmp_path / "data.csv").shap(data[:1])
        assert scores.values[0] == pytest.approx([2 / 3, 0])


def test_a_step_that_makes_the_categories_gets_the_plain_column():
    step = Step(lambda rows: rows.assign(region=(rows.region + 0).astype("category")))
    assert_age_decides(make_pipeline(step, lightgbm()).fit(DATA, OLDER), DATA)


@pytest.mark.parametrize(
    ("booster", "raw"),
    [(xgboost(), {"output_margin": True}), (catboost(), {"prediction_type": "RawFormulaVal"})],
    ids=["xgboost", "catboost"],
)
def test_a_margin_is_in_log_odds_behind_any_step(booster, raw):
    model = make_pipeline(Step(abs), booster).fit(DATA, OLDER)
    reached = booster.predict(DATA[1:2], **raw)[0]
    explainer = ax.Explainer(model, DATA)
    assert explainer.counterfactuals(DATA.iloc[0], margin=0.9 * reached).changes == [{"my age": 30}]
    assert explainer.counterfactuals(DATA.iloc[0], margin=1.1 * reached).changes == []


def test_lightgbm_may_stop_a_prediction_early():
    early = {"pred_early_stop": True, "pred_early_stop_freq": 1, "pred_early_stop_margin": 0.1}
    model = lightgbm().set_params(**early).fit(DATA, OLDER)
    scores = ax.Explainer(model, DATA).shap(DATA[:1], output="raw")
    assert scores.values.sum() == pytest.approx(model.predict(DATA[:1], raw_score=True)[0])


def test_the_pipeline_of_imbalanced_learn_is_opened_without_its_samplers():
    class Sampler(BaseEstimator):
        feature_names_in_ = DATA.columns.to_numpy()

    class Resampling(Pipeline):
        __module__ = "imblearn.pipeline"

        def predict(self, X):
            return self.steps[-1][1].predict(X)

    model = Resampling([("sampler", Sampler()), ("trees", xgboost().fit(DATA, OLDER))])
    assert ax.Explainer(model, DATA).shap(DATA[:1]).output == "raw"


def raise_threshold(tree):
    tree.tree_.threshold[0] += 10


def swap_classes(tree):
    tree.tree_.value[:] = tree.tree_.value[..., ::-1].copy()


def assign_predict_proba(tree):
    tree.predict_proba = lambda rows, **_: np.full((len(rows), 2), 0.5)


def reload_with_other_leaf(model):
    saved = json.loads(model.get_booster().save_raw("json"))
    tree = saved["learner"]["gradient_booster"]["model"]["trees"][0]
    tree["split_conditions"][1 + tree["default_left"][0]] += 1  # No missing value reaches it.
    model.get_booster().load_model(bytearray(json.dumps(saved), "ascii"))


@pytest.mark.parametrize(
    ("model", "edit"),
    [
        (DecisionTreeClassifier(), swap_classes),
        (RandomForestClassifier(2, max_features=None), lambda m: raise_threshold(m[1])),
        (RandomForestClassifier(2), lambda m: assign_predict_proba(m[1])),
        (GradientBoostingClassifier(n_estimators=2), lambda m: raise_threshold(m[1][0])),
        (lightgbm(), lambda m: m.booster_.set_leaf_output(1, 1, 5)),
        (xgboost(), reload_with_other_leaf),
        (xgboost(), lambda m: m.get_booster().set_attr(best_iteration="0")),
        (lightgbm(), lambda m: setattr(m.booster_, "best_iteration", 1)),
    ],
)
def test_an_edit_to_a_fitted_tree_shows(model, edit):
    explainer = ax.Explainer(model.fit(DATA, OLDER), DATA)
    before = model.predict_proba(DATA)
    assert explainer.shap(DATA[:1]).status == "exact"
    edit(model)
    assert (model.predict_proba(DATA) != before).any()
    with pytest.raises(ax.InputError, match="Make a new Explainer"):
        explainer.shap(DATA[:1])


def fill_padding(forest):
    """As `deepcopy` and `joblib` do by chance."""
    nodes = forest[0].tree_.__getstate__()["nodes"]
    fields = {name: nodes[name].copy() for name in nodes.dtype.names}
    nodes.view(np.uint8)[:] = 0xAB
    for name, values in fields.items():
        nodes[name] = values


@pytest.mark.parametrize(
    ("model", "touch"),
    [
        (RandomForestClassifier(2, random_state=0), fill_padding),
        (xgboost(), lambda m: m.get_booster().set_attr(owner="me")),
        (lightgbm(), lambda m: None),
    ],
)
def test_a_copy_or_a_note_is_no_change(model, touch):
    explainer = ax.Explainer(model.fit(DATA, OLDER), DATA)
    before = explainer.shap(DATA[:1]).values
    touch(model)
    for one in (explainer, copy.deepcopy(explainer)):
        assert (one.shap(DATA[:1]).values == before).all()


def test_a_method_that_is_assigned_again_shows():
    model = DecisionTreeClassifier().fit(DATA, OLDER)
    model.predict = lambda rows: (rows.region == 9).to_numpy(int)
    explainer = ax.Explainer(model, DATA)
    assert explainer.shap(DATA[2:3], output="label").values[0] == pytest.approx([2 / 3, 0])
    del model.predict
    with pytest.raises(ax.InputError, match="Make a new Explainer"):
        explainer.shap(DATA[:1])
