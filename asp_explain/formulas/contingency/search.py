"""Smallest contingency sets in any lineage, by clingo: ground once, then ask for each row."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from asp_explain.arrays import Rows
from asp_explain.asp.solver import CORE_GUIDED, Outcome, Solver
from asp_explain.asp.terms import Atom
from asp_explain.errors import OutOfTime
from asp_explain.formulas.contingency.bounds import Contingencies
from asp_explain.formulas.contingency.exchanges import Exchanges
from asp_explain.formulas.contingency.programs import Task
from asp_explain.runtime.budget import Budget


@dataclass(frozen=True)
class Patience:
    """When a search gives up. These are counts and not times, so that its result repeats."""

    conflicts: int  # In one run of the solver.
    failures: int  # Rows whose runs end in bounds.
    effort: int  # Runs times the size of the lineage.
    few_runs: int  # Grounding a large lineage again for fewer pays only if they settle it.
    leading: int  # Where not all rows can be proved, so many of the first are enough.
    reach: int  # A set's size times that of the lineage, which each unsatisfiable core walks.


@dataclass
class ClingoSearch:
    """Improves `found` in place. Without `patience`, it goes on until the time is up."""

    task: Task
    found: Contingencies
    patience: Patience | None
    budget: Budget

    def run(self) -> None:
        """Raises `UnsupportedError` for a lineage that clingo cannot state."""
        self._find_removal()
        with suppress(OutOfTime):
            if self.found.removal is not None and not self.task.restriction:
                self._exchanges.offer_from(self.found.removal)
            if self._is_worth_asking_rows():
                program = self.task.contingency(self.budget)
                with Solver(program, self.budget, self._options) as solver:
                    self._ask_each_row(solver)

    @property
    def _options(self) -> tuple[str, ...]:
        limit = (f"--solve-limit={self.patience.conflicts}",) if self.patience else ()
        return (*CORE_GUIDED, *limit)

    @property
    def _size(self) -> int:
        return len(self.task.formula.inputs)

    @cached_property
    def _exchanges(self) -> Exchanges:
        return Exchanges(self.task, self.found, self.budget)

    def _find_removal(self) -> None:
        with Solver(self.task.removal(self.budget), self.budget, self._options) as solver:
            outcome = solver.optimum(seconds=self.budget.remaining / 2)
        (least, most), removal = self._read(outcome, 1)
        self.found.offer_removal(least, most, removal, self.task.cost(self.found.rows))

    def _is_worth_asking_rows(self) -> bool:
        open_rows, patience = int(self.found.is_open.sum()), self.patience
        if patience is None or self.task.restriction or open_rows < patience.few_runs:
            return open_rows > 0
        return self._size < patience.effort // patience.few_runs and not self._has_enough(patience)

    def _has_enough(self, patience: Patience) -> bool:
        """Whether the leading rows are proved, in a lineage with too many rows to prove all."""
        can_finish = self.found.is_open.sum() * self._size <= patience.effort
        return not can_finish and self._proved_leaders() >= patience.leading

    def _proved_leaders(self) -> int:
        """How many rows are proved to be at least as responsible as any that is still open."""
        found = self.found
        removals = found.least + self.task.cost(found.rows)
        leading = found.rows[~found.is_open & (removals <= removals[found.is_open].min())]
        if self.task.leaders is None:
            return len(leading)
        return self.task.ahead + int(self.task.leaders[leading].sum())

    def _largest_set(self) -> int | None:
        """The size past which sets are not looked for, in a large lineage that is not monotone."""
        task, patience = self.task, self.patience
        if patience is None or task.restriction or task.witnesses is not None:
            return None
        is_large = len(self.found.rows) * self._size > patience.reach
        return patience.reach // self._size if is_large else None

    def _ask_each_row(self, solver: Solver) -> None:
        found, patience, largest = self.found, self.patience, self._largest_set()
        failures = runs = 0
        for line, row in enumerate(found.rows.tolist()):
            if found.least[line] == found.most[line]:
                continue
            if patience and (failures == patience.failures or runs * self._size > patience.effort):
                return
            if patience and not self.task.restriction and self._has_enough(patience):
                return
            self.budget.check("finding causes")
            outcome = solver.optimum({Atom("cause", (row,)): True}, at_most=largest)
            if largest is not None and (outcome.impossible or outcome.lower > (largest,)):
                outcome = Outcome(lower=(largest + 1,))
            (least, most), deleted = self._read(outcome, found.least[line])
            found.least[line] = least
            runs, failures = runs + 1, failures + (least < most)
            if deleted is not None:
                found.offer(np.array([row]), deleted, np.array([most]))
                if self.task.allows_shortcuts:
                    self._exchanges.offer_needed(np.append(deleted, row))

    def _read(self, outcome: Outcome, known: float) -> tuple[tuple[float, float], Rows | None]:
        """Bounds on the optimum, given a lower one that is `known`, and the best set found."""
        least = max([known, *outcome.lower])
        if outcome.best is None:
            return (np.inf if outcome.finished else least, np.inf), None
        deleted = np.array(outcome.best.values("deleted"), dtype=np.int64)
        cost = float(self.task.cost(deleted).sum())
        return (cost if outcome.optimal else least, cost), deleted
