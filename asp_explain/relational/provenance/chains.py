"""What comes before each item of a list, when each item is present only if its gate holds.

The items are sorted by group, and every function looks within a group. Each item's node reads its
neighbour's, so the formula grows with the items and not with their pairs.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from asp_explain.arrays import Bools, Ints, Nodes
from asp_explain.formulas.formula import ABOVE, FALSE, SUM, TRUE, FormulaBuilder, Groups
from asp_explain.formulas.ragged import starts_of

_LINK_LIMIT = 4_000_000  # Past this many links, "at least k" compares the count with k.

Combine = Callable[[Nodes, Nodes], Nodes]


def places_in(groups: Groups) -> Ints:
    """For each item, how many items of its group come before it."""
    return np.arange(len(groups.of)) - starts_of(groups.sizes)[groups.of]


def previous(groups: Groups, values: Nodes) -> Nodes:
    """Each item gets the value of the one before it, and the first of a group gets FALSE."""
    shifted = np.roll(values, 1, axis=0)
    shifted[places_in(groups) == 0] = FALSE
    return shifted


def _seen_so_far(groups: Groups, marked: Bools) -> Bools:
    latest = np.maximum.accumulate(np.where(marked, np.arange(len(marked)), -1))
    return np.asarray(latest >= starts_of(groups.sizes)[groups.of])


def some_so_far(builder: FormulaBuilder, groups: Groups, gates: Nodes) -> Nodes:
    """Whether an item, or one before it, is present."""
    sure = _seen_so_far(groups, gates == TRUE)
    is_link = (gates > TRUE) & ~sure
    own, owners = gates[is_link], groups.of[is_link]
    later = np.flatnonzero(owners[1:] == owners[:-1]) + 1
    links = own.copy()
    links[later] = builder.reserve(len(later))
    inputs = np.column_stack([links[later - 1], own[later]]).ravel()
    builder.define(links[later], Groups(np.repeat(np.arange(len(later)), 2), len(later)), inputs)
    nodes = np.where(sure, TRUE, FALSE)
    linked = _seen_so_far(groups, is_link) & ~sure
    nodes[linked] = links[np.cumsum(is_link)[linked] - 1]
    return nodes


def running(combine: Combine, groups: Groups, values: Nodes) -> Nodes:
    """Each item's value combined with all those before it (Brent and Kung 1982).

    That takes fewer than two calls for each item, in a logarithmic number of rounds.
    """
    values, counts = values.copy(), places_in(groups) + 1
    steps = [2**level for level in range(int(counts.max(initial=1)).bit_length())]
    upward = [(step, counts % (2 * step) == 0) for step in steps]
    downward = [(step, (counts % (2 * step) == step) & (counts > step)) for step in steps[::-1]]
    for step, chosen in upward + downward:
        if len(items := np.flatnonzero(chosen)):
            values[items] = combine(values[items - step], values[items])
    return values


def added(builder: FormulaBuilder, one: Nodes, other: Nodes) -> Nodes:
    """Line by line, the sum of two numbers."""
    nodes, both = np.maximum(one, other), np.minimum(one, other) != FALSE
    nodes[both] = builder.add(SUM, np.column_stack([one[both], other[both]]))
    return nodes


def reaches(builder: FormulaBuilder, counts: Nodes, least: int) -> Nodes:
    """Whether each count is `least` or more."""
    [below] = builder.add(SUM, np.array([[TRUE]]), least - 1)
    return builder.add(ABOVE, np.column_stack([counts, np.full(len(counts), below)]))


class CountingChain:
    """How many present items come before each item."""

    def __init__(self, builder: FormulaBuilder, groups: Groups, gates: Nodes) -> None:
        self._builder, self._groups, self._gates = builder, groups, gates
        self._at_least = [np.full(len(gates), TRUE)]

    def at_least(self, count: int) -> Nodes:
        """There are k items before one if some present item before it has k − 1 before it."""
        possible = places_in(self._groups) >= count
        nodes = np.full(len(possible), FALSE)
        if not possible.any():
            return nodes
        if count > 1 and count * max(len(self._gates), 1000) > _LINK_LIMIT:
            nodes[possible] = reaches(self._builder, self.count[possible], count)
            return nodes
        while len(self._at_least) <= count:
            deep_enough = self._builder.all_of(self._at_least[-1], self._gates)
            so_far = some_so_far(self._builder, self._groups, deep_enough)
            self._at_least.append(previous(self._groups, so_far))
        return self._at_least[count]

    @cached_property
    def count(self) -> Nodes:
        def add(one: Nodes, other: Nodes) -> Nodes:
            return added(self._builder, one, other)

        return previous(self._groups, running(add, self._groups, self._gates))
