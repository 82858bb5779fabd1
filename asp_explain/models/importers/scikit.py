"""scikit-learn's trees, linear models and naive Bayes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from asp_explain.arrays import Array, Floats, Ints
from asp_explain.errors import InputError, UnsupportedError
from asp_explain.models.importers.structure import (
    EstimatorStructure,
    Interface,
    Opaque,
    Sum,
    assemble,
    before_float32,
    by_class,
    is_a,
    numbered_nodes,
    parts,
    set_bits,
)
from asp_explain.models.links import link_of_loss
from asp_explain.models.trees import Trees


def interface(model: Any) -> Interface:
    """Of any estimator that follows scikit-learn's conventions."""
    fitted = model
    if is_a(model, "sklearn", "FixedThresholdClassifier"):  # It needs no fitting of its own.
        fitted = getattr(model, "estimator_", model.estimator)
    if is_a(fitted, "sklearn", "BaseEstimator"):
        _require_fitted(fitted)
    classes = getattr(fitted, "classes_", ())
    if getattr(model, "n_outputs_", 1) > 1 or any(map(np.ndim, classes)):
        raise UnsupportedError("the model has several outputs. Fit one model for each.")
    names = getattr(model, "feature_names_in_", None)
    return Interface(
        names=None if names is None else list(map(str, names)),
        width=getattr(model, "n_features_in_", None) or None,
        classes=tuple(np.asarray(classes).tolist()),
        predict=model.predict,
        predict_proba=getattr(model, "predict_proba", None),
        decision_function=(
            None if _scores_pairs(model) else getattr(model, "decision_function", None)
        ),
    )


def _scores_pairs(model: Any) -> bool:
    """Whether the decision function has a column for each two classes, and none for a class."""
    found = [part for part, _ in parts(model, True, set())]
    return not any(is_a(part, "sklearn", "StackingClassifier") for part in found) and any(
        getattr(part, "decision_function_shape", None) == "ovo"
        and len(getattr(part, "classes_", ())) > 2
        for part in found
    )


def _require_fitted(model: Any) -> None:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(model)
    except NotFittedError:
        raise InputError(f"this {type(model).__name__} is not fitted. Call `fit` first.") from None


def read(model: Any, data: Sequence[Any]) -> EstimatorStructure:
    classifier = hasattr(model, "classes_")
    if is_a(model, "sklearn", "BaseDecisionTree", "ForestClassifier", "ForestRegressor"):
        members = getattr(model, "estimators_", [model])
        trees = _trees(members, model.n_features_in_)
        averaged = replace(trees, value=trees.value / len(members))
        return EstimatorStructure(averaged, None if classifier else model.predict)
    if is_a(model, "sklearn", "BaseGradientBoosting"):
        return EstimatorStructure(
            _boosted(model), model.decision_function if classifier else model.predict
        )
    if is_a(model, "sklearn", "BaseHistGradientBoosting"):
        steps = [] if model._preprocessor is None else [model._preprocessor]
        return EstimatorStructure(_histogram_trees(model), model._raw_predict, steps=steps)
    if is_a(model, "sklearn", "LinearClassifierMixin", "LinearModel", "BaseSGDRegressor"):
        weights = model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_
        weights = np.atleast_2d(weights).astype(float)
        base = np.zeros(len(weights)) + model.intercept_
        margin = model.decision_function if classifier else model.predict
        link = link_of_loss(model.loss) if is_a(model, "sklearn", "SGDClassifier") else None
        return EstimatorStructure(Sum(base, partial(_linear, weights.T)), margin, class_link=link)
    if is_a(model, "sklearn", "BernoulliNB", "CategoricalNB", "GaussianNB", "MultinomialNB"):
        return _naive_bayes(model)
    raise Opaque(type(model).__name__)


def _trees(members: Sequence[Any], width: int) -> Trees:
    trees = [member.tree_ for member in members]
    if any(getattr(member, "is_categorical_", None) is not None for member in members):
        raise Opaque("a decision tree with `categorical_features`")

    def joined(field: str) -> Array:
        return np.concatenate([getattr(tree, field) for tree in trees])

    nodes = {
        "feature": np.where(joined("children_left") == -1, -1, abs(joined("feature"))),
        "left": joined("children_left"),
        "right": joined("children_right"),
        "threshold": before_float32(joined("threshold")),
        "missing_left": joined("missing_go_to_left"),
        "cover": joined("weighted_n_node_samples"),
        "value": joined("value")[:, 0],
    }
    return assemble([tree.node_count for tree in trees], nodes, width)


