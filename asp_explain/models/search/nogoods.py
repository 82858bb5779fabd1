"""Boxes of points that will not do, which a search learns as it runs into them."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from asp_explain.arrays import Array, Bools, Ints
from asp_explain.models.grid import Points
from asp_explain.models.search.neighbourhood import Neighbourhood
from asp_explain.models.search.varying import Columns
from asp_explain.runtime.budget import Budget

#: The points at which each of these features has one of the marked positions.
Nogood = Mapping[int, Bools]
Tabulated = Callable[[Columns, Budget], Array]

_BOXES_AT_ONCE = 64


def excluded(nogoods: Sequence[Nogood], points: Points) -> Bools:
    found = np.zeros(len(points), dtype=bool)
    for nogood in nogoods:
        inside = np.ones(len(points), dtype=bool)
        for feature, marked in nogood.items():
            inside &= marked[points[:, feature]]
        found |= inside
    return found


class Tabulation:
    """A function of a few features, on as many of their combinations around a point as is cheap."""

    def __init__(
        self,
        around: Neighbourhood,
        read: frozenset[int],
        valued: frozenset[int],
        size: int,
    ) -> None:
        """Of the features that are `read` but not `valued`, the function sees only a change."""
        self._around, self._size = around, size
        self._features = sorted(read)
        #: For each feature, the class of each position. The function treats a class alike.
        self._classes: list[Ints] = [
            np.arange(around.grid.sizes[at]) if at in valued else _by_change(around, at)
            for at in self._features
        ]
        self._tables: dict[tuple[range, ...], Array] = {}

    def nogoods(
        self, point: Points, function: Tabulated, is_bad: Callable[[Array], Bools], budget: Budget
    ) -> list[Nogood]:
        """Large boxes of bad values, the first around a point that has one."""
        seed = [int(classes[point[at]]) for at, classes in self._pairs]
        windows = self._windows(seed)
        if windows not in self._tables:
            self._tables[windows] = self._table(windows, function, budget)
        wide = [number for number, window in enumerate(windows) if len(window) > 1]
        start = tuple(seed[number] - windows[number].start for number in wide)
        nogoods: list[Nogood] = []
        for box in _cover(np.asarray(is_bad(self._tables[windows])), start):
            sides = dict(zip(wide, box, strict=True))
            nogood = {}
            for number, (feature, classes) in enumerate(self._pairs):
                marked = np.zeros(classes.max() + 1, dtype=bool)
                marked[windows[number].start + sides.get(number, 0)] = True
                if not marked.all():
                    nogood[feature] = marked[classes]
            nogoods.append(nogood)
        return nogoods

    @property
    def _pairs(self) -> list[tuple[int, Ints]]:
        return list(zip(self._features, self._classes, strict=True))

    def _windows(self, seed: Sequence[int]) -> tuple[range, ...]:
        """Halve the widest feature, keeping the seed's half, until few combinations are left."""
        windows = [range(classes.max() + 1) for classes in self._classes]
        while math.prod(map(len, windows)) > self._size:
            widest = max(range(len(windows)), key=lambda number: len(windows[number]))
            middle = len(windows[widest]) // 2
            lower, upper = windows[widest][:middle], windows[widest][middle:]
            windows[widest] = lower if seed[widest] in lower else upper
        return tuple(windows)

    def _table(self, windows: Sequence[range], function: Tabulated, budget: Budget) -> Array:
        """It has a dimension for each window of more than one class."""
        shape = [len(window) for window in windows if len(window) > 1]
        columns, dimension = {}, 0
        for (feature, classes), window in zip(self._pairs, windows, strict=True):
            _, first = np.unique(classes, return_index=True)
            codes = self._around.grid.axes[feature].codes[first[window.start : window.stop]]
            if len(window) > 1:
                dimension += 1
                codes = codes.reshape(-1, *[1] * (len(shape) - dimension))
            columns[feature] = codes
        return np.broadcast_to(function(columns, budget), shape or [1]).reshape(shape)


def _by_change(around: Neighbourhood, feature: int) -> Ints:
    return around.changed[around.grid.span(feature)].astype(np.intp)


def _cover(bad: Bools, seed: tuple[int, ...]) -> list[list[Ints]]:
    """Maximal boxes of bad entries, each grown from the uncovered entry nearest to the seed."""
    if not bad.ndim:
        return [[]]
    indices: Sequence[Ints] = np.indices(bad.shape, sparse=True)
    distance = sum(abs(index - at) / index.size for index, at in zip(indices, seed, strict=True))
    remaining, boxes = np.where(bad, distance, np.inf), []
    for _ in range(_BOXES_AT_ONCE):
        entry = np.unravel_index(remaining.argmin(), bad.shape)
        if remaining[entry] == np.inf:
            break
        box: list[Ints] = list(np.array(entry)[:, None])
        for dimension, size in enumerate(bad.shape):
            box[dimension] = np.arange(size)
            others = tuple(other for other in range(bad.ndim) if other != dimension)
            box[dimension] = np.flatnonzero(bad[np.ix_(*box)].all(axis=others))
        remaining[np.ix_(*box)] = np.inf
        boxes.append(box)
    return boxes
