"""Reading models: thresholds, early stopping, black boxes, names and bad input."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer, MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import asp_explain as ax
from asp_explain.errors import Notice
from asp_explain.models.importers import scikit
from tests.models.zoo import encoded, fitted, lgbm, table, xgb
from tests.questions.shap.oracle import assert_matches, brute_force

TREES = [
    DecisionTreeClassifier(max_depth=4),
    HistGradientBoostingClassifier(max_iter=3),
    xgb(),
    lgbm(),
]


def outputs(result):
    return result.values.sum(axis=1) + result.base_values


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "steps", [[], [StandardScaler(), MinMaxScaler((-3, 1))], [Binarizer(threshold=0.1)]]
)
@pytest.mark.parametrize("estimator", TREES, ids=lambda model: type(model).__name__)
def test_both_sides_of_every_threshold(estimator, steps, dtype):
    random = np.random.default_rng(0)
    data = pd.DataFrame({"x": random.normal(0.1, 0.3, 200).round(2).astype(dtype)})
    model = clone(make_pipeline(*steps, estimator)).fit(data, np.sin(9 * data.x) > 0)
    opened = ax.Explainer(model, data)._model
    edges = opened.trees.threshold[opened.trees.feature >= 0].astype(dtype)
    around = [np.nextafter(edges, -np.inf), edges, np.nextafter(edges, np.inf), data.x, [0]]
    entities = np.concatenate(around, dtype=float)[:, None]
    assert len(edges)
    np.testing.assert_allclose(opened.replay(entities), opened.scores(entities), atol=1e-5)


def test_a_misread_threshold_is_caught(monkeypatch):
    data = np.random.default_rng(0).normal(size=(100, 3))
    model = RandomForestClassifier(5, random_state=0).fit(data, data.sum(axis=1) > 0)
    monkeypatch.setattr(scikit, "before_float32", lambda threshold: threshold)
    with pytest.raises(ax.UnsupportedError, match="does not predict as the model does"):
        ax.Explainer(model, data)


def test_a_model_with_its_own_decision_rule_is_caught(monkeypatch):
    data, labels = table("complete")
    model = LogisticRegression().fit(data, labels)
    monkeypatch.setattr(
        LogisticRegression, "predict", lambda self, X: self.predict_proba(X)[:, 1] > 0.8
    )
    with pytest.raises(ax.UnsupportedError, match="black box"):
        ax.Explainer(model, data)


def test_early_stopping_counts_where_the_library_counts_it(tmp_path):
    data, labels = table("native")
    watch = [(data[:60], 1 - labels[:60])]
    model = xgb(early_stopping_rounds=2, enable_categorical=True).fit(
        data, labels, eval_set=watch, verbose=False
    )
    model.save_model(tmp_path / "model.json")
    best = model.predict(data, output_margin=True)
    every = model.get_booster().predict(
        xgboost.DMatrix(data, enable_categorical=True), output_margin=True
    )
    assert abs(best - every).max() > 0.1
    for source, margin in (
        (model, best),
        (tmp_path / "model.json", best),
        (model.get_booster(), every),
    ):
        np.testing.assert_allclose(
            outputs(ax.Explainer(source, data).shap(data)), margin, atol=1e-5
        )
    as_text = data.astype(dict.fromkeys(data.select_dtypes("category"), object))
    from_text = ax.Explainer(tmp_path / "model.json", as_text).shap(as_text)
    np.testing.assert_allclose(outputs(from_text), best, atol=1e-5)
    model = lgbm().fit(
        data, labels, eval_set=watch, callbacks=[lightgbm.early_stopping(2, verbose=False)]
    )
    assert outputs(ax.Explainer(model, data).shap(data)) == pytest.approx(
        model.predict(data, raw_score=True)
    )


@pytest.mark.parametrize(
    "model", [xgb(enable_categorical=True), lgbm()], ids=["xgboost", "lightgbm"]
)
def test_native_categories_may_come_as_text(model):
    data, labels = table("text")
    data = data.replace({"own": "égal"}).rename(columns={"job": "the job"})
    native = data.astype({"home": "category", "the job": "category"})
    model = clone(model).fit(native, labels)
    result = ax.Explainer(model, data).shap(data)
    assert result.feature_names == list(data)
    assert (result.values == ax.Explainer(model, native).shap(native).values).all()


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (make_pipeline(PCA(2), LogisticRegression()), "the step PCA"),
        (KNeighborsClassifier(1), "KNeighborsClassifier"),
        (xgboost.XGBClassifier(booster="gblinear", n_estimators=5, n_jobs=1), "gblinear"),
    ],
)
def test_what_cannot_be_opened_is_a_black_box(model, named):
    data, labels = table("complete")
    with pytest.warns(Notice, match=f"{named} cannot be opened"):
        explainer = ax.Explainer(model.fit(data, labels), data)
    assert_matches(
        explainer.shap(data[:1]), 0, brute_force(model.predict, data, data[:1], "marginal")
    )


def test_a_search_stands_for_its_best_model_and_numbers_can_be_categories():
    data, labels = table("complete")
    pipeline = make_pipeline(OneHotEncoder(), LogisticRegression())
    search = GridSearchCV(pipeline, {"logisticregression__C": [0.1, 1]}, cv=2).fit(data, labels)
    expected = brute_force(search.decision_function, data, data[:1], "marginal")
    assert_matches(ax.Explainer(search, data).shap(data[:1]), 0, expected)


def test_entities_match_by_name_in_any_form():
    model, data = fitted("forest")
    explainer = ax.Explainer(model, data.assign(label=1).iloc[:, ::-1])
    expected = ax.Explainer(model, data).shap(data).values
    shouting = data.iloc[:, ::-1].rename(columns=lambda name: f" {name.upper()}").assign(extra="?")
    assert (explainer.shap(shouting).values == expected).all()
    assert (explainer.shap(data.to_numpy()).values == expected).all()
    for one in (data.iloc[0], data.iloc[0].to_dict(), data.iloc[0].tolist(), shouting[:1]):
        assert explainer.shap(one).values == pytest.approx(expected[:1])
    assert explainer.shap(data[:0]).values.shape == (0, 4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda rows: rows.assign(home="rnet"),
            "`home` has no category `rnet`.*Did you mean `rent`",
        ),
        (lambda rows: rows.rename(columns={"age": "aeg"}), "no column `age`.*Did you mean `aeg`"),
        (lambda rows: rows.assign(age="old"), "`age` is `old`. Give a number"),
        (lambda rows: rows.assign(home=None), "`home` is missing"),
        (lambda rows: rows.assign(debt=np.inf), "`debt` is infinite"),
        (lambda rows: rows.to_numpy()[:, :3], "3 columns, but the model has 4 features"),
        (lambda rows: pd.concat([rows, rows.age], axis=1), "several columns could be `age`"),
        (lambda rows: 7, "expected a data frame"),
    ],
)
def test_bad_entities_are_named(change, message):
    model, data = fitted("logistic")
    explainer = ax.Explainer(model, data)
    for count in (1, 50):
        with pytest.raises(ax.InputError, match=message):
            explainer.shap(change(data[:count]))


@pytest.mark.parametrize(
    ("opening", "asking", "message"),
    [
        ({"distribution": "marginals"}, {}, "Did you mean `marginal`"),
        ({"distribution": {"age": {30: 0.5}}}, {}, "add up to 0.5"),
        ({"distribution": {"agee": {30: 1}}}, {}, "Did you mean `age`"),
        ({"distribution": {"age": 0.5}}, {}, "value: probability"),
        ({"distribution": "path"}, {"output": "label"}, "only for the raw output"),
        (
            {"distribution": "empirical"},
            {"X": {"debt": 0, "home": "own", "age": 7, "job": "fixed"}},
            "no row has age = 7",
        ),
        ({"distributon": "path"}, {}, "Did you mean `distribution`"),
        ({"data": None}, {}, "nothing says which values `debt` takes"),
        ({"data": pd.DataFrame()}, {}, "the data is empty"),
        ({"model": LogisticRegression()}, {}, "not fitted"),
        ({"model": 7}, {}, "is no model"),
        ({"model": lambda frame: frame.agee}, {}, "AttributeError.*agee"),
        ({"model": lambda frame: 1}, {}, "one label for each row"),
        ({"model": lambda frame: frame.home}, {"output": "probability"}, "no probability"),
        ({}, {"output": "margin"}, "no output is called `margin`"),
        ({}, {"target": 2}, "no class `2`"),
        ({}, {"weights": [1, 2]}, "4 weights"),
    ],
)
def test_bad_arguments_are_named(opening, asking, message):
    model, data = fitted("forest")
    with pytest.raises(ax.Error, match=message):
        ax.Explainer(**{"model": model, "data": data, **opening}).shap(**{"X": data[:1], **asking})


def test_a_column_that_the_pipeline_drops_may_hold_anything():
    data, labels = table("text")
    data = data.assign(name=data.index.astype(str))
    model = encoded(xgb()).fit(data, labels)
    result = ax.Explainer(model, data).shap(data[:2].assign(name="new"))
    assert not result.values[:, -1].any()
    assert outputs(result) == pytest.approx(model.predict(data[:2], output_margin=True), abs=1e-6)


def test_a_category_of_the_data_that_the_model_never_saw_is_named():
    model, data = fitted("lightgbm")
    wider = data.astype({"home": object}).replace({"other": "boat"})
    with pytest.warns(Notice, match="`home`: `boat`"):
        result = ax.Explainer(model, wider).shap(wider)
    margin = model.predict(wider.astype({"home": "category"}), raw_score=True)
    assert outputs(result) == pytest.approx(margin)
