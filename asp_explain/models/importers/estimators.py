"""A fitted estimator, Pipeline or booster as one of our kinds of model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from asp_explain.arrays import Entities, Ints
from asp_explain.errors import InputError, UnsupportedError, notify
from asp_explain.models.features import Feature
from asp_explain.models.importers import scikit
from asp_explain.models.importers.black_boxes import require_independent_rows
from asp_explain.models.importers.categories import listed_feature
from asp_explain.models.importers.columns import Given
from asp_explain.models.importers.feed import Feed
from asp_explain.models.importers.input_names import inner_names, takes_frames
from asp_explain.models.importers.pandas_categories import (
    as_pandas_category,
    with_pandas_categories,
)
from asp_explain.models.importers.pipelines import (
    ColumnChange,
    ColumnTracer,
    PipelineColumn,
    take_apart,
)
from asp_explain.models.importers.preimages import lift
from asp_explain.models.importers.structure import (
    EstimatorStructure,
    Interface,
    Opaque,
    Sum,
    booster_library,
    both_classes,
    is_a,
    own_method,
    parts,
    reader_of,
)
from asp_explain.models.importers.wrappers import with_wrappers, wrapped_by
from asp_explain.models.kinds import AdditiveModel, BlackBox, Predictor, ScoredModel, TreeModel
from asp_explain.models.space import Space, is_sparse

_PROBES = 500


def is_estimator(model: Any) -> bool:
    """Whether a model says what its classes are, or comes from a library where regressors don't."""
    kinds = ("sklearn", "BaseEstimator"), ("xgboost", "Booster"), ("lightgbm", "Booster")
    known = any(is_a(model, *kind) for kind in (*kinds, ("catboost", "CatBoost")))
    return (known or hasattr(model, "classes_")) and hasattr(model, "predict")


def open_estimator(estimator: Any, given: Given) -> BlackBox:
    interface = _interface(estimator)
    names = given.names(interface.names, interface.width)
    if given.untyped and is_a(estimator, "catboost", "CatBoost"):
        from asp_explain.models.importers.catb_spellings import respell_for_catboost

        respell_for_catboost(estimator, given.columns(names), given)
    try:
        return _look_into(estimator, interface, names, given)
    except Opaque as part:
        hint = ' For SHAP, output="probability" is finer than the label.'
        advice = hint if interface.predict_proba else ""
        notify(f"{part} cannot be opened, so the model is explained as a black box.{advice}")
    return _open_black_box(estimator, interface, names, given)


def _open_black_box(
    estimator: Any, interface: Interface, names: list[str], given: Given
) -> BlackBox:
    from asp_explain.models.importers import encoders, spellings

    if interface.names is None and takes_frames(estimator, given):
        interface = replace(interface, names=given.labels)
    wiring = ColumnTracer()
    with suppress(Opaque):
        wiring.follow(take_apart(estimator).steps, list(map(PipelineColumn, range(len(names)))))
    if is_a(estimator, "catboost", "CatBoost"):
        wiring.categories |= {column: [] for column in estimator.get_cat_feature_indices()}

    def untraced() -> dict[str, Any]:
        columns = enumerate(given.columns(names))
        return {names[at]: column for at, column in columns if at not in wiring.categories}

    def finest(table: pd.DataFrame) -> Any:
        method = interface.predict_proba or interface.decision_function or interface.predict
        return method(table.set_axis(list(interface.names or range(len(names))), axis=1))

    if given.written:
        spellings.respell_for_black_box(estimator, untraced(), given)
        spellings.respell_parquet(estimator, finest, names, given)
        spellings.respell_numerals(finest, names, given)
    wiring.categories = (
        spellings.unrounded_integers(finest, given.columns(names)) | wiring.categories
    )
    for name, categories in encoders.encoded_numbers(estimator, untraced()).items():
        wiring.categories[names.index(name)] = categories
    passed = encoders.passed_to_encoders(estimator, given.columns(names), interface.names)
    wiring.categories = passed | wiring.categories
    feed = _feed(interface, _features(names, given, wiring))
    if given.sparse:
        feed = feed.sparse_for(interface.predict)
    feed = with_pandas_categories(feed, estimator, interface.predict, given)
    feed = feed.typed_like(given.columns(names), interface.predict)
    box = _black_box(interface, feed)
    require_independent_rows(box, estimator)
    return box if box.scores else replace(box, scores=_booster_margin(estimator, feed, box))


