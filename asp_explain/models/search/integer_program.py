"""The cheapest point for an additive model, as a multiple-choice knapsack for HiGHS.

There is a 0/1 variable for each position. Exactly one of each feature's is chosen.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from asp_explain.arrays import Bools, Floats, Ints
from asp_explain.models.grid import Points
from asp_explain.models.search.goals import Goal, SearchProgress, World
from asp_explain.models.search.nogoods import Nogood
from asp_explain.models.search.refinement import Requirement, refine
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined

_NODE_SECONDS = 2e-4  # Nominal.
_PRICE_SCALE = 1000  # It lifts the smallest differences that matter above HiGHS's tolerances.
_BOUND_ROUNDING = 1e-6
_OPTIONS = {
    "output_flag": False,
    "threads": 1,
    "presolve": "off",  # It takes far longer than the search on these programs.
    "mip_rel_gap": 0.0,
    "mip_abs_gap": 1e-8,
    "mip_feasibility_tolerance": 1e-9,
}


def solve_terms(goal: Goal, progress: SearchProgress, budget: Budget) -> None:
    if goal.problem.bounds is None or not goal.problem.terms:
        raise Declined("the model is no finite sum of terms")
    refine(_Knapsack, goal, progress, budget)


class _Knapsack:
    is_certain = False

    def __init__(
        self,
        goal: Goal,
        requirements: Sequence[Requirement],
        nogoods: Sequence[Nogood],
        floor: float,
    ) -> None:
        problem = goal.problem
        assert problem.bounds and problem.model.scored
        self._goal, self._nogoods, self.floor = goal, nogoods, floor
        self._scores = np.concatenate(problem.terms)
        weights = np.array([inequality.weights for _, inequality in requirements]).T
        self._gains = self._scores @ weights
        needs = np.array([inequality.enough for _, inequality in requirements])
        self._needs = needs - problem.model.scored.base_scores @ weights - problem.bounds.tolerance
        features = range(len(problem.grid.axes))
        self._columns = np.concatenate([self._useful(feature) for feature in features])

    def advance(self, bound: float, budget: Budget) -> Points | None:
        import highspy

        problem, highs = self._goal.problem, highspy.Highs()
        if np.isposinf(self._needs).any():
            self.floor = math.inf
            return None
        nodes = min((self._goal.effort_limit - problem.effort) / _NODE_SECONDS + 1, 2**31 - 1)
        limits = {"time_limit": budget.remaining, "mip_max_nodes": int(nodes)}
        for option, value in (_OPTIONS | limits).items():
            highs.setOptionValue(option, value)
        self._state(highs)
        highs.run()
        info, status = highs.getInfo(), highs.getModelStatus()
        problem.effort += _NODE_SECONDS * max(info.mip_node_count, 1)
        ends = highspy.HighsModelStatus
        if status == ends.kInfeasible:
            self.floor = math.inf
            return None
        if status not in (ends.kOptimal, ends.kTimeLimit, ends.kSolutionLimit):
            raise Declined(f"HiGHS ended with {status.name}")
        if not highs.getSolution().value_valid:
            return None
        chosen = self._columns[np.array(highs.getSolution().col_value) > 0.5]
        point = np.asarray(chosen - problem.grid.offsets)
        if status == ends.kOptimal:
            proved = float(self._goal.price_of(point))
        else:
            proved = info.mip_dual_bound / _PRICE_SCALE - _BOUND_ROUNDING
        self.floor = max(self.floor, proved)
        return point

    def refutation(self, world: World, point: Points, budget: Budget) -> list[Nogood]:
        """All points with the same terms have the same outcome."""
        tables = enumerate(zip(self._goal.problem.terms, point, strict=True))
        return [{feature: (table == table[at]).all(axis=1) for feature, (table, at) in tables}]

    def _useful(self, feature: int) -> Ints:
        """A feature's allowed positions, flat, without those that another beats in every way."""
        span = self._goal.problem.grid.span(feature)
        prices, gains = self._goal.prices[span], self._gains[span]
        allowed = np.flatnonzero(prices < np.inf)
        if gains.shape[1] > 1:
            return np.asarray(span.start + allowed)
        marks = [nogood[feature] for nogood in self._nogoods if feature in nogood]
        # Only positions in the same nogoods can stand in for each other.
        group = np.zeros(len(prices), dtype=np.intp)
        for marked in marks:
            _, group = np.unique(2 * group + marked, return_inverse=True)
        kept = []
        for number in np.unique(group[allowed]):
            members = allowed[group[allowed] == number]
            members = members[np.lexsort((-gains[members, 0], prices[members]))]
            kept.append(members[_records(gains[members, 0])])
        return np.asarray(span.start + np.sort(np.concatenate(kept)))

    def _state(self, highs: Any) -> None:
        grid, columns = self._goal.problem.grid, self._columns
        features = self._goal.problem.around.feature[columns]
        count, every = len(columns), np.arange(len(columns), dtype=np.int32)
        highs.addVars(count, np.zeros(count), np.ones(count))
        highs.changeColsCost(count, every, _PRICE_SCALE * self._goal.prices[columns])
        highs.changeColsIntegrality(count, every, np.ones(count, dtype=np.uint8))

        def add_row(low: float, high: float, chosen: Bools, weights: Floats | None = None) -> None:
            values = np.ones(chosen.sum()) if weights is None else weights[chosen]
            highs.addRow(low, high, len(values), every[chosen], values)

        for feature in range(len(grid.axes)):
            add_row(1, 1, features == feature)
        for gains, need in zip(self._gains[columns].T, self._needs, strict=True):
            add_row(need, math.inf, gains != 0, gains)
        for nogood in self._nogoods:
            inside = np.zeros(grid.sizes.sum(), dtype=bool)
            for feature, marked in nogood.items():
                inside[grid.span(feature)] = marked
            add_row(-math.inf, len(nogood) - 1, inside[columns])


def _records(numbers: Floats) -> Bools:
    """Whether each number exceeds all before it."""
    return np.append(True, numbers[1:] > np.maximum.accumulate(numbers)[:-1])
