"""What deleting each row costs, as the user gave it and in whole numbers for the solvers."""

import math
import operator
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import accumulate
from numbers import Real
from typing import Self

import numpy as np

from asp_explain.arrays import Bools, Floats, Ints, Rows
from asp_explain.asp.terms import LARGEST_INTEGER
from asp_explain.errors import InputError, UnsupportedError, notify
from asp_explain.formulas.rationals import as_fractions
from asp_explain.questions.repairs.question import RepairQuestion, RowWeights
from asp_explain.relational.catalog import ROW, Catalog, Stored, quote
from asp_explain.relational.datalog.values import kind_of
from asp_explain.relational.exogenous import Exogenous
from asp_explain.relational.programs.costs import too_many_digits
from asp_explain.runtime.budget import Budget
from asp_explain.tables.table import FLOATS

_ROOM = LARGEST_INTEGER // 2  # For the sum of all weights.
_FLOAT_ROOM = 1e290  # Sums of weights, and their unit, must be floats too.
_MOST_FRACTIONS = 1_000  # Different weights that are tried as exact fractions.


def are_exogenous(rows: Rows, exogenous: Exogenous, catalog: Catalog, budget: Budget) -> Bools:
    found = np.zeros(len(rows), dtype=bool)
    for name in exogenous.conditions:
        stored = catalog.load(name, budget, ())
        own = (rows >= stored.offset) & (rows < stored.offset + stored.size)
        found[own] = ~np.isin(rows[own], exogenous.endogenous(catalog, stored, budget))
    return found


def weights_of(rows: Rows, weights: RowWeights, catalog: Catalog, budget: Budget) -> Floats:
    """The weight of each row: 1, unless its table is named."""
    if not isinstance(weights, Mapping):
        raise InputError('give weights by table, as in {"orders": "confidence", "customers": 5}.')
    found = np.ones(len(rows))
    for name, given in weights.items():
        table = catalog.table(name, "weights", budget)
        if catalog.view(table.name) is not None:
            raise InputError(f"`{name}` is a view. Name the tables that it reads.", "weights")
        column = None if isinstance(given, Real) else table.column(str(given), "weights")
        stored = catalog.load(table.name, budget, [column] if column else [])
        if column is None:
            values = np.full(stored.size, float(given))
        elif kind_of(table.columns[column]).endswith("number"):
            number = f"coalesce({quote(column)}::DOUBLE, 'NaN')"
            sql = f"SELECT {number} AS w FROM {stored.sql} ORDER BY {ROW}"
            values = np.asarray(catalog.run(sql, budget).fetchnumpy()["w"])
        else:
            raise InputError(f"`{table.name}.{column}` holds no numbers. Name another.", "weights")
        if len(bad := np.flatnonzero(~(values > 0) | np.isinf(values))):
            message = f"row {bad[0]} of `{table.name}` has the weight {values[bad[0]]:g}."
            raise InputError(f"{message} Give every row a finite one above 0.", "weights")
        own = (rows >= stored.offset) & (rows < stored.offset + stored.size)
        found[own] = values[rows[own] - stored.offset]
        if column and table.columns[column] not in FLOATS:
            _require_distinct_floats(stored, column, rows[own] - stored.offset, catalog, budget)
    if len(found) and not (found.min() > 1 / _FLOAT_ROOM and found.max() < _FLOAT_ROOM):
        raise InputError("these are too large or too small to add up. Rescale them.", "weights")
    return found


def _require_distinct_floats(
    stored: Stored, column: str, positions: Ints, catalog: Catalog, budget: Budget
) -> None:
    """Weights are held as floats, in which long numbers could come to tie."""
    value = quote(column)
    merged = (
        f"SELECT {ROW} AS position, {value}::DOUBLE AS near, {value}::VARCHAR AS own "
        f"FROM {stored.sql} WHERE {value}::DOUBLE IN "
        f"(SELECT {value}::DOUBLE FROM {stored.sql} GROUP BY 1 HAVING min({value}) < max({value}))"
    )
    found = catalog.run(merged, budget).fetchnumpy()
    asked = np.isin(found["position"], positions)
    if len(set(found["near"][asked])) < len(set(found["own"][asked])):
        raise UnsupportedError(
            f"some values of `{stored.table.name}.{column}` differ only after the 15th digit. "
            "Round them, or weigh by their rank.",
            "weights",
        )


