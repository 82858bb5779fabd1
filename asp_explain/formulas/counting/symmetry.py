"""Games that depend only on how many rows are present, such as `HAVING count(*) > 700`."""

from fractions import Fraction

import numpy as np

from asp_explain.arrays import Array
from asp_explain.formulas.counting.problem import BANZHAF, SHAPLEY, ScoreRequest
from asp_explain.formulas.formula import AND, OR, ROW, SUM, Formula
from asp_explain.formulas.ragged import distinct, owners_of
from asp_explain.formulas.walker import Walker


def values_by_size(formula: Formula, root: int, exact: bool = False) -> Array | None:
    """The root's value on 0, 1, … n rows, if every gate that reads a row reads all alike."""
    readers = distinct(owners_of(formula.starts)[formula.kinds[formula.inputs] == ROW])
    for reader in readers:
        inputs = formula.inputs_of(reader)
        rows = formula.kinds[inputs] == ROW
        once_each = len(distinct(inputs[rows])) == rows.sum() == len(formula.leaves)
        commutes = formula.kinds[reader] in (AND, OR, SUM)
        if not (once_each and commutes) or np.ptp(formula.weights_of(reader)[rows]):
            return None
    if not len(readers):
        return None
    walker = Walker(formula, exact)
    return np.concatenate([walker.values[[root]], walker.walk(formula.leaves, root)])


def score_symmetric(formula: Formula, root: int, question: ScoreRequest) -> dict[str, Array] | None:
    """The scores by leaf, or None if the rows are not all alike."""
    if not set(question.scores) <= {SHAPLEY, BANZHAF}:
        return None
    if (values := values_by_size(formula, root, question.fractions)) is None:
        return None
    gains = np.diff(values)
    n, exact = len(gains), question.fractions
    scores = {name: (size_shares(name, n, exact) * gains).sum() for name in question.scores}
    return {name: np.full(n, score, dtype=values.dtype) for name, score in scores.items()}


def size_shares(name: str, n: int, exact: bool) -> Array:
    """The weight of all coalitions of 0, 1, … n − 1 other rows in a Shapley or Banzhaf value."""
    if name == SHAPLEY:
        return np.full(n, Fraction(1, n) if exact else 1 / n)
    # Binomial coefficients, relative to the middle one so that floats do not overflow.
    sizes = np.arange(n // 2, n - 1).astype(object if exact else float)
    one = np.array([Fraction(1) if exact else 1.0])
    upper = np.cumprod(np.append(one, one * (n - 1 - sizes) / (sizes + 1)))
    ways = np.concatenate([upper[::-1][: n // 2], upper])
    return np.asarray(ways / ways.sum())
