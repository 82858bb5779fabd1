"""The place of a conditional row in an order: how many of the rows before it are present.

Where the data fix the order, a chain counts them. Where the order depends on the rows present, as
with `ORDER BY sum(x)`, every pair is compared.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile
from typing import Protocol, Self

import numpy as np

from asp_explain.arrays import Bools, Ints, Nodes
from asp_explain.errors import UnsupportedError
from asp_explain.formulas.formula import FALSE, SUM, TRUE, FormulaBuilder, Groups
from asp_explain.formulas.ragged import owners_of, starts_of
from asp_explain.relational.provenance.algebra import Number
from asp_explain.relational.provenance.chains import CountingChain, reaches
from asp_explain.relational.provenance.columns import Columns
from asp_explain.relational.provenance.frames import Listing
from asp_explain.relational.sql.bound_calls import Order, SortKey
from asp_explain.relational.sql.plan import names_in

PAIR_LIMIT = 4_000_000
TIES_NOTE = "Where the query leaves the order of rows open, their positions decide."


@dataclass(frozen=True)
class Items:
    """Rows of a listing in groups, each present if its gate holds. A row may be in many groups."""

    groups: Groups
    lines: Ints
    gates: Nodes

    def __getitem__(self, chosen: Ints | Bools) -> Self:
        return type(self)(self.groups[chosen], self.lines[chosen], self.gates[chosen])

    def under(self, gates: Nodes) -> Self:
        """With other gates, and without the items that are never present."""
        return replace(self, gates=gates)[gates != FALSE]


class Places(Protocol):
    """For each item, the number of present items that come before it in its group."""

    def at_least(self, count: int) -> Nodes: ...

    @property
    def count(self) -> Nodes: ...


def reversed_order(order: Order) -> Order:
    return tuple(SortKey(key.value, not key.descending, not key.nulls_first) for key in order)


def pairs_in(low: Ints, high: Ints) -> tuple[Ints, Ints]:
    """Each i, with each number from `low[i]` up to `high[i]`."""
    starts = starts_of(np.maximum(high - low, 0))
    if starts[-1] > PAIR_LIMIT:
        raise UnsupportedError(
            f"this order or window relates {starts[-1]:,} pairs of rows, and the limit is "
            f"{PAIR_LIMIT:,}. Ask for one answer, or filter the rows first."
        )
    owners = owners_of(starts)
    return owners, low[owners] + np.arange(starts[-1]) - starts[owners]


@dataclass(frozen=True)
class Sorter:
    """Orders of one listing's rows. A key that depends on the rows present must be a column."""

    columns: Columns
    rows: Listing
    _ranks: dict[Order, Ints] = field(default_factory=dict)

    @property
    def _builder(self) -> FormulaBuilder:
        return self.columns.space.builder

    def is_fixed(self, key: SortKey) -> bool:
        return self.rows.frame.symbolic.keys().isdisjoint(names_in(key.value))

    def ranks(self, order: Order) -> Ints:
        """Each row's dense rank by fixed keys, from 0."""
        if not order:
            return np.zeros(len(self.rows), dtype=np.int64)
        if order not in self._ranks:
            keys = ", ".join(key.sql() for key in order)
            select = f"SELECT rowid, dense_rank() OVER (ORDER BY {keys}) - 1 FROM {self.rows.table}"
            lines, ranks = self.columns.space.fetch(select)
            self._ranks[order] = np.empty(len(lines), dtype=np.int64)
            self._ranks[order][lines] = ranks
        return self._ranks[order]

    def needed(self, items: Items, order: Order, ties: Order = ()) -> Order:
        """The keys without those that come too late to tell any two items of a group apart."""
        fixed = tuple(takewhile(self.is_fixed, order))
        if (ties or fixed != order) and not self._have_ties(items, fixed):
            return fixed
        if ties:
            self.columns.note(TIES_NOTE)
        fixed = tuple(takewhile(self.is_fixed, order + ties))
        is_enough = fixed == order + ties or not self._have_ties(items, fixed)
        return fixed if is_enough else order + ties

    def _have_ties(self, items: Items, order: Order) -> bool:
        keys = np.sort(items.groups.of * len(self.rows) + self.ranks(order)[items.lines])
        return bool((keys[1:] == keys[:-1]).any())

    def places(
        self, items: Items, order: Order, peers: str = "row_number", asked: Bools | None = None
    ) -> Places:
        """`peers` names the rank function to follow. Only the `asked` items need be right."""
        if all(map(self.is_fixed, order)):
            return _FixedPlaces.of(self._builder, items, self.ranks(order)[items.lines], peers)
        gates = items.gates
        if peers == "dense_rank":  # Only the first present one of any peers is counted.
            one, other = _pairs_of_items(items.groups, None)
            one, other = one[other < one], other[other < one]
            _, level = self.compare(items.lines[other], items.lines[one], order)
            rivals = self._builder.all_of(gates[other], level)
            has_rival = self._builder.some_in(Groups(one, len(gates)), rivals)
            gates = self._builder.all_of(gates, self._builder.negation(has_rival))
        one, other = _pairs_of_items(items.groups, asked)
        earlier, level = self.compare(items.lines[other], items.lines[one], order)
        if peers == "row_number":
            earlier = self._builder.any_of(earlier, np.where(other < one, level, FALSE))
        counted = self._builder.all_of(gates[other], earlier)
        return _ComparedPlaces(self._builder, Groups(one, len(gates)), counted)

    def compare(self, one: Ints, other: Ints, order: Order) -> tuple[Nodes, Nodes]:
        """For pairs of lines: whether the first comes before the second, and whether they tie."""
        builder = self._builder
        pairs, which = np.unique(one * len(self.rows) + other, return_inverse=True)
        one, other = np.divmod(pairs, max(len(self.rows), 1))
        earlier, level = np.full(len(pairs), FALSE), np.full(len(pairs), TRUE)
        for key in order:
            self.columns.space.budget.check("ranking the rows")
            open_ = np.flatnonzero((level != FALSE) & (one != other))
            before, after = self._by_key(one[open_], other[open_], key)
            earlier[open_] = builder.any_of(earlier[open_], builder.all_of(level[open_], before))
            neither = builder.negation(builder.any_of(before, after))
            level[open_] = builder.all_of(level[open_], neither)
        return earlier[which], level[which]

    def _by_key(self, one: Ints, other: Ints, key: SortKey) -> tuple[Nodes, Nodes]:
        if self.is_fixed(key):
            ranks = self.ranks((key,))
            before, after = ranks[one] < ranks[other], ranks[one] > ranks[other]
            return np.where(before, TRUE, FALSE), np.where(after, TRUE, FALSE)
        first, second = (self.columns.numbers(self.rows, key.value.name, at) for at in (one, other))
        return self._precedes(first, second, key), self._precedes(second, first, key)

    def _precedes(self, one: Number, other: Number, key: SortKey) -> Nodes:
        algebra, builder = self.columns.algebra, self._builder
        larger, smaller = (one, other) if key.descending else (other, one)
        null, value = (one, other) if key.nulls_first else (other, one)
        by_null = builder.all_of(builder.negation(algebra.not_null(null)), algebra.not_null(value))
        return builder.any_of(algebra.above(larger, smaller).true, by_null)

    def partitions(self, values: Sequence[SortKey]) -> Items:
        """Every row, in the group of those with the same values."""
        ranks = self.ranks(tuple(values))
        groups = Groups(ranks, int(ranks.max(initial=-1)) + 1)
        return Items(groups, np.arange(len(self.rows)), self.rows.gates)