@dataclass(frozen=True)
class WholeWeights:
    """Whole numbers whose sum clingo can hold. Unless `rounding`, they order all sums as given."""

    given: Floats
    whole: Ints
    unit: Fraction | None = None  # What 1 stands for, if that is the same for every weight.
    rounding: float = 0  # The most by which a weight was moved.

    @classmethod
    def of(cls, given: Floats) -> Self:
        if not len(given):
            return cls(given, np.zeros(0, dtype=np.int64), Fraction(1))
        unit = Fraction(10) ** -math.floor(math.log10(_ROOM / given.sum()))
        scaled = given / float(unit)
        whole = np.maximum(np.rint(scaled), 1).astype(np.int64)
        if np.allclose(whole, scaled, rtol=1e-13, atol=0) and _divides_the_whole_ones(unit, given):
            common = int(np.gcd.reduce(whole))
            return cls(given, whole // common, unit * common)
        values, position, counts = np.unique(given, return_inverse=True, return_counts=True)
        if len(values) <= _MOST_FRACTIONS:
            exact = _close_gaps(as_fractions(values).tolist(), counts.tolist())
            if sum(map(operator.mul, exact, counts.tolist())) <= _ROOM:
                return cls(given, np.array(exact)[position])
        notify(f"the weights are rounded to multiples of {float(unit):g} to fit clingo's integers.")
        return cls(given, whole, unit, float(np.abs(whole * float(unit) - given).max()))

    @property
    def factors(self) -> tuple[int, int | None]:
        """Whole weights times the first are the given ones times the second, if clingo has room."""
        if self.unit is None or self.rounding:
            return 1, None
        factor, scale = self.unit.as_integer_ratio()
        return (factor, scale) if int(self.whole.sum()) * factor <= _ROOM else (1, None)

    def in_units_of_one(self) -> tuple[Self, int]:
        """Weights that are a whole multiple of the given ones, to which others can be added."""
        factor, scale = self.factors
        if scale is None:
            raise too_many_digits()
        return replace(self, whole=self.whole * factor, unit=Fraction(1, scale)), scale

    def total(self, chosen: Bools | Ints) -> float:
        """The sum of some weights as the user meant them: 0.1 and 0.2 make 0.3."""
        if self.unit is None or self.rounding:
            return math.fsum(self.given[chosen])
        return float(int(self.whole[chosen].sum()) * self.unit)

    def at_least(self, cost: int) -> float:
        """The least that a set can weigh whose whole weights add up to the cost."""
        if self.unit is None or self.rounding:
            return cost * float((self.given / self.whole).min())
        return float(cost * self.unit)

    def against(self, chosen: Bools) -> Ints:
        """Rounded up for the chosen and down for the others. What wins so, wins as given."""
        assert self.unit
        scaled = self.given / float(self.unit)
        return np.asarray(np.where(chosen, np.ceil(scaled), np.floor(scaled)), dtype=np.int64)


def _divides_the_whole_ones(unit: Fraction, weights: Floats) -> bool:
    """The last digits of a computed fraction are noise, but those of a whole number are meant."""
    if unit <= 1:
        return True
    values = np.unique(weights[(weights % 1 == 0) & (weights < 2**64)])
    return all(int(value) % unit == 0 for value in values)


def _close_gaps(values: list[Fraction], counts: list[int]) -> list[int]:
    """Small whole numbers for sorted weights, such that any two sums compare as before.

    Where all the lighter weights together are less than the least step between two sums of the
    heavier ones, they only break ties. That step can then shrink to just above their total.
    """
    denominator = math.lcm(*(value.denominator for value in values))
    whole = [int(value * denominator) for value in values]
    steps = list(accumulate(reversed(whole), math.gcd))[::-1]
    closed, lighter, lighter_closed = [], 0, 0
    for weight, count, step in zip(whole, counts, steps, strict=True):
        if lighter < step:
            scale = Fraction(lighter_closed + 1, step)
        closed.append(int(weight * scale))
        lighter += weight * count
        lighter_closed += closed[-1] * count
    return closed


def weigh(question: RepairQuestion, rows: Rows, budget: Budget) -> tuple[WholeWeights, int]:
    """The rows' weights, and what the costs of level 0 must be multiplied by."""
    given = weights_of(rows, question.weights or {}, question.constraints.catalog, budget)
    weights = WholeWeights.of(given)
    if question.knowledge and question.knowledge.adds_to_the_cost:
        return weights.in_units_of_one()
    if weights.rounding and question.prefers:
        message = "beside weak constraints, weights must fit clingo's integers. Round them."
        raise UnsupportedError(message, "weights")
    return weights, 1
