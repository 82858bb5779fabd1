"""Trees over an estimator's inputs, restated over the user's own columns."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from asp_explain.arrays import Array
from asp_explain.errors import InputError
from asp_explain.models.importers.feed import Feed
from asp_explain.models.importers.pipelines import Change, PipelineColumn
from asp_explain.models.importers.structure import Opaque
from asp_explain.models.links import FAR, float_ranks, ranked_floats
from asp_explain.models.trees import Trees

_ROWS = 1500  # Sent through the transformers in one round of the search for thresholds.


def lift(inner: Trees, columns: Sequence[PipelineColumn], feed: Feed) -> Trees:
    """`columns` are the estimator's inputs, which `feed` computes from entities."""
    features = feed.space.features
    owners = np.array([column.feature for column in columns])
    categorical = np.array([feature.categorical for feature in features])[owners]
    changed = np.array([column.change != Change.NONE for column in columns]) & ~categorical
    for index in np.flatnonzero(changed).tolist():
        if columns[index].change == Change.ANY:
            raise Opaque(f"the step {columns[index].changed_by}")
    nodes = np.flatnonzero(inner.feature >= 0)
    tested = inner.feature[nodes]
    trees = replace(
        inner,
        feature=np.where(inner.feature >= 0, owners[inner.feature], -1),
        threshold=inner.threshold.copy(),
        missing_left=inner.missing_left.copy(),
        absent=np.full((len(features), 2), np.nan),
        absent_left=inner.absent_left.copy(),
    )
    if filled := sorted({column.feature for column in columns if column.filled}):
        missing = _when_missing(feed, owners, filled)
        trees.missing_left[nodes] = inner.goes_left(nodes, missing[tested])
    absent = np.where(categorical[:, None], np.nan, inner.absent)
    if changed.any():
        _undo_scaling(trees, inner, absent, changed, _Preimage(feed, owners))
    for column in np.intersect1d(np.flatnonzero(absent[:, 0] <= absent[:, 1]), tested):
        known = trees.absent[owners[column]]
        if not (np.isnan(known).all() or np.array_equal(known, absent[column])):
            raise Opaque(f"a second use of the column `{features[owners[column]].name}`")
        known[:] = absent[column]
    return _with_subsets(trees, inner, nodes[categorical[tested]], feed)


def _when_missing(feed: Feed, owners: Array, features: list[int]) -> Array:
    """The inputs of some features where those are missing; NaN for the others, or on refusal."""
    entity = feed.space.typical
    entity[features] = np.nan
    with suppress(InputError):
        return np.where(np.isin(owners, features), feed.inputs(entity[None])[0], np.nan)
    if len(features) == 1:
        return np.full(len(owners), np.nan)
    return np.asarray(np.fmax.reduce([_when_missing(feed, owners, [one]) for one in features]))


def _with_subsets(trees: Trees, inner: Trees, nodes: Array, feed: Feed) -> Trees:
    """Send every category through the transformers, and see which way each test sends it."""
    subset = np.full(len(trees.feature), -1)
    if not len(nodes):
        return replace(trees, subset=subset, subsets=np.zeros((0, 1), dtype=bool))
    features = feed.space.features
    sizes = np.array([0 if one.dropped else len(one.categories or ()) for one in features])
    codes = np.minimum(np.arange(max(sizes.max(), 1))[:, None], sizes - 1)
    inputs = feed.inputs(np.where(sizes > 0, codes, feed.space.typical))
    fields = inner.feature, inner.threshold, inner.subset, inner.missing_left
    keys = np.column_stack([field[nodes] for field in fields])
    _, first, subset[nodes] = np.unique(keys.view("V32")[:, 0], True, True)
    tests = nodes[first]
    subsets = inner.goes_left(tests[:, None], inputs.T[inner.feature[tests]])
    return replace(trees, subset=subset, subsets=np.ascontiguousarray(subsets))


class _Preimage:
    """Inverts rising transformers by bisection over the floats, so that rounding is undone too."""

    def __init__(self, feed: Feed, owners: Array) -> None:
        self.feed, self.owners, self.entity = feed, owners, feed.space.typical

    def image(self, columns: Array, numbers: Array) -> Array:
        """The value of each column where its feature has the matching number."""
        features = self.owners[columns]
        order = np.argsort(features, kind="stable")
        rows = np.empty_like(order)
        rows[order] = np.arange(len(order)) - np.searchsorted(features[order], features[order])
        entities = np.tile(self.entity, (rows.max() + 1, 1))
        entities[rows, features] = numbers
        return np.asarray(self.feed.inputs(entities)[rows, columns])

    def greatest(self, columns: Array, bounds: Array) -> Array:
        """The greatest number that each column maps to at most its bound."""
        distinct, inverse = np.unique(columns + 1j * bounds.clip(-1e300, 1e300), False, True)
        columns, bounds = distinct.real.astype(np.intp), distinct.imag
        low, high = (float_ranks(np.full(len(columns), end)) for end in (-FAR, FAR))
        never = self.image(columns, ranked_floats(low)) > bounds
        always = self.image(columns, ranked_floats(high)) <= bounds
        # A call of the transformers costs much and a row little, so each round tries many points.
        ways = int(np.clip(_ROWS // np.bincount(self.owners[columns]).max(), 4, 64))
        while (low + 1 < high).any():
            step = np.maximum(high // ways - low // ways - 1, 1)
            points = np.minimum(np.cumsum([low, *[step] * (ways - 1)], axis=0), high)
            images = self.image(np.tile(columns, ways), ranked_floats(points.ravel()))
            last = (images.reshape(ways, -1)[1:] <= bounds).sum(axis=0)
            low, high = np.take_along_axis(
                np.vstack([points, high]), np.stack([last, last + 1]), axis=0
            )
        return np.select([never, always], [-np.inf, np.inf], ranked_floats(low))[inverse]


def _undo_scaling(
    trees: Trees, inner: Trees, absent: Array, changed: Array, preimage: _Preimage
) -> None:
    """Restate the thresholds in `trees`, and the `absent` ranges, of the changed columns."""
    nodes = np.flatnonzero((inner.feature >= 0) & changed[inner.feature])
    columns = np.flatnonzero(changed)
    lowest, highest = (preimage.image(columns, np.full(len(columns), end)) for end in (-FAR, FAR))
    marked = columns[(lowest < highest) & ~np.isnan(absent[columns, 0])]
    bounds = [inner.threshold[nodes], np.nextafter(absent[marked, 0], -np.inf), absent[marked, 1]]
    absent[columns] = np.nan
    if len(nodes):
        asked = np.concatenate([inner.feature[nodes], marked, marked])
        found = preimage.greatest(asked, np.concatenate(bounds))
        trees.threshold[nodes], before, last = np.split(
            found, len(nodes) + np.array([0, len(marked)])
        )
        absent[marked] = np.column_stack([np.nextafter(before, np.inf), last])
    # An imputer's indicator is the same for all numbers.
    for column, value in zip(columns[lowest == highest], lowest[lowest == highest], strict=True):
        constant = np.flatnonzero(inner.feature == column)
        trees.absent_left[constant] = left = inner.goes_left(constant, value)
        trees.threshold[constant] = np.where(left, np.inf, -np.inf)
