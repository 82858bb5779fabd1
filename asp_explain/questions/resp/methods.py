"""Which method finds the greatest chance among the smallest contingencies.

Their size is a goal like any other, for `models/search/methods.py`.
"""

from contextlib import suppress

from asp_explain.errors import OutOfTime
from asp_explain.models.search.branch_and_bound import BestOfSize, improve
from asp_explain.questions.resp.chances import Chances
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined, Method


def _branch_and_bound(chances: Chances, best: BestOfSize, budget: Budget) -> BestOfSize:
    if chances.goal.problem.is_logical:
        raise Declined("clingo lists the contingencies without trying the other points")
    with suppress(OutOfTime):
        improve(chances, best, budget)
    return best


def _clingo(chances: Chances, best: BestOfSize, budget: Budget) -> BestOfSize:
    from asp_explain.models.search.clingo_search import contingencies

    if chances.goal.given_up:
        raise Declined("the effort is used up")
    budget.check("solving")
    with suppress(OutOfTime):
        for points in contingencies(chances.goal, best.size, budget):
            if points is None:
                best.ceiling = best.merit
            else:
                best.offer(points, chances.of(points, budget))
            if best.settled:
                break
    return best


METHODS: tuple[Method[Chances, BestOfSize], ...] = (
    Method("branch and bound", _branch_and_bound),
    Method("clingo", _clingo, uses_clingo=True),
)
