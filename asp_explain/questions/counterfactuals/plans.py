"""The cheapest changes that give an entity another label, or the proof that there are none."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np

from asp_explain.arrays import Array
from asp_explain.errors import Error, InputError, OutOfTime, require_choice
from asp_explain.models.knowledge.lines import RuleLine
from asp_explain.models.search.clingo_search import Referee
from asp_explain.models.search.goals import Counterfactual, Goal
from asp_explain.models.search.methods import pursue
from asp_explain.models.search.problem import Intervention, SearchProblem
from asp_explain.models.search.setting import Quote, Setting, prepare, quote
from asp_explain.runtime.budget import Budget
from asp_explain.scores import Status

_BLIND_PATIENCE = 6  # With a black box and no time limit: about half a million entities.
_BLOCKING_PATIENCE = 4


@dataclass(frozen=True)
class CounterfactualPlan:
    changes: dict[str, Any]
    label: Any
    cost: int
    cost_low: int  # No plan that could take this one's place is cheaper.


@dataclass(frozen=True)
class Plans:
    """What was found for one entity."""

    setting: Setting
    plans: list[CounterfactualPlan] = field(default_factory=list)
    status: Status = Status.UNKNOWN
    cost_low: float = 0  # Of the first plan, found or not; infinite if there is none.
    complete: bool = False  # Whether there is no further plan.
    blocking: list[Quote] | None = None  # If there is no plan: lines that together rule all out.


@dataclass(frozen=True, eq=False)
class PlanRequest:
    question: Intervention
    semantics: str
    limit: int | None

    def __post_init__(self) -> None:
        require_choice("semantics", self.semantics, ("cardinality", "subset"))
        if self.limit is not None and (not isinstance(self.limit, Integral) or self.limit < 1):
            raise InputError(f"limit is {self.limit!r}. Give 1 or more, or None for every plan.")


def find_plans(request: PlanRequest, entity: Array, budget: Budget) -> Plans:
    setting, problem = prepare(request.question, entity, budget)
    if problem is None:
        return Plans(setting)
    goals = list(_goals(problem, request))
    plans = [_plan(goal, goal.point) for goal in goals if goal.point is not None]
    last = goals[-1]
    complete = last.proved and (last.point is None or not plans[-1].changes)
    if complete and not plans:
        blocking = list(map(quote, _blocking(problem)))
        return Plans(setting, plans, Status.EXACT, math.inf, complete, blocking)
    low = plans[0].cost_low if plans else _true_floor(last)
    if complete or (last.proved and len(plans) == request.limit):
        return Plans(setting, plans, Status.EXACT, low, complete)
    learned = plans or low > problem.case.costs.min()
    return Plans(setting, plans, Status.BOUNDED if learned else Status.UNKNOWN, low)


def _goals(problem: SearchProblem, request: PlanRequest) -> Iterator[Goal]:
    """One goal for each plan. No plan changes all the features that an earlier one does.

    So under positive costs each plan is minimal, and a free change must count for `subset`.
    """
    goal = Counterfactual(problem, np.maximum(problem.case.costs, request.semantics == "subset"))
    unlimited = problem.transparent or problem.budget.time_limit is not None
    with Referee(problem, "counterfactual", goal.costs) as referee:
        while True:
            with suppress(OutOfTime):
                for _ in pursue(goal, referee, math.inf if unlimited else _BLIND_PATIENCE):
                    pass
            yield goal
            if goal.point is None or not goal.proved:
                return
            barred = [*goal.barred, goal.point != problem.grid.own]
            if len(barred) == request.limit or not barred[-1].any():
                return
            limit = goal.cost if request.semantics == "cardinality" else math.inf
            goal = Counterfactual(problem, goal.costs, goal.cost, limit, barred)


def _true_floor(goal: Goal) -> int:
    """The goal's floor, less whatever was counted for free changes."""
    return max(int(goal.floor - (goal.costs - goal.problem.case.costs).sum()), 0)


def _plan(goal: Goal, point: Array) -> CounterfactualPlan:
    problem = goal.problem
    with problem.overtime():
        [label] = problem.predict(problem.grid.entities(point[None])).tolist()
    if not problem.wanted("flips", [label])[0]:
        raise Error(
            f"the model gives {problem.changes(point)} the label `{label}`, against what it said "
            "before. Make its predictions repeatable."
        )
    cost = int((point != problem.grid.own) @ problem.case.costs)
    return CounterfactualPlan(
        problem.changes(point), label, cost, cost if goal.proved else _true_floor(goal)
    )


def _blocking(problem: SearchProblem) -> Sequence[RuleLine]:
    """Lines that are proved to leave no counterfactual, cut down to those that are needed."""
    lines = problem.case.knowledge.lines
    helpers = [line for line in lines if line.statement.head]
    needed = [line for line in lines if not line.statement.head]
    with suppress(OutOfTime):
        if not lines or _rules_out(problem, []):
            return []
        for line in needed.copy():
            fewer = [other for other in needed if other is not line]
            if (fewer or helpers) and _rules_out(problem, helpers + fewer):
                needed = fewer
    return needed or helpers


def _rules_out(problem: SearchProblem, lines: Sequence[RuleLine]) -> bool:
    relaxed = SearchProblem.reduced(problem.question, problem.case.only(lines), problem.budget)
    goal = Counterfactual(relaxed, np.zeros_like(problem.case.costs))
    with Referee(relaxed, "counterfactual", goal.costs) as referee:
        for _ in pursue(goal, referee, _BLOCKING_PATIENCE):
            if goal.point is not None:
                break
    return goal.proved and goal.point is None
