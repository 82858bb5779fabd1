"""Averages and percentages over rows that count each on their own have scores in closed form.

Such a game is a sum of terms g(k) × (the sum of some values over the k rows present). A row that
joins k others adds g(k + 1) times its value, and changes the factor of theirs from g(k); over all
coalitions of one size, their mean is that of all the other rows.
"""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from asp_explain.arrays import Array, Numbers, Rows
from asp_explain.formulas.counting.problem import ScoreRequest
from asp_explain.formulas.counting.symmetry import require_shares_by_size, size_shares
from asp_explain.formulas.formula import DIVIDE, OR, ROW, SUM, TIMES, Cone, Formula
from asp_explain.formulas.ragged import distinct, owners_of
from asp_explain.formulas.rationals import as_fractions
from asp_explain.formulas.walker import Walker
from asp_explain.runtime.methods import Declined

_MOST_GATES = 100  # An expression over aggregates of one table has few.
_NO_AVERAGE = "the value is no average over rows that count each on their own"


class _Term(NamedTuple):
    factors: Numbers  # By the number of rows present.
    values: Numbers | None  # By row; None for a term that is just the factor.


def average_scores(cone: Cone, request: ScoreRequest) -> dict[str, Numbers]:
    formula, root = cone
    require_shares_by_size(request)
    has_many_gates = len(formula) - len(formula.leaves) > _MOST_GATES
    if has_many_gates or formula.recursive.any() or DIVIDE not in formula.kinds:
        raise Declined(_NO_AVERAGE)
    game = _AverageGame.of(formula, root, request.fractions)
    terms = game.terms(root)
    n, scores = len(game.rows), {}
    for name in request.scores:
        shares = size_shares(name, n, request.fractions)
        by_node = np.zeros(len(formula), dtype=shares.dtype)
        for factors, values in terms:
            steps = shares * np.diff(factors)
            if values is None:
                by_node[game.rows] += steps.sum()
            else:
                theirs = (steps * np.arange(n)).sum() / (n - 1) * (values.sum() - values)
                by_node[game.rows] += (shares * factors[1:]).sum() * values + theirs
        scores[name] = by_node[formula.leaves]
    return scores


@dataclass(frozen=True)
class _AverageGame:
    formula: Formula
    rows: Rows  # The leaves that are added up. Any other may only say that the group exists.
    walker: Walker
    exact: bool

    @classmethod
    def of(cls, formula: Formula, root: int, exact: bool) -> "_AverageGame":
        reads = formula.kinds[formula.inputs] == ROW
        readers, leaves = owners_of(formula.starts)[reads], formula.inputs[reads]
        rows = distinct(leaves[formula.kinds[readers] == SUM])
        for reader in distinct(readers[formula.kinds[readers] != SUM]):
            own = distinct(leaves[readers == reader])
            whole = len(own) == len(formula.leaves) or np.array_equal(own, rows)
            if formula.kinds[reader] != OR or not whole:
                raise Declined(_NO_AVERAGE)
        walker = Walker(formula, exact)
        empty = walker.values[root]
        walker.jump(np.setdiff1d(formula.leaves, rows, assume_unique=True))
        if len(rows) < 2 or walker.values[root] != empty:
            raise Declined(_NO_AVERAGE)
        return cls(formula, rows, walker, exact)

    def terms(self, node: int) -> list[_Term]:
        kind, inputs = self.formula.kinds[node], self.formula.inputs_of(node)
        if self._by_size_alone(node):
            return [_Term(self._by_size(node), None)]
        if kind == SUM:
            weights = self.formula.weights_of(node)
            weights = as_fractions(weights) if self.exact else weights
            gates = self.formula.kinds[inputs] != ROW
            terms = [_Term(np.ones(len(self.rows) + 1, weights.dtype), self._values(node, weights))]
            for child, weight in zip(inputs[gates], weights[gates], strict=True):
                terms += self._scaled(child, weight)
            return terms
        if kind == TIMES and self._by_size_alone(inputs[0]):
            return self._scaled(inputs[1], self._by_size(inputs[0]))
        if kind in (TIMES, DIVIDE) and self._by_size_alone(inputs[1]):
            factors = self._by_size(inputs[1])
            if kind == DIVIDE:
                one = Fraction(1) if self.exact else 1.0
                factors = np.where(factors != 0, one / np.where(factors != 0, factors, 1), 0)
            return self._scaled(inputs[0], factors)
        raise Declined(_NO_AVERAGE)

    def _scaled(self, node: int, by: Array) -> list[_Term]:
        return [_Term(factors * by, values) for factors, values in self.terms(node)]

    def _values(self, node: int, weights: Numbers) -> Array:
        """What each row adds to a sum."""
        values = np.zeros(len(self.formula), dtype=weights.dtype)
        np.add.at(values, self.formula.inputs_of(node), weights)
        return np.asarray(values[self.rows])

    def _by_size_alone(self, node: int) -> bool:
        gates = self.formula.below([node], self.formula.kinds != ROW)
        sums = gates[self.formula.kinds[gates] == SUM]
        return not any(np.ptp(self._values(one, self.formula.weights_of(one))) for one in sums)

    def _by_size(self, node: int) -> Numbers:
        self.walker.clear()
        return self.walker.values_along(self.rows, node)
