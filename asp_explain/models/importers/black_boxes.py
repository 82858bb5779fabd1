"""Checks that a black box says of our batches of entities what it says of the user's own rows."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from asp_explain.arrays import Array, Bools, Entities, Ints
from asp_explain.errors import InputError, UnsupportedError, notify
from asp_explain.models.importers.feed import Feed, as_labels
from asp_explain.models.importers.structure import LIBRARIES, PredictMethod, is_a, own_method, parts
from asp_explain.models.kinds import BlackBox, Predictor
from asp_explain.models.space import Space

_PROBES = 200
_ROUNDING = 1e-3  # Of the predictions' spread. A library's sums may depend on the size of a batch.
_SINGLE = 1e-5  # Of the largest prediction: what float32 may lose, however small the spread is.
_TIES = 5  # So many labels may turn on such rounding, as they do among equally near neighbours.
_ALONE = 32  # Probes that are also asked one at a time.
_GAP_CHANCE = 0.25
_REPEATS = 5  # Threads may add up the votes of a forest in any order, and so break a tie.
_SPLITS = 12  # Features by whose values the probes are split.


def require_independent_rows(model: BlackBox, source: Any) -> None:
    """An entity's prediction must not depend on chance, or on the others in its batch.

    The second batch is the half with the highest predictions, which moves a mean or a rank most.
    It still has every category, so an encoding that is fitted on the batch shows only in lone rows.
    """
    probes = _probes(model.space)
    try:
        labels = model.predict(probes)
    except InputError:  # It may still take the entities that a question needs.
        return
    order = np.argsort(labels.astype(str) if labels.dtype == object else labels, kind="stable")
    half = order[len(order) // 2 :]
    changed = half[differing_rows(labels[half], model.predict(probes[half]))]
    if len(changed) <= _TIES:
        alone = np.flatnonzero(differing_rows(labels, _asked_alone(model, probes, labels)))
        changed = max(changed, alone, key=len)
    if len(changed) > _TIES:
        raise UnsupportedError(_dependence(model.space, probes[changed[0]]))
    if has_own_code(source):
        rest = order[order > 0]  # The first of a group takes the place of the first probe.
        led = [np.roll(rest, -at) for at in _leaders(model, probes[rest])]
        groups = [*changed[:, None], *_upper_halves(model.space, probes), *led]
        for predictor in filter(None, (model.labels, model.probabilities)):
            for row in _moved_by_other_rows(predictor, probes, groups):
                raise UnsupportedError(_dependence(model.space, probes[row]))
    if len(changed):
        notify(_dependence(model.space, probes[changed[0]]))


def _dependence(space: Space, entity: Entities) -> str:
    return (
        f"the prediction for {space.decode(entity)} changes when the model is asked again, alone "
        "or beside other rows. Make it depend on its own row alone: fix means, medians, ranks and "
        "the encoding of categories beforehand, leave no tie to chance, and give `np.vectorize` "
        "its `otypes`."
    )


def has_own_code(source: Any) -> bool:
    """Whether a function or an estimator runs anything but the libraries' own classes."""
    found = [part for part, _ in parts(getattr(source, "__self__", source), True, set())]
    return not found or any(
        type(part).__module__.partition(".")[0] not in LIBRARIES
        or own_method(part)
        or (is_a(part, "sklearn", "FunctionTransformer") and part.func is not None)
        for part in found
    )


def _leaders(model: BlackBox, ranked: Entities) -> list[int]:
    """A probe for each type that lone predictions have, since a batch may take its first row's."""
    by_type = {}
    for row in np.linspace(0, len(ranked) - 1, _ALONE).astype(int).tolist():
        with suppress(InputError, UnsupportedError, TypeError, ValueError):
            by_type[model.predict(ranked[[row]]).dtype] = row
    return list(by_type.values()) if len(by_type) > 1 else []


def _upper_halves(space: Space, probes: Entities) -> list[Ints]:
    """For some features, the probes with a gap or a high value. Those lack the first category."""
    plain = [not (one.categorical or np.isnan(one.values).any()) for one in space.features]
    columns = probes.T[np.argsort(plain, kind="stable")[:_SPLITS]]
    middles = [np.unique(column)[len(np.unique(column)) // 2] for column in columns]
    return [np.flatnonzero(~(column < at)) for column, at in zip(columns, middles, strict=True)]


def _moved_by_other_rows(
    predictor: Predictor, probes: Entities, groups: list[Ints]
) -> Iterator[int]:
    """The probes whose prediction changes, time after time, once only their group is around them.

    The batch keeps its size and each probe its place, so rounding and ties stay as they were.
    """
    with suppress(InputError):
        before = predictor(probes)
        for group in groups:
            among = np.resize(probes[group], probes.shape)
            among[group] = probes[group]
            with suppress(InputError):
                after = predictor(among)
                moved = group[differing_rows(before, after)[group]]
                for batch, answer in [(probes, before), (among, after)] * _REPEATS:
                    if len(moved):
                        moved = moved[~differing_rows(answer, predictor(batch))[moved]]
                yield from moved.tolist()


def _probes(space: Space) -> Entities:
    """Mixtures with many gaps where the data has any, because gaps are filled from other rows."""
    random = np.random.default_rng(0)
    probes = space.mixtures(_PROBES, random)
    has_gaps = np.array([np.isnan(feature.values).any() for feature in space.features])
    return np.where(has_gaps & (random.random(probes.shape) < _GAP_CHANCE), np.nan, probes)


def _asked_alone(model: BlackBox, probes: Entities, labels: Array) -> Array:
    """The labels, with the first few replaced by those that the model gives to a lone row."""
    alone = labels.copy()
    for row in range(_ALONE):
        with suppress(InputError, UnsupportedError, TypeError, ValueError):
            alone[row] = model.predict(probes[[row]])[0]
    return alone


def require_same_labels(function: PredictMethod, feed: Feed, data: pd.DataFrame) -> None:
    """A column of objects can write one value in several ways, of which the feed keeps one."""
    if not any(map(pd.api.types.is_object_dtype, data.dtypes)):
        return
    rows = feed.space.encode(data)
    with suppress(InputError):
        theirs = as_labels(feed.call(function, data.copy())).ravel()
        if (differs := differing_rows(theirs, feed.labels(function, rows))).any():
            raise UnsupportedError(
                f"the function's label for {feed.space.decode(rows[differs][0])} depends on how "
                "the data writes a value: as None or NaN, as 1 or 1.0. Write each value one way."
            )


def differing_rows(one: Array, other: Array, rounding: float = _ROUNDING) -> Bools:
    """Where two batches of labels, or of rows of numbers, differ by more than rounding."""
    known = ~(pd.isna(one) | pd.isna(other))
    differs = np.zeros(one.shape, dtype=bool)
    if one.dtype.kind == "f" and other.dtype.kind == "f":
        finite = one[np.isfinite(one)].astype(float)
        largest, spread = np.abs(finite).max(initial=0), np.ptp(finite) if len(finite) else 0
        tolerance = min(rounding * largest, max(rounding * spread, _SINGLE * largest))
        differs[known] = ~np.isclose(one[known], other[known], rtol=0, atol=tolerance)
    else:
        differs[known] = one[known].astype(object) != other[known].astype(object)
    return np.asarray(differs.any(axis=1)) if differs.ndim > 1 else differs
