"""Which method searches for a goal's cheapest point."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import wraps

import numpy as np

from asp_explain.errors import OutOfTime
from asp_explain.models.search.branch_and_bound import smallest_contingency
from asp_explain.models.search.enumeration import enumerate_points
from asp_explain.models.search.goals import Contingency, Cost, Goal, SearchProgress
from asp_explain.models.search.integer_program import solve_terms
from asp_explain.models.search.local_search import sample_points, shrink
from asp_explain.models.search.problem import MODEL_ROW_SECONDS
from asp_explain.models.search.tree_search import search_trees
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined, Method, distinct_names, for_engine, solve

# Nominal seconds.
_FIRST_ENUMERATION = 0.2  # Most counterfactuals of a black box change one feature.
_BEFORE_CLINGO = 1  # Branch and bound is blind to links, so with those clingo takes over.
_FOR_NEARER_VALUES, _FOR_NEARER_VALUES_IF_SLOW = 0.01, 0.5

Search = Callable[[Goal, SearchProgress, Budget], None]


def _method(search: Search) -> Callable[[Goal, SearchProgress, Budget], SearchProgress]:
    """A search that is stopped has still contributed what it had found by then."""

    @wraps(search)
    def run(goal: Goal, progress: SearchProgress, budget: Budget) -> SearchProgress:
        budget.check("searching")
        if goal.given_up:
            raise Declined("the effort is used up")
        with suppress(OutOfTime):
            search(goal, progress, budget)
        return progress

    return run


def _require_plain_prices(goal: Goal) -> None:
    if goal.weighted:
        raise Declined("only clingo reads weak constraints")


@_method
def _tree_search(goal: Goal, progress: SearchProgress, budget: Budget) -> None:
    _require_plain_prices(goal)
    search_trees(goal, progress, budget)


@_method
def _highs(goal: Goal, progress: SearchProgress, budget: Budget) -> None:
    _require_plain_prices(goal)
    if isinstance(goal, Contingency):
        raise Declined("a contingency bounds the score from both sides")
    solve_terms(goal, progress, budget)


@_method
def _branch_and_bound(goal: Goal, progress: SearchProgress, budget: Budget) -> None:
    if not isinstance(goal, Contingency) or goal.problem.bounds is None:
        raise Declined("it takes contingencies, for a model with bounds")
    patience = _BEFORE_CLINGO if goal.problem.around.links else math.inf
    smallest_contingency(goal.within(patience), progress, budget)


@_method
def _first_enumeration(goal: Goal, progress: SearchProgress, budget: Budget) -> None:
    _require_plain_prices(goal)
    if goal.problem.is_transparent:
        raise Declined("clingo can look into the model")
    enumerate_points(goal.within(_FIRST_ENUMERATION), progress, budget)


@_method
def _sampling(goal: Goal, progress: SearchProgress, budget: Budget) -> None:
    _require_plain_prices(goal)
    if progress.point is not None or goal.problem.is_logical:
        raise Declined("a point is known, or clingo will soon find one")
    sample_points(goal, progress, budget)


@_method
def _clingo(goal: Goal, progress: SearchProgress, budget: Budget) -> None:
    from asp_explain.models.search.clingo_search import solve_goal

    problem = goal.problem
    if not (problem.is_transparent or goal.weighted or problem.asked.engine == "clingo"):
        raise Declined("the model can only be asked")
    solve_goal(goal, progress, budget)


@_method
def _enumeration(goal: Goal, progress: SearchProgress, budget: Budget) -> None:
    _require_plain_prices(goal)
    sizes = np.add.reduceat(np.isfinite(goal.prices), goal.problem.grid.offsets, dtype=int)
    affordable = (goal.effort_limit - goal.problem.effort) / MODEL_ROW_SECONDS
    if not goal.is_priced and math.prod(sizes.tolist()) > affordable:
        raise Declined("there are too many points to rule them all out")
    enumerate_points(goal, progress, budget)


METHODS: tuple[Method[Goal, SearchProgress], ...] = (
    Method("tree search", _tree_search),
    Method("highs", _highs),
    Method("branch and bound", _branch_and_bound),
    Method("enumeration", _first_enumeration),
    Method("sampling", _sampling),
    Method("clingo", _clingo, uses_clingo=True),
    Method("enumeration", _enumeration),
)


def search(goal: Goal, budget: Budget, progress: SearchProgress | None = None) -> SearchProgress:
    """Work on a goal until it is settled, given up, or out of time."""
    problem, progress = goal.problem, progress or SearchProgress()
    if np.minimum.reduceat(goal.candidate_prices, problem.grid.offsets).max() == np.inf:
        progress.raise_floor(goal, math.inf)  # Some feature has no value left.
    solution = solve(for_engine(METHODS, problem.asked.engine), goal, progress, budget)
    problem.methods = distinct_names(problem.methods, solution.methods)
    return progress


def bring_nearer(goal: Goal, progress: SearchProgress, budget: Budget) -> None:
    """Among the points as cheap as the one found, look briefly for the one with nearest values."""
    if progress.point is None:
        return
    if progress.settled and not goal.weighted:
        prices = goal.prices[np.isfinite(goal.prices)]
        if np.any(prices % 1):
            done = len(prices[prices == 0]) <= len(progress.point)  # No move is free.
        else:
            done = goal.problem.grid.sizes.max() > 2 and _search_nearest(goal, progress, budget)
        if done:
            return
    with suppress(OutOfTime):
        shrink(goal, progress, budget)


def _search_nearest(goal: Goal, progress: SearchProgress, budget: Budget) -> bool:
    """Search again with the nearness added to whole prices; say whether that came to an end."""
    problem, point = goal.problem, progress.point
    assert point is not None
    prices = goal.prices + problem.around.nearness / (2 * len(point) + 1)  # Under 1/2 in all.
    nearer = replace(goal, prices=prices, limit=progress.cost.amount + 0.5)
    known = SearchProgress(progress.floor, point, Cost(float(nearer.price_of(point))))
    patience = _FOR_NEARER_VALUES if problem.searches_trees else _FOR_NEARER_VALUES_IF_SLOW
    solve(for_engine(METHODS, problem.asked.engine), nearer.within(patience), known, budget)
    progress.point = known.point
    return known.settled