def _boosted(model: Any) -> Trees:
    if model.init not in (None, "zero"):
        raise Opaque(f"{type(model).__name__} with its own `init`")
    rounds, count = model.estimators_.shape
    trees = _trees(model.estimators_.ravel(), model.n_features_in_)
    sizes = np.diff(trees.roots, append=len(trees.feature)).tolist()
    value = by_class(trees.value[:, 0], sizes, [*range(count)] * rounds, count)
    base = model._raw_predict_init(np.zeros((1, model.n_features_in_), dtype=np.float32))[0]
    return replace(trees, value=value * model.learning_rate, base=base)


def _histogram_trees(model: Any) -> Trees:
    predictors = [predictor for round_ in model._predictors for predictor in round_]
    sizes = [len(predictor.nodes) for predictor in predictors]
    table = np.concatenate([predictor.nodes for predictor in predictors])
    owners = np.repeat(np.arange(len(sizes)), sizes)
    categorical = table["is_categorical"] > 0
    sets = [
        set_bits(predictors[owners[node]].raw_left_cat_bitsets[table["bitset_idx"][node]])
        for node in np.flatnonzero(categorical).tolist()
    ]
    count = model.n_trees_per_iteration_
    nodes = {
        "feature": np.where(table["is_leaf"], -1, table["feature_idx"]),
        "left": table["left"],
        "right": table["right"],
        "threshold": table["num_threshold"],
        "missing_left": table["missing_go_to_left"],
        "cover": table["count"],
        "value": by_class(table["value"], sizes, [*range(count)] * len(model._predictors), count),
    }
    trees = assemble(sizes, nodes, model.n_features_in_, sets, numbered_nodes(categorical))
    return replace(trees, base=model._baseline_prediction.ravel())


def _naive_bayes(model: Any) -> EstimatorStructure:
    """The score is the joint log-likelihood; of two classes, their log-odds."""
    coded = {}
    if is_a(model, "sklearn", "GaussianNB"):
        prior, terms = np.log(model.class_prior_), partial(_gaussian, model.theta_.T, model.var_.T)
    elif not all(np.isfinite(table).all() for table in model.feature_log_prob_):
        raise Opaque(f"{type(model).__name__} without smoothing")
    elif is_a(model, "sklearn", "CategoricalNB"):
        prior, terms = model.class_log_prior_, partial(_categorical, model.feature_log_prob_)
        coded = {column: range(count) for column, count in enumerate(model.n_categories_)}
    elif is_a(model, "sklearn", "BernoulliNB"):
        prior = model.class_log_prior_
        terms = partial(_bernoulli, model.feature_log_prob_.T, model.binarize)
    else:
        prior, terms = model.class_log_prior_, partial(_linear, model.feature_log_prob_.T)
    if len(prior) > 2:
        return EstimatorStructure(Sum(prior, terms), model.predict_joint_log_proba, coded)
    odds = Sum(np.diff(prior), partial(_difference, terms))
    return EstimatorStructure(odds, partial(_difference, model.predict_joint_log_proba), coded)


def _difference(function: Any, *arguments: Any) -> Any:
    return np.diff(function(*arguments))


def _linear(weights: Floats, inputs: Floats, columns: Ints) -> Any:
    return inputs @ weights[columns]


def _bernoulli(logs: Floats, cut: float | None, inputs: Floats, columns: Ints) -> Any:
    present = inputs if cut is None else inputs > cut
    return present @ logs[columns] + (1 - present) @ np.log1p(-np.exp(logs[columns]))


def _categorical(logs: Sequence[Floats], inputs: Floats, columns: Ints) -> Any:
    codes = inputs.astype(np.intp).T
    return sum(logs[column].T[code] for column, code in zip(columns, codes, strict=True))


def _gaussian(means: Floats, variances: Floats, inputs: Floats, columns: Ints) -> Any:
    squares = (inputs[:, :, None] - means[columns]) ** 2 / variances[columns]
    return -(squares + np.log(2 * np.pi * variances[columns])).sum(axis=1) / 2
