"""The lines of the knowledge that leave an entity without any counterfactual."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from asp_explain.errors import OutOfTime
from asp_explain.models.knowledge.lines import RuleLine
from asp_explain.models.search.goals import Goal
from asp_explain.models.search.methods import search
from asp_explain.models.search.neighbourhood import Neighbourhood
from asp_explain.models.search.problem import SearchProblem
from asp_explain.questions.decisions.setting import Quote, quote
from asp_explain.runtime.budget import Budget

_PATIENCE = 1  # Nominal seconds to prove that one line is not needed.


@dataclass(frozen=True)
class Blocking:
    quotes: list[Quote]

    @property
    def worth(self) -> tuple[float, ...]:
        return (-len(self.quotes),)


def all_lines(lines: Sequence[RuleLine]) -> Blocking:
    denials = [line for line in lines if line.statement.is_denial]
    return Blocking(list(map(quote, denials or lines)))


def find_blocking(problem: SearchProblem, budget: Budget) -> Blocking:
    """All lines are proved to block. One is left out once the rest are proved to do so too."""
    lines = problem.case.knowledge.lines
    helpers = [line for line in lines if not line.statement.is_denial]
    needed = [line for line in lines if line.statement.is_denial]
    with suppress(OutOfTime):
        if _rule_out(problem, [], budget):
            return Blocking([])
        for line in needed.copy():
            fewer = [other for other in needed if other is not line]
            if (fewer or helpers) and _rule_out(problem, helpers + fewer, budget):
                needed = fewer
    return Blocking(list(map(quote, needed or helpers)))


def _rule_out(problem: SearchProblem, lines: Sequence[RuleLine], budget: Budget) -> bool:
    budget.check("looking for the blocking lines")
    around = Neighbourhood.reduced(problem.case.only(lines), problem.model, None, budget)
    with problem.within(around) as relaxed:
        goal = Goal(relaxed, around.prices(problem.case.costs)).unpriced()
        progress = search(goal.within(_PATIENCE), budget)
    return progress.settled and progress.point is None
