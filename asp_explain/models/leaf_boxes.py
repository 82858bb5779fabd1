"""Each leaf of some trees as a box: the cells of each feature from which an entity reaches it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from asp_explain.arrays import Bools, Entities, Ints, Nodes
from asp_explain.formulas import ragged
from asp_explain.models.splits import TreeCells
from asp_explain.runtime.methods import Declined

_ENTRY_LIMIT = 200_000_000  # Leaves times features.


class Spans(NamedTuple):
    """Sets as unions of spans: set s has `lows[r]` up to `highs[r]` for each r from `starts[s]`."""

    starts: Ints
    lows: Ints
    highs: Ints  # Excluded.

    def meeting(self, first: int, last: int) -> Bools:
        """Whether each set holds a place from `first` to `last`. Each must have a span."""
        inside = (self.lows <= last) & (first < self.highs)
        return np.asarray(np.logical_or.reduceat(inside, self.starts[:-1]))

    def chosen(self, sets: Ints) -> "Spans":
        starts, spans = ragged.gather(self.starts, sets)
        return Spans(starts, self.lows[spans], self.highs[spans])

    def followed_by(self, other: "Spans") -> "Spans":
        starts = np.append(self.starts, self.starts[-1] + other.starts[1:])
        return Spans(starts, np.append(self.lows, other.lows), np.append(self.highs, other.highs))


@dataclass(frozen=True, eq=False)
class LeafBoxes:
    """The columns are those that the trees take. Unless some are derived, they are the features."""

    cells: TreeCells
    leaves: Nodes  # Ascending, so tree by tree.
    tree: Ints  # Of each leaf.
    sets: tuple[Spans, ...]  # For each column, the sets of its cells. Set 0 holds them all.
    sides: tuple[Ints, ...]  # For each column, the set of each leaf.
    reads: tuple[tuple[int, ...], ...]  # For each column, the features that it depends on.
    derived: tuple[int, ...] = ()  # The columns that are expressions.
    expand: Callable[[Entities], Entities] = np.asarray  # From the features to the columns.

    @classmethod
    def of(cls, cells: TreeCells) -> Self:
        trees, columns = cells.trees, range(len(cells.ends))
        if np.count_nonzero(trees.feature < 0) * len(columns) > _ENTRY_LIMIT:
            raise Declined("the model has too many leaves and features")
        leaves, held, spans = _descend(cells)
        sets, sides = zip(*(_distinct(spans, at, held[:, at]) for at in columns), strict=True)
        tree = trees.roots.searchsorted(leaves, "right") - 1
        return cls(cells, leaves, tree, sets, sides, tuple((at,) for at in columns))

    def around(self, entity: Entities) -> list[tuple[int, int]]:
        """For each column, a span of cells within which an entity stays in all its leaves."""
        [expanded] = self.expand(entity[None])
        reached = self.leaves.searchsorted(self.cells.trees.leaves(expanded[None])[0])
        spans = []
        for column, (sets, sides) in enumerate(zip(self.sets, self.sides, strict=True)):
            cell = self.cells.locate(column, expanded[[column]])[0]
            _, lows, highs = sets.chosen(sides[reached])
            inside = (lows <= cell) & (cell < highs)
            spans.append((int(lows[inside].max()), int(highs[inside].min())))
        return spans


def _descend(cells: TreeCells) -> tuple[Nodes, Ints, Spans]:
    """The leaves that can be reached, the set that each holds of each column, and the sets.

    Set c is the whole of column c. Each test then cuts the set that its node holds in two.
    """
    trees, splits = cells.trees, cells.splits
    sizes = np.array([len(ends) for ends in cells.ends])
    spans = Spans(np.arange(len(sizes) + 1), np.zeros_like(sizes), sizes)
    nodes = trees.roots
    held = np.tile(np.arange(len(sizes), dtype=np.int32), (len(nodes), 1))
    leaves, boxes = [], []
    while len(nodes):
        is_leaf = trees.feature[nodes] < 0
        leaves.append(nodes[is_leaf])
        boxes.append(held[is_leaf])
        tests, held = nodes[~is_leaf], held[~is_leaf]
        columns = trees.feature[tests]
        before = spans.chosen(held[np.arange(len(tests)), columns])
        children, after = _cut(cells, tests, before, sizes[columns])
        parents, second = np.divmod(children, 2)
        nodes = np.where(second, splits.second[tests[parents]], splits.first[tests[parents]])
        held = held[parents]
        held[np.arange(len(nodes)), columns[parents]] = (
            len(spans.starts) - 1 + np.arange(len(nodes))
        )
        spans = spans.followed_by(after)
    order = np.argsort(np.concatenate(leaves))
    return np.concatenate(leaves)[order], np.concatenate(boxes)[order], spans


def _cut(cells: TreeCells, tests: Nodes, before: Spans, sizes: Ints) -> tuple[Ints, Spans]:
    """The children that get some cells, numbered 2t and 2t + 1 for test t, and those cells."""
    starts, places = ragged.gather(cells.splits.starts, tests)
    turns = cells.splits.turns[places]
    # A test with k turns has k + 1 stretches, which go to its two children in turn.
    stretch_starts = starts + np.arange(len(starts))
    test = ragged.owners_of(stretch_starts)
    child = 2 * test + (np.arange(len(test)) - stretch_starts[test]) % 2
    stretch_lows, stretch_highs = (
        np.insert(turns, starts[:-1], 0),
        np.insert(turns, starts[1:], sizes),
    )
    pairs = before.chosen(test)
    stretch = ragged.owners_of(pairs.starts)
    lows = np.maximum(pairs.lows, stretch_lows[stretch])
    highs = np.minimum(pairs.highs, stretch_highs[stretch])
    kept = np.flatnonzero(lows < highs)
    kept = kept[np.argsort(child[stretch[kept]], kind="stable")]
    children, counts = np.unique(child[stretch[kept]], return_counts=True)
    return children, Spans(ragged.starts_of(counts), lows[kept], highs[kept])


def _distinct(spans: Spans, whole: int, held: Ints) -> tuple[Spans, Ints]:
    """One column's sets, the whole first. Equal sets of up to two spans are listed once."""
    used, of_leaf = np.unique(np.append(whole, held), return_inverse=True)
    starts, lows, highs = sets = spans.chosen(used)
    _, span = np.unique(lows * (highs.max() + 1) + highs, return_inverse=True)
    keys = span[starts[:-1]] * len(span) + span[starts[1:] - 1]
    keys = np.where(np.diff(starts) > 2, -1 - np.arange(len(used)), keys)
    keys[0] = -1 - len(used)
    _, first, same = np.unique(keys, return_index=True, return_inverse=True)
    return sets.chosen(first), same[of_leaf[1:]].astype(np.int32)
