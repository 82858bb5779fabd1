"""A user's function from a data frame to labels, as a model."""

from functools import partial
from typing import Any

import numpy as np

from asp_explain.arrays import WHOLE_FLOATS
from asp_explain.models.features import Feature, ordered
from asp_explain.models.importers.black_boxes import require_independent_rows, require_same_labels
from asp_explain.models.importers.columns import Given
from asp_explain.models.importers.encoders import passed_to_encoders
from asp_explain.models.importers.feed import Feed
from asp_explain.models.importers.pandas_categories import with_pandas_categories
from asp_explain.models.kinds import FunctionModel
from asp_explain.models.space import Space

_ROWS = 2000
_MIXTURES = 200


def _feature(name: str, column: Any, encoded: list[Any] | None) -> Feature:
    """A function may read every digit, so integers that floats would round are categories."""
    huge = column.dtype.kind in "iu" and (column.abs() >= WHOLE_FLOATS).any()
    return Feature.of(name, column, ordered(column) if huge else encoded)


def open_function(function: Any, given: Given) -> FunctionModel:
    """Its classes are the labels that it is seen to give; fractional ones make it a regressor."""
    names = given.names(None, None)
    if given.written:
        from asp_explain.models.importers.spellings import respell_for_function

        respell_for_function(function, given)
    columns = given.columns(names)
    owner = getattr(function, "__self__", None)
    passed = passed_to_encoders(owner, columns, given.labels)
    features = map(_feature, names, columns, map(passed.get, range(len(names))))
    feed = Feed(Space(tuple(features), tuple(given.labels)))
    feed = with_pandas_categories(feed, owner, function, given).typed_like(columns, function)
    space = feed.space
    probes = space.mixtures(_MIXTURES, np.random.default_rng(0))
    if given.data is not None:
        sample = given.data[:: len(given.data) // _ROWS + 1]
        probes = np.vstack([space.encode(sample), probes])
    seen = feed.labels(function, probes)
    classes = ordered(seen)
    if seen.dtype.kind == "f" and np.any(np.floor(seen) < seen):
        classes = ()
    elif set(classes) <= {0, 1}:
        classes = (False, True) if seen.dtype == bool else (0, 1)
    scores = partial(feed.numbers, function, 1) if seen.dtype.kind in "biuf" else None
    model = FunctionModel(space, classes, partial(feed.labels, function), None, scores)
    require_independent_rows(model, function)
    if given.data is not None:
        require_same_labels(function, feed, sample.set_axis(given.labels, axis=1))
    return model
