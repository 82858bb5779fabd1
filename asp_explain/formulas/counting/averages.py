"""Averages, variances and quantiles of rows that count each on their own have closed forms.

Such a game is a sum of terms, each a function of the number of rows present times a statistic of
their values. This finds the terms in a formula.
"""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple, Self

import numpy as np

from asp_explain.arrays import Nodes, Numbers
from asp_explain.formulas.counting.problem import ScoreRequest
from asp_explain.formulas.counting.statistics import (
    One,
    OrderStatistic,
    ProductOfTotals,
    Statistic,
    Total,
)
from asp_explain.formulas.counting.symmetry import require_shares_by_size, size_shares
from asp_explain.formulas.formula import DIVIDE, NTH, OR, ROW, SUM, TIMES, Cone, Formula
from asp_explain.formulas.ragged import distinct, owners_of
from asp_explain.formulas.rationals import as_fractions
from asp_explain.formulas.walker import Walker
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined

_MOST_GATES = 200  # An expression over aggregates of one table has few.
_QUANTILE_STEPS = 50_000_000  # Rows times distinct values.
_EXACT_QUANTILE_STEPS = 50_000
_NO_AVERAGE = "the value is no statistic of rows that count each on their own"


class _Term(NamedTuple):
    factors: Numbers  # By the number of rows present.
    statistic: Statistic


def average_scores(cone: Cone, request: ScoreRequest, budget: Budget) -> dict[str, Numbers]:
    formula, root = cone
    require_shares_by_size(request)
    has_many_gates = len(formula) - len(formula.leaves) > _MOST_GATES
    if has_many_gates or formula.recursive.any() or not np.isin(formula.kinds, (DIVIDE, NTH)).any():
        raise Declined(_NO_AVERAGE)
    game = _AverageGame.of(cone, request.fractions)
    terms, scores = game.terms(root), {}
    for name in request.scores:
        shares = size_shares(name, len(game.rows), request.fractions)
        by_node = np.zeros(len(formula), dtype=shares.dtype)
        for factors, statistic in terms:
            by_node[game.rows] += statistic.scores(factors, shares, budget)
        scores[name] = by_node[formula.leaves]
    return scores


@dataclass(frozen=True)
class _AverageGame:
    formula: Formula
    rows: Nodes  # The leaves that are aggregated. Any other may only say that the group exists.
    walker: Walker
    exact: bool

    @classmethod
    def of(cls, cone: Cone, exact: bool) -> Self:
        formula, root = cone
        if exact and not formula.is_rational:
            raise Declined(_NO_AVERAGE)
        reads = formula.kinds[formula.inputs] == ROW
        readers, leaves = owners_of(formula.starts)[reads], formula.inputs[reads]
        aggregates = np.isin(formula.kinds[readers], (SUM, NTH))
        rows = distinct(leaves[aggregates])
        for reader in distinct(readers[~aggregates]):
            own = distinct(leaves[readers == reader])
            reads_all = len(own) == len(formula.leaves) or np.array_equal(own, rows)
            if formula.kinds[reader] != OR or not reads_all:
                raise Declined(_NO_AVERAGE)
        walker = Walker(formula, exact)
        empty = walker.values[root]
        walker.jump(np.setdiff1d(formula.leaves, rows, assume_unique=True))
        if len(rows) < 2 or walker.values[root] != empty:
            raise Declined(_NO_AVERAGE)
        return cls(formula, rows, walker, exact)

    def terms(self, node: int) -> list[_Term]:
        kind, inputs = self.formula.kinds[node], self.formula.inputs_of(node).tolist()
        if self._by_size_alone(node):
            return [_Term(self._by_size(node), One())]
        if kind == SUM:
            return self._of_sum(node)
        if kind == NTH and self._by_size_alone(inputs[0]):
            return [_Term(self._ones, self._order_statistic(node))]
        if kind == TIMES:
            left, right = map(self.terms, inputs)
            return [_product(one, other) for one in left for other in right]
        if kind == DIVIDE and self._by_size_alone(inputs[1]):
            divisors, one = self._by_size(inputs[1]), self._ones[0]
            inverses = np.where(divisors != 0, one / np.where(divisors != 0, divisors, 1), 0)
            return self._scaled(inputs[0], inverses)
        raise Declined(_NO_AVERAGE)

    @property
    def _ones(self) -> Numbers:
        return np.full(len(self.rows) + 1, Fraction(1) if self.exact else 1.0)

    def _of_sum(self, node: int) -> list[_Term]:
        inputs, weights = self.formula.inputs_of(node), self._weights(node)
        gates = self.formula.kinds[inputs] != ROW
        terms = [] if gates.all() else [_Term(self._ones, Total(self._by_row(node, weights)))]
        for child, weight in zip(inputs[gates], weights[gates], strict=True):
            terms += self._scaled(child, weight)
        return terms

    def _order_statistic(self, node: int) -> OrderStatistic:
        inputs = self.formula.inputs_of(node)
        places = np.maximum(self._by_size(inputs[0]) // 1, 0).astype(np.int64)
        rises_by_single_steps = np.isin(np.diff(places), (0, 1)).all()
        if not rises_by_single_steps or not np.array_equal(np.sort(inputs[1:]), self.rows):
            raise Declined(_NO_AVERAGE)
        steps = len(self.rows) * len(np.unique(self.formula.weights_of(node)))
        if steps > (_EXACT_QUANTILE_STEPS if self.exact else _QUANTILE_STEPS):
            raise Declined("the quantile is over too many distinct values")
        return OrderStatistic(self._by_row(node, self._weights(node)), places)

    def _scaled(self, node: int, by: Numbers) -> list[_Term]:
        return [_Term(factors * by, statistic) for factors, statistic in self.terms(node)]

    def _weights(self, node: int) -> Numbers:
        weights = self.formula.weights_of(node)
        return as_fractions(weights) if self.exact else weights

    def _by_row(self, node: int, weights: Numbers) -> Numbers:
        """The weight with which a node reads each row."""
        values = np.zeros(len(self.formula), dtype=weights.dtype)
        np.add.at(values, self.formula.inputs_of(node), weights)
        return np.asarray(values[self.rows])

    def _by_size_alone(self, node: int) -> bool:
        gates = self.formula.below([node], self.formula.kinds != ROW)
        if NTH in self.formula.kinds[gates]:
            return False
        sums = gates[self.formula.kinds[gates] == SUM]
        return not any(np.ptp(self._by_row(one, self.formula.weights_of(one))) for one in sums)

    def _by_size(self, node: int) -> Numbers:
        self.walker.clear()
        return self.walker.values_along(self.rows, node)


def _product(one: _Term, other: _Term) -> _Term:
    factors = one.factors * other.factors
    match one.statistic, other.statistic:
        case (One(), statistic) | (statistic, One()):
            return _Term(factors, statistic)
        case Total(values), Total(others):
            return _Term(factors, ProductOfTotals(values, others))
    raise Declined(_NO_AVERAGE)
