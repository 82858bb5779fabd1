"""Bounds on the values that nodes take over all subsets of the rows, by interval arithmetic."""

import numpy as np

from asp_explain.arrays import Bools, Floats, Nodes
from asp_explain.formulas.formula import (
    DIVIDE,
    FIRST,
    FLOOR,
    LOGARITHM,
    NTH,
    POWER,
    ROUND,
    SUM,
    TIMES,
    TRUE,
    Formula,
)
from asp_explain.formulas.ragged import gather, owners_of, sums

_LARGEST_LOGARITHM = 1_100  # Of any float, to the base 2.

Interval = tuple[Floats, Floats]


def intervals(formula: Formula, roots: Nodes) -> Interval:
    """The values may fall short of the bounds, except for those of a sum over single rows."""
    is_known = formula.is_boolean()
    pending, bounds = formula.below(roots, through=~is_known), _Bounds(formula)
    with np.errstate(all="ignore"):
        while len(pending):
            starts, edges = gather(formula.starts, pending)
            is_ready = sums(~is_known[formula.inputs[edges]], starts) == 0
            ready, pending = pending[is_ready], pending[~is_ready]
            for kind in np.unique(formula.kinds[ready]).tolist():
                bounds.find(kind, ready[formula.kinds[ready] == kind])
            is_known[ready] = True
    return bounds.low[roots], bounds.high[roots]


def is_plain_sum(formula: Formula, nodes: Nodes) -> Bools:
    """Whether each node adds up fixed weights, one for each Boolean input that holds."""
    starts, edges = gather(formula.starts, nodes)
    numbers = sums(~formula.is_boolean(formula.inputs[edges]), starts)
    return np.asarray((formula.kinds[nodes] == SUM) & (numbers == 0))


def _hull(owners: Nodes, values: Floats, count: int) -> Interval:
    """Of each owner's values, and 0."""
    low, high = np.zeros(count), np.zeros(count)
    np.minimum.at(low, owners, values)
    np.maximum.at(high, owners, values)
    return low, high


def _product(one: Interval, other: Interval) -> Interval:
    corners = np.array([np.where((a == 0) | (b == 0), 0, a * b) for a in one for b in other])
    return corners.min(axis=0), corners.max(axis=0)


class _Bounds:
    def __init__(self, formula: Formula) -> None:
        self._formula = formula
        self.low, self.high = np.zeros(len(formula)), np.ones(len(formula))
        self.low[TRUE], self.high[:TRUE] = 1, 0
        self._is_whole = np.ones(len(formula), dtype=bool)
        self._least = np.ones(len(formula))  # Of the size of a value that is not 0.

    def find(self, kind: int, nodes: Nodes) -> None:
        """For nodes of one kind, whose inputs have their bounds."""
        formula = self._formula
        starts, edges = gather(formula.starts, nodes)
        inputs, weights, owners = formula.inputs[edges], formula.weights[edges], owners_of(starts)
        is_whole = sums(~self._is_whole[inputs] | (weights % 1 != 0), starts) == 0
        least = np.zeros(len(nodes))
        if kind == SUM:
            terms = _product(self._of(inputs), (weights, weights))
            low, high = (np.bincount(owners, side, len(nodes)).astype(float) for side in terms)
            least += np.inf
            sizes = np.where(weights == 0, np.inf, np.abs(weights) * self._least[inputs])
            np.minimum.at(least, owners, sizes)
            least[(sums(terms[0] < 0, starts) > 0) & (sums(terms[1] > 0, starts) > 0)] = 0
        elif kind in (FIRST, NTH):
            low, high = _hull(owners, weights, len(nodes))
        else:
            low, high = self._of_operation(kind, inputs[starts[:-1]], inputs[starts[1:] - 1])
            is_whole = (is_whole & (kind == TIMES)) | (kind in (FLOOR, ROUND))
        self.low[nodes], self.high[nodes], self._is_whole[nodes] = low, high, is_whole
        self._least[nodes] = np.maximum(least, is_whole)

    def _of(self, nodes: Nodes) -> Interval:
        return self.low[nodes], self.high[nodes]

    def _of_operation(self, kind: int, one: Nodes, other: Nodes) -> Interval:
        (low, high), theirs = self._of(one), self._of(other)
        if kind == FLOOR:
            return np.floor(low), np.floor(high)
        if kind == DIVIDE:
            return self._of_quotient(one, other)
        if kind == POWER:
            size = np.maximum(np.maximum(-low, high), 1) ** theirs[1]
            size[theirs[0] < 0] = np.inf
            return np.where(low < 0, -size, 0), size
        if kind == LOGARITHM:
            size = np.full(len(one), float(_LARGEST_LOGARITHM))
            return -size, np.log2(np.maximum(high, 1))
        low, high = _product((low, high), theirs)
        return (np.floor(low), np.ceil(high)) if kind == ROUND else (low, high)

    def _of_quotient(self, one: Nodes, other: Nodes) -> Interval:
        formula, (below, above), largest = self._formula, self._of(other), 1 / self._least[other]
        inverse = np.where(below < 0, -largest, 0), np.where(above > 0, largest, 0)
        low, high = _product(self._of(one), inverse)

        # A mean, or another ratio of sums over the same rows, lies among its terms' ratios.
        fan_in = np.diff(formula.starts)
        are_sums = is_plain_sum(formula, one) & is_plain_sum(formula, other)
        lines = np.flatnonzero(are_sums & (fan_in[one] == fan_in[other]))
        (starts, ours), (_, theirs) = (gather(formula.starts, side[lines]) for side in (one, other))
        differs = (formula.inputs[ours] != formula.inputs[theirs]) | (formula.weights[theirs] <= 0)
        is_mean = sums(differs, starts) == 0
        ratios = formula.weights[ours] / formula.weights[theirs]
        least, most = _hull(owners_of(starts), ratios, len(lines))
        low[lines[is_mean]], high[lines[is_mean]] = least[is_mean], most[is_mean]
        return low, high
