"""Any fitted estimator or function as one of our kinds of model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from asp_explain.errors import InputError, UnsupportedError, notify
from asp_explain.ml.features import Feature, ordered
from asp_explain.ml.importers import lgbm, scikit, xgb
from asp_explain.ml.importers.agreement import mixtures
from asp_explain.ml.importers.asking import Feed, typical
from asp_explain.ml.importers.lifting import lift
from asp_explain.ml.importers.pipelines import Change, Column, Wiring, split
from asp_explain.ml.importers.reading import Interface, Opaque, Reading, Sum, both_classes, is_a
from asp_explain.ml.models import AdditiveModel, BlackBox, FunctionModel, ScoredModel, TreeModel
from asp_explain.ml.space import Space, is_named, locate, numbered, select
from asp_explain.scores import Array

#: Values of features by name, which stand in where there is no data.
Declared = Mapping[Any, Any]


def open_function(function: Any, data: pd.DataFrame | None, declared: Declared) -> BlackBox:
    """A function's classes are the labels that it is seen to give. Fractional ones are scores."""
    if data is None and not declared:
        raise InputError("a function does not say what its features are. Pass some rows as `data`.")
    labels = list(declared) if data is None else data.columns.tolist()
    if data is not None and not is_named(data):
        labels = numbered(len(labels))
    names = list(map(str, labels))
    features = map(Feature.of, names, _columns(names, data, declared))
    feed = Feed(Space(tuple(features), tuple(labels)))
    predict = partial(feed.labels, function)
    probes = mixtures(feed.space, 256, np.random.default_rng(0))
    seen = predict(
        probes if data is None else np.vstack([feed.space.encode(data[:10_000]), probes])
    )
    classes = ordered(seen)
    if seen.dtype.kind == "f" and np.any(seen % 1 > 0):
        classes = ()
    elif set(classes) <= {0, 1}:
        classes = (False, True) if seen.dtype == bool else (0, 1)
    scores = partial(feed.numbers, function, 1) if seen.dtype.kind in "biuf" else None
    return FunctionModel(feed.space, classes, predict, None, scores)


def open_estimator(estimator: Any, data: pd.DataFrame | None, declared: Declared) -> BlackBox:
    interface = _interface(estimator)
    names = _names(interface, data, declared)
    if data is not None:
        data = data.iloc[:, select(data, names, "the data")].set_axis(names, axis=1)
    columns = _columns(names, data, declared)
    try:
        return _look_into(estimator, interface, data, columns)
    except Opaque as part:
        notify(f"{part} cannot be opened, so the model is explained as a black box.")
    space = _space(interface, tuple(map(Feature.of, names, columns)))
    return _black_box(interface, _feed(estimator, interface, space))


def _interface(estimator: Any) -> Interface:
    if is_a(estimator, "xgboost", "Booster"):
        return xgb.interface(estimator)
    if is_a(estimator, "lightgbm", "Booster"):
        return lgbm.interface(estimator)
    return scikit.interface(estimator)


def _read(final: Any, data: pd.DataFrame | None) -> Reading:
    if is_a(final, "xgboost", "Booster", "XGBModel"):
        return xgb.read(final, data)
    if is_a(final, "lightgbm", "Booster", "LGBMModel"):
        return lgbm.read(final, data)
    return scikit.read(final)


def _names(interface: Interface, data: pd.DataFrame | None, declared: Declared) -> list[str]:
    """The model's names for its features; failing those, the data's."""
    given = list(map(str, data.columns if data is not None and is_named(data) else declared))
    width = interface.width or (len(given) if data is None else data.shape[1])
    if interface.names and list(interface.names) != [f"Column_{i}" for i in range(width)]:
        spaced = {name.replace(" ", "_"): name for name in given}  # As LightGBM stores them.
        return [name if name in given else spaced.get(name, name) for name in interface.names]
    if data is not None and data.shape[1] != width:
        raise InputError(
            f"the data has {data.shape[1]} columns, but the model was fitted on {width} without "
            "names. Give just those columns, in the same order."
        )
    if not width:
        raise InputError("the model does not say what its features are. Pass some rows as `data`.")
    return given if len(given) == width and data is not None else numbered(width)


