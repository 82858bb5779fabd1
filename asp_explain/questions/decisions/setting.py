"""What every result says of its entity: the label, the values searched, the rules it breaks."""

from dataclasses import dataclass, field
from typing import Any

from asp_explain.errors import InputError
from asp_explain.models.knowledge.lines import RuleLine
from asp_explain.models.search.problem import SearchProblem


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


def setting_of(problem: SearchProblem) -> Setting:
    entity = problem.model.space.decode(problem.case.entity)
    searched = [_searched(problem, index) for index in range(len(entity))]
    return Setting(entity, problem.label, searched, list(map(quote, problem.around.broken)))


def _searched(problem: SearchProblem, index: int) -> Searched:
    case, feature = problem.case, problem.model.space.features[index]
    codes, cost = problem.around.searched[index], int(case.costs[index])
    if index not in case.values:
        if not len(feature.values):
            raise InputError(
                f"`{feature.name}` has no values to change to. Pass some rows as `data`, or "
                "declare them with `domain(F,V).`"
            )
        return Searched(feature.name, "data", len(codes), cost, None)
    source = "domain" if index in case.declared.domain else "step"
    return Searched(feature.name, source, len(codes), cost, list(map(feature.decode, codes)))