def _booster_margin(estimator: Any, feed: Feed, box: BlackBox) -> Predictor | None:
    """The raw output of a booster that has the last word, though it has no `decision_function`."""
    with suppress(Opaque):
        steps, final, wrappers = take_apart(estimator)
        overridden = own_method(estimator) or own_method(final)
        holders = "Pipeline", "BaseSearchCV", "FrozenEstimator"
        passes_on = estimator is final or is_a(estimator, "sklearn", *holders)
        if booster_library(final) and passes_on and not (wrappers or overridden):
            margin = reader_of(final).margin_of(final)
            return partial(replace(feed, steps=steps).numbers, margin, len(box.classes))
    return None


def _interface(estimator: Any) -> Interface:
    """The libraries' estimators follow scikit-learn's conventions, and their boosters do not."""
    reader = scikit if is_a(estimator, "sklearn", "BaseEstimator") else reader_of(estimator)
    with _library_errors(estimator):
        interface: Interface = reader.interface(estimator)
    if interface.names is None:
        with suppress(Opaque):  # A wrapper need not pass on what its estimator knows.
            steps, final, _ = take_apart(estimator)
            if final is not estimator and not steps:
                inner = _interface(final)
                return replace(interface, names=inner.names, width=inner.width)
            if (wrapped := wrapped_by(estimator)) is not None:
                return replace(interface, names=_interface(wrapped).names)
    return replace(interface, names=inner_names(estimator, interface))


def _read(final: Any, data: Sequence[Any]) -> EstimatorStructure:
    with _library_errors(final):
        reading: EstimatorStructure = reader_of(final).read(final, data)
        return reading


@contextmanager
def _library_errors(estimator: Any) -> Iterator[None]:
    """A library finds some faults of a model only when it is first used."""
    try:
        yield
    except Exception as error:
        if type(error).__name__ not in ("CatBoostError", "LightGBMError", "XGBoostError"):
            raise
        reason, name = str(error).splitlines()[0][:200], type(estimator).__name__
        raise InputError(f"this {name} is damaged ({reason}). Fit or save it again.") from None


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
        interface.predict_proba and partial(feed.probabilities, interface.predict_proba, count),
        raw and partial(feed.numbers, raw, count),
    )


def _look_into(estimator: Any, interface: Interface, names: list[str], given: Given) -> ScoredModel:
    steps, final, wrappers = take_apart(estimator)
    nested = estimator.get_params().values() if hasattr(estimator, "get_params") else ()
    for part in (final, *steps, *nested, *(part for part, _ in parts(estimator, True, set()))):
        if name := own_method(part):  # It may differ on so few entities that no probe shows it.
            raise Opaque(f"`{type(part).__name__}`, which has its own `{name}`,")
    reading = _read(final, () if steps else given.columns(names))
    if len(reading.structure.base) > max(len(interface.classes), 1):
        raise UnsupportedError("the model has several outputs. Fit one model for each.")
    wiring = ColumnTracer()
    inputs = wiring.follow([*steps, *reading.steps], list(map(PipelineColumn, range(len(names)))))
    for index, categories in {**reading.coded, **reading.levels}.items():
        wiring.note(inputs[index], categories)
    columns = given.columns(names)
    for at in {column.feature for column in inputs} - wiring.categories.keys():
        given.numeric(columns[at])
    feed = _feed(interface, _as_used(_features(names, given, wiring), inputs, reading))
    all_numbers = all(feature.dtype.kind in "iuf" for feature in feed.space.features)
    if reading.prefers_arrays and all_numbers and not (steps or wrappers):
        feed = replace(feed, as_array=True)
    if given.sparse and reading.sparse_is_absent:
        feed = feed.sparse_for(interface.predict)
    outer, to_final = _black_box(interface, feed), replace(feed, steps=steps)
    box = _black_box(_interface(final), to_final) if wrappers else outer
    margin = reading.margin and partial(to_final.numbers, reading.margin, len(outer.classes))
    to_structure = replace(feed, steps=[*steps, *reading.steps], levels=reading.levels)
    if steps and not isinstance(reading.structure, Sum):
        _require_same_as_floats(feed, given.columns(names), interface)
    box = replace(box, classes=outer.classes, scores=margin or box.probabilities)
    model = _with_structure(box, reading, inputs, to_structure)
    model = replace(model, cut=reading.cut, class_link=reading.class_link)
    if steps and isinstance(model, TreeModel):
        model = replace(model, space=_with_precision_marked(to_structure))
    if not wrappers:
        return model
    model = with_wrappers(model, wrappers, reading.decision_scale)
    probabilities = outer.probabilities if model.calibration else model.probabilities
    return replace(model, labels=outer.labels, probabilities=probabilities)


