"""Random points, so that a search too large to finish still has something to show."""

import numpy as np

from asp_explain.arrays import Array
from asp_explain.models.search.goals import NEVER, Contingency, Goal

SAMPLES = 20_000
_BATCH = 500
_STARTS = 4  # How many of a batch's successes are made smaller.


def sample_points(goal: Goal) -> None:
    """Offer the goal random changes of every size, each cut down while it will still do."""
    grid, budget = goal.problem.grid, goal.problem.budget
    random = np.random.default_rng(budget.seed)
    count = budget.samples or SAMPLES
    if isinstance(goal, Contingency):  # Each point is tried with all the cause's values.
        count = max(count // len(goal.choices), min(count, 100))
    for size in np.diff([*range(0, count, _BATCH), count]):
        values = np.column_stack(
            [random.choice(np.flatnonzero(axis.offered), size) for axis in grid.axes]
        )
        changed = random.random(values.shape) < random.random((size, 1))
        changed |= ~grid.offers(grid.own, grid.own + 1)
        if goal.cause is not None:
            changed[:, goal.cause] = False
        for point in _fit(goal, np.where(changed, values, grid.own))[:_STARTS]:
            while len(smaller := _fit(goal, _reverted(goal, point))):
                point = smaller[0]
        if goal.proved:
            return


def _reverted(goal: Goal, point: Array) -> Array:
    """The point with each of its changes undone in turn."""
    own = goal.problem.grid.own
    points = np.where(np.eye(len(own), dtype=bool)[point != own], own, point)
    return np.asarray(points[goal.problem.grid.offers(points, points + 1).all(axis=1)])


def _fit(goal: Goal, points: Array) -> Array:
    """Offer points, and return those that will do, the cheapest first."""
    own = goal.problem.grid.own
    points = points[~goal.bars(points != own)]
    merits = goal.merits(points)
    goal.offer(points, merits)
    points = points[merits > NEVER]
    return np.asarray(points[np.argsort((points != own) @ goal.costs, kind="stable")])
