"""Games that depend only on how many rows are present, such as `HAVING count(*) > 700`."""

import math
from fractions import Fraction

import numpy as np

from asp_explain.circuits.lineage.formula import AND, OR, ROW, SUM, Formula
from asp_explain.circuits.lineage.question import BANZHAF, SHAPLEY, Question
from asp_explain.circuits.lineage.segments import distinct, owners_of
from asp_explain.circuits.lineage.walking import Walker
from asp_explain.scores import Array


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


def score_symmetric(formula: Formula, root: int, question: Question) -> dict[str, Array] | None:
    """The scores by leaf, or None if the rows are not all alike."""
    if not set(question.scores) <= {SHAPLEY, BANZHAF}:
        return None
    if (values := values_by_size(formula, root, question.fractions)) is None:
        return None
    gains, n = np.diff(values), len(values) - 1

    def share(size: int) -> Fraction | float:
        """Of all coalitions of the other rows, those of this size."""
        if question.fractions:
            return Fraction(math.comb(n - 1, size), 2 ** (n - 1))
        ways = math.lgamma(n) - math.lgamma(size + 1) - math.lgamma(n - size)
        return math.exp(ways - (n - 1) * math.log(2))

    def score(name: str) -> object:
        if name == SHAPLEY:
            return (values[-1] - values[0]) * (Fraction(1, n) if question.fractions else 1 / n)
        return sum(gains[size] * share(size) for size in np.flatnonzero(gains).tolist())

    return {name: np.full(n, score(name), dtype=values.dtype) for name in question.scores}
