"""Sub-instances in which a number that is compared or rounded lies at the very bound.

Floats may fall on either side there, so only the query itself can say what it returns.
"""

from collections.abc import Iterator
from operator import itemgetter

import numpy as np

from asp_explain.arrays import Bools, Floats, Rows
from asp_explain.formulas.formula import ABOVE, DIVIDE, FLOOR, LOGARITHM, ROUND, SUM, Formula
from asp_explain.formulas.ragged import owners_of
from asp_explain.formulas.truth_table import all_worlds
from asp_explain.formulas.walker import Walker

_FEW_LEAVES = 12
_SAMPLED_WORLDS = 2_048
_SAMPLED_WORK = 150_000  # As `Walker` counts it.
_SAMPLED_CALLS = 192
_SHORT_ORDER = 16  # Among more rows than that, a number seldom meets its bound.


def are_close(ours: Floats, theirs: Floats) -> Bools:
    return np.isclose(ours, theirs, rtol=1e-6, atol=1e-9)


def finds_all(formula: Formula) -> bool:
    """Whether `close_calls` tries every sub-instance."""
    return len(formula.leaves) <= _FEW_LEAVES


def rounds_quotient(formula: Formula) -> bool:
    """A quotient is rounded as a float, so the last bit of its operands decides a tie."""
    return DIVIDE in formula.kinds[formula.below(np.flatnonzero(formula.kinds == ROUND))]


def close_calls(formula: Formula, seed: int) -> list[Rows]:
    """All of them among a few rows. Among more, those that a seeded sample meets."""
    steps, rows = _Steps(formula), formula.rows[formula.leaves]
    if finds_all(formula):
        return [rows[world] for world in all_worlds(len(rows)) if len(steps.bounds_met(world))]
    found: dict[bytes, tuple[bool, Rows]] = {}  # One world for each way in which the numbers fall.
    is_number = ~formula.is_boolean()
    for world in _sampled_worlds(len(rows), np.random.default_rng(seed)):
        if len(bounds := steps.bounds_met(world)):
            found[steps.walker.values[is_number].tobytes()] = not bounds.any(), rows[world]
        if steps.walker.work > _SAMPLED_WORK:
            break
    # A bound of 0 is met by every empty group, so such worlds come last.
    return [world for _, world in sorted(found.values(), key=itemgetter(0))[:_SAMPLED_CALLS]]


def _sampled_worlds(leaves: int, random: np.random.Generator) -> Iterator[Bools]:
    """The beginnings of random orders. One order in four is followed to its end."""
    count = 0
    while count < _SAMPLED_WORLDS:
        for length in (_SHORT_ORDER, _SHORT_ORDER, _SHORT_ORDER, leaves):
            places = random.permutation(leaves)
            yield from (places <= last for last in range(min(length, leaves)))
            count += min(length, leaves)


class _Steps:
    """The nodes of a formula that compare or round."""

    def __init__(self, formula: Formula) -> None:
        is_step = np.isin(formula.kinds, (ABOVE, FLOOR, ROUND))
        self._kinds = formula.kinds[is_step]
        self._firsts = formula.inputs[formula.starts[:-1][is_step]]
        self._lasts = formula.inputs[formula.starts[1:][is_step] - 1]
        self._may_miss_zero = _may_miss_zero(formula)
        self.walker = Walker(formula)

    def bounds_met(self, world: Bools) -> Floats:
        numbers = self.walker.move_to(world)
        one, other = numbers[self._firsts], numbers[self._lasts]
        values = np.where(self._kinds == ROUND, one * other + 0.5, one)
        bounds = np.where(self._kinds == ABOVE, other, np.rint(values))
        is_in_doubt = self._may_miss_zero | (one != 0)
        return np.asarray(bounds[are_close(values, bounds) & is_in_doubt])


def _may_miss_zero(formula: Formula) -> bool:
    """Whether a 0 may come of rounded numbers. A product or a quotient is 0 in floats too."""
    readers = formula.kinds[owners_of(formula.starts)]
    adds_numbers = (readers == SUM) & ~formula.is_boolean(formula.inputs)
    fractions_may_cancel = (formula.weights < 0).any() and (formula.weights % 1).any()
    return bool(adds_numbers.any() or fractions_may_cancel) or LOGARITHM in formula.kinds
