"""x-Resp and Resp (Bertossi et al., 2020) of every feature, each with its contingency."""

import math
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from asp_explain.arrays import Bools
from asp_explain.errors import OutOfTime
from asp_explain.models.search.branch_and_bound import BestOfSize
from asp_explain.models.search.goals import Contingency, SearchProgress
from asp_explain.models.search.local_search import shrink
from asp_explain.models.search.methods import search
from asp_explain.models.search.problem import Overtime, SearchProblem
from asp_explain.questions.decisions.entities import AskedEntities
from asp_explain.questions.decisions.turns import EntityOutcome, patiences, search_each
from asp_explain.questions.resp.chances import Chances
from asp_explain.questions.resp.empirical import best_rows
from asp_explain.questions.resp.methods import METHODS
from asp_explain.questions.resp.question import RespQuestion
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import distinct_names, for_engine, solve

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
    scores: dict[str, list[Responsibility]]  # For each score, by feature.

    @property
    def worth(self) -> tuple[float, ...]:
        return (-float(sum(one.high - one.low for some in self.scores.values() for one in some)),)


def responsibilities_for(
    question: RespQuestion, entities: AskedEntities, budget: Budget
) -> list[EntityOutcome[Responsibilities]]:
    subject = question.asked.subject
    if question.by_rows:
        for entity in entities.codes:
            subject.distribution.require_among(entity, subject.model.space)
    find = partial(_find_responsibilities, question)
    return search_each(
        question.asked, entities.codes, find, _nothing(question), budget, question.drawn
    )


def _nothing(question: RespQuestion) -> Responsibilities:
    count = len(question.asked.subject.model.space)
    return Responsibilities({name: [Responsibility()] * count for name in question.scores})


def _find_responsibilities(
    question: RespQuestion, problem: SearchProblem, budget: Budget
) -> Responsibilities:
    scores, features = _nothing(question).scores, range(len(problem.around.own))
    if question.by_rows:
        with suppress(OutOfTime):
            for feature, (score, changes) in enumerate(best_rows(problem, budget)):
                scores["resp"][feature] = Responsibility(score, score, changes)
                problem.methods = ("enumeration",)
    set_to = [problem.around.offered[problem.grid.span(feature)] for feature in features]
    sizes = [_Smallest(problem, at, set_to[at]) for at in features if "x_resp" in scores]
    redraws = [
        _Redraw(problem, at, sizes[at] if sizes else None) for at in features if question.drawn
    ]
    searches: list[_Smallest | _Redraw] = [*sizes, *redraws]
    for patience in patiences(budget, _PATIENCE):
        waiting = [one for one in searches if not one.settled]
        for one in waiting:
            with suppress(OutOfTime):
                one.work(patience, budget)
        if not waiting:
            break
    if sizes:
        scores["x_resp"] = [one.x_resp(budget) for one in sizes]
    if redraws:
        scores["resp"] = [one.resp() for one in redraws]
    return Responsibilities(scores)


class _Smallest:
    """The search for a smallest contingency, after which the cause takes one of some choices."""

    def __init__(self, problem: SearchProblem, cause: int, choices: Bools) -> None:
        around = problem.around
        prices = around.prices(np.ones(len(around.own)))
        prices[around.changed & (around.feature == cause)] = np.inf
        self.goal = Contingency(problem, prices, cause=cause, choices=choices)
        self.alternatives = choices & around.changed[problem.grid.span(cause)]
        self.progress = SearchProgress(
            0 if around.matters[cause] and self.alternatives.any() else math.inf
        )

    @property
    def settled(self) -> bool:
        return self.progress.settled

    @property
    def most(self) -> Fraction:
        """What x-Resp can be at most."""
        return _share(
            math.inf if self.progress.floor == math.inf else math.ceil(self.progress.floor)
        )

    def work(self, patience: float, budget: Budget) -> None:
        problem = self.goal.problem
        # Without a time limit, clingo is left to prove a size however long that takes.
        by_clingo = problem.is_logical or problem.asked.engine == "clingo"
        endless = by_clingo and budget.time_limit is None
        search(self.goal.within(math.inf if endless else patience), budget, self.progress)

    def x_resp(self, budget: Budget) -> Responsibility:
        problem, cause = self.goal.problem, self.goal.cause
        with suppress(OutOfTime):
            shrink(self.goal, self.progress, budget)
        if (point := self.progress.point) is None:
            return Responsibility(high=self.most)
        flipping = np.flatnonzero(self.goal.flipping(point[None], Overtime())[0])
        nearest = flipping[problem.around.nearness[problem.grid.span(cause)][flipping].argmin()]
        value = problem.model.space.features[cause].decode(problem.grid.axes[cause].codes[nearest])
        least = _share(self.progress.cost.amount)
        return Responsibility(least, self.most, problem.changes(point), value)


class _Redraw:
    """The search for Resp: a smallest size, and then the greatest chance at that size."""

    def __init__(self, problem: SearchProblem, cause: int, of_x_resp: _Smallest | None) -> None:
        drawn = np.asarray(problem.grid.axes[cause].weights > 0, dtype=bool)
        self._smallest = own = _Smallest(problem, cause, drawn)
        self._goal = own.goal
        self._best: BestOfSize | None = None
        # Resp goes on from x-Resp, unless it draws values that x-Resp may not set.
        follows = of_x_resp is not None and not (own.alternatives & ~of_x_resp.alternatives).any()
        self._earlier = of_x_resp if follows else None

    @property
    def settled(self) -> bool:
        if self._best is None:
            return self._smallest.settled and self._smallest.progress.point is None
        return self._best.settled

    def work(self, patience: float, budget: Budget) -> None:
        goal, progress, problem = self._goal, self._smallest.progress, self._goal.problem
        if self._earlier and not progress.settled:
            progress.raise_floor(goal, self._earlier.progress.floor)
            if (point := self._earlier.progress.point) is not None:
                progress.offer(goal, point[None][goal.fits(point[None], budget)], budget)
        self._smallest.work(patience, budget)
        if progress.point is None or not progress.settled:
            return
        chances = Chances(goal.within(patience))
        if self._best is None:
            [merit] = chances.of(progress.point[None], budget)
            size = round(progress.cost.amount)
            self._best = BestOfSize(size, progress.point, merit, chances.ceiling if size else merit)
        solution = solve(for_engine(METHODS, problem.asked.engine), chances, self._best, budget)
        problem.methods = distinct_names(problem.methods, solution.methods)

    def resp(self) -> Responsibility:
        goal, progress, chances = self._goal, self._smallest.progress, Chances(self._goal)
        ceiling = self._best.ceiling if self._best else chances.ceiling
        high = min(Fraction(ceiling + 1e-12), Fraction(1)) * self._smallest.most
        if progress.point is None:
            return Responsibility(high=high)
        if self._best is None or self._best.point is None:
            # A smaller contingency would count instead, however slight its chance.
            weights = goal.problem.grid.axes[goal.cause].weights[goal.choices].tolist()
            low = Fraction(min(weights)) / sum(weights) * _share(progress.cost.amount)
            return Responsibility(low, high, goal.problem.changes(progress.point))
        low = chances.exactly(self._best.point, Overtime()) * _share(self._best.size)
        changes = goal.problem.changes(self._best.point)
        return Responsibility(low, low if self._best.settled else high, changes)


def _share(size: float) -> Fraction:
    return Fraction(1, 1 + round(size)) if size < math.inf else Fraction(0)
