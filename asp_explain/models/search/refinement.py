"""A search on the model's scores alone, repeated until its best candidate survives all checks.

The search knows neither the rules that link features nor how the real model rounds. Each candidate
that fails on these teaches it nogoods, and it starts again from the cost that it had proved.
"""

from collections.abc import Callable, Sequence
from itertools import chain, product
from typing import NamedTuple, Protocol

from asp_explain.models.grid import Points
from asp_explain.models.search.decisions import Inequality
from asp_explain.models.search.goals import Goal, SearchProgress, World
from asp_explain.models.search.nogoods import Nogood
from asp_explain.runtime.budget import Budget

_ROUND_LIMIT = 300  # After so many failed candidates, the next method is the better hope.


class Requirement(NamedTuple):
    world: World
    inequality: Inequality


class Relaxation(Protocol):
    """A search for the cheapest candidate that meets some requirements and is in no nogood."""

    floor: float  # No such candidate is cheaper.

    def advance(self, bound: float, budget: Budget) -> Points | None:
        """Work a little on candidates below the bound, and return any new best one."""

    @property
    def is_certain(self) -> bool:
        """Whether the last candidate's scores are known to leave no doubt about its outcomes."""

    def refutation(self, world: World, point: Points, budget: Budget) -> list[Nogood]:
        """Nogoods that exclude the last candidate, whose outcome in one world was wrong."""


Start = Callable[[Goal, Sequence[Requirement], Sequence[Nogood], float], Relaxation]


def refine(start: Start, goal: Goal, progress: SearchProgress, budget: Budget) -> None:
    problem, refuted = goal.problem, list[Nogood]()
    by_world = [
        [[Requirement(world, one) for one in some] for some in problem.alternatives(world.succeeds)]
        for world in goal.worlds
    ]
    alternatives = [list(chain(*parts)) for parts in product(*by_world)]

    def started(alternative: int, floor: float) -> Relaxation:
        forbidden = [_in(world, goal, problem.forbidden) for world in goal.worlds]
        nogoods = [*goal.barred, *refuted, *chain(*forbidden)]
        return start(goal, alternatives[alternative], nogoods, floor)

    searches = [started(number, progress.floor) for number in range(len(alternatives))]
    rounds = 0
    while not progress.settled and not goal.given_up and rounds < _ROUND_LIMIT:
        budget.check("searching")
        number = min(range(len(searches)), key=lambda at: searches[at].floor)
        search = searches[number]
        if (candidate := search.advance(progress.bound(goal), budget)) is not None:
            if _survives(goal, search, candidate, refuted, budget):
                progress.offer(goal, goal.point_in(goal.worlds[0], candidate)[None], budget)
            else:
                searches[number] = started(number, search.floor)
                rounds += 1
        progress.raise_floor(goal, min(search.floor for search in searches))


def _survives(
    goal: Goal, search: Relaxation, candidate: Points, refuted: list[Nogood], budget: Budget
) -> bool:
    points = [goal.point_in(world, candidate) for world in goal.worlds]
    if any(goal.problem.learn_links(point, budget) for point in points):
        return False
    if search.is_certain:
        return True
    for world, point in zip(goal.worlds, points, strict=True):
        if not goal.problem.holds(world.succeeds, point[None], budget)[0]:
            refuted += _in(world, goal, search.refutation(world, point, budget))
            return False
    return True


def _in(world: World, goal: Goal, nogoods: Sequence[Nogood]) -> list[Nogood]:
    """What nogoods on a world's point say about the candidate."""
    pinned = world.pinned
    if pinned is None:
        return list(nogoods)
    own = goal.problem.around.own[pinned]
    return [
        {feature: marked for feature, marked in nogood.items() if feature != pinned}
        for nogood in nogoods
        if pinned in nogood and nogood[pinned][own]
    ] + [nogood for nogood in nogoods if pinned not in nogood]
