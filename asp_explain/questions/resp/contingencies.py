"""x-Resp and Resp (Bertossi et al., 2020) of every feature, each with its contingency."""

import heapq
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np

from asp_explain.arrays import Array
from asp_explain.errors import OutOfTime, require_choice
from asp_explain.models.search.clingo_search import Referee
from asp_explain.models.search.goals import Contingency, Redraw
from asp_explain.models.search.methods import pursue
from asp_explain.models.search.problem import Intervention, SearchProblem
from asp_explain.models.search.setting import Setting, prepare
from asp_explain.questions.resp.empirical import best_rows
from asp_explain.runtime.budget import Budget

SCORES = ("x_resp", "resp")
_PATIENCE = 3  # Nominal seconds for one score of one feature, where no time limit is given.


@dataclass(frozen=True)
class Responsibility:
    """Certain bounds on one score. Where they meet, the contingency attains it."""

    low: Fraction = Fraction(0)
    high: Fraction = Fraction(1)
    contingency: dict[str, Any] | None = None
    value: Any = None  # For x-Resp: the feature's nearest value that then changes the label.


@dataclass(frozen=True)
class Responsibilities:
    setting: Setting
    scores: dict[str, list[Responsibility]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class RespRequest:
    question: Intervention
    scores: Sequence[str]

    def __post_init__(self) -> None:
        for name in self.scores or [""]:
            require_choice("score", name, SCORES)


def find_responsibilities(request: RespRequest, entity: Array, budget: Budget) -> Responsibilities:
    distribution = request.question.subject.distribution
    if by_rows := distribution.name == "empirical" and "resp" in request.scores:
        distribution.require_among(entity, request.question.subject.model.space)
    redrawn = distribution if "resp" in request.scores and not by_rows else None
    setting, problem = prepare(request.question, entity, budget, redrawn)
    scores = {name: [Responsibility()] * len(entity) for name in request.scores}
    if problem is None:
        return Responsibilities(setting, scores)
    if by_rows:
        with suppress(OutOfTime):
            for at, (score, changes) in enumerate(best_rows(problem)):
                scores["resp"][at] = Responsibility(score, score, changes)
    ones, features = np.ones(len(entity), dtype=int), range(len(entity))
    plain = [Contingency(problem, ones, cause=at) for at in features if "x_resp" in scores]
    redraws = [Redraw(problem, ones, cause=at) for at in features if redrawn]
    with Referee(problem, "contingency") as referee, suppress(OutOfTime):
        _take_turns(problem, list(_jobs(plain, redraws, referee)))
    with problem.overtime():
        scores |= {"x_resp": list(map(_x_resp, plain))} if plain else {}
        scores |= {"resp": list(map(_resp, redraws))} if redraws else {}
    return Responsibilities(setting, scores)


def _jobs(
    plain: Sequence[Contingency], redraws: Sequence[Redraw], referee: Referee
) -> Iterator[Iterator[None]]:
    """Resp goes on from x-Resp, unless it draws values that x-Resp may not set."""
    waiting = {goal.cause: goal for goal in redraws}
    for goal in plain:
        redraw = waiting.get(goal.cause)
        follows = redraw is not None and not (redraw.choices & ~goal.choices).any()
        yield _job(referee, goal, waiting.pop(goal.cause) if follows else None)
    yield from (_job(referee, goal) for goal in waiting.values())


def _job(referee: Referee, goal: Contingency, then: Redraw | None = None) -> Iterator[None]:
    problem, axis = goal.problem, goal.problem.grid.axes[goal.cause]
    if not axis.matters or not np.delete(goal.choices, axis.own).any():
        goal.floor = math.inf
    if not goal.settled:
        patience = _PATIENCE if problem.budget.time_limit is None else math.inf
        for _ in pursue(goal, referee, patience):
            if then:
                then.floor = goal.floor
            yield
    if then:
        then.floor = goal.floor
        if goal.point is not None:
            then.offer(goal.point[None], then.merits(goal.point[None]))
        yield from _job(referee, then)


def _take_turns(problem: SearchProblem, jobs: Sequence[Iterator[None]]) -> None:
    """The job that has had the least effort goes next, so that a hard one starves no other."""
    queue = [(0.0, number) for number in range(len(jobs))]
    while queue:
        spent, number = heapq.heappop(queue)
        before = problem.effort
        if not next(jobs[number], True):
            heapq.heappush(queue, (spent + problem.effort - before, number))


def _share(size: float) -> Fraction:
    return Fraction(1, 1 + int(size)) if size < math.inf else Fraction(0)


def _x_resp(goal: Contingency) -> Responsibility:
    if goal.point is None:
        return Responsibility(high=_share(goal.floor))
    problem = goal.problem
    axis, feature = problem.grid.axes[goal.cause], problem.model.space.features[goal.cause]
    flipping = np.flatnonzero(goal.flipping(goal.point[None])[0])
    value = feature.decode(axis.codes[flipping[axis.distance[flipping].argmin()]])
    bounds = _share(goal.cost), _share(min(goal.floor, goal.cost))
    return Responsibility(*bounds, problem.changes(goal.point), value)


def _resp(goal: Redraw) -> Responsibility:
    high = min(Fraction(goal.ceiling + 1e-12), Fraction(1)) * _share(min(goal.floor, goal.cost))
    if goal.point is None:
        return Responsibility(high=high)
    changes = goal.problem.changes(goal.point)
    if not goal.proved:  # A smaller contingency would count instead, however slight its chance.
        weights = goal.problem.grid.axes[goal.cause].weights[goal.choices].tolist()
        return Responsibility(
            Fraction(min(weights)) / sum(weights) * _share(goal.cost), high, changes
        )
    low = goal.exactly(goal.point) * _share(goal.cost)
    return Responsibility(low, low if goal.settled else high, changes)
