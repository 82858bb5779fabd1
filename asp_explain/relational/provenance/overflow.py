"""Where a value may not fit its type on some subset, so that DuckDB ends the query in an error.

The query then returns nothing at all, which no answer's own lineage can say.
"""

from dataclasses import dataclass, field

import numpy as np

from asp_explain.arrays import Nodes
from asp_explain.errors import UnsupportedError
from asp_explain.formulas.formula import FALSE, FormulaBuilder
from asp_explain.formulas.intervals import intervals, is_plain_sum
from asp_explain.relational.provenance.rounding import Doubt

_BITS = {"TINYINT": 8, "SMALLINT": 16, "INTEGER": 32, "BIGINT": 64, "HUGEINT": 128}
_FEW_ROWS = 12  # Replay can try every subset of so many.


def _limits(sql_type: str) -> tuple[float, float]:
    """The numbers strictly between these fit the type once they are rounded."""
    if sql_type.startswith("DECIMAL"):
        width, scale = map(int, sql_type.removeprefix("DECIMAL(").rstrip(")").split(","))
        limit = (10**width - 0.5) / 10**scale
        return -limit, limit
    if (bits := _BITS.get(sql_type.removeprefix("U"))) is None:
        return -np.inf, np.inf
    lowest = 0 if sql_type.startswith("U") else -(2 ** (bits - 1))
    return lowest - 0.5, lowest + 2**bits - 0.5


@dataclass
class Overflow:
    """The values that tracing has met so far, and that must fit a type."""

    values: dict[str, list[Nodes]] = field(default_factory=dict)  # By the type.
    infinite: list[Nodes] = field(default_factory=list)  # Where one of them is infinite or NaN.

    def meet(self, sql_type: str, values: Nodes, *infinite: Nodes) -> None:
        if np.isfinite(_limits(sql_type)[1]):
            self.values.setdefault(sql_type, []).append(values)
            self.infinite += infinite

    def doubts(self, builder: FormulaBuilder) -> list[Doubt]:
        """Most quotients are infinite nowhere, so that is a doubt only among a few rows."""
        if not self.values:
            return []
        formula = builder.build()
        may_be_infinite = any((nodes != FALSE).any() for nodes in self.infinite)
        may_fail = may_be_infinite and len(formula.leaves) <= _FEW_ROWS
        for sql_type, values in self.values.items():
            nodes, (lowest, highest) = np.unique(np.concatenate(values)), _limits(sql_type)
            low, high = intervals(formula, nodes)
            unfit = nodes[~((lowest < low) & (high < highest))]
            if is_plain_sum(formula, unfit).any():
                raise UnsupportedError(
                    f"on some subsets of the rows a sum does not fit the type {sql_type}, which "
                    "ends the query in an error. Cast it to a wider type."
                )
            may_fail |= bool(len(unfit))
        return [Doubt.OVERFLOW] if may_fail else []
