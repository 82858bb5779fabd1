"""What every result says of its entity: the label, the values searched, the rules it breaks."""

from dataclasses import dataclass, field
from typing import Any

from asp_explain.arrays import Array
from asp_explain.errors import InputError, OutOfTime
from asp_explain.models.distributions import Distribution
from asp_explain.models.knowledge.lines import RuleLine
from asp_explain.models.knowledge.rules import Case
from asp_explain.models.search.problem import Intervention, SearchProblem
from asp_explain.runtime.budget import Budget


@dataclass(frozen=True)
class Quote:
    place: str
    rule: str


@dataclass(frozen=True)
class Searched:
    """One feature's values. They are listed only if they are not simply the data's."""

    feature: str
    source: str  # "data", "domain" or "step".
    count: int
    cost: int
    values: list[Any] | None


@dataclass(frozen=True)
class Setting:
    entity: dict[str, Any]
    label: Any = None  # None, like the rest, if the time ran out first.
    searched: list[Searched] = field(default_factory=list)
    broken: list[Quote] = field(default_factory=list)


def quote(line: RuleLine) -> Quote:
    return Quote(line.place, line.written)


def prepare(
    question: Intervention, entity: Array, budget: Budget, distribution: Distribution | None = None
) -> tuple[Setting, SearchProblem | None]:
    values = question.subject.model.space.decode(entity)
    try:
        budget.check("preparing the search")
        case = question.subject.knowledge.about(entity, budget)
        [broken] = case.broken(entity[None], budget) if case.parts else [[]]
        problem = SearchProblem.reduced(question, case, budget, distribution)
    except OutOfTime:
        return Setting(values), None
    searched = [_searched(case, index) for index in range(len(entity))]
    return Setting(values, problem.label, searched, list(map(quote, broken))), problem


def _searched(case: Case, index: int) -> Searched:
    feature, cost = case.knowledge.vocabulary.space.features[index], int(case.costs[index])
    codes = case.offered(index)
    if index not in case.values:
        if not len(feature.values):
            raise InputError(
                f"`{feature.name}` has no values to change to. Pass some rows as `data`, or "
                "declare them with `domain(F,V).`"
            )
        return Searched(feature.name, "data", len(codes), cost, None)
    source = "domain" if index in case.declared.domain else "step"
    return Searched(feature.name, source, len(codes), cost, list(map(feature.decode, codes)))
