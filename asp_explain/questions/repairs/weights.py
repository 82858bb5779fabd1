"""What deleting each row costs, as the user gave it and in whole numbers for the solvers."""

from collections.abc import Mapping
from fractions import Fraction
from numbers import Real

import numpy as np

from asp_explain.arrays import Bools, Floats, Ints, Rows
from asp_explain.asp.terms import LARGEST_INTEGER
from asp_explain.errors import InputError, notify
from asp_explain.questions.repairs.question import RowWeights
from asp_explain.relational.catalog import ROW, Catalog, quote
from asp_explain.relational.constraints.conflicts import Conflicts
from asp_explain.relational.datalog.values import kind_of
from asp_explain.relational.exogenous import Exogenous
from asp_explain.runtime.budget import Budget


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
    return found


def whole_weights(weights: Floats, conflicts: Conflicts) -> tuple[Ints, Fraction]:
    """Whole numbers whose sum clingo can hold, and the weight that 1 stands for."""
    total = weights[np.unique(conflicts.player, return_index=True)[1]].sum() or 1.0
    unit = Fraction(10) ** -int(np.floor(np.log10(LARGEST_INTEGER / 2 / total)))
    scaled = weights / float(unit)
    whole = np.maximum(np.rint(scaled), 1).astype(np.int64)
    if not np.allclose(whole, scaled, rtol=1e-13, atol=0):
        notify(f"the weights are rounded to multiples of {float(unit):g} to fit clingo's integers.")
    common = int(np.gcd.reduce(whole)) or 1
    return whole // common, unit * common
