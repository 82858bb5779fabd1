"""Games that depend only on how many rows are present, such as `HAVING count(*) > 700`."""

from fractions import Fraction

import numpy as np

from asp_explain.arrays import Numbers
from asp_explain.formulas.counting.problem import BANZHAF, SHAPLEY, ScoreRequest
from asp_explain.formulas.formula import AND, OR, ROW, SUM, Cone
from asp_explain.formulas.ragged import distinct, owners_of
from asp_explain.formulas.walker import root_values
from asp_explain.runtime.methods import Declined


def values_by_size(cone: Cone, exact: bool = False) -> Numbers:
    """The root's value on 0, 1, … n rows. Declines unless each gate reads all rows alike."""
    formula = cone.formula
    readers = distinct(owners_of(formula.starts)[formula.kinds[formula.inputs] == ROW])
    for reader in readers:
        inputs = formula.inputs_of(reader)
        rows = formula.kinds[inputs] == ROW
        once_each = len(distinct(inputs[rows])) == rows.sum() == len(formula.leaves)
        commutes = formula.kinds[reader] in (AND, OR, SUM)
        if not (once_each and commutes) or np.ptp(formula.weights_of(reader)[rows]):
            raise Declined("the rows are not all alike")
    if not len(readers):
        raise Declined("no gate reads a row")
    return root_values(cone, formula.leaves, exact)


def symmetric_scores(cone: Cone, request: ScoreRequest) -> dict[str, Numbers]:
    require_shares_by_size(request)
    values = values_by_size(cone, request.fractions)
    gains = np.diff(values)
    n, exact = len(gains), request.fractions
    scores = {name: (size_shares(name, n, exact) * gains).sum() for name in request.scores}
    return {name: np.full(n, score, dtype=values.dtype) for name, score in scores.items()}


def require_shares_by_size(request: ScoreRequest) -> None:
    if not set(request.scores) <= {SHAPLEY, BANZHAF}:
        raise Declined("there is one only for Shapley and Banzhaf values")


def size_shares(name: str, n: int, exact: bool) -> Numbers:
    """The weight of all coalitions of 0, 1, … n − 1 other rows in a Shapley or Banzhaf value."""
    if name == SHAPLEY:
        return np.full(n, Fraction(1, n) if exact else 1 / n)
    # Binomial coefficients, relative to the middle one so that floats do not overflow.
    sizes = np.arange(n // 2, n - 1).astype(object if exact else float)
    one = np.array([Fraction(1) if exact else 1.0])
    upper = np.cumprod(np.append(one, one * (n - 1 - sizes) / (sizes + 1)))
    ways = np.concatenate([upper[::-1][: n // 2], upper])
    return np.asarray(ways / ways.sum())
