"""In DuckDB, x / 0 is infinite or NaN and not NULL, so `HAVING sum(a) / sum(b) > 1` can hold."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from asp_explain.arrays import Floats, Ints, Nodes
from asp_explain.errors import UnsupportedError
from asp_explain.formulas.formula import FALSE, LOGARITHM, POWER, TRUE, Groups
from asp_explain.relational.provenance.algebra import Algebra, Number, Truth

PACKED_NULL = 0
_LOGARITHMS = {2: np.log2, 10: np.log10, np.e: np.log}


@dataclass
class Extended(Algebra):
    """The extended reals. A number's `infinite` is true for +∞, false for −∞, and both for NaN.

    Such a number is not `known`, so the explained value takes it as 0, as it does NULL.
    """

    _packed: list[Nodes] = field(default_factory=lambda: [np.full((1, 4), FALSE)])
    #: The packed values that may be −0: the first and the last of each block, and its sign bits.
    _sign_bits: list[tuple[int, int, Callable[[], Nodes]]] = field(default_factory=list)

    def pack(self, value: Truth | Number) -> Ints:
        """A value as one column of numbers, by which `unpack` finds its nodes again."""
        pair = (value.true, value.false) if isinstance(value, Truth) else (value.known, value.value)
        infinite = _infinite(value if isinstance(value, Number) else Number(*pair))
        first = sum(map(len, self._packed))
        self._packed.append(np.column_stack([*pair, infinite.true, infinite.false]))
        if isinstance(value, Number) and value.sign_bit:
            self._sign_bits.append((first, first + len(value.known) - 1, cache(value.sign_bit)))
        return first + np.arange(len(pair[0]))

    def unpack(self, packed: Ints, sql_type: str) -> Truth | Number:
        if len(self._packed) > 1:
            self._packed = [np.concatenate(self._packed)]
        one, other, up, down = self._packed[0][packed].T
        if sql_type == "BOOLEAN":
            return Truth(one, other)
        number = _with_infinite(Number(one, other), up, down)
        blocks = [
            (lines, packed[lines] - first, bits)
            for first, last, bits in self._sign_bits
            if len(lines := np.flatnonzero((first <= packed) & (packed <= last)))
        ]

        def sign_bit() -> Nodes:
            nodes = self.sign_bit(number).true
            for lines, places, bits in blocks:
                nodes[lines] = bits()[places]
            return nodes

        return replace(number, sign_bit=sign_bit) if blocks else number

    def not_null(self, number: Number) -> Nodes:
        return self.builder.any_of(number.known, self._is_infinite(number))

    def infinite_cases(self, number: Number) -> list[tuple[float, Nodes]]:
        """−∞, +∞ and NaN, each with where the number is that."""
        all_of, negation, infinite = self.builder.all_of, self.builder.negation, _infinite(number)
        return [
            (-np.inf, all_of(infinite.false, negation(infinite.true))),
            (np.inf, all_of(infinite.true, negation(infinite.false))),
            (np.nan, all_of(infinite.true, infinite.false)),
        ]

    def above(self, one: Number, other: Number) -> Truth:
        """DuckDB's order is −∞, the finite, +∞, NaN."""
        finite = super().above(one, other)
        if not (one.infinite or other.infinite):
            return finite
        true, false = [finite.true], [finite.false]
        theirs = self._by_rank(other)
        for rank, ours in enumerate(self._by_rank(one)):
            is_finite = rank == 1  # Between two finite numbers, their values decide.
            lower, not_lower = theirs[:rank], theirs[rank + 1 if is_finite else rank :]
            true.append(
                self.builder.all_of(ours, self.builder.any_of(np.full_like(ours, FALSE), *lower))
            )
            false.append(self.builder.all_of(ours, self.builder.any_of(*not_lower)))
        return Truth(self.builder.any_of(*true), self.builder.any_of(*false))

    def where(self, condition: Nodes, number: Number) -> Number:
        all_of, infinite = self.builder.all_of, _infinite(number)
        up, down = all_of(condition, infinite.true), all_of(condition, infinite.false)
        return _with_infinite(super().where(condition, number), up, down)

    def plus(self, one: Number, other: Number, sign: int = 1) -> Number:
        total = super().plus(one, other, sign)
        if not (one.infinite or other.infinite):
            return total
        all_of, any_of = self.builder.all_of, self.builder.any_of
        ours, theirs = _infinite(one), _infinite(other) if sign > 0 else ~_infinite(other)
        not_null = all_of(self.not_null(one), self.not_null(other))
        up, down = any_of(ours.true, theirs.true), any_of(ours.false, theirs.false)
        return _with_infinite(total, all_of(not_null, up), all_of(not_null, down))

    def total(self, finite: Number, terms: Number, groups: Groups, gates: Nodes) -> Number:
        """A sum of `terms` in groups, from that of the `finite` ones among them."""
        if not terms.infinite:
            return finite
        builder = self.builder
        up = builder.some_in(groups, builder.all_of(gates, terms.infinite.true))
        down = builder.some_in(groups, builder.all_of(gates, terms.infinite.false))
        return self._unless(finite, up, down)

    def times(self, one: Number, other: Number) -> Number:
        product = super().times(one, other)
        if not (one.infinite or other.infinite):
            return product
        return self._signed(product, self._is_infinite(other), one, self._signs(other))

    def quotient(self, one: Number, other: Number) -> Number:
        """SQL's `/`."""
        builder, finite = self.builder, replace(other, infinite=None)
        if other.fixed is not None:
            vanishes = np.where(other.fixed == 0, other.known, FALSE)
        else:
            vanishes = self.equal(finite, self.like(other, 0)).true
        plus = ~self.sign_bit(finite)
        signs = Truth(
            builder.all_of(other.known, plus.true), builder.all_of(other.known, plus.false)
        )
        quotient = self._signed(self.divide(one, finite), vanishes, one, signs)
        if not other.infinite:
            return quotient
        is_nan = builder.all_of(other.infinite.true, other.infinite.false)
        undefined = builder.any_of(self._is_infinite(one), builder.all_of(one.known, is_nan))
        zero = self._unless(replace(self.like(one, 0), known=one.known), undefined, undefined)
        return self.choose(self._is_infinite(other), zero, quotient)

    def remainder(self, one: Number, other: Number, of_floats: bool) -> Number:
        """SQL's `%`. Of floats, that by 0 is NaN."""
        finite, divisor = replace(one, infinite=None), replace(other, infinite=None)
        whole = self.symmetric(self.divide(finite, divisor), self.floor)
        rest = self.plus(finite, self.times(whole, divisor), -1)
        if not of_floats:
            return rest
        all_of, any_of = self.builder.all_of, self.builder.any_of
        if other.infinite:
            rest = self.choose(self._is_infinite(other), finite, rest)
        bad_divisor = any_of(self.truth(divisor).false, self.infinite_cases(other)[-1][1])
        undefined = any_of(
            all_of(one.known, bad_divisor), all_of(self._is_infinite(one), self.not_null(other))
        )
        return self._unless(rest, undefined, undefined)

    def power(self, base: Number, exponent: Number) -> Number:
        """A root of a negative number is NaN. A negative power of 0 is ∞, an odd one of −0 −∞."""
        all_of, zero = self.builder.all_of, self.like(base, 0)
        low, high = replace(base, infinite=None), replace(exponent, infinite=None)
        is_root = self.equal(high, self.floor(high)).false
        undefined = all_of(is_root, self.above(zero, low).true)
        pole = all_of(self.above(zero, high).true, self.truth(low).false)
        falls = np.full_like(pole, FALSE)
        if base.sign_bit and (pole != FALSE).any():
            falls = all_of(pole, base.sign_bit(), self.is_odd(high))
        up = self.builder.any_of(undefined, all_of(pole, self.builder.negation(falls)))
        down = self.builder.any_of(undefined, falls)
        power = self._unless(self.apply(POWER, low, high), up, down)
        if base.infinite and (exponents := exponent.fixed) is not None:
            return self.where(
                exponent.known, self.continued(power, base, lambda x: np.power(x, exponents))
            )
        if exponent.infinite and (bases := base.fixed) is not None:
            return self.where(
                base.known, self.continued(power, exponent, lambda x: np.power(bases, x))
            )
        if base.infinite or exponent.infinite:
            raise UnsupportedError(
                "both sides of this power depend on aggregates, and one may be infinite. "
                "Guard its division with nullif."
            )
        return power

    def is_odd(self, number: Number) -> Nodes:
        half = self.times(self.plus(number, self.like(number, 1)), self.like(number, 0.5))
        return self.equal(half, self.floor(half)).true

    def logarithm(self, number: Number, base: float) -> Number:
        """To the base 2, 10 or e, each by its own function: log(1000) / log(10) is below 3."""
        finite, zero = replace(number, infinite=None), self.like(number, 0)
        negative, not_positive = self.above(zero, finite).true, self.above(finite, zero).false
        value = self._unless(self.apply(LOGARITHM, finite, weights=base), negative, not_positive)
        return self.continued(value, number, _LOGARITHMS[base])

    def sign(self, number: Number) -> Number:
        """That of NaN is 0."""
        signs = self._signs(number)
        not_negative, not_positive = (
            Number(self.not_null(number), holds) for holds in (signs.true, signs.false)
        )
        return self.plus(not_negative, not_positive, -1)

    def negative(self, number: Number) -> Number:
        return replace(super().negative(number), infinite=number.infinite and ~number.infinite)

    def floor(self, number: Number) -> Number:
        return replace(super().floor(number), infinite=number.infinite)

    def round(self, number: Number, unit: Number) -> Number:
        return replace(super().round(number, unit), infinite=number.infinite)

    def symmetric(self, number: Number, function: Callable[[Number], Number]) -> Number:
        finite = super().symmetric(replace(number, infinite=None), function)
        return replace(finite, infinite=number.infinite)

    def choose(self, test: Nodes, then: Number, otherwise: Number) -> Number:
        chosen = super().choose(test, then, otherwise)
        if not (then.infinite or otherwise.infinite):
            return chosen
        taken, ours, theirs = self.surely(test), _infinite(then), _infinite(otherwise)
        up = self._pick(taken, ours.true, theirs.true)
        return _with_infinite(chosen, up, self._pick(taken, ours.false, theirs.false))

    def coalesce(self, first: Number, second: Number) -> Number:
        if first.infinite or second.infinite:
            return self.choose(self.not_null(first), first, second)
        return super().coalesce(first, second)

    def extreme(self, one: Number, other: Number, largest: bool) -> Number:
        if not (one.infinite or other.infinite):
            return super().extreme(one, other, largest)
        wins = self.above(other, one) if largest else self.above(one, other)
        unopposed = self.builder.negation(self.not_null(one))
        return self.choose(self.builder.any_of(wins.true, unopposed), other, one)

    def continued(
        self, finite: Number, argument: Number, function: Callable[[Floats], Floats]
    ) -> Number:
        """A function's value, from that for a `finite` argument."""
        for special, holds in self.infinite_cases(argument) if argument.infinite else ():
            with np.errstate(all="ignore"):
                values = function(np.full(len(holds), special))
            up = np.where(np.isnan(values) | (values == np.inf), TRUE, FALSE)
            down = np.where(np.isnan(values) | (values == -np.inf), TRUE, FALSE)
            constant = self.constant(np.where(np.isfinite(values), values, 0))
            finite = self.choose(holds, self._unless(constant, up, down), finite)
        return finite

    def _unless(self, number: Number, up: Nodes, down: Nodes) -> Number:
        """A finite number, except where it is +∞ (`up`), −∞ (`down`) or NaN (both)."""
        is_finite = self.builder.negation(self.builder.any_of(up, down))
        known = self.builder.all_of(number.known, is_finite)
        return _with_infinite(Number(known, number.value, sign_bit=number.sign_bit), up, down)

    def _by_rank(self, number: Number) -> list[Nodes]:
        down, up, nan = (holds for _, holds in self.infinite_cases(number))
        return [down, number.known, up, nan]

    def _is_infinite(self, number: Number) -> Nodes:
        return self.builder.any_of(_infinite(number).true, _infinite(number).false)

    def _signs(self, number: Number) -> Truth:
        """True where a number is not negative, and false where it is not positive. NaN is both."""
        finite, zero = replace(number, infinite=None), self.like(number, 0)
        return Truth(
            self.builder.any_of(self.above(zero, finite).false, _infinite(number).true),
            self.builder.any_of(self.above(finite, zero).false, _infinite(number).false),
        )

    def _signed(self, finite: Number, escapes: Nodes, one: Number, theirs: Truth) -> Number:
        """A product or quotient, which is not finite where `one` is not, or where it `escapes`."""
        escapes = self.builder.any_of(escapes, self._is_infinite(one))
        if (escapes == FALSE).all():
            return finite
        ours, all_of = self._signs(one), self.builder.all_of
        up = all_of(escapes, self._pick(ours, theirs.true, theirs.false))
        down = all_of(escapes, self._pick(ours, theirs.false, theirs.true))
        return _with_infinite(finite, up, down)

    def _pick(self, test: Truth, then: Nodes, otherwise: Nodes) -> Nodes:
        all_of = self.builder.all_of
        return self.builder.any_of(all_of(test.true, then), all_of(test.false, otherwise))


def _infinite(number: Number) -> Truth:
    return number.infinite or Truth(*np.full((2, len(number.known)), FALSE))


def _with_infinite(number: Number, up: Nodes, down: Nodes) -> Number:
    is_finite = (up == FALSE).all() and (down == FALSE).all()
    return number if is_finite else replace(number, infinite=Truth(up, down))
