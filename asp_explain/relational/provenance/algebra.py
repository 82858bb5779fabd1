"""SQL's arithmetic and three-valued logic on columns of nodes."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from asp_explain.arrays import Floats, Nodes, Numbers
from asp_explain.errors import UnsupportedError
from asp_explain.formulas.formula import (
    ABOVE,
    DIVIDE,
    FALSE,
    FIRST,
    FLOOR,
    ROUND,
    SUM,
    TIMES,
    TRUE,
    FormulaBuilder,
    Groups,
    Kind,
)
from asp_explain.formulas.ragged import starts_of
from asp_explain.relational.provenance.overflow import Overflow
from asp_explain.relational.provenance.rounding import Rounding

_NO_LINK = 2**62


@dataclass(frozen=True)
class Truth:
    """When a condition is true and when it is false. It is NULL when neither holds."""

    true: Nodes
    false: Nodes

    def __invert__(self) -> Self:
        return type(self)(self.false, self.true)


@dataclass(frozen=True)
class Number:
    """A `value`, or NULL unless `known` holds. `fixed` has the values if no row affects them."""

    known: Nodes
    value: Nodes
    fixed: Floats | None = None
    infinite: Truth | None = None  # Where it is infinite instead; see `Extended`.
    reached: Nodes | int = _NO_LINK  # For a MIN or MAX: the first link that is sure to hold.
    #: For a float that may be −0: where it is that or negative. Few queries ask, so it is put off.
    sign_bit: Callable[[], Nodes] | None = None


def has_negative_zero(values: Floats) -> bool:
    return bool(np.signbit(values[values == 0]).any())


def without_sign_bit(number: Number) -> Number:
    """For a number that may be −0, where that is not traced."""

    def refuse() -> Nodes:
        raise UnsupportedError(
            "this value may be -0.0 or 0.0, and the result depends on which. Add 0 to the "
            "aggregate's argument, which makes it 0.0."
        )

    return replace(number, sign_bit=refuse)


@dataclass
class Algebra:
    builder: FormulaBuilder
    #: For each MIN or MAX of fixed values: the links of its chain, and the value of each.
    chains: dict[int, tuple[Nodes, Floats]] = field(default_factory=dict)
    #: Whether some exact number has more digits than a float, so that comparing it could go wrong.
    drops_digits: bool = False
    rounding: Rounding = field(default_factory=Rounding)
    overflow: Overflow = field(default_factory=Overflow)
    _members: list[Nodes] = field(default_factory=list)  # Lines of a chain, a gate and its link.

    def constant(self, values: Numbers) -> Number:
        """From a masked array."""
        fixed = np.ma.filled(values, 0).astype(float)
        distinct, which = np.unique(fixed, return_inverse=True)
        nodes = self.builder.add(SUM, np.full((len(distinct), 1), TRUE), distinct[:, None])
        number = Number(np.where(np.ma.getmaskarray(values), FALSE, TRUE), nodes[which], fixed)
        if has_negative_zero(fixed):
            return replace(number, sign_bit=lambda: np.where(np.signbit(fixed), TRUE, FALSE))
        return number

    def like(self, other: Number, value: float) -> Number:
        return self.constant(np.full(len(other.known), value))

    def both(self, one: Truth, other: Truth) -> Truth:
        all_of, any_of = self.builder.all_of, self.builder.any_of
        return Truth(all_of(one.true, other.true), any_of(one.false, other.false))

    def either(self, one: Truth, other: Truth) -> Truth:
        return ~self.both(~one, ~other)

    def differ(self, one: Truth, other: Truth) -> Truth:
        return self.both(self.either(one, other), ~self.both(one, other))

    def surely(self, holds: Nodes) -> Truth:
        return Truth(holds, self.builder.negation(holds))

    def number(self, value: Truth | Number) -> Number:
        if isinstance(value, Number):
            return value
        return Number(self.builder.any_of(value.true, value.false), value.true)

    def truth(self, value: Truth | Number) -> Truth:
        return value if isinstance(value, Truth) else ~self.equal(value, self.like(value, 0))

    def above(self, one: Number, other: Number) -> Truth:
        known = self.builder.all_of(one.known, other.known)
        if one.fixed is not None and other.fixed is not None:
            exceeds = one.fixed > other.fixed
            return Truth(np.where(exceeds, known, FALSE), np.where(exceeds, FALSE, known))
        holds = self.builder.add(ABOVE, np.column_stack([one.value, other.value]))
        true, false = holds, self.builder.negation(holds)
        if other.fixed is not None:
            self._compare_extremum(one, other.fixed, np.greater, true, false)
        elif one.fixed is not None:
            self._compare_extremum(other, one.fixed, np.less, true, false)
        return Truth(self.builder.all_of(known, true), self.builder.all_of(known, false))

    def _compare_extremum(
        self, number: Number, bounds: Floats, test: Callable[..., Any], true: Nodes, false: Nodes
    ) -> None:
        """Comparing a MIN or MAX with a fixed bound asks only for some row past the bound."""
        nodes = number.value
        lines = np.flatnonzero(np.isin(nodes, list(self.chains)))
        if not len(lines):
            return
        lines = lines[np.argsort(nodes[lines], kind="stable")]
        # The test switches at some link. `passes` says whether it holds once that link does.
        reached, passes = np.zeros(len(nodes), dtype=np.int64), np.zeros(len(nodes), dtype=bool)
        for own in np.split(lines, np.flatnonzero(np.diff(nodes[lines])) + 1):
            links, values = self.chains[int(nodes[own[0]])]
            passes[own], ascending = test(values[0], bounds[own]), np.sort(values)
            if test is np.greater:
                passing = len(values) - np.searchsorted(ascending, bounds[own], side="right")
            else:
                passing = np.searchsorted(ascending, bounds[own])
            link = links[np.where(passes[own], passing, len(values) - passing) - 1]
            reached[own] = np.where(link == links[-1], TRUE, link)  # Else the number is NULL.
        reached[reached >= number.reached] = TRUE
        missed = self.builder.negation(reached[lines])
        true[lines] = np.where(passes[lines], reached[lines], missed)
        false[lines] = np.where(passes[lines], missed, reached[lines])

    def given(self, gates: Nodes, number: Number) -> Number:
        """The number where the gates hold. A row that goes into a MAX keeps it from being lower.

        So in `x = (SELECT max(x) …)` a row depends on those above it, and not on all the others.
        """
        if not np.isin(number.value, list(self.chains)).any():
            return number
        members, width = np.concatenate(self._members), len(self.builder)
        keys, wanted = members[:, 0] * width + members[:, 1], number.value * width + gates
        order = np.lexsort((members[:, 2], keys))
        found = order[np.searchsorted(keys, wanted, sorter=order).clip(max=len(keys) - 1)]
        holds = keys[found] == wanted
        last = [self.chains[node][0][-1] for node in number.value[holds].tolist()]
        holds[holds] = number.known[holds] == last  # Else NULLIF or the like has a say too.
        reached = np.where(holds, members[found, 2], _NO_LINK)
        return replace(number, known=np.where(holds, TRUE, number.known), reached=reached)

    def equal(self, one: Number, other: Number) -> Truth:
        return ~self.either(self.above(one, other), self.above(other, one))

    def apply(self, kind: Kind, *operands: Number, weights: ArrayLike = 1.0) -> Number:
        known = self.builder.all_of(*(operand.known for operand in operands))
        values = np.column_stack([operand.value for operand in operands])
        return Number(known, self.builder.add(kind, values, weights))

    def where(self, condition: Nodes, number: Number) -> Number:
        """NULL unless the condition holds."""
        known = self.builder.all_of(number.known, condition)
        return Number(known, number.value, sign_bit=number.sign_bit)

    def sign_bit(self, number: Number) -> Truth:
        """Whether a number is negative or −0. It tells 1 / −0, which is −∞, from 1 / 0."""
        if number.sign_bit:
            return self.surely(number.sign_bit())
        return self.surely(self.above(self.like(number, 0), number).true)

    def _chosen_sign(
        self, test: Nodes, then: Number, otherwise: Number
    ) -> Callable[[], Nodes] | None:
        def sign_bit() -> Nodes:
            taken = self.surely(test)
            ours, theirs = self.sign_bit(then), self.sign_bit(otherwise)
            return self.either(self.both(taken, ours), self.both(~taken, theirs)).true

        return sign_bit if then.sign_bit or otherwise.sign_bit else None

    def plus(self, one: Number, other: Number, sign: int = 1) -> Number:
        return self.apply(SUM, one, other, weights=[1, sign])

    def times(self, one: Number, other: Number) -> Number:
        return self.apply(TIMES, one, other)

    def divide(self, one: Number, other: Number) -> Number:
        """NULL where the divisor is 0."""
        return self.where(self.truth(other).true, self.apply(DIVIDE, one, other))

    def floor(self, number: Number) -> Number:
        if number.fixed is not None:
            return replace(self.constant(np.floor(number.fixed)), known=number.known)
        if not self.rounding.noise(number.value, self.builder):
            return self.apply(FLOOR, number)
        # A comparison allows for the last digits of the terms, so that 2.9999999999999996 is 3.
        nearest = self.apply(FLOOR, self.apply(SUM, number, self.like(number, 0.5)))
        is_over = self.builder.add(ABOVE, np.column_stack([nearest.value, number.value]))
        return self.apply(SUM, nearest, Number(number.known, is_over), weights=[1, -1])

    def round(self, number: Number, unit: Number) -> Number:
        """An exact number is scaled first, which keeps its tie: a float holds 175.5, not 1.755."""
        noise = self.rounding.noise(number.value, self.builder)
        if noise is None:
            return self.apply(ROUND, number, unit)
        return self.apply(ROUND, self.apply(TIMES, number, unit), self.like(number, 1 + noise))

    def negative(self, number: Number) -> Number:
        return self.apply(SUM, number, weights=-1)

    def symmetric(self, number: Number, function: Callable[[Number], Number]) -> Number:
        """An odd function, from its half for numbers that are not negative."""
        below = self.above(self.like(number, 0), number).true
        return self.choose(below, self.negative(function(self.negative(number))), function(number))

    def choose(self, test: Nodes, then: Number, otherwise: Number) -> Number:
        other = self.builder.negation(test)
        known = self.builder.any_of(
            self.builder.all_of(test, then.known), self.builder.all_of(other, otherwise.known)
        )
        parts = self.guarded(test, then.value), self.guarded(other, otherwise.value)
        value = self.builder.add(SUM, np.column_stack(parts))
        return Number(known, value, sign_bit=self._chosen_sign(test, then, otherwise))

    def coalesce(self, first: Number, second: Number) -> Number:
        rest = self.builder.all_of(self.builder.negation(first.known), second.known)
        parts = self.guarded(first.known, first.value), self.guarded(rest, second.value)
        known = self.builder.any_of(first.known, second.known)
        value = self.builder.add(SUM, np.column_stack(parts))
        return Number(known, value, sign_bit=self._chosen_sign(first.known, first, second))

    def extreme(self, one: Number, other: Number, largest: bool) -> Number:
        """As GREATEST and LEAST have it, where NULL loses, and of 0 and −0 the first wins."""
        wins = self.above(other, one) if largest else self.above(one, other)
        takes = self.builder.any_of(wins.true, self.builder.negation(one.known))
        known = self.builder.any_of(one.known, other.known)
        return replace(self.choose(takes, other, one), known=known)

    def guarded(self, guards: Nodes, values: Numbers) -> Nodes:
        """The values where the guards hold, else 0."""
        nodes, open_ = np.where(guards == TRUE, values, FALSE), guards > TRUE
        nodes[open_] = self.builder.add(TIMES, np.column_stack([guards[open_], values[open_]]))
        return nodes

    def extremum(self, groups: Groups, gates: Nodes, values: Numbers, largest: bool) -> Number:
        """Each group's MIN or MAX, as the first link that holds in a chain of ORs.

        Link k holds when a row with one of the k best values does.
        """
        order = np.lexsort((-values if largest else values, groups.of))
        owners, values = groups.of[order], values[order]
        first = np.ones(len(order), dtype=bool)
        first[1:] = (np.diff(owners) != 0) | (np.diff(values) != 0)
        owners, values, links = owners[first], values[first], self.builder.reserve(int(first.sum()))
        later = np.flatnonzero(np.diff(owners) == 0) + 1
        steps = Groups(np.concatenate([later, np.cumsum(first) - 1]), len(links))
        self.builder.define(links, steps, np.concatenate([links[later - 1], gates[order]]))
        by_group = Groups(owners, groups.count)
        nodes = self.builder.grouped(FIRST, by_group, links, values)
        self._members.append(
            np.column_stack([nodes[groups.of[order]], gates[order], links[np.cumsum(first) - 1]])
        )
        known = np.full(groups.count, FALSE)
        starts = starts_of(by_group.sizes).tolist()
        for group in np.flatnonzero(by_group.sizes).tolist():
            own = slice(starts[group], starts[group + 1])
            self.chains[int(nodes[group])] = links[own], values[own]
            known[group] = links[own][-1]
        return Number(known, nodes)
