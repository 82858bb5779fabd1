"""Where DuckDB's floats may leave the exact arithmetic of a lineage.

One division is rounded correctly, so `a / b >= 0.3` means the same in both. A second operation
rounds again: in floats, 29 / 100 * 100 is less than 29.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from asp_explain.arrays import Floats, Nodes
from asp_explain.formulas.formula import (
    ABOVE,
    FIRST,
    FLOOR,
    NTH,
    ROUND,
    SUM,
    TIMES,
    FormulaBuilder,
)
from asp_explain.formulas.ragged import gather
from asp_explain.formulas.rationals import COMPUTED_NOISE, decimal_places

_CLOSE = 1e-6  # Numbers within this part of their size of each other share their leading digits.
_CANCELLED = 50  # A difference has the error of its operands, which may be far larger.


class Doubt(StrEnum):
    """Each is the note that a result gets unless DuckDB settles the doubt."""

    CLOSE_CALLS = (
        "Arithmetic on aggregates is exact here. Where a value meets a bound exactly, DuckDB's "
        "floats may fall on either side of it."
    )
    DECIMALS = (
        "Floats are read as the decimals that they print as, so 0.1 + 0.2 equals 0.3. On subsets "
        "where a value meets a bound exactly, DuckDB's floats may miss it."
    )
    LAST_BITS = (
        "Where an aggregate of floats is grouped by or passed to a function, it is taken as the "
        "float nearest to its exact value. DuckDB's may differ in its last bit, and so the result."
    )
    SINGLES = (
        "The scores leave out that DuckDB rounds arithmetic in FLOAT to 7 digits. Cast to DOUBLE "
        "to get the same from both."
    )
    CANCELLATION = (
        "This compares or subtracts aggregates of numbers that differ only in their last digits, "
        "so the rounding of floats shows in the scores. Subtract a constant from the numbers first."
    )
    OVERFLOW = (
        "On some subsets a value may not fit its type, which would end the query in an error. The "
        "scores use the value there. To rule that out, cast to a wider type, and put "
        "`nullif(…, 0)` around a divisor."
    )
    SEVERAL_ROWS = (
        "On some subsets a scalar subquery may have several rows, which would end the query in an "
        "error. The scores join all of them there. Use IN, or ORDER BY with LIMIT 1."
    )


#: These matter only on the sub-instances that `close_calls` looks for.
AT_BOUNDS = frozenset({Doubt.CLOSE_CALLS, Doubt.DECIMALS})
#: Consistent answers show these. Their note on decimals covers `LAST_BITS`.
OF_FLOATS = AT_BOUNDS | {Doubt.SINGLES, Doubt.CANCELLATION}


def float_order_notes(doubts: Collection[str]) -> tuple[str, ...]:
    """For a result that goes by DuckDB's floats where a lineage would have been exact."""
    note = (
        "Where a value meets a bound exactly, this follows DuckDB's floats. They may depend on the "
        "order of adding, so another plan of the query may decide otherwise."
    )
    return () if AT_BOUNDS.isdisjoint(doubts) else (note,)


@dataclass
class Rounding:
    """What tracing has met so far."""

    largest: float = 0  # Of the fixed numbers, and of the short sums of them.
    has_fractions: bool = False  # Among the fixed numbers. A float holds few of them exactly.
    has_rounded_floats: bool = False  # Such as 0.1, which a float holds only rounded.
    has_close_numbers: bool = False
    takes_differences: bool = False  # Of numbers that floats have rounded.
    computes_singles: bool = False
    rounded_twice: list[Nodes] = field(default_factory=list)
    float_sums: list[Nodes] = field(default_factory=list)
    listed: list[Nodes] = field(default_factory=list)  # The numbers whose every value is listed.

    def meet(self, values: Floats) -> None:
        """The arguments of an aggregate."""
        if len(values := np.ma.compressed(values)):
            self.has_close_numbers |= bool(0 < np.ptp(values) < _CLOSE * np.abs(values).max())

    def noise(self, numbers: Nodes, builder: FormulaBuilder) -> float | None:
        """The relative error with which a lineage's floats hold these numbers' exact values.

        None where DuckDB rounds them at most once, as the lineage does.
        """
        if not (self.rounded_twice or (self.has_rounded_floats and self.float_sums)):
            return None
        formula = builder.build()
        parts = formula.below(numbers, through=~formula.is_boolean())
        if not self._has_inexact(parts):
            return None
        weights = formula.weights[gather(formula.starts, parts)[1]]
        is_polynomial = np.isin(formula.kinds[parts], (SUM, TIMES, FIRST, NTH)).all()
        if is_polynomial and np.isfinite(decimal_places(weights)).all():
            return 0
        return float(COMPUTED_NOISE) * (_CANCELLED if self.takes_differences else 1)

    def _has_inexact(self, parts: Nodes) -> bool:
        inexact = [parts[:0], *self.rounded_twice, *self.float_sums * self.has_rounded_floats]
        return bool(np.isin(np.concatenate(inexact), parts).any())

    def _lists_inexact(self, builder: FormulaBuilder) -> bool:
        """A number that was rounded since has no last bit in doubt."""
        if not self.listed:
            return False
        formula = builder.build()
        is_whole = formula.is_boolean() | np.isin(formula.kinds, (FLOOR, ROUND))
        return self._has_inexact(formula.below(np.concatenate(self.listed), through=~is_whole))

    def doubts(self, builder: FormulaBuilder) -> list[Doubt]:
        applies = {
            Doubt.CLOSE_CALLS: _decides_on(self.rounded_twice, builder),
            Doubt.DECIMALS: self.has_rounded_floats
            and _decides_on([*self.float_sums, *self.rounded_twice], builder),
            Doubt.LAST_BITS: self._lists_inexact(builder),
            Doubt.SINGLES: self.computes_singles,
            Doubt.CANCELLATION: self.has_close_numbers and self.takes_differences,
        }
        return [doubt for doubt, holds in applies.items() if holds]


def _decides_on(numbers: list[Nodes], builder: FormulaBuilder) -> bool:
    """Whether one of the numbers is compared or rounded."""
    if not numbers:
        return False
    formula, nodes = builder.build(), np.concatenate(numbers)
    steps = np.flatnonzero(np.isin(formula.kinds, (ABOVE, FLOOR, ROUND)))
    return bool(np.isin(nodes[~formula.is_boolean(nodes)], formula.below(steps)).any())
