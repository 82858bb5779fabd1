"""Where DuckDB's floats may leave the exact arithmetic of a lineage.

One division is rounded correctly, so `a / b >= 0.3` means the same in both. A second operation
rounds again: in floats, 29 / 100 * 100 is less than 29.
"""

from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from asp_explain.arrays import Floats, Nodes
from asp_explain.formulas.formula import ABOVE, DIVIDE, FLOOR, ROUND, SUM, TIMES, FormulaBuilder
from asp_explain.formulas.ragged import gather
from asp_explain.formulas.rationals import decimal_places

_CLOSE = 1e-6  # Numbers within this part of their size of each other share their leading digits.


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
#: The others are about sub-instances on which the query fails.
OF_FLOATS = AT_BOUNDS | {Doubt.SINGLES, Doubt.CANCELLATION}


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

    def meet(self, values: Floats) -> None:
        """The arguments of an aggregate."""
        if len(values := np.ma.compressed(values)):
            self.has_close_numbers |= bool(0 < np.ptp(values) < _CLOSE * np.abs(values).max())

    def decimal_digits(self, numbers: Nodes, builder: FormulaBuilder) -> float | None:
        """The most digits after the point in their terms; infinite if they may fill a float.

        None unless they come of sums of floats, which are read as decimals, by arithmetic alone.
        """
        if not (self.has_rounded_floats and self.float_sums):
            return None
        formula = builder.build()
        parts = formula.below(numbers, through=~formula.is_boolean())
        is_arithmetic = np.isin(formula.kinds[parts], (SUM, TIMES, DIVIDE)).all()
        if not (is_arithmetic and np.isin(np.concatenate(self.float_sums), parts).any()):
            return None
        if DIVIDE in formula.kinds[parts]:
            return np.inf
        weights = formula.weights[gather(formula.starts, parts)[1]]
        return float(decimal_places(weights).max(initial=0))

    def doubts(self, builder: FormulaBuilder) -> list[Doubt]:
        applies = {
            Doubt.CLOSE_CALLS: _decides_on(self.rounded_twice, builder),
            Doubt.DECIMALS: self.has_rounded_floats
            and _decides_on([*self.float_sums, *self.rounded_twice], builder),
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
