"""The cheapest changes that give one entity another label, or the proof that there are none."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from asp_explain.arrays import Bools, Floats
from asp_explain.models.grid import Points
from asp_explain.models.search.goals import Goal, SearchProgress
from asp_explain.models.search.methods import bring_nearer, search
from asp_explain.models.search.nogoods import Nogood
from asp_explain.models.search.problem import Overtime, SearchProblem
from asp_explain.models.search.ranges import GrowingBox, Range
from asp_explain.questions.counterfactuals.question import PlanQuestion
from asp_explain.questions.decisions.setting import Quote
from asp_explain.runtime.budget import Budget
from asp_explain.scores import Status

_BLIND_PATIENCE = 6  # With a black box and no time limit: about half a million entities.


@dataclass(frozen=True, eq=False)
class CounterfactualPlan:
    entity: Floats  # After the changes.
    changes: dict[str, Any]
    cost: float
    cost_low: float  # No plan that could take this one's place is cheaper.
    penalties: Mapping[int, int]  # Of the weak constraints, at the levels other than 0.
    proved: bool
    ranges: dict[str, Range]
    widest: bool  # Whether the ranges are proved not to grow.
    # The real model supplies these, for all plans at once.
    label: Any = None
    score_before: float | None = None
    score_after: float | None = None


@dataclass(frozen=True, eq=False)
class Plans:
    """What was found for one entity."""

    plans: list[CounterfactualPlan] = field(default_factory=list)
    status: Status = Status.UNKNOWN
    cost_low: float = 0  # Of the first plan, found or not; infinite if there is none.
    complete: bool = False  # Whether there is no further plan.
    blocking: list[Quote] | None = None  # If there is no plan: lines that together rule all out.
    score: float | None = None  # The entity's own, where a plan would have one.

    @property
    def none_exists(self) -> bool:
        return self.complete and not self.plans

    @property
    def worth(self) -> tuple[float, ...]:
        cheapest = -self.plans[0].cost if self.plans else 0
        widest = sum(plan.widest for plan in self.plans)
        return self.status == Status.EXACT, len(self.plans), cheapest, self.cost_low, widest


def find_plans(question: PlanQuestion, problem: SearchProblem, budget: Budget) -> Plans:
    *found, last = _searches(question, problem, budget)
    complete = last.settled and last.point is None
    if last.point is not None:
        found.append(last)
    # All plans come before any ranges, in case the time runs out.
    plans = [_plan(question, problem, progress, budget) for progress in _in_order(problem, found)]
    if last.settled and last.point is not None and not problem.case.knowledge.preferences:
        complete = not plans[-1].changes  # Only a weak constraint can make up for a change.
    low = plans[0].cost_low if plans else _amount(question, last.floor)
    if last.settled:
        return Plans(plans, Status.EXACT, low, complete)
    prices = problem.around.prices(problem.case.costs, question.units)
    learned = plans or low > prices[problem.around.changed].min(initial=math.inf)
    return Plans(plans, Status.BOUNDED if learned else Status.UNKNOWN, low)


def _searches(
    question: PlanQuestion, problem: SearchProblem, budget: Budget
) -> Iterator[SearchProgress]:
    """One for each plan, until the limit, or until one is not settled or finds no point."""
    prices = problem.around.prices(problem.case.costs, question.units)
    goal = Goal(problem, prices, weighted=bool(problem.case.knowledge.preferences))
    first, floor, number = None, 0.0, 0
    while True:
        progress = _cheapest(goal, floor, budget)
        if progress.point is None or not progress.settled:
            yield progress
            return
        changed, floor = progress.point != problem.around.own, progress.floor
        if question.semantics == "subset" and not _fewer_cost_less(question, problem):
            fewer = _fewer_changes(goal, changed, budget)
            if fewer.point is not None:
                needless = _strict_supersets(problem, fewer.point != problem.around.own)
                goal = replace(goal, barred=(*goal.barred, *needless))
                continue
            if not fewer.settled:
                yield replace(progress, floor=-math.inf)
                return
        first = first or progress
        if question.semantics == "cardinality" and first.cost.beats(progress.cost):
            yield SearchProgress(math.inf)
            return
        yield progress
        number += 1
        if number == question.limit or not (changed.any() or goal.weighted):
            return
        goal = replace(goal, barred=(*goal.barred, _repeats(question, goal, changed)))
        if question.semantics == "cardinality" and not goal.weighted:
            goal = replace(goal, limit=first.cost.amount)


def _cheapest(goal: Goal, floor: float, budget: Budget) -> SearchProgress:
    progress = SearchProgress(floor)
    if goal.weighted:
        progress = SearchProgress(-math.inf)
        if goal.problem.asked.engine == "auto":  # A first plan, or the proof that there is none.
            plain = search(_patient(replace(goal, weighted=False), budget), budget)
            if plain.point is not None:
                progress.offer(goal, plain.point[None], Overtime())
            elif plain.settled:
                return plain
    search(_patient(goal, budget), budget, progress)
    bring_nearer(goal, progress, budget)
    return progress


def _patient(goal: Goal, budget: Budget) -> Goal:
    unlimited = goal.problem.is_transparent or budget.time_limit is not None
    return goal if unlimited else goal.within(_BLIND_PATIENCE)


def _fewer_cost_less(question: PlanQuestion, problem: SearchProblem) -> bool:
    """Then a cheapest plan has no needless change."""
    return question.cost == "changes" and bool(problem.case.costs.all())


def _fewer_changes(goal: Goal, changed: Bools, budget: Budget) -> SearchProgress:
    """A counterfactual that changes only some of these features."""
    around = goal.problem.around
    allowed = np.isfinite(goal.prices) & (changed[around.feature] | ~around.changed)
    counts = np.where(allowed, around.changed, np.inf)
    return search(_patient(Goal(goal.problem, counts, limit=changed.sum() - 1), budget), budget)


def _changing(problem: SearchProblem, features: Bools) -> Nogood:
    """The points that change all these features."""
    changed, span = problem.around.changed, problem.grid.span
    return {feature: changed[span(feature)] for feature in np.flatnonzero(features).tolist()}


def _strict_supersets(problem: SearchProblem, features: Bools) -> list[Nogood]:
    numbers = np.arange(len(features))
    others = (other for other in problem.grid.varying if not features[other])
    return [_changing(problem, features | (numbers == other)) for other in others]


def _repeats(question: PlanQuestion, goal: Goal, changed: Bools) -> Nogood:
    """The plans that would only add needless changes to one that is listed."""
    problem, nogood = goal.problem, dict(_changing(goal.problem, changed))
    if question.semantics == "cardinality" and (question.cost == "distance" or goal.weighted):
        # A plan with one more priced change may well be as cheap, and is then another plan.
        unchanged = _changing(problem, ~changed & (problem.case.costs > 0))
        nogood |= {feature: ~marked for feature, marked in unchanged.items()}
    return nogood


def _in_order(problem: SearchProblem, found: list[SearchProgress]) -> list[SearchProgress]:
    """Equally cheap plans go by their nearness, then by their features' order."""

    def place(progress: SearchProgress) -> tuple[Any, ...]:
        assert progress.point is not None
        nearness = problem.around.nearness[progress.point + problem.grid.offsets].sum()
        changed = np.flatnonzero(progress.point != problem.around.own).tolist()
        return not progress.settled, round(progress.cost.amount, 9), round(nearness, 9), changed

    return sorted(found, key=place)


def _plan(
    question: PlanQuestion, problem: SearchProblem, progress: SearchProgress, budget: Budget
) -> CounterfactualPlan:
    point: Points | None = progress.point
    assert point is not None
    changed = np.flatnonzero(point != problem.around.own).tolist()
    box = GrowingBox(problem, point, changed, budget, succeeds=True, others_move=False)
    ranges, widest = box.widen()
    return CounterfactualPlan(
        entity=problem.grid.entities(point),
        changes=problem.changes(point),
        cost=_amount(question, progress.cost.amount),
        cost_low=_amount(question, progress.floor),
        penalties=progress.cost.penalties,
        proved=progress.settled,
        ranges=ranges,
        widest=widest,
    )


def _amount(question: PlanQuestion, cost: float) -> float:
    """A count of changes is whole."""
    whole = question.cost == "changes" and math.isfinite(cost)
    return math.ceil(cost - 1e-6) if whole else float(cost)
