"""Checks that a black box says of our batches of entities what it says of the user's own rows."""

from contextlib import suppress

import numpy as np
import pandas as pd

from asp_explain.arrays import Array, Bools, Entities
from asp_explain.errors import InputError, UnsupportedError, notify
from asp_explain.models.importers.feed import Feed
from asp_explain.models.importers.structure import PredictMethod
from asp_explain.models.kinds import BlackBox
from asp_explain.models.space import Space

_PROBES = 200
_ROUNDING = 1e-3  # Of the largest prediction. A library's sums may depend on the size of a batch.
_TIES = 5  # So many labels may turn on such rounding, as they do among equally near neighbours.
_ALONE = 32  # Probes that are also asked one at a time.
_GAP_CHANCE = 0.25


def require_independent_rows(model: BlackBox) -> None:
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
    changed = half[_differ(labels[half], model.predict(probes[half]))]
    if len(changed) <= _TIES:
        alone = np.flatnonzero(_differ(labels, _asked_alone(model, probes, labels)))
        changed = max(changed, alone, key=len)
    if not len(changed):
        return
    message = (
        f"the prediction for {model.space.decode(probes[changed[0]])} changes when the model is "
        "asked again, alone or beside other rows. Make it depend on its own row alone: fix means, "
        "medians, ranks and the encoding of categories beforehand, and leave no tie to chance."
    )
    if len(changed) > _TIES:
        raise UnsupportedError(message)
    notify(message)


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
        theirs = np.ravel(feed.call(function, data.copy()))
        if (differs := _differ(theirs, feed.labels(function, rows))).any():
            raise UnsupportedError(
                f"the function's label for {feed.space.decode(rows[differs][0])} depends on how "
                "the data writes a value: as None or NaN, as 1 or 1.0. Write each value one way."
            )


def _differ(one: Array, other: Array) -> Bools:
    known = ~(pd.isna(one) | pd.isna(other))
    differs = np.zeros(len(one), dtype=bool)
    if one.dtype.kind == "f" and other.dtype.kind == "f":
        tolerance = _ROUNDING * np.abs(one[np.isfinite(one)]).max(initial=0)
        differs[known] = ~np.isclose(one[known], other[known], rtol=0, atol=tolerance)
    else:
        differs[known] = one[known].astype(object) != other[known].astype(object)
    return differs
