"""The rows in each row's window frame, as pairs whose gates say when one is in the other's."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from asp_explain.arrays import Bools, Ints, Nodes
from asp_explain.errors import UnsupportedError
from asp_explain.formulas.formula import FALSE, TRUE, Groups
from asp_explain.formulas.ragged import starts_of
from asp_explain.relational.provenance.picks import Choice
from asp_explain.relational.provenance.places import Items, Sorter, pairs_in, reversed_order
from asp_explain.relational.sql.bound_calls import Edge, Order, SortKey, WindowCall

BEFORE, AFTER = -1, 1


@dataclass(frozen=True)
class Distances:
    """From how near to how far a frame goes on one side of its row, in rows or groups of peers."""

    side: int
    near: int
    far: float


@dataclass(frozen=True)
class Partitions:
    """A listing's rows as one window divides and orders them. Only the `asked` get a value."""

    sorter: Sorter
    window: WindowCall
    asked: Bools

    @cached_property
    def items(self) -> Items:
        return self.sorter.partitions(list(map(SortKey, self.window.partition)))

    @cached_property
    def order(self) -> Order:
        return self.sorter.needed(self.items, self.window.order, self.window.ties)

    @property
    def is_fixed(self) -> bool:
        return all(map(self.sorter.is_fixed, self.order))

    @cached_property
    def keys(self) -> Ints:
        """Numbers that sort the rows by partition, and within it as far as the order is fixed."""
        ranks = self.sorter.ranks(self.order if self.is_fixed else ())
        return self.items.groups.of * len(ranks) + ranks

    @cached_property
    def sorted_lines(self) -> Ints:
        return np.argsort(self.keys, kind="stable")

    @cached_property
    def edges(self) -> tuple[float, float]:
        """How far the frame starts and ends from its row. A RANGE's offsets count as no limit."""
        span = self.window.span
        return self._distance(span.start, BEFORE), self._distance(span.end, AFTER)

    def _distance(self, edge: Edge, outward: int) -> float:
        if edge.offset is None:
            return edge.side * math.inf if edge.side else 0
        if self.window.span.unit == "RANGE":
            return outward * math.inf
        return edge.side * self.sorter.columns.constant(edge.offset, self.window.call.place)

    @property
    def reaches(self) -> list[Distances]:
        start, end = self.edges
        sides = (
            Distances(BEFORE, int(max(1, -end)), -start),
            Distances(AFTER, int(max(1, start)), end),
        )
        return [reach for reach in sides if reach.near <= reach.far]

    @property
    def includes_own_row(self) -> bool:
        return self.edges[0] <= 0 <= self.edges[1]

    @property
    def is_whole(self) -> bool:
        """Whether every row's frame is its partition."""
        span = self.window.span
        if span.exclude != "NO OTHERS" or span.offsets:
            return False
        all_are_peers = not self.window.order and span.unit != "ROWS"
        return all_are_peers or (span.start.unbounded and span.end.unbounded)

    def members(self) -> Items:
        """A group for each row, with the rows of its frame."""
        gates, span = self.items.gates, self.window.span
        parts = [self._within(reach, gates)[0] for reach in self.reaches]
        if self.includes_own_row:
            if span.exclude in ("NO OTHERS", "TIES"):
                own = np.flatnonzero(self.asked)
                parts.append(Items(Groups(own, len(gates)), own, np.full(len(own), TRUE)))
            if span.unit != "ROWS" and span.exclude in ("NO OTHERS", "CURRENT ROW"):
                parts.append(self._beside(0, gates, math.inf))
        members = _joined(parts, len(gates))
        if span.unit == "ROWS" and span.exclude in ("GROUP", "TIES"):
            members = self._without_peers(members)
        if span.unit == "RANGE" and span.offsets:
            low, high = self._range_limits
            keys, owners = self.keys[members.lines], members.groups.of
            members = members[(low[owners] <= keys) & (keys <= high[owners])]
        return members

    def neighbour(self, side: int, distance: int, gates: Nodes) -> Choice:
        """For each row, the one at a distance from it among those whose `gates` hold."""
        items, reached = self._within(Distances(side, distance, distance), gates)
        return Choice(items, self.sorter.columns.space.builder.negation(reached))

    def _within(self, reach: Distances, gates: Nodes) -> tuple[Items, Nodes]:
        """The rows within reach of each row, and whether any lies that far away."""
        builder = self.sorter.columns.space.builder
        by_peers = self.window.span.unit == "GROUPS"
        items = self._beside(reach.side, gates, math.inf if by_peers else reach.far)
        far_enough = within = items.gates
        if reach.near > 1 or reach.far < math.inf:
            order = self.order if reach.side == AFTER else reversed_order(self.order)
            places = self.sorter.places(items, order, "dense_rank" if by_peers else "row_number")
            far_enough = within = builder.all_of(items.gates, places.at_least(reach.near - 1))
            if reach.far < math.inf:
                too_far = places.at_least(int(reach.far))
                within = builder.all_of(far_enough, builder.negation(too_far))
        return items.under(within), builder.some_in(items.groups, far_enough)

    def _beside(self, side: int, gates: Nodes, far: float) -> Items:
        """The rows on one side of each row; for the side 0, its peers."""
        lines = self.sorted_lines[gates[self.sorted_lines] != FALSE]
        low, high = self._candidates(side, lines, gates, far)
        owners, found = pairs_in(low, np.where(self.asked, high, low))
        items = Items(Groups(owners, len(gates)), lines[found], gates[lines[found]])
        items = items[items.lines != owners]
        if self.is_fixed:
            return items
        first, second = items.lines, items.groups.of
        if side == AFTER:
            first, second = second, first
        earlier, level = self.sorter.compare(first, second, self.order)
        is_there = level if side == 0 else earlier
        return items.under(self.sorter.columns.space.builder.all_of(items.gates, is_there))

    def _candidates(self, side: int, lines: Ints, gates: Nodes, far: float) -> tuple[Ints, Ints]:
        """For each row, the stretch of the sorted `lines` that may lie on one side of it."""
        starts, partition = starts_of(self.items.groups[lines].sizes), self.items.groups.of
        low, high = starts[partition], starts[partition + 1]
        if not self.is_fixed:
            return low, high
        keys, own = self.keys[lines], self.keys
        if self.window.ties:  # Rows that still tie, such as those of one `unnest`, go by line.
            places = np.argsort(self.sorted_lines)
            keys, own = places[lines], places
        first_peer, past_peers = keys.searchsorted(own), keys.searchsorted(own, "right")
        if self.window.span.unit == "RANGE" and self.window.span.offsets:
            least, most = self._range_limits
            low, high = keys.searchsorted(least), keys.searchsorted(most, "right")
        low = np.maximum(low, {BEFORE: low, 0: first_peer, AFTER: past_peers}[side])
        high = np.minimum(high, {BEFORE: first_peer, 0: past_peers, AFTER: high}[side])
        sure = np.flatnonzero(gates[lines] == TRUE)
        if far < len(sure):  # No frame reaches past `far` rows that are always present.
            padded = np.concatenate([np.full(int(far), 0), sure, np.full(int(far), len(lines))])
            if side == BEFORE:
                low = np.maximum(low, padded[sure.searchsorted(high)])
            else:
                high = np.minimum(high, padded[sure.searchsorted(low) + 2 * int(far) - 1] + 1)
        return low, high

    @cached_property
    def _range_limits(self) -> tuple[Ints, Ints]:
        """The least and the greatest of the `keys` in each frame, which no deletion changes."""
        if not self.is_fixed:
            message = "a RANGE with an offset over an aggregate cannot be traced. Use ROWS."
            raise UnsupportedError(message, self.window.call.place)
        space, rows = self.sorter.columns.space, self.sorter.rows
        key = space.name()
        keyed = space.gated(rows, np.full(len(rows), TRUE), **{key: self.keys})
        over = replace(self.window, span=replace(self.window.span, exclude="NO OTHERS")).over()
        limits = [f"coalesce(min({key}) {over}, 0)", f"coalesce(max({key}) {over}, -1)"]
        low, high = space.fetch(f"{keyed.select(limits)} ORDER BY {rows.number}")
        return low, high

    def _without_peers(self, members: Items) -> Items:
        builder, owners = self.sorter.columns.space.builder, members.groups.of
        _, level = self.sorter.compare(members.lines, owners, self.window.order)
        stays = np.where(members.lines == owners, TRUE, builder.negation(level))
        return members.under(builder.all_of(members.gates, stays))


def _joined(parts: list[Items], count: int) -> Items:
    nothing = np.zeros(0, dtype=np.int64)
    owners = np.concatenate([nothing, *(part.groups.of for part in parts)])
    lines = np.concatenate([nothing, *(part.lines for part in parts)])
    gates = np.concatenate([nothing, *(part.gates for part in parts)])
    return Items(Groups(owners, count), lines, gates)
