"""In DuckDB, x / 0 is infinite or NaN and not NULL, so `HAVING sum(a) / sum(b) > 1` can hold."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from asp_explain.arrays import Array, Ints, Nodes
from asp_explain.formulas.formula import FALSE
from asp_explain.relational.provenance.algebra import Algebra, Number, Truth


@dataclass
class Extended(Algebra):
    """Numbers that may be `beyond` the finite: true for +∞, false for −∞, and both for NaN.

    Such a number is not `known`, so an aggregate over it, or the explained value, takes it as NULL.
    """

    _packed: list[Array] = field(default_factory=lambda: [np.full((1, 4), FALSE)])

    def pack(self, value: Truth | Number) -> Ints:
        """A value as one column. 0, which stands in for the padding of outer joins, is NULL."""
        pair = (value.true, value.false) if isinstance(value, Truth) else (value.known, value.value)
        beyond = _beyond(value if isinstance(value, Number) else Number(*pair))
        first = sum(map(len, self._packed))
        self._packed.append(np.column_stack([*pair, beyond.true, beyond.false]))
        return first + np.arange(len(pair[0]))

    def unpack(self, packed: Array, sql_type: str) -> Truth | Number:
        self._packed = [np.concatenate(self._packed)]
        one, other, up, down = self._packed[0][packed].T
        if sql_type == "BOOLEAN":
            return Truth(one, other)
        return Number(one, other, beyond=Truth(up, down) if up.any() or down.any() else None)

    def not_null(self, number: Number) -> Nodes:
        return self.builder.any_of(number.known, self._is_beyond(number))

    def quotient(self, one: Number, other: Number) -> Number:
        """SQL's `/`. A divisor of 0 counts as positive."""
        zero = self.like(other, 0)
        if other.fixed is None:
            vanishes, negative = self.equal(other, zero).true, self.above(zero, other)
        else:
            vanishes = np.where(other.fixed == 0, other.known, FALSE)
            negative = Truth(
                *(np.where(s, other.known, FALSE) for s in (other.fixed < 0, other.fixed >= 0))
            )
        return self._signed(self.divide(one, other), vanishes, one, ~negative)

    def times(self, one: Number, other: Number) -> Number:
        product = super().times(one, other)
        if not (one.beyond or other.beyond):
            return product
        return self._signed(product, self._is_beyond(other), one, self._signs(other))

    def plus(self, one: Number, other: Number, sign: int = 1) -> Number:
        total = super().plus(one, other, sign)
        if not (one.beyond or other.beyond):
            return total
        ours, theirs = _beyond(one), _beyond(other) if sign > 0 else ~_beyond(other)
        both = self.builder.all_of(self.not_null(one), self.not_null(other))
        sides = (ours.true, theirs.true), (ours.false, theirs.false)
        return replace(
            total,
            beyond=Truth(*(self.builder.all_of(both, self.builder.any_of(*s)) for s in sides)),
        )

    def negative(self, number: Number) -> Number:
        return replace(super().negative(number), beyond=number.beyond and ~number.beyond)

    def floor(self, number: Number) -> Number:
        return replace(super().floor(number), beyond=number.beyond)

    def symmetric(self, number: Number, function: Callable[[Number], Number]) -> Number:
        return replace(
            super().symmetric(replace(number, beyond=None), function), beyond=number.beyond
        )

    def choose(self, test: Nodes, then: Number, otherwise: Number) -> Number:
        chosen = super().choose(test, then, otherwise)
        if not (then.beyond or otherwise.beyond):
            return chosen
        taken, ours, theirs = self.surely(test), _beyond(then), _beyond(otherwise)
        return replace(
            chosen,
            beyond=Truth(
                self._pick(taken, ours.true, theirs.true),
                self._pick(taken, ours.false, theirs.false),
            ),
        )

    def coalesce(self, first: Number, second: Number) -> Number:
        if first.beyond or second.beyond:
            return self.choose(self.not_null(first), first, second)
        return super().coalesce(first, second)

    def extreme(self, one: Number, other: Number, largest: bool) -> Number:
        if not (one.beyond or other.beyond):
            return super().extreme(one, other, largest)
        wins = self.above(one, other) if largest else self.above(other, one)
        return self.choose(
            self.builder.any_of(wins.true, self.builder.negation(self.not_null(other))), one, other
        )

    def above(self, one: Number, other: Number) -> Truth:
        """DuckDB's order is −∞, the finite, +∞, NaN."""
        finite = super().above(one, other)
        if not (one.beyond or other.beyond):
            return finite
        all_of, any_of = self.builder.all_of, self.builder.any_of
        ours, theirs = self._classes(one), self._classes(other)
        higher = (all_of(ours[k], any_of(*theirs[:k])) for k in (1, 2, 3))
        lower = (all_of(theirs[k], any_of(*ours[: k + (k != 1)])) for k in range(4))
        return Truth(any_of(finite.true, *higher), any_of(finite.false, *lower))

    def _classes(self, number: Number) -> list[Array]:
        all_of, beyond = self.builder.all_of, _beyond(number)
        down = all_of(beyond.false, self.builder.negation(beyond.true))
        up = all_of(beyond.true, self.builder.negation(beyond.false))
        return [down, number.known, up, all_of(beyond.true, beyond.false)]

    def _is_beyond(self, number: Number) -> Nodes:
        return self.builder.any_of(_beyond(number).true, _beyond(number).false)

    def _signs(self, number: Number) -> Truth:
        """True where a number is not negative and false where it is not positive."""
        finite, zero, beyond = replace(number, beyond=None), self.like(number, 0), _beyond(number)
        return Truth(
            self.builder.any_of(self.above(zero, finite).false, beyond.true),
            self.builder.any_of(self.above(finite, zero).false, beyond.false),
        )

    def _signed(self, finite: Number, escapes: Nodes, one: Number, theirs: Truth) -> Number:
        """A product or quotient, which is not finite where `one` is not, or where it `escapes`."""
        if not (escapes := self.builder.any_of(escapes, self._is_beyond(one))).any():
            return finite
        ours = self._signs(one)
        signs = (
            self._pick(ours, theirs.true, theirs.false),
            self._pick(ours, theirs.false, theirs.true),
        )
        return replace(
            finite, beyond=Truth(*(self.builder.all_of(escapes, sign) for sign in signs))
        )

    def _pick(self, test: Truth, then: Nodes, otherwise: Nodes) -> Nodes:
        all_of = self.builder.all_of
        return self.builder.any_of(all_of(test.true, then), all_of(test.false, otherwise))


def _beyond(number: Number) -> Truth:
    return number.beyond or Truth(*np.full((2, len(number.known)), FALSE))
