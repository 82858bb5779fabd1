"""Checks that a black box says of our batches of entities what it says of the user's own rows."""

from contextlib import suppress

import numpy as np
import pandas as pd

from asp_explain.arrays import Array, Bools
from asp_explain.errors import InputError, UnsupportedError, notify
from asp_explain.models.importers.feed import Feed
from asp_explain.models.importers.structure import PredictMethod
from asp_explain.models.kinds import BlackBox

_PROBES = 200
_ROUNDING = 1e-3  # Of the largest prediction. A library's sums may depend on the size of a batch.
_TIES = 0.05  # So many labels may turn on such rounding, as they do among equally near neighbours.


def require_independent_rows(model: BlackBox) -> None:
    """An entity's prediction must not depend on chance, or on the others in its batch.

    The second batch is the half with the highest predictions, which moves a mean or a rank most.
    """
    probes = model.space.mixtures(_PROBES, np.random.default_rng(0))
    try:
        labels = model.predict(probes)
    except InputError:  # It may still take the entities that a question needs.
        return
    order = np.argsort(labels.astype(str) if labels.dtype == object else labels, kind="stable")
    half = order[len(order) // 2 :]
    if not (differs := _differ(labels[half], model.predict(probes[half]))).any():
        return
    message = (
        f"the prediction for {model.space.decode(probes[half][differs][0])} changes when the model "
        "is asked again, beside other rows. Make it depend on its own row alone: compute means, "
        "medians and ranks beforehand, and leave no tie to chance."
    )
    if differs.mean() > _TIES:
        raise UnsupportedError(message)
    notify(message)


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