def _require_same_as_floats(feed: Feed, columns: Sequence[Any], interface: Interface) -> None:
    """Trees are restated over float64, but a ufunc computes `Int8` or `Float32` more coarsely."""
    typed = feed.typed_like(columns, interface.predict)
    if not typed.nullable:
        return
    probes = feed.space.mixtures(_PROBES, np.random.default_rng(0))
    method = interface.predict_proba or interface.decision_function or interface.predict
    with suppress(InputError):
        as_floats, as_given = (one.numbers(method, 0, probes) for one in (feed, typed))
        if not np.allclose(as_floats, as_given):
            raise Opaque("a step that computes nullable numbers less precisely than floats")


def _with_precision_marked(feed: Feed) -> Space:
    """Mark the narrow integers, if the steps compute otherwise once those are floats."""
    space = feed.space
    narrow = [one for one in space.features if one.narrow and not (one.categorical or one.dropped)]

    def changed(**fields: Any) -> Space:
        features = (replace(one, **fields) if one in narrow else one for one in space.features)
        return replace(space, features=tuple(features))

    if narrow:
        probes = space.mixtures(_PROBES, np.random.default_rng(0))
        widened = replace(feed, space=changed(dtype=np.dtype(float)))
        with suppress(InputError):
            if not np.array_equal(feed.inputs(probes), widened.inputs(probes), equal_nan=True):
                return changed(sets_precision=True)
    return space


def _features(names: list[str], given: Given, wiring: ColumnTracer) -> list[Feature]:
    known = list(map(wiring.categories.get, range(len(names))))
    columns = map(given.respelt, given.columns(names), known)
    return list(map(listed_feature, names, columns, known))


def _as_used(
    features: list[Feature], inputs: list[PipelineColumn], reading: EstimatorStructure
) -> list[Feature]:
    """Mark the dropped columns, and type those that must arrive as pandas categoricals."""
    used = {column.feature for column in inputs}
    features = [f if at in used else replace(f, dropped=True) for at, f in enumerate(features)]
    for index, levels in reading.levels.items():
        if inputs[index].change == ColumnChange.NONE:
            at = inputs[index].feature
            features[at] = as_pandas_category(features[at], levels, reading.only_levels)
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
    may_be_sparse = reading.sparse_is_absent and (feed.steps or feed.as_sparse)
    if may_be_sparse and feed.ask(is_sparse, box.space.typical[None]):
        structure = replace(structure, absent=np.zeros_like(structure.absent))
    trees = lift(structure, inputs, feed)
    trees = replace(trees, value=widen(trees.value), base=widen(trees.base))
    dense_only = reading.sparse_is_absent and not feed.as_sparse
    return TreeModel(*shared, trees, averages=reading.margin is None, dense_only=dense_only)


def _terms(structure: Sum, feed: Feed, owners: Ints, widen: Any, entities: Entities) -> Any:
    inputs = feed.inputs(entities)
    terms = np.zeros((*entities.shape, len(structure.base)))
    for feature in np.unique(owners):
        columns = np.flatnonzero(owners == feature)
        terms[:, feature] = structure.terms(inputs[:, columns], columns)
    return widen(terms)
