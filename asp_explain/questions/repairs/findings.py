"""Answering `Database.repairs`: the repairs, and the warnings that go with them."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from asp_explain.arrays import Ints, Rows
from asp_explain.errors import OutOfTime, notify
from asp_explain.formulas.partitions import dense
from asp_explain.questions.repairs.found import Found
from asp_explain.questions.repairs.lost_groups import LostGroup, lost_groups
from asp_explain.questions.repairs.problem import RepairProblem, pose, reasons
from asp_explain.questions.repairs.question import RepairQuestion
from asp_explain.relational.constraints.doubts import Doubt, doubts
from asp_explain.relational.constraints.players import Name
from asp_explain.runtime.budget import Budget


@dataclass(frozen=True)
class RepairFindings:
    problem: RepairProblem
    found: Found
    deletions: list[set[Name]]
    lost: list[LostGroup]  # By the first repair.
    doubts: list[Doubt]
    generated: list[str]  # The warnings on generated columns.

    @property
    def warnings(self) -> list[str]:
        return [str(one) for one in (*self.lost[:1], *self.doubts[:1], *self.generated)]

    @property
    def first(self) -> Rows:
        """What the first repair deletes."""
        return self.found.deletions[0] if self.found.deletions else np.zeros(0, dtype=np.int64)

    @property
    def bounds(self) -> tuple[float, float]:
        problem = self.problem
        cost = problem.weights.total(np.isin(problem.equivalence.players, self.first))
        if self.found.proved and problem.smallest:
            return cost, cost
        return min(cost, problem.weights.at_least(self.found.lower)), cost

    @cached_property
    def by_constraint(self) -> Ints:
        """How many of the first repair's deletions each constraint keeps out."""
        why = reasons(self.problem.conflicts, self.first)
        once = np.unique(dense(why.player, why.constraint), return_index=True)[1]
        stated = self.problem.question.constraints.stated
        return np.bincount(why.constraint[once], minlength=len(stated))


def ask_repairs(question: RepairQuestion, budget: Budget) -> RepairFindings:
    problem = pose(question, budget)
    found = problem.solve(budget)
    deletions = [set(problem.players.names(deleted)) for deleted in found.deletions]
    lost, doubted, generated = list[LostGroup](), list[Doubt](), list[str]()
    with suppress(OutOfTime):  # The repair matters more than the warnings.
        if question.cells:
            changed = {name[0] for names in deletions for name in names}
            generated = question.generated_warnings(changed, budget)
        elif deletions:
            lost = lost_groups(question.constraints, deletions[0], budget)
        in_classes = problem.conflicts.player[problem.conflicts.side >= 0]
        doubted = doubts(question.constraints, problem.players.by_table(in_classes), budget)
    findings = RepairFindings(problem, found, deletions, lost, doubted, generated)
    for warning in findings.warnings:
        notify(warning)
    return findings