def _columns(names: list[str], data: pd.DataFrame | None, declared: Declared) -> list[Any]:
    if data is not None:
        return [
            data.iloc[:, at].rename(names[i])
            for i, at in enumerate(select(data, names, "the data"))
        ]
    tables = list(declared.values())
    values = [[] if at is None else list(tables[at]) for at in locate(names, list(declared))]
    return [
        pd.Series(v, name=n, dtype=None if v else float) for n, v in zip(names, values, strict=True)
    ]


def _space(interface: Interface, features: tuple[Feature, ...]) -> Space:
    return Space(features, tuple(interface.names or range(len(features))))


def _feed(estimator: Any, interface: Interface, space: Space) -> Feed:
    """XGBoost takes an array as it takes a frame of numbers, only much faster."""
    dtypes = [feature.dtype for feature in space.features]
    if is_a(estimator, "xgboost", "Booster", "XGBModel"):
        return Feed(space, as_array=all(dtype.kind in "iuf" for dtype in dtypes))
    native = any(isinstance(dtype, pd.CategoricalDtype) for dtype in dtypes)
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


def _look_into(
    estimator: Any, interface: Interface, data: pd.DataFrame | None, given: list[Any]
) -> ScoredModel:
    steps, final = split(estimator)
    reading = _read(final, None if steps else data)
    wiring = Wiring()
    columns = wiring.follow([*steps, *reading.steps], [Column(i) for i in range(len(given))])
    for index, categories in {**reading.coded, **reading.levels}.items():
        wiring.note(columns[index], categories)
    native = {
        columns[index].feature: levels
        for index, levels in reading.levels.items()
        if columns[index].change == Change.NONE
    }
    features = (
        _feature(column, wiring.categories.get(index), native.get(index))
        for index, column in enumerate(given)
    )
    feed = _feed(estimator, interface, _space(interface, tuple(features)))
    box = _black_box(interface, feed)
    scores = box.probabilities
    if reading.margin:
        scores = partial(replace(feed, steps=steps).numbers, reading.margin, len(box.classes))
    shared = (box.space, box.classes, box.labels, box.probabilities, scores)
    inner = replace(feed, steps=[*steps, *reading.steps], levels=reading.levels)
    structure = reading.structure
    if len(structure.base) > max(len(box.classes), 1):
        raise UnsupportedError("the model has several outputs. Fit one model for each.")
    widen = both_classes if len(structure.base) < len(box.classes) == 2 else np.asarray
    if isinstance(structure, Sum):
        owners = np.array([column.feature for column in columns])
        terms = partial(_terms, structure, inner, owners, widen)
        return AdditiveModel(*shared, widen(structure.base), terms)
    if reading.sparse_is_absent and steps and inner.ask(_is_sparse, typical(box.space)[None]):
        structure = replace(structure, absent=np.zeros_like(structure.absent))
    trees = lift(structure, columns, inner)
    return TreeModel(*shared, replace(trees, value=widen(trees.value), base=widen(trees.base)))


def _feature(column: Any, known: Sequence[Any] | None, levels: Sequence[Any] | None) -> Feature:
    feature = Feature.of(
        column.name, column if len(column) or not known else pd.Series(ordered(known)), known
    )
    unseen = [category for category in feature.categories or () if known and category not in known]
    if unseen:
        listed = ", ".join(f"`{category}`" for category in unseen[:5])
        notify(f"the model was fitted without these categories of `{feature.name}`: {listed}.")
    if levels is None:
        return feature
    return replace(feature, dtype=pd.CategoricalDtype([*levels, *unseen]))


def _is_sparse(table: Any) -> bool:
    return hasattr(table, "toarray")


def _terms(structure: Sum, feed: Feed, owners: Array, widen: Any, entities: Array) -> Any:
    inputs = feed.inputs(entities)
    terms = np.zeros((*entities.shape, len(structure.base)))
    for feature in np.unique(owners):
        columns = np.flatnonzero(owners == feature)
        terms[:, feature] = structure.terms(inputs[:, columns], columns)
    return widen(terms)
