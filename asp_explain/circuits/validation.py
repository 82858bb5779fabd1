"""What a circuit's structure proves: decomposability always, and determinism often."""

import random
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import combinations
from operator import and_, or_
from typing import NamedTuple

import numpy as np

from asp_explain.circuits.draft import OrderedDraft
from asp_explain.circuits.expectation import probability
from asp_explain.circuits.gates import AND, CHOICE, EITHER, NOT, Gates
from asp_explain.circuits.traversal import fold, listed
from asp_explain.runtime.budget import Budget

OFFER = "In Python, `compile=True` gives an equivalent `Circuit` that is, which can be saved."

_WIDEST = 500  # The inputs of a wider OR gate are not compared in pairs.
_RANDOM_BITS = 82  # 64 for the chance of an error, and 18 for the polynomial's degree.


class _Support(NamedTuple):
    """The variables that a gate reads, and those that it forces.

    Sets of variables are bits, from variable `low` up, so that a small gate has small sets.
    """

    low: int
    read: int
    true: int  # Those that are true whenever the gate is. All bits, so negative, if it never is.
    false: int
    literal: bool = False

    def counted_from(self, low: int) -> "_Support":
        shift = self.low - low
        return _Support(low, self.read << shift, self.true << shift, self.false << shift)


def doubtful_gates(wiring: OrderedDraft, features: Sequence[str], budget: Budget) -> list[int]:
    """Refuse a gate that is not decomposable; list the OR gates that may not be deterministic.

    An OR gate is deterministic if every two of its inputs force some variable opposite ways.
    """
    doubtful = []

    def combine(node: int, kind: int, inputs: list[_Support]) -> _Support:
        if kind == NOT:
            low, read, true, false, literal = inputs[0]
            return _Support(low, read, false, true, True) if literal else _Support(low, read, 0, 0)
        low = min([support.low for support in inputs], default=wiring.gates.variables)
        if kind == EITHER:
            either, exclusive = _either(inputs, low)
            if not exclusive:
                doubtful.append(node)
            return either
        if kind == CHOICE:  # The test and the branches must be apart, but it forces nothing.
            inputs = [inputs[0]._replace(true=0, false=0), _either(inputs[1:], low)[0]]
        read = true = false = 0
        for support in (one.counted_from(low) for one in inputs):
            if shared := read & support.read:
                feature = features[low + shared.bit_length() - 1]
                how = "two of its inputs read" if kind == AND else "a branch tests again"
                raise wiring.blame(node, f"is not decomposable: {how} `{feature}`. {OFFER}")
            read |= support.read
            true |= support.true
            false |= support.false
        return _Support(low, read, true, false)

    fold(wiring.gates, lambda variable: _Support(variable, 1, 1, 0, True), combine, budget)
    return doubtful


def split_by_cases(gates: Gates, doubtful: list[int], budget: Budget) -> bool:
    """Whether each doubtful gate is like an SDD's: an OR of ANDs whose first inputs are cases.

    Exactly one case holds in every assignment if their probabilities, as polynomials, sum to 1.
    A random point tells that for all gates at once, wrongly with a chance below 2^-64
    (Schwartz and Zippel). A solver is far slower on these.
    """
    rng = random.SystemRandom()
    below = {node: inputs for node, kind, inputs in listed(gates) if kind in (AND, EITHER)}
    cases, weights, total = [], [], 0
    for gate in doubtful:
        total += (weight := rng.getrandbits(_RANDOM_BITS))
        for child in below[gate]:
            guarded = below.get(child) and gates.kinds[child - gates.variables] == AND
            cases.append(below[child][0] if guarded else child)
            weights.append(weight)
    point = np.array([rng.getrandbits(_RANDOM_BITS) for _ in range(gates.variables)], dtype=object)
    sums = replace(gates, roots=np.array(cases), weights=np.array(weights, dtype=object))
    return probability(sums, point, budget) == total


def _either(inputs: list[_Support], low: int) -> tuple[_Support, bool]:
    """The support of an OR, and whether they show that its inputs exclude each other."""
    inputs = [support.counted_from(low) for support in inputs]
    read = reduce(or_, (support.read for support in inputs), 0)
    possible = [support for support in inputs if support.true >= 0]
    if len(possible) > _WIDEST:
        return _Support(low, read, 0, 0), False
    true = reduce(and_, (support.true for support in possible), -1)
    false = reduce(and_, (support.false for support in possible), -1)
    exclusive = all(a.true & b.false or a.false & b.true for a, b in combinations(possible, 2))
    return _Support(low, read, true, false), exclusive
