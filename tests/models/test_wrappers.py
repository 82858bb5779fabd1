"""Calibration and thresholds around a model, and monotone steps and bins before trees."""

import numpy as np
import pandas as pd
import pytest
from sklearn import preprocessing
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier

import asp_explain as ax
from asp_explain.errors import Notice
from tests.models.zoo import MODELS, fitted, lgbm, raw, table, tolerance, xgb
from tests.questions.shap.oracle import assert_matches, brute_force

pytestmark = pytest.mark.filterwarnings("error::asp_explain.errors.Notice")

WRAPPERS = {
    "sigmoid": CalibratedClassifierCV,
    "isotonic": lambda model: CalibratedClassifierCV(model, method="isotonic"),
    "fixed": lambda model: FixedThresholdClassifier(model, threshold=0.6),
    "of the first class": lambda model: FixedThresholdClassifier(model, threshold=0.6, pos_label=0),
    "tuned": lambda model: TunedThresholdClassifierCV(model, cv="prefit", refit=False),
    "both": lambda model: FixedThresholdClassifier(CalibratedClassifierCV(model), threshold=0.2),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("name", ["forest", "xgboost", "lightgbm", "logistic"])
def test_a_wrapper_keeps_the_raw_score_and_moves_the_label(name, wrapper):
    inner, data = fitted(name)
    model = WRAPPERS[wrapper](FrozenEstimator(inner)).fit(*table(*MODELS[name][:2]))
    explainer = ax.Explainer(model, data)
    expected = brute_force(raw(name, 1), data, data[:1], "marginal")
    assert_matches(explainer.shap(data[:1]), 0, expected, tolerance(name))
    opened = explainer._model
    entities, probabilities = opened.space.encode(data), model.predict_proba(data)
    assert (opened.probabilities(entities) == probabilities).all()
    for offsets, wins in (
        (opened.offsets, model.predict(data) == 1),
        (opened.offsets_at(1, 0.57), probabilities[:, 1] >= 0.57),
        (opened.offsets_at(0, 0.57), probabilities[:, 0] < 0.57),
    ):
        lead = np.diff(opened.replay(entities) + offsets)[:, 0]
        assert ((lead > 0) == wins)[abs(lead) > 1e-5].all()


STEPPED = pd.DataFrame({"a": np.arange(200) % 10})
HIGH = (STEPPED.a > 4).astype(int)


def test_the_calibration_of_a_lightgbm_forest_takes_the_sum_of_its_trees():
    forest = lgbm(boosting_type="rf", subsample=0.6, subsample_freq=1).fit(STEPPED, HIGH)
    model = CalibratedClassifierCV(FrozenEstimator(forest)).fit(STEPPED, HIGH)
    assert model.predict_proba(STEPPED[9:10])[0, 1] > 0.9
    plans = ax.Explainer(model, STEPPED).counterfactuals({"a": 0}, threshold=0.9)
    assert plans.changes == [{"a": 5}]


@pytest.mark.parametrize(("positive", "start", "plan"), [(1, 0, 5), (0, 9, 4)])
def test_a_threshold_is_reached_by_a_probability_that_rounds_to_it(positive, start, plan):
    inner = XGBClassifier(n_estimators=19, learning_rate=1, reg_lambda=0, min_child_weight=0)
    inner.fit(STEPPED, HIGH, sample_weight=np.full(200, 1e9))
    highest = float(inner.predict_proba(STEPPED)[:, positive].max())
    assert highest > 1 - 2e-7
    model = FixedThresholdClassifier(FrozenEstimator(inner), threshold=highest, pos_label=positive)
    explainer = ax.Explainer(model.fit(STEPPED, HIGH), STEPPED)
    assert explainer.counterfactuals({"a": start}, cost="distance").changes == [{"a": plan}]
    assert explainer.reasons({"a": plan}).features == [{"a"}]
    assert explainer.shap({"a": plan}, output="label", target=positive).values.tolist() == [[0.5]]


def test_the_link_has_all_the_digits_of_lightgbms_sigmoid():
    model = lgbm(sigmoid=0.71232).fit(STEPPED, HIGH)
    link = ax.Explainer(model, STEPPED)._model.link
    expected = model.predict_proba(STEPPED)[:, 1]
    assert link(model.predict(STEPPED, raw_score=True)) == pytest.approx(expected, abs=1e-12)


def test_a_wrapper_inside_a_pipeline_gets_plans_that_flip_it():
    data, labels = table("complete")
    calibrated = CalibratedClassifierCV(xgb(), ensemble=False, cv=2)
    model = make_pipeline(
        preprocessing.StandardScaler(), FixedThresholdClassifier(calibrated, threshold=0.7)
    ).fit(data, labels)
    explainer = ax.Explainer(model, data)
    for row in range(4):
        entity = data[row : row + 1]
        [changes] = explainer.counterfactuals(entity).changes
        assert model.predict(entity.assign(**changes)) != model.predict(entity)


def test_an_ensemble_of_calibrated_models_points_to_the_probability():
    data, labels = table("complete")
    with pytest.warns(Notice, match='several models.*output="probability"'):
        explainer = ax.Explainer(CalibratedClassifierCV(xgb(), cv=2).fit(data, labels), data)
    assert 'output="probability"' in str(explainer.shap(data[:1]))


def function(ufunc):
    return preprocessing.FunctionTransformer(ufunc)


STEPS = {
    "yeo-johnson": [preprocessing.PowerTransformer()],
    "box-cox": [preprocessing.PowerTransformer("box-cox")],
    "quantiles": [preprocessing.QuantileTransformer(n_quantiles=9, output_distribution="normal")],
    "log1p": [function(np.log1p), preprocessing.StandardScaler()],
    "sqrt, filled": [function(np.sqrt), SimpleImputer()],
    "exp": [function(np.exp), preprocessing.MinMaxScaler()],
    "ordinal bins": [preprocessing.KBinsDiscretizer(4, encode="ordinal", strategy="uniform")],
    "one-hot bins": [SimpleImputer(), preprocessing.KBinsDiscretizer(4, strategy="uniform")],
}
TREES = [
    GradientBoostingClassifier(n_estimators=5, random_state=0),
    RandomForestClassifier(3, max_depth=5, random_state=0),
    xgb(),
    lgbm(),
]


@pytest.mark.filterwarnings("ignore:invalid value", "ignore:X does not have valid feature names")
@pytest.mark.parametrize("steps", STEPS)
@pytest.mark.parametrize("estimator", TREES, ids=lambda model: type(model).__name__)
def test_monotone_steps_and_bins_are_undone(estimator, steps):
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.gamma(2, size=(150, 2)).round(2) + 0.1, columns=["a", "b"])
    model = clone(make_pipeline(*STEPS[steps], estimator)).fit(data, np.sin(data.a) > data.b / 4)
    explainer = ax.Explainer(model, data)
    opened = explainer._model
    edges = opened.trees.threshold[opened.trees.feature >= 0]
    numbers = np.concatenate([edges, np.nextafter(edges, np.inf), data.a, [1e-9, 30]])
    if steps == "sqrt, filled":
        numbers = np.append(numbers, [0, -1e-9, -7])
    numbers = numbers[np.isfinite(numbers)]
    entities = np.column_stack([np.tile(numbers, 3), random.permutation(np.tile(numbers, 3))])
    np.testing.assert_allclose(opened.replay(entities), opened.scores(entities), atol=1e-5)
    assert explainer.shap(data[:2]).output == "raw"


def test_bins_keep_the_weights_of_the_paths():
    data = pd.DataFrame({"a": np.arange(100.0)})
    steps = preprocessing.KBinsDiscretizer(5, encode="onehot-dense", strategy="uniform")
    model = make_pipeline(steps, lgbm()).fit(data, data.a // 20 % 2)
    theirs = model[-1].predict(model[0].transform(data), pred_contrib=True)
    result = ax.Explainer(model, data, distribution="path").shap(data)
    assert result.base_values == pytest.approx(theirs[:, -1])
