"""Trees over an estimator's inputs, restated over the user's own columns."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from asp_explain.arrays import Bools, Floats, Ints, Nodes
from asp_explain.errors import InputError
from asp_explain.models.importers.bins import with_bin_tests
from asp_explain.models.importers.feed import Feed
from asp_explain.models.importers.pipelines import ColumnChange, PipelineColumn
from asp_explain.models.importers.structure import Opaque
from asp_explain.models.links import FAR, float_ranks, ranked_floats
from asp_explain.models.trees import Trees

_REACHES = (FAR, 1e18, 1e12, 1e9, 1e6, 1e3, 50.0)  # The first at which no step overflows counts.
_ROWS = 1500  # Sent through the transformers in one round of the search for thresholds.


def lift(inner: Trees, columns: Sequence[PipelineColumn], feed: Feed) -> Trees:
    """`columns` are the estimator's inputs, which `feed` computes from entities."""
    features = feed.space.features
    owners = np.array([column.feature for column in columns])
    categorical = np.array([feature.categorical for feature in features])[owners]
    binned = np.array([column.bin is not None for column in columns]) & ~categorical
    changed = np.array([column.change != ColumnChange.NONE for column in columns])
    changed &= ~categorical & ~binned
    for index in np.flatnonzero(changed).tolist():
        if columns[index].change == ColumnChange.ANY:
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
    absent = np.where((categorical | binned)[:, None], np.nan, inner.absent)
    if changed.any():
        preimage = _Preimage(feed, columns, changed)
        _undo_rising_steps(trees, inner, absent, changed, preimage)
        for index in np.flatnonzero(changed).tolist():
            _mark_undefined(trees, inner, absent, index, columns[index], preimage)
    for column in np.intersect1d(np.flatnonzero(absent[:, 0] <= absent[:, 1]), tested):
        known = trees.absent[owners[column]]
        also_binned = binned[owners == owners[column]].any()
        if also_binned or not (np.isnan(known).all() or np.array_equal(known, absent[column])):
            raise Opaque(f"a second use of the column `{features[owners[column]].name}`")
        known[:] = absent[column]
    trees = _with_subsets(trees, inner, nodes[categorical[tested]], feed)
    if binned[tested].any():
        return _with_bins(trees, inner, nodes[binned[tested]], columns, feed)
    return trees


def _with_bins(
    trees: Trees, inner: Trees, nodes: Nodes, columns: Sequence[PipelineColumn], feed: Feed
) -> Trees:
    """Send a number inside each bin through the transformers, and one outside."""
    tested = inner.feature[nodes]
    owners = np.array([column.feature for column in columns])
    bins = np.array([column.bin or (np.nan, np.nan) for column in columns])[tested]
    low, high = bins.clip(-FAR, FAR).T
    outside = np.where(np.isfinite(bins[:, 0]), -FAR, FAR)
    inside_left, outside_left = (
        inner.goes_left(nodes, _image(feed, owners, tested, numbers))
        for numbers in ((low + high) / 2, outside)
    )
    decides = inside_left != outside_left
    trees.threshold[nodes[~decides]] = np.where(inside_left[~decides], np.inf, -np.inf)
    return with_bin_tests(trees, nodes[decides], bins[decides], inside_left[decides])


def _image(feed: Feed, owners: Ints, columns: Ints, numbers: Floats) -> Floats:
    """The value of each column where its feature has the matching number."""
    features, numbers, same = _distinct_pairs(owners[columns], numbers)
    widens = np.zeros(len(features), dtype=bool)
    for index in _narrow_numbers(feed):
        own = features == index
        widens[own] = ~feed.space.features[index].holds(numbers[own])
    images = np.empty(len(columns))
    for batch in filter(np.any, (widens, ~widens)):  # Apart, so that the others keep their types.
        rows, moved = np.zeros(len(features), dtype=np.intp), features[batch]
        rows[batch] = np.arange(len(moved)) - moved.searchsorted(moved)  # Shared by all features.
        entities = np.tile(feed.space.typical, (rows.max() + 1, 1))
        entities[rows[batch], moved] = numbers[batch]
        asked = batch[same]
        with np.errstate(all="ignore"):
            images[asked] = feed.inputs(entities)[rows[same[asked]], columns[asked]]
    return images


def _narrow_numbers(feed: Feed) -> list[int]:
    return [at for at, one in enumerate(feed.space.features) if one.narrow and not one.categorical]


def _distinct_pairs(indices: Ints, numbers: Floats) -> tuple[Ints, Floats, Ints]:
    """Both sides of the distinct pairs, ascending, and which of those each given pair is."""
    pairs, same = np.unique(indices + 1j * numbers, return_inverse=True)  # Quicker than by rows.
    return pairs.real.astype(np.intp), pairs.imag, same


def _when_missing(feed: Feed, owners: Ints, features: list[int]) -> Floats:
    """The inputs of some features where those are missing; NaN for the others, or on refusal."""
    narrow = [index for index in features if feed.space.features[index].narrow]
    others = [index for index in features if index not in narrow]
    if narrow and others:  # A gap widens a narrow column, and with it the arithmetic.
        parts = [_when_missing(feed, owners, part) for part in (narrow, others)]
        return np.asarray(np.fmax.reduce(parts))
    entity = feed.space.typical
    entity[features] = np.nan
    with suppress(InputError):
        return np.where(np.isin(owners, features), feed.inputs(entity[None])[0], np.nan)
    if len(features) == 1:
        return np.full(len(owners), np.nan)
    return np.asarray(np.fmax.reduce([_when_missing(feed, owners, [one]) for one in features]))


