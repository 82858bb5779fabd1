"""A fitted estimator, Pipeline or booster as one of our kinds of model."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from asp_explain.arrays import Array
from asp_explain.errors import UnsupportedError, notify
from asp_explain.models.features import Feature, ordered
from asp_explain.models.importers import lgbm, scikit, xgb
from asp_explain.models.importers.columns import Given
from asp_explain.models.importers.feed import Feed
from asp_explain.models.importers.pipelines import Change, ColumnTracer, PipelineColumn, split
from asp_explain.models.importers.preimages import lift
from asp_explain.models.importers.structure import (
    EstimatorStructure,
    Interface,
    Opaque,
    Sum,
    both_classes,
    is_a,
)
from asp_explain.models.kinds import AdditiveModel, BlackBox, ScoredModel, TreeModel
from asp_explain.models.space import Space


def is_estimator(model: Any) -> bool:
    """Whether a model says what its classes are, or comes from a library where regressors don't."""
    kinds = ("sklearn", "BaseEstimator"), ("xgboost", "Booster"), ("lightgbm", "Booster")
    known = hasattr(model, "classes_") or any(is_a(model, *kind) for kind in kinds)
    return known and hasattr(model, "predict")


def open_estimator(estimator: Any, given: Given) -> BlackBox:
    interface = _interface(estimator)
    names = given.names(interface.names, interface.width)
    try:
        return _look_into(estimator, interface, names, given)
    except Opaque as part:
        notify(f"{part} cannot be opened, so the model is explained as a black box.")
    wiring = ColumnTracer()
    with suppress(Opaque):
        wiring.follow(split(estimator)[0], list(map(PipelineColumn, range(len(names)))))
    return _black_box(interface, _feed(interface, _features(names, given, wiring)))


def _interface(estimator: Any) -> Interface:
    if is_a(estimator, "xgboost", "Booster"):
        return xgb.interface(estimator)
    if is_a(estimator, "lightgbm", "Booster"):
        return lgbm.interface(estimator)
    return scikit.interface(estimator)


def _read(final: Any, data: Sequence[Any]) -> EstimatorStructure:
    if is_a(final, "xgboost", "Booster", "XGBModel"):
        return xgb.read(final, data)
    if is_a(final, "lightgbm", "Booster", "LGBMModel"):
        return lgbm.read(final, data)
    return scikit.read(final)


def _feed(interface: Interface, features: Sequence[Feature]) -> Feed:
    space = Space(tuple(features), tuple(interface.names or range(len(features))))
    native = any(isinstance(feature.dtype, pd.CategoricalDtype) for feature in features)
    return Feed(space, as_array=interface.names is None and not native)


def _black_box(interface: Interface, feed: Feed) -> BlackBox:
    count = len(interface.classes)
    raw = interface.decision_function if count else interface.predict
    return BlackBox(
        feed.space,
        interface.classes,
        partial(feed.labels, interface.predict),
        interface.predict_proba and partial(feed.numbers, interface.predict_proba, count),
        raw and partial(feed.numbers, raw, count),
    )


def _look_into(estimator: Any, interface: Interface, names: list[str], given: Given) -> ScoredModel:
    steps, final = split(estimator)
    reading = _read(final, () if steps else given.columns(names))
    if len(reading.structure.base) > max(len(interface.classes), 1):
        raise UnsupportedError("the model has several outputs. Fit one model for each.")
    wiring = ColumnTracer()
    inputs = wiring.follow([*steps, *reading.steps], list(map(PipelineColumn, range(len(names)))))
    for index, categories in {**reading.coded, **reading.levels}.items():
        wiring.note(inputs[index], categories)
    feed = _feed(interface, _as_used(_features(names, given, wiring), inputs, reading))
    if (
        reading.prefers_arrays
        and not steps
        and all(f.dtype.kind in "iuf" for f in feed.space.features)
    ):
        feed = replace(feed, as_array=True)
    box = _black_box(interface, feed)
    to_final, count = replace(feed, steps=steps), len(box.classes)
    scores = (
        partial(to_final.numbers, reading.margin, count) if reading.margin else box.probabilities
    )
    inner = replace(feed, steps=[*steps, *reading.steps], levels=reading.levels)
    return _with_structure(replace(box, scores=scores), reading, inputs, inner)


def _features(names: list[str], given: Given, wiring: ColumnTracer) -> list[Feature]:
    known = list(map(wiring.categories.get, range(len(names))))
    return list(map(_feature, names, map(given.respelt, given.columns(names), known), known))


def _feature(name: str, column: Any, known: Sequence[Any] | None) -> Feature:
    """Without data, a categorical feature takes the model's categories."""
    feature = Feature.of(
        name, pd.Series(ordered(known)) if known and column.empty else column, known
    )
    if known and (unseen := ordered(set(feature.categories or ()) - set(known))):
        listed = ", ".join(f"`{category}`" for category in unseen[:5])
        notify(f"the model was fitted without these categories of `{name}`: {listed}.")
    return feature


def _as_used(
    features: list[Feature], inputs: list[PipelineColumn], reading: EstimatorStructure
) -> list[Feature]:
    """Mark the dropped columns, and type those that must arrive as pandas categoricals."""
    used = {column.feature for column in inputs}
    features = [f if at in used else replace(f, dropped=True) for at, f in enumerate(features)]
    for index, levels in reading.levels.items():
        if inputs[index].change == Change.NONE:
            feature = features[at := inputs[index].feature]
            dtype = pd.CategoricalDtype(list(dict.fromkeys([*levels, *(feature.categories or ())])))
            features[at] = replace(feature, dtype=dtype)
    return features


def _with_structure(
    box: BlackBox, reading: EstimatorStructure, inputs: list[PipelineColumn], feed: Feed
) -> ScoredModel:
    structure = reading.structure
    shared = box.space, box.classes, box.labels, box.probabilities, box.scores
    widen = both_classes if len(structure.base) < len(box.classes) == 2 else np.asarray
    if isinstance(structure, Sum):
        owners = np.array([column.feature for column in inputs])
        terms = partial(_terms, structure, feed, owners, widen)
        return AdditiveModel(*shared, widen(structure.base), terms)
    if reading.sparse_is_absent and feed.steps and feed.ask(_is_sparse, box.space.typical[None]):
        structure = replace(structure, absent=np.zeros_like(structure.absent))
    trees = lift(structure, inputs, feed)
    trees = replace(trees, value=widen(trees.value), base=widen(trees.base))
    return TreeModel(*shared, trees, averages=reading.margin is None)


def _is_sparse(table: Any) -> bool:
    return hasattr(table, "toarray")


def _terms(structure: Sum, feed: Feed, owners: Array, widen: Any, entities: Array) -> Any:
    inputs = feed.inputs(entities)
    terms = np.zeros((*entities.shape, len(structure.base)))
    for feature in np.unique(owners):
        columns = np.flatnonzero(owners == feature)
        terms[:, feature] = structure.terms(inputs[:, columns], columns)
    return widen(terms)
