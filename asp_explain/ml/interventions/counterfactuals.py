"""The cheapest changes that give an entity another label, or the proof that there are none."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np

from asp_explain.budget import Budget
from asp_explain.errors import Error, InputError, OutOfTime, require_choice
from asp_explain.ml.interventions.goals import Counterfactual, Goal
from asp_explain.ml.interventions.problem import Intervention, Problem
from asp_explain.ml.interventions.search import pursue
from asp_explain.ml.interventions.setting import Quote, Setting, prepare, quote
from asp_explain.ml.interventions.solving import Referee
from asp_explain.ml.knowledge.lines import Line
from asp_explain.scores import Array, Status

_BLIND_PATIENCE = 6  # With a black box and no time limit: about half a million entities.
_BLOCKING_PATIENCE = 4


@dataclass(frozen=True)
class Plan:
    changes: dict[str, Any]
    label: Any
    cost: int
    cost_low: int  # No plan that could take this one's place is cheaper.


@dataclass
class Plans:
    """What was found for one entity."""

    setting: Setting
    plans: list[Plan] = field(default_factory=list)
    status: Status = Status.UNKNOWN
    cost_low: float = 0  # Of any counterfactual; infinite if there is none.
    complete: bool = False  # Whether there is no further plan.
    blocking: list[Quote] | None = None  # If there is no plan: lines that together rule all out.


@dataclass(frozen=True, eq=False)
class Request:
    question: Intervention
    semantics: str
    limit: int | None

    def __post_init__(self) -> None:
        require_choice("semantics", self.semantics, ("cardinality", "subset"))
        if self.limit is not None and (not isinstance(self.limit, Integral) or self.limit < 1):
            raise InputError(f"limit is {self.limit!r}. Give 1 or more, or None for every plan.")


def find_plans(request: Request, entity: Array, budget: Budget) -> Plans:
    setting, problem = prepare(request.question, entity, budget)
    found = Plans(setting)
    if problem is None:
        return found
    costs = problem.case.costs
    goal = Counterfactual(problem, np.maximum(costs, request.semantics == "subset"))
    with Referee(problem, "counterfactual", costs=goal.costs) as referee:
        for goal in _goals(goal, referee, request):  # noqa: B020
            if not found.plans:
                found.cost_low = (
                    min(goal.floor, goal.cost) if costs.all() or goal.point is None else 0
                )
            if goal.point is not None:
                found.plans.append(_plan(goal, goal.point))
    found.complete = goal.proved and (goal.point is None or not found.plans[-1].changes)
    if found.complete or (goal.proved and len(found.plans) == request.limit):
        found.status = Status.EXACT
    elif found.plans or found.cost_low > costs.min():
        found.status = Status.BOUNDED
    if found.complete and not found.plans:
        found.blocking = list(map(quote, _blocking(problem)))
    return found


def _goals(goal: Counterfactual, referee: Referee, request: Request) -> Iterator[Counterfactual]:
    """One goal for each plan. No plan changes all the features that an earlier one does."""
    problem = goal.problem
    unlimited = problem.transparent or problem.budget.time_limit is not None
    while True:
        with suppress(OutOfTime):
            for _ in pursue(goal, referee, math.inf if unlimited else _BLIND_PATIENCE):
                pass
        yield goal
        if goal.point is None or not goal.proved or len(goal.barred) + 1 == request.limit:
            return
        if not (changed := goal.point != problem.grid.own).any():
            return
        limit = goal.cost if request.semantics == "cardinality" else math.inf
        goal = Counterfactual(problem, goal.costs, goal.cost, limit, [*goal.barred, changed])


def _plan(goal: Goal, point: Array) -> Plan:
    problem = goal.problem
    with problem.overtime():
        [label] = problem.predict(problem.grid.entities(point[None])).tolist()
    if not problem.wanted("flips", [label])[0]:
        raise Error(
            f"the model gives {problem.changes(point)} the label `{label}`, against what it said "
            "before. Make its predictions repeatable."
        )
    cost = int((point != problem.grid.own) @ problem.case.costs)
    low = cost if goal.proved else max(cost - int(goal.cost - goal.floor), 0)
    return Plan(problem.changes(point), label, cost, low)


def _blocking(problem: Problem) -> Sequence[Line]:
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


def _rules_out(problem: Problem, lines: Sequence[Line]) -> bool:
    relaxed = Problem.reduced(problem.question, problem.case.only(lines), problem.budget)
    goal = Counterfactual(relaxed, np.zeros_like(problem.case.costs))
    with Referee(relaxed, "counterfactual", costs=goal.costs) as referee:
        for _ in pursue(goal, referee, _BLOCKING_PATIENCE):
            if goal.point is not None:
                break
    return goal.proved and goal.point is None
