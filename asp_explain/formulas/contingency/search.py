"""Smallest contingency sets in any lineage, by clingo: ground once, then ask for each row."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from asp_explain.arrays import Array
from asp_explain.asp.solver import CORE_GUIDED, Outcome, Solver
from asp_explain.asp.terms import Atom
from asp_explain.errors import LimitError, OutOfTime, UnsupportedError
from asp_explain.formulas.contingency.bounds import Contingencies
from asp_explain.formulas.contingency.programs import Task
from asp_explain.formulas.contingency.shortest_paths import Pivots
from asp_explain.formulas.counting.symmetry import values_by_size
from asp_explain.formulas.decision_diagram import compile_terms
from asp_explain.formulas.formula import ABOVE
from asp_explain.formulas.polynomials import TermGroup
from asp_explain.formulas.walker import TABULATED_ROWS, Walker, tabulate
from asp_explain.formulas.witnesses import Witnesses
from asp_explain.runtime.budget import Budget

# Unless the user insists on clingo, a search gives up by these counts, and so always repeats.
_CONFLICTS = 20_000
_FAILURES = 3
_FEW = 5  # Searches. To ground a lineage again for fewer pays only if they settle it.
_EFFORT = 1_000_000  # Searches times the size of the lineage.
_REACH = 20_000_000  # A set's size times that of the lineage, which each of its cores walks.

_DIAGRAM_ROWS = 5_000  # Their sets take quadratic space.
_DIAGRAM_EFFORT = 500_000


@dataclass
class Search:
    """With `insist`, every set comes from the solver, which goes on until the time is up."""

    task: Task
    insist: bool
    budget: Budget
    witnesses: Witnesses | None = None  # The minimal ones, if the lineage is monotone.

    def run(self) -> Contingencies:
        self.found = Contingencies.unknown(self.task.rows)
        with suppress(OutOfTime):
            self.budget.check("finding causes")
            try:
                self._settle()
            except UnsupportedError:
                if self.insist or self.task.restriction:
                    raise
                self._enumerate()
        found = self.found
        found.cut_short = self.budget.expired and bool((found.least < found.most).any())
        return found

    def _settle(self) -> None:
        """Diagrams suit comparisons of aggregates. Elsewhere they get what the solver leaves."""
        compares = (self.task.formula.kinds == ABOVE).any()
        if self._shortcuts and (self._by_symmetry() or (compares and self._by_diagram())):
            return
        self._solve()
        is_open = (self.found.least < self.found.most).any()
        if is_open and self._shortcuts and self.witnesses is None and not compares:
            self._by_diagram()

    @property
    def _shortcuts(self) -> bool:
        return not self.insist and not self.task.restriction

    @cached_property
    def _walker(self) -> Walker:
        return Walker(self.task.formula)

    def _by_symmetry(self) -> bool:
        """Where only the number of rows counts, any rows will do as the set."""
        found, holds = self.found, values_by_size(self.task.formula, self.task.root)
        if holds is None or self.task.costs is not None:
            return False
        size = np.inf if holds.all() else int(np.argmin(holds[::-1]))
        found.resilience, found.least[:], found.most[:] = (size, size), size - 1, size - 1
        if not holds.all():
            found.removal = found.rows[: int(size)]
            found.sets = dict.fromkeys(found.rows.tolist(), found.removal[:-1])
            found.sets.update(dict.fromkeys(found.removal.tolist(), found.removal))
        return True

    def _by_diagram(self) -> bool:
        """Settle all rows at once, if the lineage compiles."""
        found, formula, budget = self.found, self.task.formula, self.budget.share(0.5)
        if self.task.costs is not None or len(found.rows) > _DIAGRAM_ROWS:
            return False
        try:
            root = [TermGroup(np.array([self.task.root]), np.ones(1))]
            if (compiled := compile_terms(formula, root, _DIAGRAM_EFFORT, budget)) is None:
                return False
            pivots, rows = Pivots(compiled[0], budget), formula.rows[compiled[1]]
        except LimitError:
            return False
        for variable in range(len(rows)):
            self.budget.check("finding causes")
            if (deleted := pivots.contingency(variable)) is not None:
                found.offer(rows[[variable]], rows[deleted], np.array([len(deleted)]))
        found.least[:], removal = found.most, pivots.removal()
        size = np.inf if removal is None else len(removal)
        found.resilience, found.removal = (size, size), None if removal is None else rows[removal]
        return True

    def _solve(self) -> None:
        found, task, size = self.found, self.task, len(self.task.formula.inputs)
        options = CORE_GUIDED if self.insist else (*CORE_GUIDED, f"--solve-limit={_CONFLICTS}")
        if self._shortcuts:
            self._counterfactuals()
        with Solver(task.removal(self.budget), self.budget, options) as solver:
            outcome = solver.optimum(seconds=self.budget.remaining / 2)
        found.resilience, found.removal = self._read(outcome, 1)
        np.maximum(found.least, found.resilience[0] - task.cost(found.rows), out=found.least)
        if found.removal is not None and not task.restriction:
            self._harvest(found.removal)
            self._exchange(found.removal)
        is_open = found.least < found.most
        pays = size < _EFFORT // _FEW or is_open.sum() < _FEW
        if is_open.any() and (pays or not self._shortcuts):
            with Solver(task.contingency(self.budget), self.budget, options) as solver:
                self._ask_each(solver)

    def _ask_each(self, solver: Solver) -> None:
        found, size = self.found, len(self.task.formula.inputs)
        failures = asked = 0
        is_large = self._shortcuts and self.witnesses is None and len(found.rows) * size > _REACH
        reach = _REACH // size if is_large else None
        for line, row in enumerate(found.rows.tolist()):
            if found.least[line] == found.most[line]:
                continue
            if not self.insist and (failures == _FAILURES or asked * size > _EFFORT):
                return
            self.budget.check("finding causes")
            outcome = solver.optimum({Atom("cause", (row,)): True}, at_most=reach)
            if reach is not None and (outcome.impossible or outcome.lower > (reach,)):
                outcome = Outcome(lower=(reach + 1,))
            (least, most), deleted = self._read(outcome, found.least[line])
            found.least[line] = least
            asked, failures = asked + 1, failures + (least < most)
            if deleted is not None:
                found.offer(np.array([row]), deleted, np.array([most]))
                if self._shortcuts:
                    self._harvest(np.append(deleted, row))

    def _read(self, outcome: Outcome, least: float) -> tuple[tuple[float, float], Array | None]:
        if outcome.best is None:
            return (np.inf if outcome.finished else max([least, *outcome.lower]), np.inf), None
        deleted = np.array(outcome.best.values("deleted"), dtype=np.int64)
        cost = float(self.task.cost(deleted).sum())
        return (cost if outcome.optimal else max([least, *outcome.lower]), cost), deleted

    def _flips(self, deleted: Array, rows: Array) -> Array:
        """Whether the answer holds without the deleted rows, when each of `rows` is flipped."""
        leaves, known = self.task.formula.leaves, self.found.rows
        self._walker.jump(np.delete(leaves, np.searchsorted(known, deleted)))
        toggles = np.repeat(leaves[np.searchsorted(known, rows)], 2)
        return self._walker.walk(toggles, self.task.root, self.budget)[::2] > 0

    def _counterfactuals(self) -> None:
        found, nothing = self.found, np.zeros(0, dtype=np.int64)
        survives = self._flips(nothing, found.rows)
        found.least[survives] = 1
        found.offer(alone := found.rows[~survives], nothing, np.zeros(len(alone)))
        if len(alone) and self.task.costs is None:
            found.resilience, found.removal = (1, 1), alone[:1]

    def _harvest(self, removal: Array) -> None:
        """Each row that a removal needs is a cause, with the others as its contingency set."""
        needed = removal[self._flips(removal, removal)]
        self.found.offer(needed, removal, self.task.cost(removal).sum() - self.task.cost(needed))

    def _exchange(self, removal: Array) -> None:
        """A set for every row: spare one of its witnesses, and hit again what that uncovers."""
        if self.witnesses is None or len(removal) * len(self.found.rows) > 50 * _EFFORT:
            return
        holding = defaultdict(list)
        for witness in map(set, self.witnesses.lists()):
            for row in witness:
                holding[row].append(witness)
        hit, prices = set(removal.tolist()), self.task.cost(np.arange(self.found.rows[-1] + 1))
        for row, own in holding.items():
            self.budget.check("finding causes")
            spared = min(own, key=lambda one: sum(len(holding[other]) for other in one & hit))
            deleted = hit - spared | {row}
            for uncovered in (one for other in spared & hit for one in holding[other]):
                if deleted.isdisjoint(uncovered):
                    deleted.add(min(uncovered - spared, key=prices.__getitem__))
            others = np.array(sorted(deleted - {row}), dtype=np.int64)
            self.found.offer(np.array([row]), others, prices[others].sum(keepdims=True))

    def _enumerate(self) -> None:
        """For a lineage that clingo cannot state. Past a few rows, the bounds stay as they are."""
        if len(self.found.rows) <= TABULATED_ROWS:
            table = tabulate(self.task.formula, self.task.root, False, self.budget)
            self.found = Contingencies.of_table(table, self.found.rows)
