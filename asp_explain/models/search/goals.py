"""What a search looks for, the cheapest point that will do, and what it knows of that so far."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from asp_explain.arrays import Bools, Floats
from asp_explain.models.grid import Points
from asp_explain.models.knowledge.judge import judge
from asp_explain.models.search.nogoods import Nogood, excluded
from asp_explain.models.search.problem import SearchProblem
from asp_explain.runtime.budget import Budget

TIE = 1e-10  # Costs that differ by less than this share are equal.
_POSITIONS_AT_ONCE = 2**21  # When each point is tried with each value of a cause.


def slack(cost: float) -> float:
    return TIE * max(abs(cost), 1) if math.isfinite(cost) else 0


@dataclass(frozen=True)
class Cost:
    """`amount` is the cost at level 0. Weak constraints may add to it, and to other levels."""

    amount: float = math.inf
    penalties: Mapping[int, int] = field(default_factory=dict)

    def beats(self, other: "Cost") -> bool:
        if math.inf in (self.amount, other.amount):
            return self.amount < other.amount
        for level in sorted({0, *self.penalties, *other.penalties}, reverse=True):
            ours, theirs = self._at(level), other._at(level)
            if abs(ours - theirs) > slack(theirs):
                return ours < theirs
        return False

    def _at(self, level: int) -> float:
        return self.penalties.get(level, 0) if level else self.amount


class World(NamedTuple):
    """An admissible entity that a goal's candidate stands for."""

    succeeds: bool
    pinned: int | None = None  # A feature that has the entity's value here, whatever the candidate.


@dataclass(frozen=True, eq=False)
class Goal:
    """An admissible point that succeeds, or else fails, at the least sum of its positions' prices.

    Along each axis the finite prices must never fall with the distance from the cheapest.
    """

    problem: SearchProblem
    prices: Floats  # Flat. An infinite price excludes the position.
    succeeds: bool = True
    barred: tuple[Nogood, ...] = ()
    limit: float = math.inf  # Dearer points are of no interest.
    weighted: bool = False  # Whether the knowledge's weak constraints count as well.
    effort_limit: float = math.inf  # The problem's effort at which the search gives up.

    def within(self, patience: float) -> Self:
        """The same goal, to be given up after so many more nominal seconds."""
        return replace(self, effort_limit=min(self.effort_limit, self.problem.effort + patience))

    @property
    def given_up(self) -> bool:
        return self.problem.effort >= self.effort_limit

    @cached_property
    def is_priced(self) -> bool:
        """If not, any point that will do is a cheapest one."""
        return self.weighted or bool(self.prices[np.isfinite(self.prices)].any())

    def unpriced(self) -> Self:
        prices = np.where(np.isfinite(self.prices), 0, np.inf)
        return replace(self, prices=prices, limit=math.inf, weighted=False)

    @property
    def worlds(self) -> tuple[World, ...]:
        return (World(self.succeeds),)

    @property
    def candidate_prices(self) -> Floats:
        """A candidate holds the positions of all worlds."""
        return self.prices

    def point_in(self, world: World, candidate: Points) -> Points:
        point = candidate.copy()
        if world.pinned is not None:
            point[world.pinned] = self.problem.around.own[world.pinned]
        return point

    def price_of(self, points: Points) -> Floats:
        return np.asarray(self.prices[points + self.problem.grid.offsets].sum(axis=-1))

    def costs(self, points: Points, budget: Budget) -> list[Cost]:
        """Of points that will do."""
        amounts = self.price_of(points).tolist()
        if not self.weighted:
            return list(map(Cost, amounts))
        case = self.problem.case
        penalties = judge(case.knowledge, case.entity, self.problem.grid.entities(points), budget)
        return [
            Cost(amount + levels.get(0, 0), {at: n for at, n in levels.items() if at and n})
            if levels is not None
            else Cost()
            for amount, levels in zip(amounts, penalties, strict=True)
        ]

    def fits(self, points: Points, budget: Budget) -> Bools:
        """Whether each point will do, whatever it costs."""
        fit = ~excluded(self.barred, points)
        fit[fit] = self.problem.holds(self.worlds[0].succeeds, points[fit], budget)
        fit[fit] = self.problem.admits(points[fit], budget)
        return fit


@dataclass(frozen=True, eq=False, kw_only=True)
class Contingency(Goal):
    """An admissible point that keeps the label, until the cause takes one of its `choices`."""

    cause: int  # The prices leave it only the entity's value.
    choices: Bools  # Over the cause's positions.

    @property
    def worlds(self) -> tuple[World, ...]:
        return World(succeeds=False, pinned=self.cause), World(succeeds=True)

    @cached_property
    def candidate_prices(self) -> Floats:
        prices, span = self.prices.copy(), self.problem.grid.span(self.cause)
        possible = self.choices & self.problem.around.changed[span]
        prices[span] = np.where(possible, self.prices[span].min(), np.inf)
        return prices

    def fits(self, points: Points, budget: Budget) -> Bools:
        return np.asarray(self.flipping(points, budget).any(axis=1))

    def flipping(self, points: Points, budget: Budget) -> Bools:
        """By (point, position of the cause): whether that is a contingency and a flip."""
        flips = np.zeros((len(points), len(self.choices)), dtype=bool)
        kept = np.flatnonzero(self.problem.holds(False, points, budget))
        size = max(_POSITIONS_AT_ONCE // (len(self.choices) * points.shape[1]), 1)
        for rows in (kept[at : at + size] for at in range(0, len(kept), size)):
            variants, fit = self.variants(points[rows]), np.tile(self.choices, (len(rows), 1))
            fit[fit] = self.problem.holds(True, variants[fit], budget)
            fit[fit] = self.problem.admits(variants[fit], budget)
            flips[rows] = fit
        poised = np.flatnonzero(flips.any(axis=1))
        flips[poised[~self.problem.admits(points[poised], budget)]] = False
        return flips

    def variants(self, points: Points) -> Points:
        """Each point with each position of the cause, by (point, position, feature)."""
        variants = np.repeat(points[:, None], len(self.choices), axis=1)
        variants[..., self.cause] = np.arange(len(self.choices))
        return variants


@dataclass(eq=False)
class SearchProgress:
    """Methods update it as they go, so that nothing is lost when the time runs out."""

    floor: float = 0  # No point that will do is cheaper. Infinite if there is none.
    point: Points | None = None
    cost: Cost = field(default_factory=Cost)

    @property
    def settled(self) -> bool:
        """Whether the point is proved cheapest; if there is no point, that none will do."""
        return self.floor >= self.cost.amount

    def bound(self, goal: Goal) -> float:
        """Only points that cost less than this are still of interest."""
        return min(self.cost.amount - slack(self.cost.amount), goal.limit + slack(goal.limit))

    def raise_floor(self, goal: Goal, floor: float) -> None:
        self.floor = self.cost.amount if floor >= self.bound(goal) else max(self.floor, floor)

    def offer(self, goal: Goal, points: Points, budget: Budget) -> None:
        """Keep the cheapest of some points that will do, if it is the best so far."""
        if not goal.weighted:
            points = points[np.argsort(goal.price_of(points), kind="stable")[:1]]
        for point, cost in zip(points, goal.costs(points, budget), strict=True):
            if cost.beats(self.cost) and cost.amount <= goal.limit + slack(goal.limit):
                self.point, self.cost = point, cost
        self.raise_floor(goal, self.floor)
