"""Every point in the order of its cost, for a model that can only be asked."""

import math
from collections.abc import Iterator

import numpy as np

from asp_explain.arrays import Floats
from asp_explain.models.grid import Points
from asp_explain.models.search.goals import Goal, SearchProgress, slack
from asp_explain.runtime.budget import Budget

_BATCH = 4096
_POINT_SECONDS = 2e-7  # Nominal, for listing one.
_FIRST_WIDTH = 1e-4  # Of a shell, as a share of the highest price.


def enumerate_points(goal: Goal, progress: SearchProgress, budget: Budget) -> None:
    """Go through shells of costs, each proving a higher floor. A thin shell is widened."""
    shells, width, seen = _Shells(goal), 0.0, 0
    while not progress.settled:
        size, bound = 0, progress.bound(goal)
        cap = min(progress.floor + width + slack(progress.floor), bound)
        for points in _batched(shells.between(progress.floor - slack(progress.floor), cap)):
            size += len(points)
            progress.offer(goal, points[goal.fits(points, budget)], budget)
            if progress.settled or goal.given_up:
                return
        progress.raise_floor(goal, shells.next_cost)
        if shells.are_thin and size < max(seen // 2, _BATCH // 4):
            width = max(4 * width, _FIRST_WIDTH * shells.highest_price)
        elif size > seen:
            width /= 2
        seen += size
        budget.check("searching")


class _Shells:
    def __init__(self, goal: Goal) -> None:
        self._problem = problem = goal.problem
        self._positions, self._rises, least = [], [], 0.0
        for feature in range(len(problem.grid.axes)):
            span = problem.grid.span(feature)
            prices = goal.prices[span]
            order = np.lexsort((problem.around.nearness[span], prices))[: np.isfinite(prices).sum()]
            self._positions.append(order)
            self._rises.append(np.append(prices[order] - prices.min(), np.inf))
            least += prices.min()
        self._least = least
        levels = [len(np.unique(rises)) - 1 for rises in self._rises]
        varying = [at for at, order in enumerate(self._positions) if len(order) > 1] or [0]
        #: The last feature alone skips what is below a shell, so it is the one with most prices.
        self._features = sorted(varying, key=levels.__getitem__)
        self.are_thin = max(levels) > 2
        self.highest_price = max(rises[-2] for rises in self._rises)
        self.next_cost = math.inf  # The least beyond the last shell.

    def between(self, low: float, high: float) -> Iterator[Points]:
        """The points that cost from `low` to `high`."""
        self.next_cost = math.inf
        cheapest = np.array([[order[0] for order in self._positions]])
        pending = [iter([(cheapest, np.array([self._least]))])]
        while pending:
            if (partial := next(pending[-1], None)) is None:
                pending.pop()
            elif len(pending) > len(self._features):
                yield partial[0]
            else:
                skipped = low if len(pending) == len(self._features) else -math.inf
                feature = self._features[len(pending) - 1]
                pending.append(self._extended(*partial, feature, skipped, high))

    def _extended(
        self, points: Points, costs: Floats, feature: int, low: float, high: float
    ) -> Iterator[tuple[Points, Floats]]:
        """Each point with each position of one more feature that keeps it within the costs."""
        rises = self._rises[feature]
        first = rises.searchsorted(low - costs)
        stop = rises[:-1].searchsorted(high - costs, "right")
        self.next_cost = min(self.next_cost, float((costs + rises[stop]).min()))
        ends = np.cumsum(np.maximum(stop - first, 0))
        for start in range(0, ends[-1], _BATCH):
            numbers = np.arange(start, min(start + _BATCH, ends[-1]))
            parents = ends.searchsorted(numbers, "right")
            ranks = stop[parents] - (ends[parents] - numbers)
            extended = points[parents]
            extended[:, feature] = self._positions[feature][ranks]
            self._problem.effort += _POINT_SECONDS * len(numbers)
            yield extended, costs[parents] + rises[ranks]


def _batched(parts: Iterator[Points]) -> Iterator[Points]:
    """Small parts are joined, since each call of the model takes its time."""
    waiting: list[Points] = []
    for part in parts:
        waiting.append(part)
        if sum(map(len, waiting)) >= _BATCH // 2:
            yield np.concatenate(waiting)
            waiting.clear()
    if waiting:
        yield np.concatenate(waiting)
