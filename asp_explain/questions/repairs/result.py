"""The result of `Database.repairs`."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from asp_explain.arrays import Array
from asp_explain.asp.program import Program
from asp_explain.check.audit import Audit
from asp_explain.check.repairs import audit_repairs
from asp_explain.errors import InputError, OutOfTime, notify
from asp_explain.questions.consistent_answers.methods import Modal, fates
from asp_explain.questions.repairs.conflict_report import (
    C_REPAIR,
    S_REPAIR,
    hypergraph,
    instance_of,
)
from asp_explain.questions.repairs.methods import Found, cost
from asp_explain.questions.repairs.minimal_conflicts import listed_violations
from asp_explain.questions.repairs.problem import RepairProblem, reasons
from asp_explain.questions.repairs.repaired_tables import LostGroup, lost_groups, write_tables
from asp_explain.questions.result import Call, Result
from asp_explain.relational.constraints.players import Name
from asp_explain.report.view import Ranking, Section, View, number
from asp_explain.runtime.budget import Budget
from asp_explain.scores import Scores, Status
from asp_explain.text import counted

if TYPE_CHECKING:
    import pandas as pd


class Repairs(Result):
    """Ways to make the tables consistent. With none listed, it is proved that none exists."""

    kind = "repairs"

    def __init__(self, call: Call, problem: RepairProblem, found: Found) -> None:
        self._problem, self._found = problem, found
        self._deleted = [problem.twins.expand(leaders) for leaders in found.deletions]
        self._fates: Modal | None = None
        super().__init__(call)
        self.stopped = self._status != Status.EXACT
        #: For each repair, its set of (table, row); for a cell repair, of (table, row, column).
        self.deletions = [self._named(deleted) for deleted in self._deleted]
        self._lost: list[LostGroup] = []
        if self.deletions and not problem.players.width:
            with suppress(OutOfTime):  # The repair matters more than the warning.
                self._lost = lost_groups(problem.constraints, self.deletions[0], call.budget)
        if self._lost:
            notify(str(self._lost[0]))

    @property
    def bounds(self) -> tuple[float, float]:
        """What is proved of the least cost, and the first repair's cost: its count or weight."""
        low, unit = self._found.lower, self._problem.unit
        high = cost(self._problem.conflicts, self._first)
        return float(low * unit), float(high * unit)

    @property
    def always_deleted(self) -> set[Name]:
        """What every repair deletes. It is found on first use, without listing the repairs."""
        return self._named(self._decided().always)

    @property
    def sometimes_deleted(self) -> set[Name]:
        """What at least one repair deletes."""
        return self._named(self._decided().sometimes)

    @cached_property
    def program(self) -> Program:
        """The repair program of all the conflicts."""
        return Program(self._problem.program())

    def conflicts(self) -> list[set[Name]]:
        """The conflict hypergraph: the minimal sets of rows that violate a denial or dependency."""
        sets = listed_violations(self._problem.conflicts, Budget())
        return [self._named(np.array(rows)) for rows in sets]

    def write(self, folder: str | os.PathLike[str], repair: int = 0) -> list[Path]:
        """Write the repaired tables to the folder and the deleted rows to `deleted/` in it."""
        if not 0 <= repair < len(self.deletions):
            listed = counted(len(self.deletions), "repair")
            raise InputError(f"there is no repair {repair} to write: the result has {listed}.")
        return write_tables(self._problem.constraints, self.deletions[repair], Path(folder))

    def to_frame(self) -> "pd.DataFrame":
        """A line for each repair and deleted row."""
        import pandas as pd

        lines = [(i, *name) for i, names in enumerate(self.deletions) for name in sorted(names)]
        columns = ["repair", "table", "row", *["column"] * bool(self._problem.players.width)]
        return pd.DataFrame(lines, columns=columns)

    def _find_fates(self, budget: Budget) -> Modal:
        none = np.zeros(0, dtype=np.int64)
        self._fates = fates(self._problem, budget) if self.deletions else Modal(none, none, none)
        self.stopped |= len(self._fates.undecided) > 0
        return self._fates

    def _decided(self) -> Modal:
        budget = self._call.budget
        again = replace(budget, deadline=np.inf).share(at_most=budget.time_limit or np.inf)
        found = self._fates or self._find_fates(again)
        if len(found.undecided):
            raise OutOfTime("the time ran out while comparing the repairs. Raise the time limit.")
        return found

    def _named(self, players: Array) -> set[Name]:
        return set(self._problem.players.names(players))

    @property
    def _first(self) -> Array:
        return self._deleted[0] if self._deleted else np.zeros(0, dtype=np.int64)

    @property
    def _status(self) -> Status:
        open_fates = self._fates is not None and len(self._fates.undecided)
        return Status.EXACT if self._found.complete and not open_fates else Status.BOUNDED

    @cached_property
    def _reasons(self) -> Array:
        """Each deleted player of the first repair with each constraint that keeps it out."""
        own = reasons(self._problem.conflicts, self._first)
        return np.unique(np.column_stack([own.player, own.constraint]), axis=0)

    @property
    def _by_constraint(self) -> Array:
        return np.bincount(self._reasons[:, 1], minlength=len(self._problem.constraints.stated))

    def _findings(self) -> dict[str, Any]:
        stated = zip(self._problem.constraints.stated, self._by_constraint, strict=True)
        fates = vars(self._fates).items() if self._fates else ()
        return {
            "deletions": [sorted(names) for names in self.deletions],
            "proved": self._found.proved,
            "complete": self._found.complete,
            "cost": self.bounds[1],
            "cost_low": self.bounds[0],
            "cost_error": self._problem.rounding * len(self._first),
            "constraints": [{**vars(one), "deletions": count} for one, count in stated],
            "lost_groups": [vars(group) for group in self._lost],
            "fates": {name: sorted(self._named(players)) for name, players in fates} or None,
        }

    @classmethod
    def _audit(cls, document: Mapping[str, Any], subject: Any, audit: Audit) -> None:
        audit_repairs(document, instance_of(document["arguments"], subject), audit)

    def _view(self, top: int) -> View:
        sections = [self._overview(top)]
        sections += (self._listing(index, top) for index in range(min(len(self._deleted), top)))
        if self._fates:
            sections.append(self._fate_section(self._fates, top))
        smallest = self._problem.method.smallest
        return View(
            "Repairs",
            sections if len(self._first) else sections[:1],
            [f"Warning: {group}" for group in self._lost[:1]],
            {"C-repair": C_REPAIR} if smallest else {"S-repair": S_REPAIR},
        )

    def _overview(self, top: int) -> Section:
        counts, constraints = self._by_constraint, self._problem.constraints
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        shown = order[:top].tolist()
        rows = [
            [str(i + 1), f"{counts[i]:,}", constraints.brief(constraints.stated[i])] for i in shown
        ]
        labels = [f"{index}  {text}" for index, _, text in rows]
        chart = Ranking(
            "Deletions by constraint", labels, Scores.exact(counts[shown].astype(float))
        )
        columns = ["constraint", "keeps out", "which says"]
        return Section(
            self._sentence(), columns, rows, len(order) - len(rows), [chart] * bool(rows)
        )

    def _sentence(self) -> str:
        if not self._deleted:
            return "No repair exists: every subset of the rows violates a constraint (proved)."
        if not len(self._first):
            return "The tables satisfy the constraints; nothing needs to go."
        low, high = self.bounds
        weighted = f" of weight {number(high)}" if self._call.arguments["weights"] else ""
        action = self._action(len(self._first))
        claim = f"{action[0].upper()}{action[1:]}{weighted} satisfies the constraints"
        if not self._problem.method.smallest:
            proof = "none can be spared (proved)" if self._found.proved else "some may be spared"
        elif self._found.proved:
            proof = f"no {'less' if weighted else 'fewer'} will do (proved)"
        else:
            proof = f"the time ran out, and the least lies between {number(low)} and {number(high)}"
        return f"{claim}; {proof}.{self._census()}"

    def _census(self) -> str:
        limit, count = self._call.arguments["limit"], len(self._deleted)
        if limit == 1 or not self._found.proved:
            return ""
        if not self._found.complete or count == limit:
            return (
                f" Here {'is' if count == 1 else 'are'} {counted(count, 'repair')}; more may exist."
            )
        return " It is the only repair." if count == 1 else f" There are {count:,} repairs in all."

    def _action(self, count: int) -> str:
        if self._problem.players.width:
            return f"setting {counted(count, 'cell')} to NULL"
        return f"deleting {counted(count, 'row')}"

    def _listing(self, index: int, top: int) -> Section:
        problem, deleted = self._problem, self._deleted[index]
        shown = deleted[:top]
        why = reasons(problem.conflicts, deleted)
        rows = [
            [
                label,
                str(name[1]),
                ", ".join(map(str, np.unique(why.constraint[why.player == one]) + 1)),
            ]
            for one, label, name in zip(
                shown, problem.players.labels(shown), problem.players.names(shown), strict=True
            )
        ]
        drawn = shown[:8] if index == 0 else shown[:0]
        return Section(
            f"Repair {index}: {self._action(len(deleted))}.",
            ["row", "position", "by constraint"],
            rows,
            len(deleted) - len(rows),
            hypergraph(problem.conflicts, problem.players, drawn, deleted, "removed by the repair"),
        )

    def _fate_section(self, fates: Modal, top: int) -> Section:
        optional = np.setdiff1d(fates.sometimes, fates.always)
        always = counted(len(fates.always), "cell" if self._problem.players.width else "row")
        sentence = f"Every repair removes {always}; {len(optional):,} more go in only some."
        if len(fates.undecided):
            sentence += f" The time ran out with {len(fates.undecided):,} undecided."
        shown = np.append(fates.always, optional)[:top]
        rows = [
            [label, "every repair" if index < len(fates.always) else "some repair"]
            for index, label in enumerate(self._problem.players.labels(shown))
        ]
        return Section(sentence, ["row", "goes in"], rows, len(fates.sometimes) - len(rows))