def _pairs_of_items(groups: Groups, asked: Bools | None) -> tuple[Ints, Ints]:
    """Each asked item with each other item of its group."""
    by_group, starts = np.argsort(groups.of, kind="stable"), starts_of(groups.sizes)
    low, high = starts[groups.of], starts[groups.of + 1]
    one, other = pairs_in(low, high if asked is None else np.where(asked, high, low))
    other = by_group[other]
    return one[one != other], other[one != other]


@dataclass(frozen=True)
class _FixedPlaces:
    chain: CountingChain
    link: Ints  # Each item's place on the chain.

    @classmethod
    def of(cls, builder: FormulaBuilder, items: Items, ranks: Ints, peers: str) -> Self:
        order = np.lexsort((ranks, items.groups.of))
        groups, gates, ranks = items.groups[order], items.gates[order], ranks[order]
        leads = np.ones(len(order), dtype=bool)
        if peers != "row_number":
            leads[1:] = (np.diff(groups.of) != 0) | (np.diff(ranks) != 0)
        classes, link = np.cumsum(leads) - 1, np.empty(len(order), dtype=np.int64)
        if peers == "dense_rank":  # One link for all peers.
            link[order] = classes
            some_peer = builder.some_in(Groups(classes, int(leads.sum())), gates)
            return cls(CountingChain(builder, groups[leads], some_peer), link)
        link[order] = np.flatnonzero(leads)[classes]
        return cls(CountingChain(builder, groups, gates), link)

    def at_least(self, count: int) -> Nodes:
        return self.chain.at_least(count)[self.link]

    @property
    def count(self) -> Nodes:
        return self.chain.count[self.link]


@dataclass(frozen=True)
class _ComparedPlaces:
    builder: FormulaBuilder
    rivals: Groups  # For each pair, the item whose place it bears on.
    earlier: Nodes  # Whether the other item of the pair is present and comes first.

    def at_least(self, count: int) -> Nodes:
        if count == 0:
            return np.full(self.rivals.count, TRUE)
        if count == 1:
            return self.builder.some_in(self.rivals, self.earlier)
        possible = self.rivals[self.earlier != FALSE].sizes >= count
        return np.where(possible, reaches(self.builder, self.count, count), FALSE)

    @cached_property
    def count(self) -> Nodes:
        possible = self.earlier != FALSE
        return self.builder.grouped(SUM, self.rivals[possible], self.earlier[possible])
