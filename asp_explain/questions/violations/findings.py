"""Answering `Database.violations`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from asp_explain.errors import OutOfTime, notify
from asp_explain.questions.violations.methods import METHODS, Offenders
from asp_explain.questions.violations.question import ViolationsQuestion
from asp_explain.relational.constraints.doubts import Doubt, doubts
from asp_explain.relational.constraints.kinds import Constraints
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
    offenders = [solution.known for solution in solutions]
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
