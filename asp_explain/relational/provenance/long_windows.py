"""Window functions of long partitions, in formulas that grow with the rows and not their pairs.

A partial result is a line of three nodes: whether it covers a row, whether it is not NULL, and
its value, which is 0 unless both hold. Two that lie next to each other combine to one.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce

import numpy as np

from asp_explain.arrays import Nodes
from asp_explain.formulas.formula import FALSE, TRUE, FormulaBuilder, Groups
from asp_explain.relational.provenance.algebra import Number, without_sign_bit
from asp_explain.relational.provenance.chains import Combine, added, previous, running
from asp_explain.relational.provenance.infinities import Extended
from asp_explain.relational.provenance.spans import BEFORE, Distances, Partitions

FARTHEST = 400  # Each row of a frame's offset takes a pass over the partition.
_FROM_THE_START = ("first", "first_value", "any_value")
_FROM_THE_END = ("last", "last_value")
_COMBINED = ("sum", "count", "avg", "min", "max", *_FROM_THE_START, *_FROM_THE_END)

_COVERS, _KNOWN, _VALUE = range(3)


def can_run(partitions: Partitions) -> bool:
    """Whether a call over a frame can be put together from partial results."""
    call, span = partitions.window.call, partitions.window.span
    is_short = all(abs(edge) <= FARTHEST for edge in partitions.edges if math.isfinite(edge))
    return (
        call.function in _COMBINED
        and not (call.distinct or call.parameters)
        and call.order in ((), partitions.window.order)
        and span.exclude == "NO OTHERS"
        and (span.unit == "ROWS" or not span.offsets)
        and is_short
        and partitions.is_fixed
    )


@dataclass(frozen=True)
class RunningWindow:
    """Arrays come and go by line. In between, they are sorted in the window's order."""

    partitions: Partitions

    @property
    def _algebra(self) -> Extended:
        return self.partitions.sorter.columns.algebra

    @property
    def _builder(self) -> FormulaBuilder:
        return self._algebra.builder

    @cached_property
    def _lines(self) -> Nodes:
        """Peers go in the order in which the call meets them."""
        sorter, ties = self.partitions.sorter, self.partitions.window.call.ties
        arrival = sorter.ranks(tuple(filter(sorter.is_fixed, ties)))
        return np.lexsort((arrival, self.partitions.keys))

    @cached_property
    def _groups(self) -> Groups:
        return self.partitions.items.groups[self._lines]

    def neighbour(
        self, side: int, distance: int, counts: Nodes, value: Number
    ) -> tuple[Nodes, Number]:
        """Whether a row lies at a distance, among those for which `counts` holds, and its value."""
        pick = partial(self._at_distance, side, distance, counts)
        partials = pick(value)
        return partials[:, _COVERS], self._with_sign_bit(_number_of(partials), value, pick)

    def _at_distance(self, side: int, distance: int, counts: Nodes, value: Number) -> Nodes:
        gates = self._builder.all_of(self.partitions.items.gates, counts)[self._lines]
        found = self._own(np.full(len(counts), TRUE), value)
        for _ in range(distance):
            found = self._nearest(side, gates, found)
        return self._by_line(found)

    def over_frame(self, counts: Nodes, value: Number) -> Number:
        """The call's result, over the rows for which `counts` holds."""
        function, algebra = self.partitions.window.call.function, self._algebra

        def combined(number: Number) -> Nodes:
            return self._folded(self._combiner(function), self._own(counts, number))

        if function in (*_FROM_THE_START, *_FROM_THE_END):
            return self._with_sign_bit(_number_of(combined(value)), value, combined)
        if function in ("min", "max") and value.sign_bit:  # DuckDB gives the zero it meets first.
            return without_sign_bit(_number_of(combined(value)))
        if function not in ("count", "avg"):
            return _number_of(combined(value))
        ones = Number(algebra.not_null(value), np.full(len(counts), TRUE))
        count = Number(ones.value, self._folded(self._sum, self._own(counts, ones))[:, _VALUE])
        if function == "count":
            return count
        return algebra.divide(_number_of(self._folded(self._sum, self._own(counts, value))), count)

    def _with_sign_bit(
        self, picked: Number, value: Number, pick: Callable[[Number], Nodes]
    ) -> Number:
        """A partial result cannot tell −0 from 0, so the same pick is made among the sign bits."""

        def sign_bit() -> Nodes:
            bits = Number(value.known, self._algebra.sign_bit(value).true)
            return self._algebra.truth(_number_of(pick(bits))).true

        return replace(picked, sign_bit=sign_bit) if value.sign_bit else picked

    def _own(self, counts: Nodes, value: Number) -> Nodes:
        """What each row contributes, given that it is present."""
        known = self._builder.all_of(counts, value.known)
        own = np.column_stack([counts, known, self._algebra.guarded(known, value.value)])
        return own[self._lines]

    def _by_line(self, partials: Nodes) -> Nodes:
        return partials[np.argsort(self._lines)]

    def _folded(self, combine: Combine, own: Nodes) -> Nodes:
        partitions = self.partitions
        gates = partitions.items.gates[self._lines]
        if partitions.window.span.unit != "ROWS":
            return self._by_line(self._over_peers(combine, self._where(gates, own)))
        parts = {
            reach.side: self._within(reach, combine, gates, own) for reach in partitions.reaches
        }
        if partitions.includes_own_row:
            parts[0] = own
        ordered = [parts[side] for side in sorted(parts)] or [np.full_like(own, FALSE)]
        return self._by_line(reduce(combine, ordered))

    def _over_peers(self, combine: Combine, present: Nodes) -> Nodes:
        """A frame that starts and ends with the row's peers or with its partition."""
        start, end = self.partitions.edges
        keys, partition = self.partitions.keys[self._lines], self._groups.of
        if end > 0 and start == 0:
            return self._so_far(-BEFORE, combine, present)[keys.searchsorted(keys)]
        if start == 0:
            _, peers = np.unique(keys, return_inverse=True)
            so_far = running(combine, Groups(peers, len(keys)), present)
        else:
            so_far = running(combine, self._groups, present)
        ends = partition if end > 0 else keys
        return so_far[ends.searchsorted(ends, "right") - 1]

    def _within(self, reach: Distances, combine: Combine, gates: Nodes, own: Nodes) -> Nodes:
        """The rows at some distances on one side, found by stepping to the nearest again."""
        if reach.far == math.inf:
            found = self._step(
                reach.side, self._so_far(reach.side, combine, self._where(gates, own))
            )
        else:
            found = self._nearest(reach.side, gates, own)
            for _ in range(int(reach.far) - reach.near):
                wider = combine(found, own) if reach.side == BEFORE else combine(own, found)
                found = self._nearest(reach.side, gates, wider)
        for _ in range(reach.near - 1):
            found = self._nearest(reach.side, gates, found)
        return found

    def _nearest(self, side: int, gates: Nodes, partials: Nodes) -> Nodes:
        """For each row, the partial result of the nearest present row on one side."""
        self.partitions.sorter.columns.space.budget.check("tracing a window")
        marked = np.column_stack([gates, self._where(gates, partials)])
        nearer = self._last if side == BEFORE else self._first
        return self._step(side, self._so_far(side, nearer, marked))[:, 1:]

    def _so_far(self, side: int, combine: Combine, partials: Nodes) -> Nodes:
        """Each row's partial result, combined with all those on one side of it."""
        if side == BEFORE:
            return running(combine, self._groups, partials)
        backward = running(lambda later, own: combine(own, later), self._backward, partials[::-1])
        return backward[::-1]

    def _step(self, side: int, partials: Nodes) -> Nodes:
        if side == BEFORE:
            return previous(self._groups, partials)
        return previous(self._backward, partials[::-1])[::-1]

    @cached_property
    def _backward(self) -> Groups:
        return Groups(self._groups.count - 1 - self._groups.of[::-1], self._groups.count)

    def _where(self, gates: Nodes, partials: Nodes) -> Nodes:
        """The partial results where the gates hold, and else empty ones."""
        *truths, values = partials.T
        guarded = self._algebra.guarded(np.where(values == FALSE, FALSE, gates), values)
        return np.column_stack([*(self._builder.all_of(gates, one) for one in truths), guarded])

    def _combiner(self, function: str) -> Combine:
        if function in ("min", "max"):
            return lambda one, other: self._extreme(one, other, function == "max")
        if function == "sum":
            return self._sum
        return self._first if function in _FROM_THE_START else self._last

    def _sum(self, one: Nodes, other: Nodes) -> Nodes:
        truths = map(self._builder.any_of, one.T[:-1], other.T[:-1])
        return np.column_stack([*truths, added(self._builder, one[:, -1], other[:, -1])])

    def _first(self, one: Nodes, other: Nodes) -> Nodes:
        rest = self._where(self._builder.negation(one[:, _COVERS]), other[:, 1:])
        return self._sum(one, np.column_stack([other[:, _COVERS], rest]))

    def _last(self, one: Nodes, other: Nodes) -> Nodes:
        return self._first(other, one)

    def _extreme(self, one: Nodes, other: Nodes, largest: bool) -> Nodes:
        winner = self._algebra.extreme(_number_of(one), _number_of(other), largest)
        return np.column_stack([winner.known, winner.known, winner.value])


def _number_of(partials: Nodes) -> Number:
    return Number(partials[:, _KNOWN], partials[:, _VALUE])
