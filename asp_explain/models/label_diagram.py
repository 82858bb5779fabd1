"""The label of an ensemble or a linear model, compiled to a decision diagram.

Features are decided in order. What is left to decide depends on the leaves still in reach, and on
the bound that their sum must exceed; bounds that give the same diagram form an interval (Abío et
al. 2012).
"""

import math
from bisect import bisect_right, insort
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from asp_explain.arrays import Bools, Floats
from asp_explain.circuits.diagrams import Diagram
from asp_explain.circuits.gates import Gates
from asp_explain.models.leaves import Leaves
from asp_explain.models.value_variables import ValueVariables
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined

LEAF_LIMIT = 2_000
_FEATURE_LIMIT = 200  # Each takes a level of recursion.
_STEP_LIMIT = 400_000
_STATE_COST = 20  # In steps.

LeafSet = int  # A bit for each leaf.


def compile_label(
    leaves: Leaves, column: int, axes: Sequence[Floats], budget: Budget, doubt: float
) -> Gates:
    """Where one class has the highest score. Declines if rounding could tip a decision.

    `doubt` is how far a lead can be off for other reasons than the rounding of its sum.
    """
    if sum(len(codes) > 1 for codes in axes) > _FEATURE_LIMIT:
        raise Declined("the model has too many features to compile its label")
    variables = ValueVariables(axes, budget)
    largest_sum = np.maximum.reduceat(abs(leaves.scores).max(axis=1), leaves.starts).sum()
    doubt += leaves.precision * (largest_sum + abs(leaves.base).max())
    surely, possibly = [], []
    for other in set(range(len(leaves.base))) - {column}:
        lead = _LeafSum(leaves, leaves.scores[:, column] - leaves.scores[:, other], variables)
        tie = leaves.unit / 2 if other < column else -leaves.unit / 2  # It goes to the first class.
        bound = leaves.base[other] - leaves.base[column] + tie
        surely.append(lead.exceeds(bound + doubt))
        possibly.append(lead.exceeds(bound - doubt))
    wins = variables.diagrams.all_of(surely)
    if wins != variables.diagrams.all_of(possibly):
        raise Declined("some decisions of the model hang on rounding")
    return variables.diagrams.gates([wins])


class _Interval(NamedTuple):
    """Every bound from `low`, and below `high`, gives this diagram."""

    low: float
    high: float
    diagram: Diagram


@dataclass
class _State:
    """What is known once some features are decided and some leaves remain."""

    intervals: list[_Interval]  # Ascending.
    #: For each value of the next feature: the leaves that remain, and the sum of those reached.
    branches: list[tuple[LeafSet, float]] = field(default_factory=list)


class _LeafSum:
    """The sum of some weights over the leaves that an entity reaches."""

    def __init__(self, leaves: Leaves, weights: Floats, variables: ValueVariables) -> None:
        self._weights, self._starts, self._variables = weights, leaves.starts, variables
        self._features = [at for at, fit in enumerate(leaves.fits) if len(fit) > 1]
        fits = [leaves.fits[at] for at in self._features]
        self._fits = [[_packed(row) for row in fit] for fit in fits]
        tested_from = np.logical_or.accumulate([~fit.all(axis=0) for fit in fits[::-1]])[::-1]
        self._tested_later = [*map(_packed, tested_from[1:]), 0]
        self._states: dict[tuple[int, LeafSet], _State] = {}
        self._steps = 0

    def exceeds(self, bound: float) -> Diagram:
        return self._node(0, (1 << len(self._weights)) - 1, bound).diagram

    def _node(self, depth: int, remaining: LeafSet, bound: float) -> _Interval:
        if (depth, remaining) not in self._states:
            self._states[depth, remaining] = _State(self._extremes(remaining))
        state = self._states[depth, remaining]
        known = state.intervals[bisect_right(state.intervals, bound, key=attrgetter("high"))]
        if known.low <= bound:
            return known
        if not state.branches:
            state.branches = self._branches(depth, remaining)
        self._spend(len(state.branches))
        low, high, diagrams = -math.inf, math.inf, []
        for rest, reached in state.branches:
            below = self._node(depth + 1, rest, bound - reached)
            low, high = max(low, below.low + reached), min(high, below.high + reached)
            diagrams.append(below.diagram)
        interval = _Interval(low, high, self._variables.cases(self._features[depth], diagrams))
        insort(state.intervals, interval, key=attrgetter("high"))
        return interval

    def _branches(self, depth: int, remaining: LeafSet) -> list[tuple[LeafSet, float]]:
        self._spend(_STATE_COST * len(self._fits[depth]))
        later, branches = self._tested_later[depth], []
        for fit in self._fits[depth]:
            reached = self._unpacked(remaining & fit & ~later)
            branches.append((remaining & fit & later, float(self._weights @ reached)))
        return branches

    def _extremes(self, remaining: LeafSet) -> list[_Interval]:
        """The bounds that every entity exceeds, and those that none does."""
        weights = np.where(self._unpacked(remaining), self._weights, np.nan)
        least = np.nansum(np.fmin.reduceat(weights, self._starts))
        most = np.nansum(np.fmax.reduceat(weights, self._starts))
        diagrams = self._variables.diagrams
        return [
            _Interval(-math.inf, least, diagrams.true),
            _Interval(most, math.inf, diagrams.false),
        ]

    def _unpacked(self, leaves: LeafSet) -> Bools:
        octets = np.frombuffer(leaves.to_bytes(len(self._weights) // 8 + 1, "little"), np.uint8)
        return np.unpackbits(octets, count=len(self._weights), bitorder="little").view(bool)

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > _STEP_LIMIT:
            raise Declined("the model is too large to compile its label")


def _packed(leaves: Bools) -> LeafSet:
    return int.from_bytes(np.packbits(leaves, bitorder="little").tobytes(), "little")
