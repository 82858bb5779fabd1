"""Answering `Database.violations`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from asp_explain.errors import OutOfTime, notify
from asp_explain.questions.violations.methods import METHODS, Offenders
from asp_explain.questions.violations.question import ViolationsQuestion
from asp_explain.relational.constraints.doubts import Doubt, doubts
from asp_explain.relational.constraints.kinds import Constraints, Stated
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import distinct_names, solve


@dataclass(frozen=True)
class ViolationFindings:
    constraints: Constraints
    offenders: Sequence[Offenders]  # For each constraint; unsettled if the time ran out.
    doubts: Sequence[Doubt]
    methods: tuple[str, ...]


def ask_violations(question: ViolationsQuestion, budget: Budget) -> ViolationFindings:
    constraints = question.constraints
    constraints.load(budget)
    each = [constraints.only(stated) for stated in constraints.stated]
    solutions = [solve(METHODS, one, Offenders(), budget) for one in each]
    found = {one: own.known for one, own in zip(constraints.stated, solutions, strict=True)}
    passed = [one for one, own in found.items() if own.settled and not own.violated]
    found.update(_violated_together(constraints.only(*passed), budget))
    offenders = list(found.values())
    if not any(one.settled for one in offenders):
        budget.check("finding the violations")
    doubted: list[Doubt] = []
    with suppress(OutOfTime):  # The counts matter more than the warning.
        for constraint, own in zip(each, offenders, strict=True):
            doubted += doubts(constraint, own.rows, budget)
    if doubted:
        notify(str(doubted[0]))
    methods = distinct_names(*(solution.methods for solution in solutions))
    return ViolationFindings(constraints, offenders, doubted, methods)


def _violated_together(
    constraints: Constraints, budget: Budget
) -> Iterator[tuple[Stated, Offenders]]:
    """Choices may satisfy each of some denials, but not all. Each of a minimal such set counts."""

    def offenders_of(chosen: Sequence[Stated]) -> Offenders:
        return solve(METHODS, constraints.only(*chosen), Offenders(), budget).known

    remaining = [Stated.of(rule) for rule in constraints.embedded if not rule.head]
    while len(remaining) > 1:
        at_fault, found = remaining, offenders_of(remaining)
        if found.settled and not found.violated:
            return
        for spared in remaining:
            others = [one for one in at_fault if one != spared]
            if len(others) > 1 and (without := offenders_of(others)).violated:
                at_fault, found = others, without
        yield from ((one, found) for one in at_fault)
        remaining = [one for one in remaining if one not in at_fault]
