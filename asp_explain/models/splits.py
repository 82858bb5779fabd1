"""Where the tests of some trees change sides along each feature."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from asp_explain.arrays import Bools, Floats, Ints, Nodes
from asp_explain.models.space import Space
from asp_explain.models.trees import Trees


@dataclass(frozen=True, eq=False)
class Splits:
    """The trees' tests, on positions among each feature's ascending codes.

    Node n sends position 0 to its child `first[n]`, and changes between that and `second[n]` at
    each of the positions `turns[starts[n]:starts[n + 1]]`. That covers thresholds, categories and
    missing values alike.
    """

    first: Nodes
    second: Nodes
    starts: Ints
    turns: Ints

    @classmethod
    def of(cls, trees: Trees, space: Space, axes: Sequence[Floats]) -> Self:
        first_left = np.zeros(len(trees.feature), dtype=bool)
        owners: list[Nodes] = []
        turns: list[Ints] = []
        for feature, codes in enumerate(axes):
            nodes = np.flatnonzero(trees.feature == feature)
            if space.features[feature].categorical:
                probes: Ints = np.tile(np.arange(len(codes)), (len(nodes), 1))
            else:
                probes = _probes(trees, nodes, feature, codes)
            left = trees.goes_left(nodes[:, None], codes[probes])
            first_left[nodes] = left[:, 0]
            rows, columns = np.nonzero(left[:, 1:] != left[:, :-1])
            owners.append(nodes[rows])
            turns.append(probes[rows, columns + 1])
        owner = np.concatenate(owners)
        order = np.argsort(owner, kind="stable")
        return cls(
            first=np.where(first_left, trees.left, trees.right),
            second=np.where(first_left, trees.right, trees.left),
            starts=np.searchsorted(owner[order], np.arange(len(first_left) + 1)),
            turns=np.concatenate(turns)[order],
        )


def _probes(trees: Trees, nodes: Nodes, feature: int, codes: Floats) -> Ints:
    """The only positions at which a test on numbers can change sides."""
    low, high = trees.absent[feature]
    fixed = [0, *np.searchsorted(codes, [low, np.nan]), np.searchsorted(codes, high, "right")]
    cuts = np.searchsorted(codes, trees.threshold[nodes], "right")
    probes = np.column_stack([np.tile(fixed, (len(nodes), 1)), cuts])
    return np.asarray(np.minimum(np.sort(probes, axis=1), len(codes) - 1))


@dataclass(frozen=True, eq=False)
class TreeCells:
    """Each feature cut wherever a test can change sides, whatever the entity or the data.

    A cell is a category, the numbers between two neighbouring thresholds, or the missing value.
    """

    trees: Trees
    ends: tuple[Floats, ...]  # For each feature, the largest code of each cell.
    splits: Splits  # On the cells.
    votes: Bools  # Whether each node gives one class a whole vote, which adds up without rounding.

    @classmethod
    def of(cls, trees: Trees, space: Space, averages: bool) -> Self:
        ends = []
        for index, feature in enumerate(space.features):
            if feature.categories is None:
                low, high = trees.absent[index]
                cuts = trees.threshold[trees.feature == index]
                codes = np.append(cuts, [np.nextafter(low, -np.inf), high, np.inf])
            else:
                codes = np.arange(len(feature.categories), dtype=float)
            ends.append(np.unique(np.append(codes, np.nan)))
        whole = np.isin(trees.value, [0, 1 / len(trees.roots)]).all(axis=1)
        votes = np.asarray(whole & averages)
        return cls(trees, tuple(ends), Splits.of(trees, space, ends), votes)

    @cached_property
    def nodes(self) -> Ints:
        """For each node: its feature, its two children, and where its turns start and stop."""
        splits = self.splits
        columns = splits.first, splits.second, splits.starts[:-1], splits.starts[1:]
        return np.column_stack([self.trees.feature, *columns]).astype(np.int32)

    @cached_property
    def tolerance(self) -> float:
        """How far the real model's rounding can take a difference of two scores from ours."""
        trees = self.trees
        leaves = np.where(trees.feature < 0, abs(trees.value).max(axis=1), 0)
        largest = np.maximum.reduceat(leaves, trees.roots).sum() + abs(trees.base).max()
        return rounding(len(trees.roots), largest, trees.single)

    def locate(self, feature: int, codes: Floats) -> Ints:
        return self.ends[feature].searchsorted(codes)

    def runs(self, feature: int, codes: Floats) -> Ints:
        """A number for each code, which rises wherever some test changes sides."""
        return self._runs[feature][self.locate(feature, codes)]

    @cached_property
    def _runs(self) -> list[Ints]:
        features = np.repeat(self.trees.feature, np.diff(self.splits.starts))
        turns = (self.splits.turns[features == at] for at in range(len(self.ends)))
        pairs = zip(turns, self.ends, strict=True)
        return [np.cumsum(np.bincount(some, minlength=len(ends)) > 0) for some, ends in pairs]


def rounding(terms: int, largest_sum: float, single: bool) -> float:
    """A bound on the error in a difference of two scores, in single or in double precision."""
    return 1e-6 + (2**-23 if single else 2**-40) * (terms + 8) * largest_sum
