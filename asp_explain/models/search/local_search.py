"""Points without proofs: random changes, and cutting a point down while it will still do."""

import numpy as np

from asp_explain.arrays import Floats
from asp_explain.models.grid import Points
from asp_explain.models.search.goals import Contingency, Goal, SearchProgress
from asp_explain.runtime.budget import Budget

SAMPLES = 20_000
_BATCH = 500
_STARTS = 4  # How many of a batch's successes are cut down.
_TRIED_VALUES = 24  # Of one feature, in one round of cutting down.
_NEARNESS = 1e-7  # Its weight beside the prices, small enough only to break their ties.


def sample_points(goal: Goal, progress: SearchProgress, budget: Budget) -> None:
    """Random changes of every size, so that a search too large to finish has something to show."""
    grid, random = goal.problem.grid, np.random.default_rng(budget.seed)
    prices = [goal.prices[grid.span(feature)] for feature in range(len(grid.axes))]
    cheapest = np.array([some.argmin() for some in prices])
    count = budget.samples or SAMPLES
    if isinstance(goal, Contingency):  # Each point is tried with all the cause's values.
        count = max(count // len(goal.choices), min(count, 100))
    for size in np.diff([*range(0, count, _BATCH), count]):
        drawn = [random.choice(np.flatnonzero(some < np.inf), size) for some in prices]
        changed = random.random((size, len(prices))) < random.random((size, 1))
        points = np.where(changed, np.column_stack(drawn), cheapest)
        points = points[goal.fits(points, budget)]
        progress.offer(goal, points, budget)
        for point in points[np.argsort(goal.price_of(points), kind="stable")[:_STARTS]]:
            if goal.is_priced:
                start = SearchProgress(point=point, cost=goal.costs(point[None], budget)[0])
                shrink(goal, start, budget, goal.prices)
                assert start.point is not None
                progress.offer(goal, start.point[None], budget)
        if progress.settled or goal.given_up:
            return


def shrink(
    goal: Goal, progress: SearchProgress, budget: Budget, order: Floats | None = None
) -> None:
    """Move one feature at a time to a cheaper or nearer value, while the point will still do."""
    offsets = goal.problem.grid.offsets
    if order is None:
        order = goal.prices + _NEARNESS * goal.problem.around.nearness
    while progress.point is not None:
        points = _earlier_neighbours(goal, progress.point, order)
        points = points[goal.fits(points, budget)]
        points = points[np.argsort(order[points + offsets].sum(axis=1), kind="stable")]
        pairs = zip(points, goal.costs(points, budget), strict=True)
        better = next((pair for pair in pairs if not progress.cost.beats(pair[1])), None)
        if better is None:
            return
        proved = progress.settled
        progress.point, progress.cost = better
        progress.raise_floor(goal, progress.cost.amount if proved else progress.floor)


def _earlier_neighbours(goal: Goal, point: Points, order: Floats) -> Points:
    """The point with one feature moved to a position that comes earlier in the order."""
    neighbours = [np.zeros((0, len(point)), dtype=np.intp)]
    for feature in goal.problem.grid.varying:
        ranks = order[goal.problem.grid.span(feature)]
        earlier = np.flatnonzero(ranks < ranks[point[feature]])
        if len(earlier) > _TRIED_VALUES:
            spaced = np.linspace(0, len(earlier) - 1, _TRIED_VALUES).astype(int)
            earlier = earlier[np.argsort(ranks[earlier], kind="stable")[spaced]]
        neighbours.append(np.tile(point, (len(earlier), 1)))
        neighbours[-1][:, feature] = earlier
    return np.concatenate(neighbours)
