"""Calibration and thresholds around one model of two classes.

Neither changes the order of the raw scores, so they only move the score at which the label turns.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from asp_explain.arrays import Bools, Floats
from asp_explain.models.importers.structure import Opaque, is_a
from asp_explain.models.kinds import ScoredModel
from asp_explain.models.links import RoundedLink, least_score, rounded


def wrapped_by(model: Any) -> Any | None:
    """The estimator inside a wrapper; None if the model is no wrapper."""
    if is_a(model, "sklearn", "BaseThresholdClassifier"):
        return getattr(model, "estimator_", model.estimator)
    if not is_a(model, "sklearn", "CalibratedClassifierCV"):
        return None
    if len(model.calibrated_classifiers_) > 1:
        raise Opaque("a CalibratedClassifierCV of several models (`ensemble=False` fits one)")
    return model.calibrated_classifiers_[0].estimator


def with_wrappers(model: ScoredModel, wrappers: Sequence[Any], scale: float) -> ScoredModel:
    """The innermost model with the cut and the calibration of its wrappers, given outside in.

    Its `decision_function` is `scale` times its raw score.
    """
    if len(model.classes) != 2:
        raise Opaque(f"{type(wrappers[0]).__name__} of more than two classes")
    decision = RoundedLink.without_rounding(partial(np.multiply, scale))
    for wrapper in reversed(wrappers):
        calibrates = is_a(wrapper, "sklearn", "CalibratedClassifierCV")
        model = (_calibrated if calibrates else _thresholded)(model, wrapper, decision)
    return model


def _calibrated(model: ScoredModel, wrapper: Any, decision: RoundedLink) -> ScoredModel:
    [calibrator] = wrapper.calibrated_classifiers_[0].calibrators
    rises = wrapper.method == "isotonic" or (wrapper.method == "sigmoid" and calibrator.a_ <= 0)
    if not rises:
        raise Opaque(f"this {wrapper.method} calibration")
    by_score = hasattr(wrapped_by(wrapper), "decision_function")
    link = (decision if by_score else _link(model)).then(calibrator.predict)
    if wrapper.method == "sigmoid":  # An isotonic one casts its input, and so rounds as it will.
        link = link.rounded()
    calibrated = replace(model, calibration=link)
    return _with_cut(calibrated, lambda way, scores: link.toward(way)(scores) > 0.5)


def _thresholded(model: ScoredModel, wrapper: Any, decision: RoundedLink) -> ScoredModel:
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
    link = _link(model) if by_probability else decision

    def gives_second(way: int, scores: Floats) -> Bools:
        response = link.toward(way)(scores)
        if positive is None or positive == model.classes[1]:
            return np.asarray(response >= threshold)
        opposite = rounded(link.precision, -way, 1 - response) if by_probability else -response
        return np.asarray(opposite < threshold)

    return _with_cut(model, gives_second)


def _with_cut(model: ScoredModel, gives_second: Callable[[int, Floats], Bools]) -> ScoredModel:
    """`gives_second` also takes the way in which the second class's probability is rounded."""
    least, cut, greatest = (least_score(partial(gives_second, way)) for way in (1, 0, -1))
    return replace(model, cut=cut, cut_range=(least, greatest))


def _link(model: ScoredModel) -> RoundedLink:
    if (link := model.rounded_link) is None:
        raise Opaque("a wrapper around probabilities that do not follow from the raw score")
    return link
