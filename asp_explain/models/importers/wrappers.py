"""Calibration and thresholds around one model of two classes.

Neither changes the order of the raw scores, so they only move the score at which the label turns.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from asp_explain.arrays import Bools, Floats
from asp_explain.models.importers.structure import Opaque, is_a
from asp_explain.models.kinds import ScoredModel
from asp_explain.models.links import Link, least_score


def wrapped_by(model: Any) -> Any | None:
    """The estimator inside a wrapper; None if the model is no wrapper."""
    if is_a(model, "sklearn", "BaseThresholdClassifier"):
        return getattr(model, "estimator_", model.estimator)
    if not is_a(model, "sklearn", "CalibratedClassifierCV"):
        return None
    if len(model.calibrated_classifiers_) > 1:
        raise Opaque("a CalibratedClassifierCV of several models (`ensemble=False` fits one)")
    return model.calibrated_classifiers_[0].estimator


def with_wrappers(model: ScoredModel, wrappers: Sequence[Any]) -> ScoredModel:
    """The innermost model with the cut and the calibration of its wrappers, given outside in."""
    if len(model.classes) != 2:
        raise Opaque(f"{type(wrappers[0]).__name__} of more than two classes")
    for wrapper in reversed(wrappers):
        calibrates = is_a(wrapper, "sklearn", "CalibratedClassifierCV")
        model = _calibrated(model, wrapper) if calibrates else _thresholded(model, wrapper)
    return model


def _calibrated(model: ScoredModel, wrapper: Any) -> ScoredModel:
    [calibrator] = wrapper.calibrated_classifiers_[0].calibrators
    rises = wrapper.method == "isotonic" or (wrapper.method == "sigmoid" and calibrator.a_ <= 0)
    if not rises:
        raise Opaque(f"this {wrapper.method} calibration")
    by_score = hasattr(wrapped_by(wrapper), "decision_function")
    link = partial(_composed, calibrator.predict, np.asarray if by_score else _link(model))
    return replace(model, calibration=link, cut=least_score(lambda scores: link(scores) > 0.5))


def _thresholded(model: ScoredModel, wrapper: Any) -> ScoredModel:
    """The positive label, by default the second, is given from the threshold on."""
    method = wrapper.response_method
    if method == "auto":
        has_probability = hasattr(wrapped_by(wrapper), "predict_proba")
        method = "predict_proba" if has_probability else "decision_function"
    by_probability = method == "predict_proba"
    if hasattr(wrapper, "best_threshold_"):
        threshold, positive = wrapper.best_threshold_, wrapper._curve_scorer._get_pos_label()
    else:
        threshold, positive = wrapper.threshold, wrapper.pos_label
    if threshold == "auto":
        threshold = 0.5 if by_probability else 0.0
    response = _link(model) if by_probability else np.asarray

    def gives_second(scores: Floats) -> Bools:
        if positive is None or positive == model.classes[1]:
            return np.asarray(response(scores) >= threshold)
        return np.asarray((1 - response(scores) if by_probability else -scores) < threshold)

    return replace(model, cut=least_score(gives_second))


def _link(model: ScoredModel) -> Link:
    if model.link is None:
        raise Opaque("a wrapper around probabilities that do not follow from the raw score")
    return model.link


def _composed(outer: Link, inner: Link, scores: Floats) -> Floats:
    return np.asarray(outer(inner(scores)), dtype=float)
