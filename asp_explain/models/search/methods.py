"""Which engine works on a goal, and for how long."""

import math
from collections.abc import Callable, Iterator

from asp_explain.models.search.branch_and_bound import enumerate_points
from asp_explain.models.search.clingo_search import Referee
from asp_explain.models.search.goals import Counterfactual, Goal, Redraw
from asp_explain.models.search.random_points import sample_points

# Efforts, in nominal seconds.
_FIRST_TRY = 0.2
_NEARING = 0.1  # On nearer values, once the cost is proved.
_BLIND_NEARING = 0.5
_BEFORE_SOLVER = 12  # Bounds are blind to rules that link features: with those it joins at once.
_FIRST_SOLVE = 2


def pursue(goal: Goal, referee: Referee, patience: float) -> Iterator[None]:
    """Work on a goal until it is settled or the patience is used up, pausing between steps."""
    problem = goal.problem
    solver_first = problem.transparent and not problem.bounds and not problem.grounds_slowly
    if problem.question.engine == "auto" and not solver_first:
        yield from _spend(_enumerating(goal, referee), goal, patience)
        return
    # The solver is left to prove a cost, however long it takes; rating every point is endless.
    steps = _solving(goal, referee)
    yield from _spend(steps, goal, math.inf, until=lambda: goal.proved)
    yield from _spend(steps, goal, patience)
    if isinstance(goal, Counterfactual) and goal.costs.any():
        referee.approach(goal)


def _solving(goal: Goal, referee: Referee) -> Iterator[None]:
    """A lone counterfactual has the solver to itself; contingencies take turns."""
    seconds = math.inf if goal.cause is None else _FIRST_SOLVE
    while not goal.settled:
        yield from referee.advance(goal, seconds)
        seconds *= 2


def _enumerating(goal: Goal, referee: Referee) -> Iterator[None]:
    """Branch and bound. If that is slow, the solver takes turns with it, and sampling helps."""
    problem, steps, effort = goal.problem, enumerate_points(goal), _FIRST_TRY
    while not goal.proved:
        yield from _spend(steps, goal, effort, until=lambda: goal.proved)
        at_once = problem.grid.links and not problem.grounds_slowly
        if problem.transparent and (at_once or effort > _BEFORE_SOLVER):
            solving = referee.advance(goal, effort)
            yield from _spend(solving, goal, effort, until=lambda: goal.proved)
        if effort == _FIRST_TRY and not goal.proved and goal.point is None:
            sample_points(goal)
        effort *= 2
    nearing = _NEARING if problem.bounds else _BLIND_NEARING
    if goal.point is not None:
        yield from _spend(steps, goal, math.inf if isinstance(goal, Redraw) else nearing)


def _spend(
    steps: Iterator[None], goal: Goal, effort: float, until: Callable[[], bool] = bool
) -> Iterator[None]:
    """Pass steps on until they have taken some effort. Other goals may work between them."""
    while effort > 0 and not until():
        before = goal.problem.effort
        if next(steps, True):
            return
        effort -= goal.problem.effort - before
        yield
