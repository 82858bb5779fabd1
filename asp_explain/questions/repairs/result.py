"""The result of `Database.repairs`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from asp_explain.arrays import Rows
from asp_explain.asp.program import Program
from asp_explain.check.audit import Audit
from asp_explain.check.repairs import audit_repairs
from asp_explain.errors import InputError, OutOfTime
from asp_explain.questions.repairs.consequences import Consequences, fates
from asp_explain.questions.repairs.export import exported_program
from asp_explain.questions.repairs.findings import RepairFindings
from asp_explain.questions.repairs.instance import instance_of
from asp_explain.questions.repairs.minimal_conflicts import (
    listed_violations,
    minimal_among,
    orphans,
)
from asp_explain.questions.repairs.repaired_tables import write_tables
from asp_explain.questions.repairs.rule_conflicts import rule_conflicts
from asp_explain.questions.repairs.view import repairs_view
from asp_explain.questions.result import Call, Result
from asp_explain.relational.constraints.players import Name
from asp_explain.relational.disjunctive.atoms import not_covered
from asp_explain.relational.disjunctive.repairs import repair_rules
from asp_explain.report.view import View
from asp_explain.runtime.budget import Budget
from asp_explain.scores import Status
from asp_explain.text import counted

if TYPE_CHECKING:
    import pandas as pd


class Repairs(Result):
    """Ways to make the tables consistent. With none listed, it is proved that none exists."""

    kind = "repairs"

    def __init__(self, call: Call, findings: RepairFindings) -> None:
        self._repairs, self._problem = findings, findings.problem
        self._fates: Consequences | None = None
        super().__init__(call)
        self.stopped = self._status != Status.EXACT
        #: For each repair, its set of (table, row); for a cell repair, of (table, row, column).
        self.deletions = findings.deletions

    @property
    def bounds(self) -> tuple[float, float]:
        """What is proved of the least cost, and the first repair's cost: its count or weight."""
        return self._repairs.bounds

    @property
    def always_deleted(self) -> set[Name]:
        """What every repair deletes. It is found on first use, without listing the repairs."""
        return self._named(self._decided_fates().always)

    @property
    def sometimes_deleted(self) -> set[Name]:
        """What at least one repair deletes."""
        return self._named(self._decided_fates().sometimes)

    @cached_property
    def program(self) -> Program:
        """The repair program of all the conflicts."""
        if self.deletions:
            self._problem.require_exact_ties(self._repairs.first, self._fresh_budget())
        return self._call.with_constants(exported_program(self._problem))

    @cached_property
    def rules(self) -> str:
        """The repair program over the user's own predicates, without data."""
        question = self._problem.question
        if question.cells or question.knowledge:
            raise not_covered("cells or knowledge")
        return repair_rules(question.constraints, question.exogenous, question.weights or {})

    def conflicts(self) -> list[set[Name]]:
        """The conflict hypergraph: the minimal sets of rows that violate a constraint."""
        budget, conflicts = self._fresh_budget(), self._problem.conflicts
        sets = listed_violations(conflicts, budget)
        more = rule_conflicts(self._problem.question.constraints, budget) | orphans(conflicts)
        if more:
            sets = minimal_among({*sets, *more})
        return [self._named(np.array(rows, dtype=np.int64)) for rows in sets]

    def write(self, folder: str | os.PathLike[str], repair: int = 0) -> list[Path]:
        """Write the repaired tables to the folder and the deleted rows to `deleted/` in it."""
        if not 0 <= repair < len(self.deletions):
            listed = counted(len(self.deletions), "repair")
            raise InputError(f"there is no repair {repair} to write: the result has {listed}.")
        constraints = self._problem.question.constraints
        return write_tables(constraints, self.deletions[repair], Path(folder))

    def to_frame(self) -> "pd.DataFrame":
        """A line for each repair and deleted row."""
        import pandas as pd

        lines = [(i, *name) for i, names in enumerate(self.deletions) for name in sorted(names)]
        columns = ["repair", "table", "row"]
        if self._problem.question.cells:
            columns.append("column")
        return pd.DataFrame(lines, columns=columns)

    def _find_fates(self, budget: Budget) -> Consequences:
        if self.deletions:
            self._problem.require_exact_ties(self._repairs.first, budget)
            self._fates = fates(self._problem, budget)
        else:
            self._fates = Consequences.unknown(np.zeros(0, dtype=np.int64))
        self.stopped |= not self._fates.settled
        return self._fates

    def _decided_fates(self) -> Consequences:
        found = self._fates or self._find_fates(self._fresh_budget())
        if not found.settled:
            raise OutOfTime("the time ran out while comparing the repairs. Raise the time limit.")
        return found

    def _fresh_budget(self) -> Budget:
        """What is found on first use gets the call's time limit once more."""
        budget = self._call.budget
        return replace(budget, deadline=np.inf).share(at_most=budget.time_limit or np.inf)

    def _named(self, players: Rows) -> set[Name]:
        return set(self._problem.players.names(players))

    @property
    def _status(self) -> Status:
        fates_settled = self._fates is None or self._fates.settled
        return Status.EXACT if self._repairs.found.complete and fates_settled else Status.BOUNDED

    @property
    def _methods(self) -> Sequence[str]:
        return self._repairs.found.methods or ("sql",)

    def _findings(self) -> dict[str, Any]:
        repairs = self._repairs
        stated = zip(self._problem.question.constraints.stated, repairs.by_constraint, strict=True)
        fates = vars(self._fates).items() if self._fates else ()
        return {
            "deletions": [sorted(names) for names in self.deletions],
            "proved": repairs.found.proved,
            "complete": repairs.found.complete,
            "cost": self.bounds[1],
            "cost_low": self.bounds[0],
            "cost_error": self._problem.weights.rounding * len(repairs.first),
            "constraints": [{**vars(one), "deletions": count} for one, count in stated],
            "lost_groups": [vars(group) for group in repairs.lost],
            "doubts": [vars(doubt) for doubt in repairs.doubts],
            "fates": {name: sorted(self._named(players)) for name, players in fates} or None,
        }

    @classmethod
    def _audit(cls, document: Mapping[str, Any], subject: Any, audit: Audit) -> None:
        audit_repairs(document, instance_of(document["arguments"], subject), audit)

    def _view(self, top: int) -> View:
        return repairs_view(self._repairs, self._fates, top)
