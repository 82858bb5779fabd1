"""Sub-instances in which a number that is compared or rounded lies at the very bound.

Floats may fall on either side there, so only the query itself can say what it returns.
"""

from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from asp_explain.arrays import Bools, Floats, Nodes, Rows
from asp_explain.formulas.formula import ABOVE, DIVIDE, FLOOR, LOGARITHM, ROUND, SUM, Formula
from asp_explain.formulas.ragged import owners_of
from asp_explain.formulas.truth_table import all_worlds
from asp_explain.formulas.walker import Walker, on_all_worlds, values_on

_FEW_LEAVES = 12
_FEW_PARTS = 20
_NEAR = 1e-9  # Relative. Floats err by less, even where a difference cancels six digits.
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
    """DuckDB divides in floats, so the last bit of a quotient decides how its tie is rounded."""
    roundings = np.flatnonzero(np.isin(formula.kinds, (FLOOR, ROUND)))
    return DIVIDE in formula.kinds[formula.below(roundings)]


def close_calls(formula: Formula, seed: int) -> list[Rows]:
    """All of them among a few rows. Among more, those that a seeded sample meets."""
    steps, rows = Steps(formula), formula.rows[formula.leaves]
    if finds_all(formula):
        is_close = steps.meet_bounds(on_all_worlds(formula, steps.operands))
        return [rows[world] for world in all_worlds(len(rows))[is_close]]
    found: dict[bytes, tuple[bool, Rows]] = {}  # One world for each way in which the numbers fall.
    is_number, walker = ~formula.is_boolean(), Walker(formula)
    for world in _sampled_worlds(len(rows), np.random.default_rng(seed)):
        bounds, are_met = steps.bounds(walker.move_to(world)[steps.operands])
        if are_met.any():
            found[walker.values[is_number].tobytes()] = not bounds[are_met].any(), rows[world]
        if walker.work > _SAMPLED_WORK:
            break
    # A bound of 0 is met by every empty group, so such worlds come last.
    return [world for _, world in sorted(found.values(), key=itemgetter(0))[:_SAMPLED_CALLS]]


def close_calls_by_part(formula: Formula, parts: Nodes, seed: int) -> list[Rows]:
    """Each line of `parts` has some roots. Small parts with no row in common need fewer worlds."""
    if 1 < len(parts) <= _FEW_PARTS and len(formula.leaves) <= _FEW_LEAVES * len(parts):
        own = [formula.part(roots)[0] for roots in parts]
        are_apart = sum(len(one.leaves) for one in own) == len(formula.leaves)
        if are_apart and all(map(finds_all, own)):
            worlds = side_by_side([close_calls(one, seed) for one in own])
            if finds_all(formula) or len(worlds) <= _SAMPLED_CALLS:
                return worlds
    return close_calls(formula, seed)


def side_by_side(lists: Sequence[Sequence[Rows]]) -> list[Rows]:
    """The union of the first world of each list, then that of the second ones, and so on."""
    return [
        np.sort(np.concatenate([worlds[place] for worlds in lists if place < len(worlds)]))
        for place in range(max(map(len, lists)))
    ]


class Evaluated(NamedTuple):
    """A line for each sub-instance."""

    is_close: Bools  # Whether it is a close call for some root.
    values: Floats  # A column for each root.


def on_worlds(formula: Formula, roots: Nodes, worlds: Sequence[Rows]) -> Evaluated:
    """Each world lists the rows that are present."""
    formula, roots = formula.part(roots)
    steps = Steps(formula)
    values = values_on(formula, np.append(roots, steps.operands), worlds)
    return Evaluated(steps.meet_bounds(values[:, len(roots) :]), values[:, : len(roots)])


def _sampled_worlds(leaves: int, random: np.random.Generator) -> Iterator[Bools]:
    """The beginnings of random orders. One order in four is followed to its end."""
    count = 0
    while count < _SAMPLED_WORLDS:
        for length in (_SHORT_ORDER, _SHORT_ORDER, _SHORT_ORDER, leaves):
            places = random.permutation(leaves)
            yield from (places <= last for last in range(min(length, leaves)))
            count += min(length, leaves)


class Steps:
    """The nodes of a formula that compare or round. Its methods take the values of `operands`."""

    def __init__(self, formula: Formula) -> None:
        is_step = np.isin(formula.kinds, (ABOVE, FLOOR, ROUND))
        edges = np.append(formula.starts[:-1][is_step], formula.starts[1:][is_step] - 1)
        self.operands = formula.inputs[edges]
        self._kinds = formula.kinds[is_step]
        self._may_miss_zero = _may_miss_zero(formula)

    def meet_bounds(self, operands: Floats) -> Bools:
        """For each line of values, whether it is that of a close call."""
        return np.asarray(self.bounds(operands)[1].any(axis=-1))

    def bounds(self, operands: Floats) -> tuple[Floats, Bools]:
        """Each step's nearest bound, and whether its number meets it."""
        one, other = operands[..., : len(self._kinds)], operands[..., len(self._kinds) :]
        values = np.where(self._kinds == ROUND, one * other + 0.5, one)
        bounds = np.where(self._kinds == ABOVE, other, np.rint(values))
        is_near = np.abs(values - bounds) <= _NEAR * (1 + np.abs(bounds))
        return bounds, is_near & (self._may_miss_zero | (one != 0))


def _may_miss_zero(formula: Formula) -> bool:
    """Whether a 0 may come of rounded numbers. A product or a quotient is 0 in floats too."""
    readers = formula.kinds[owners_of(formula.starts)]
    adds_numbers = (readers == SUM) & ~formula.is_boolean(formula.inputs)
    fractions_may_cancel = (formula.weights < 0).any() and (formula.weights % 1).any()
    return bool(adds_numbers.any() or fractions_may_cancel) or LOGARITHM in formula.kinds
