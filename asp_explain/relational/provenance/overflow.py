"""Where a value may not fit its type on some subset, so that DuckDB ends the query in an error.

The query then returns nothing at all, which no answer's own lineage can say.
"""

from dataclasses import dataclass, field

import numpy as np

from asp_explain.arrays import Bools, Nodes
from asp_explain.errors import UnsupportedError
from asp_explain.formulas.formula import AND, FALSE, OR, TRUE, Formula, FormulaBuilder
from asp_explain.formulas.intervals import intervals, is_plain_sum
from asp_explain.formulas.ragged import gather, owners_of, sums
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


@dataclass(frozen=True)
class Division:
    """A line for each row that computes it."""

    infinite: Nodes  # Where the quotient is +∞, and where it is −∞.
    divisors: Nodes
    premises: Nodes  # All hold where it is computed: the row is there, and no operand is NULL.

    def may_be_by_zero(self, formula: Formula, among: Nodes) -> bool:
        """On the lines whose `infinite` is among some nodes. False only if the form shows that."""
        lines = (np.isin(self.infinite, among) & (self.infinite != FALSE)).any(axis=1)
        divisors, premises = self.divisors[lines], self.premises[lines]
        low, high = intervals(formula, divisors)
        is_safe = (low > 0) | (high < 0)
        is_one_sided = is_plain_sum(formula, divisors) & ((low >= 0) | (high <= 0))
        is_safe[is_one_sided] |= _has_term(formula, divisors[is_one_sided], premises[is_one_sided])
        return not is_safe.all()


def _has_term(formula: Formula, totals: Nodes, premises: Nodes) -> Bools:
    """Whether each sum has a term other than 0 wherever all its premises hold."""
    starts, edges = gather(formula.starts, totals)
    terms = (owners_of(starts) * len(formula) + formula.inputs[edges])[formula.weights[edges] != 0]
    found = np.zeros(len(totals), dtype=bool)
    premises = np.column_stack([premises, np.full(len(totals), TRUE)])
    lines, nodes = np.repeat(np.arange(len(totals)), premises.shape[1]), premises.ravel()
    while len(nodes):  # A premise is a term, an OR of terms, or an AND of further premises.
        starts, edges = gather(formula.starts, nodes)
        owners, inputs = owners_of(starts), formula.inputs[edges]
        strays = sums(~np.isin(lines[owners] * len(formula) + inputs, terms), starts)
        is_term = np.isin(lines * len(formula) + nodes, terms)
        is_some_term = (formula.kinds[nodes] == OR) & (strays == 0) & (nodes != TRUE)
        found[lines[is_term | is_some_term]] = True
        deeper = ((formula.kinds[nodes] == AND) & ~found[lines])[owners]
        lines, nodes = np.unique([lines[owners][deeper], inputs[deeper]], axis=1)
    return found


@dataclass
class Overflow:
    """The values that tracing has met so far, and that must fit a type."""

    values: dict[str, list[Nodes]] = field(default_factory=dict)  # By the type.
    infinite: list[Nodes] = field(default_factory=list)  # Where one of them is infinite or NaN.
    divisions: list[Division] = field(default_factory=list)

    def meet(self, sql_type: str, values: Nodes, *infinite: Nodes) -> None:
        if np.isfinite(_limits(sql_type)[1]):
            self.values.setdefault(sql_type, []).append(values)
            self.infinite += infinite

    def doubts(self, builder: FormulaBuilder) -> list[Doubt]:
        """Most values are infinite nowhere, so among many rows only a divisor of 0 is a doubt."""
        if not self.values:
            return []
        formula = builder.build()
        may_be_infinite = any((nodes != FALSE).any() for nodes in self.infinite)
        may_fail = may_be_infinite and len(formula.leaves) <= _FEW_ROWS
        if may_be_infinite and not may_fail:
            cast = formula.below(np.concatenate(self.infinite))
            may_fail = any(one.may_be_by_zero(formula, cast) for one in self.divisions)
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
