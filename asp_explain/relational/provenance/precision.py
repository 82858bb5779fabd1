"""Whether floats hold a column's exact numbers, and their sums."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Self

import numpy as np
from sqlglot import exp

from asp_explain.arrays import Floats, Nodes
from asp_explain.errors import UnsupportedError
from asp_explain.formulas.rationals import MOST_DIGITS, ROUNDABLE
from asp_explain.relational.datalog.values import kind_of
from asp_explain.relational.provenance.algebra import Algebra, Number, Truth
from asp_explain.relational.provenance.frames import Listing, Workspace
from asp_explain.relational.provenance.overflow import Division
from asp_explain.tables.table import FLOATS

_SHORT_RATIO = 10_000  # Another ratio of counts differs from such a one by more than floats err.
_BINARY_UNIT = 1_024
_NARROW_INTEGERS = (
    "TINYINT",
    "SMALLINT",
    "INTEGER",
    "UTINYINT",
    "USMALLINT",
    "UINTEGER",
    "UBIGINT",
)


def decimal_scale(sql_type: str) -> int | None:
    """The digits after the point of an exact type; None for any other."""
    if sql_type.startswith("DECIMAL"):
        return int(sql_type.rstrip(")").split(",")[1])
    return 0 if kind_of(sql_type) == "whole number" else None


def require_all_digits(algebra: Algebra, *sql_types: str) -> None:
    """Before exact numbers are compared or rounded, where the last digit can decide."""
    if algebra.drops_digits and all(decimal_scale(one) is not None for one in sql_types):
        raise UnsupportedError(
            "this compares or rounds aggregates of exact numbers that have more digits than a "
            "float. Round the numbers to 15 digits, or cast them to DOUBLE."
        )


def note_rounding(
    algebra: Algebra,
    node: exp.Expr,
    result: Number,
    sql_type: str,
    operands: set[str],
    constants: list[Floats],
) -> None:
    """Record how arithmetic rounds.

    `operands` are the types of those that depend on the rows, and `constants` the others' values.
    """
    rounding = algebra.rounding
    if isinstance(node, exp.Neg | exp.Abs | exp.Sign | exp.Floor | exp.Ceil):
        return
    if isinstance(node, exp.Cast):
        rounding.computes_singles |= sql_type == "FLOAT" and any(map(_has_fraction, operands))
        return
    rounding.computes_singles |= sql_type == "FLOAT"
    widens_decimals = sql_type in FLOATS and any(map(decimal_scale, operands))
    is_rounded = (
        algebra.drops_digits
        or not operands.isdisjoint(FLOATS)
        or (widens_decimals and rounding.has_fractions)
    )
    if is_rounded and isinstance(node, exp.Add | exp.Sub):
        rounding.takes_differences = True
        rounding.has_close_numbers |= algebra.drops_digits and decimal_scale(sql_type) == 0
    is_long_product = isinstance(node, exp.Mul) and rounding.largest > math.sqrt(ROUNDABLE)
    # A float holds 1.1 only rounded, so that 50 * 1.1 is more than 55.
    has_rounded_constant = sql_type in FLOATS and any(map(_is_rounded_in_floats, constants))
    rounds_again = is_rounded or is_long_product or has_rounded_constant
    if rounds_again and not isinstance(node, exp.Round | exp.Trunc):
        rounding.rounded_twice.append(result.value)


def _is_rounded_in_floats(values: Floats) -> bool:
    """Whether some value is neither whole nor a short binary fraction, such as 0.25."""
    return bool((np.modf(values)[0] * _BINARY_UNIT % 1).any())


def note_overflow(
    algebra: Algebra, node: exp.Expr, operand: Number, result: Number, sql_type: str
) -> None:
    """Record what must fit its type: the operand of a cast, or arithmetic in a narrow integer."""
    if isinstance(node, exp.Cast):
        infinite = (operand.infinite.true, operand.infinite.false) if operand.infinite else ()
        algebra.overflow.meet(sql_type, operand.value, *infinite)
    elif isinstance(node, exp.Add | exp.Sub | exp.Mul) and sql_type in _NARROW_INTEGERS:
        algebra.overflow.meet(sql_type, result.value)


def note_division(
    algebra: Algebra, node: exp.Expr, operands: list[Number], result: Number, gates: Nodes
) -> None:
    """Record a quotient that may be infinite, in case it is cast later."""
    if not (isinstance(node, exp.Div | exp.IntDiv) and result.infinite):
        return
    divisor = node.expression.unnest()
    if isinstance(divisor, exp.Nullif) and divisor.expression.sql() in ("0", "0.0"):
        return
    infinite = np.column_stack([result.infinite.true, result.infinite.false])
    premises = np.column_stack([gates, *(one.known for one in operands)])
    algebra.overflow.divisions.append(Division(infinite, operands[-1].value, premises))


def scaling_keeps_ties(factors: Floats, bounds: Floats) -> bool:
    """Whether `a / b * factor` equals its bound in floats too, wherever it does so exactly.

    It does for 1 / 5 * 100 and 20, but not for 29 / 100 * 100 and 29.
    """
    for factor, bound in np.unique(np.column_stack([factors, bounds]), axis=0).tolist():
        if not factor:
            return False
        tie = Fraction(str(bound)) / Fraction(str(factor))
        if max(abs(tie.numerator), tie.denominator) > _SHORT_RATIO or float(tie) * factor != bound:
            return False
    return True


def _has_fraction(sql_type: str) -> bool:
    return sql_type == "DOUBLE" or bool(decimal_scale(sql_type))


@dataclass(frozen=True)
class Comparison:
    """Beside a FLOAT and no DOUBLE, DuckDB rounds all numbers to single precision."""

    algebra: Algebra
    of_singles: bool

    @classmethod
    def of(cls, algebra: Algebra, sql_types: set[str]) -> Self:
        require_all_digits(algebra, *sql_types)
        algebra.rounding.takes_differences |= "DOUBLE" in sql_types
        return cls(algebra, "FLOAT" in sql_types and "DOUBLE" not in sql_types)

    def above(self, one: Number, other: Number) -> Truth:
        if self.of_singles:
            one, other = self._halfway(one, -np.inf), self._halfway(other, np.inf)
        return self.algebra.above(one, other)

    def equal(self, one: Number, other: Number) -> Truth:
        return ~self.algebra.either(self.above(one, other), self.above(other, one))

    def _halfway(self, number: Number, toward: float) -> Number:
        """For a fixed number, the point past which another is rounded to the next single."""
        if number.fixed is None:
            return number
        single = number.fixed.astype(np.float32)
        halfway = (single.astype(float) + np.nextafter(single, np.float32(toward))) / 2
        return replace(self.algebra.constant(np.where(single, halfway, 0)), known=number.known)


@dataclass(frozen=True)
class ExactColumn:
    """An expression of the type `sql_type` over listed rows."""

    space: Workspace
    rows: Listing
    sql: str
    sql_type: str

    def checked(self, algebra: Algebra, values: Floats, largest: float) -> Floats:
        """Its values as floats. The algebra learns whether sums up to `largest` lose digits."""
        algebra.rounding.largest = max(algebra.rounding.largest, largest)
        algebra.rounding.has_fractions |= bool(np.ma.filled(values % 1, 0).any())
        if self.sql_type in FLOATS:
            algebra.rounding.has_rounded_floats |= _is_rounded_in_floats(np.ma.filled(values, 0))
        scale = decimal_scale(self.sql_type)
        if scale is None or not largest:
            return values
        room = min(math.floor(math.log10(ROUNDABLE / largest)), MOST_DIGITS)
        if scale <= room:
            return values
        if room < 0 or self._has_more_digits(room):
            algebra.drops_digits = True
            return values
        return np.round(values, room)

    def _has_more_digits(self, digits: int) -> bool:
        longer = f"({self.sql}) != round({self.sql}, {digits})"
        [[count]] = self.space.fetch(f"SELECT count(*) FROM {self.rows.table} WHERE {longer}")
        return bool(count)