def _with_subsets(trees: Trees, inner: Trees, nodes: Nodes, feed: Feed) -> Trees:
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
    as_bytes = keys.view(f"V{keys[0].nbytes}")[:, 0]
    _, first, subset[nodes] = np.unique(as_bytes, return_index=True, return_inverse=True)
    tests = nodes[first]
    subsets = inner.goes_left(tests[:, None], inputs.T[inner.feature[tests]])
    return replace(trees, subset=subset, subsets=np.ascontiguousarray(subsets))


class _Preimage:
    """Inverts rising transformers by bisection over the floats, so that rounding is undone too."""

    def __init__(self, feed: Feed, columns: Sequence[PipelineColumn], changed: Bools) -> None:
        self._feed, self._owners = feed, np.array([column.feature for column in columns])
        # A feature is searched where all of its columns are defined.
        self._lowest = np.full(len(feed.space), -np.inf)
        np.maximum.at(self._lowest, self._owners, [column.lowest for column in columns])
        rising = np.flatnonzero(changed)
        for reach in _REACHES:
            self._reach = reach
            with suppress(InputError):
                if not any(np.isnan(self.image(rising, end)).any() for end in self.ends(rising)):
                    return
        raise Opaque(f"the step {columns[rising[0]].changed_by}")

    def ends(self, columns: Ints) -> tuple[Floats, Floats]:
        """The least and the greatest number that are tried for each column."""
        lowest = self._lowest[self._owners[columns]]
        with np.errstate(invalid="ignore"):
            just_inside = lowest + np.maximum(abs(lowest) * 2.0**-23, 1 / FAR)
        return np.fmax(just_inside, -self._reach), np.full(len(columns), self._reach)

    def image(self, columns: Ints, numbers: Floats) -> Floats:
        return _image(self._feed, self._owners, columns, numbers)

    def greatest(self, columns: Ints, bounds: Floats) -> Floats:
        """The greatest number that each column maps to at most its bound."""
        columns, bounds, same = _distinct_pairs(columns, bounds.clip(-1e300, 1e300))
        low, high = map(float_ranks, self.ends(columns))
        found = self._bisect(columns, bounds, low, high, ranked_floats)
        if self._reach < FAR and (np.isinf(found) & (abs(bounds) < FAR)).any():
            raise Opaque("a step that overflows near the trees' thresholds")
        narrow = np.isin(self._owners[columns], _narrow_numbers(self._feed))
        if narrow.any():
            found[narrow] = found[narrow].clip(*self._whole(columns[narrow], bounds[narrow]))
        return found[same]

    def _whole(self, columns: Ints, bounds: Floats) -> tuple[Floats, Floats]:
        """Between which numbers a threshold splits narrow integers as their own precision does."""
        limits = [np.iinfo(self._feed.space.features[at].dtype) for at in self._owners[columns]]
        lowest, highest = self.ends(columns)
        low = np.maximum(np.ceil(lowest), [limit.min for limit in limits]).astype(np.int64)
        high = np.minimum(highest, [limit.max for limit in limits]).astype(np.int64)
        found = self._bisect(columns, bounds, low, high, lambda whole: whole.astype(float))
        return np.minimum(found, high), np.nextafter(np.maximum(found + 1, low), found - 1)

    def _bisect(
        self, columns: Ints, bounds: Floats, low: Ints, high: Ints, number: Callable[[Ints], Floats]
    ) -> Floats:
        """Among the numbers with the ranks from `low` to `high`; infinite if none or all pass."""
        never = self.image(columns, number(low)) > bounds
        always = self.image(columns, number(high)) <= bounds
        # A call of the transformers costs much and a row little, so each round tries many points.
        ways = int(np.clip(_ROWS // np.bincount(self._owners[columns]).max(), 4, 64))
        while (low + 1 < high).any():
            step = np.maximum(high // ways - low // ways - 1, 1)
            points = np.minimum(np.cumsum([low, *[step] * (ways - 1)], axis=0), high)
            images = self.image(np.tile(columns, ways), number(points.ravel()))
            passing = np.logical_and.accumulate(images.reshape(ways, -1)[1:] <= bounds).sum(axis=0)
            around = np.stack([passing, passing + 1])
            low, high = np.take_along_axis(np.vstack([points, high]), around, axis=0)
        return np.select([never, always], [-np.inf, np.inf], number(low))


def _undo_rising_steps(
    trees: Trees, inner: Trees, absent: Floats, changed: Bools, preimage: _Preimage
) -> None:
    """Restate the thresholds in `trees`, and the `absent` ranges, of the changed columns."""
    nodes = np.flatnonzero((inner.feature >= 0) & changed[inner.feature])
    columns = np.flatnonzero(changed)
    lowest, highest = (preimage.image(columns, end) for end in preimage.ends(columns))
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


def _mark_undefined(
    trees: Trees,
    inner: Trees,
    absent: Floats,
    index: int,
    column: PipelineColumn,
    preimage: _Preimage,
) -> None:
    """Numbers outside a step's domain become missing there, unless the model refuses them."""
    if column.lowest == -np.inf or not len(nodes := np.flatnonzero(inner.feature == index)):
        return
    try:
        [value] = preimage.image(np.array([index]), np.array([column.lowest - 1]))
    except InputError:
        return
    if not np.isnan(absent[index, 0]) or (trees.feature == column.feature).sum() > len(nodes):
        raise Opaque(f"this use of the step {column.changed_by}")
    absent[index] = -np.inf, np.nextafter(column.lowest, -np.inf)
    trees.absent_left[nodes] = inner.goes_left(nodes, value)
