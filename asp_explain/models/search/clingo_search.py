"""Goals through clingo. A problem's program is grounded once, and each goal adds a few rules."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from asp_explain.arrays import Bools
from asp_explain.asp.program import render
from asp_explain.asp.solver import Outcome
from asp_explain.asp.terms import Atom, Value
from asp_explain.models.grid import Points
from asp_explain.models.search.close_calls import MOST_MODELS, CloseCalls, start_solver
from asp_explain.models.search.facts import WORLDS, WholePrices, encode
from asp_explain.models.search.goals import Contingency, Goal, SearchProgress
from asp_explain.models.search.problem import Overtime
from asp_explain.runtime.budget import Budget

_CALL_SECONDS, _MODEL_SECONDS, _CONFLICT_SECONDS = 5e-3, 2e-4, 5e-5  # Nominal.


def solve_goal(goal: Goal, progress: SearchProgress, budget: Budget) -> None:
    """The prices are rounded down, so the solver goes on until its bound reaches the true cost."""
    asked = _AskedGoal(goal)
    prices, calls = asked.prices, asked.calls
    while not progress.settled and not goal.given_up:
        outcome = asked.optimum(math.inf if goal.weighted else progress.bound(goal), budget)
        finishing = Overtime() if budget.expired else budget
        points = calls.points(outcome.models)
        fit = goal.fits(points, finishing)
        progress.offer(goal, points[fit], finishing)
        if outcome.impossible:
            progress.raise_floor(goal, math.inf)
        elif not goal.weighted and outcome.lower:
            progress.raise_floor(goal, (outcome.lower[0] + prices.least) / prices.scale)
        elif outcome.optimal and fit.any():
            point = points[fit][0]
            [cost] = goal.costs(point[None], finishing)
            rounded = prices.rounded[point + goal.problem.grid.offsets].sum() / prices.scale
            bound = replace(cost, amount=cost.amount - float(goal.price_of(point)) + rounded)
            if not bound.beats(progress.cost):
                progress.raise_floor(goal, math.inf)
        budget.check("solving")
        if not progress.settled:
            standing = calls.confirmed(list(compress(outcome.models, ~fit)), budget)
            assert not standing, "the program and the goal disagree"
            if outcome.optimal:  # No point with the same rounded positions can be better.
                asked.deny(points[fit], prices.inexact.tolist())


def contingencies(goal: Contingency, size: int, budget: Budget) -> Iterator[Points | None]:
    """Batches that hold all contingencies of the least size, then None if none was left out."""
    asked = _AskedGoal(goal)
    while not goal.given_up:
        outcome = asked.optimum(size + 0.5, budget)
        budget.check("solving")
        if outcome.impossible:
            yield None
            return
        points = asked.calls.points(outcome.models)
        yield points
        asked.deny(points, list(range(points.shape[1])))


class _AskedGoal:
    def __init__(self, goal: Goal) -> None:
        self._goal, problem = goal, goal.problem
        worlds = tuple(world.succeeds for world in goal.worlds)
        [template] = (name for name, outcomes in WORLDS.items() if outcomes == worlds)
        if (key := (template, goal.weighted)) not in problem.solvers:
            preferences = problem.case.knowledge.preferences if goal.weighted else ()
            text = encode(problem, template, preferences, minimises=False)
            problem.solvers[key] = problem.enter_context(start_solver(text, problem.budget))
        self._solver = problem.solvers[key]
        self.calls = CloseCalls(problem, template, self._solver)
        self.prices = WholePrices.of(problem, goal.prices, goal.weighted)
        self._names = problem.case.knowledge.vocabulary.names
        self._wanted = 1
        number = next(problem.goal_numbers)
        self._switch = Atom("goal", (number,))
        self._solver.add(render("interventions/goal", number=number, **self._rules()))

    def optimum(self, below: float, budget: Budget) -> Outcome:
        """The cheapest models under a bound. Each call asks for more of them than the last."""
        problem, prices = self._goal.problem, self.prices
        patience = self._goal.effort_limit - problem.effort
        at_most = None if below == math.inf else math.ceil(below * prices.scale) - 1 - prices.least
        conflicts = None if patience == math.inf else math.ceil(patience / _CONFLICT_SECONDS)
        outcome = self._solver.optimum(
            {self._switch: True}, self._wanted, budget.remaining, at_most, conflicts
        )
        problem.effort += _CALL_SECONDS + _MODEL_SECONDS * len(outcome.models)
        if conflicts is not None and not outcome.finished:
            problem.effort += patience
        self._wanted = min(4 * self._wanted, MOST_MODELS)
        return outcome

    def deny(self, points: Points, features: list[int]) -> None:
        self.calls.deny([[self._switch, *self.calls.positions(one, features)] for one in points])

    def _rules(self) -> dict[str, Any]:
        goal, grid = self._goal, self._goal.problem.grid
        excluded = [
            (1, *span)
            for feature in range(len(grid.axes))
            for span in self._spans(feature, np.isinf(goal.prices[grid.span(feature)]))
        ]
        cause = None
        if isinstance(goal, Contingency):
            excluded += [(2, *span) for span in self._spans(goal.cause, ~goal.choices)]
            cause = self._names[goal.cause]
        barred = [
            {
                "features": [self._names[feature] for feature in nogood],
                "spans": [span for side in nogood.items() for span in self._spans(*side)],
            }
            for nogood in goal.barred
        ]
        return {
            "cause": cause,
            "excluded": excluded,
            "barred": barred,
            "prices": self.prices,
            "weighted": goal.weighted,
        }

    def _spans(self, feature: int, marked: Bools) -> list[tuple[Value, int, int]]:
        edges = np.flatnonzero(np.diff(marked, prepend=False, append=False))
        return [(self._names[feature], low, high) for low, high in edges.reshape(-1, 2).tolist()]
