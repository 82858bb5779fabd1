"""The columns that an estimator was fitted on, where it does not pass on what its parts know."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from asp_explain.models.importers.black_boxes import has_own_code
from asp_explain.models.importers.columns import Given
from asp_explain.models.importers.structure import Interface, is_a, parts, reader_of

_ROWS = 50


def inner_names(estimator: Any, interface: Interface) -> Sequence[str] | None:
    """Its own names, or those of a part that gets the same columns.

    A vote takes its names from one member, and LightGBM's have underscores for the spaces.
    """
    for part, direct in parts(estimator, True, set()):
        if not direct or not (names := _names_of(part)):
            continue
        if interface.names is None and interface.width in (None, len(names)):
            return names
        underscored = [name.replace(" ", "_") for name in names]
        if underscored != names and underscored == interface.names:
            return names
    return interface.names


def takes_frames(estimator: Any, given: Given) -> bool:
    """The user's own classes keep no names, so they get the data's unless they need an array."""
    if given.data is None or not given.labelled or not has_own_code(estimator):
        return False
    complete = given.data.dropna()
    rows = (given.data if complete.empty else complete)[:_ROWS]
    if _accepts(estimator, rows.copy()):
        return True
    labels = list(map(str, given.labels))
    fitted_on = (_names_of(part) for part, _ in parts(estimator, True, set()))
    # An array would hide from the model that the columns are in the wrong order.
    shuffled = any(names != labels and set(names) == set(labels) for names in fitted_on)
    return shuffled or not _accepts(estimator, rows.to_numpy(copy=True))


def _accepts(estimator: Any, table: Any) -> bool:
    with warnings.catch_warnings(action="ignore"):
        warnings.filterwarnings("error", ".*was fitted without feature names")
        try:
            return len(np.ravel(estimator.predict(table))) == len(table)
        except Exception:  # The user's code may raise anything.
            return False


def _names_of(part: Any) -> list[str]:
    """Empty if it is not fitted, or was fitted on an array."""
    if is_a(part, "catboost", "CatBoost"):
        return list(reader_of(part).interface(part).names or ()) if part.is_fitted() else []
    names = list(map(str, getattr(part, "feature_names_in_", ())))
    return [] if names == [f"Column_{at}" for at in range(len(names))] else names
