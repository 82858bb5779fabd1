"""Trees and sums of terms in one form: parts, in each of which an entity reaches one leaf."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from asp_explain.arrays import Bools, Floats, Ints
from asp_explain.models.trees import Trees
from asp_explain.runtime.methods import Declined

FITS_LIMIT = 2**27  # Leaves times values.
_SINGLE_PRECISION, _DOUBLE_PRECISION = 1e-6, 1e-13


@dataclass(frozen=True, eq=False)
class LeafTests:
    """The leaves' tests on a column that depends on some features."""

    features: Ints  # Ascending.
    cells: Ints  # With an axis for each feature: the row of `fits` for those values.
    fits: Bools  # By (cell, leaf).


@dataclass(frozen=True, eq=False)
class Leaves:
    scores: Floats  # By (leaf, class).
    base: Floats
    starts: Ints  # The first leaf of each part.
    fits: list[Bools]  # For each feature, by (value, leaf): whether the value can reach the leaf.
    unit: float  # The model adds up whole multiples of this without rounding; or else it is 0.
    precision: float  # Of the model's own arithmetic, relative to the size of the sum.
    joint: tuple[LeafTests, ...] = ()  # The tests on derived columns, which a leaf needs as well.

    def on_feature(self, feature: int) -> LeafTests:
        """With one cell for neighbouring values that reach the same leaves."""
        fits = self.fits[feature]
        begins = np.append(True, (fits[1:] != fits[:-1]).any(axis=1))
        return LeafTests(np.array([feature]), np.cumsum(begins) - 1, fits[begins])

    @classmethod
    def of_trees(cls, trees: Trees, averages: bool, axes: Sequence[Floats], limit: int) -> Self:
        """Each tree is a part. Leaves that no combination of the codes reaches are left out."""
        nodes = np.sort(np.concatenate(trees.levels))
        leaves = nodes[trees.feature[nodes] < 0]
        _require_few(len(leaves), sum(map(len, axes)), limit)
        fits = [np.ones((len(codes), len(leaves)), dtype=bool) for codes in axes]
        ancestors = leaves
        for _ in trees.levels[1:]:
            tests = trees.parent[ancestors]
            tested = np.where(tests == ancestors, -1, trees.feature[tests])
            is_left = trees.left[tests] == ancestors
            for feature, (codes, fit) in enumerate(zip(axes, fits, strict=True)):
                chosen = np.flatnonzero(tested == feature)
                fit[:, chosen] &= trees.goes_left(tests[chosen], codes[:, None]) == is_left[chosen]
            ancestors = tests
        reached = np.all([fit.any(axis=0) for fit in fits], axis=0)
        scores, vote = trees.value[leaves[reached]], 1 / len(trees.roots)
        return cls(
            scores=scores,
            base=trees.base,
            starts=leaves[reached].searchsorted(trees.roots),
            fits=[fit[:, reached] for fit in fits],
            unit=vote if averages and np.isin(scores, [0, vote]).all() else 0,
            precision=_DOUBLE_PRECISION if averages else _SINGLE_PRECISION,
        )

    @classmethod
    def of_terms(
        cls, base: Floats, terms: Sequence[Floats], single_precision: bool, limit: int
    ) -> Self:
        """Each feature is a part, with a leaf for each value. `terms` are by (value, class)."""
        sizes = np.array([len(term) for term in terms])
        _require_few(sizes.sum(), sizes.sum(), limit)
        part = np.repeat(np.arange(len(terms)), sizes)
        value = np.concatenate([np.arange(size) for size in sizes])
        scores = np.concatenate(terms)
        all_whole = not (np.any(scores % 1) or np.any(base % 1))
        return cls(
            scores=scores,
            base=base,
            starts=np.cumsum(sizes) - sizes,
            fits=[(part != at) | (value == np.arange(n)[:, None]) for at, n in enumerate(sizes)],
            unit=1 if all_whole else 0,
            precision=_SINGLE_PRECISION if single_precision else _DOUBLE_PRECISION,
        )


def _require_few(leaves: int, values: int, limit: int) -> None:
    if leaves > limit or leaves * values > FITS_LIMIT:
        raise Declined("the model has too many leaves")
