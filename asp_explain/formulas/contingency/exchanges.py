"""Contingency sets that need no solver: the empty one, and those near a set that is known."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from asp_explain.arrays import Bools, Rows
from asp_explain.formulas.contingency.bounds import Contingencies
from asp_explain.formulas.contingency.programs import Task
from asp_explain.formulas.walker import Walker
from asp_explain.formulas.witnesses import Witnesses
from asp_explain.runtime.budget import Budget

_ENTRY_LIMIT = 50_000_000  # In the sets of all rows together.


@dataclass
class Exchanges:
    """Improves `found` in place."""

    task: Task
    found: Contingencies
    budget: Budget

    def offer_counterfactuals(self) -> None:
        """Delete each row alone. Either that removes the answer, or the row needs others."""
        found, nothing = self.found, self.found.rows[:0]
        survives = self._holds_after_flips(nothing, found.rows)
        if not self._walker.values[self.task.root]:  # The answer needs deletions to appear at all.
            found.least[:] = np.maximum(found.least, 1)
            found.resilience, found.removal = (0, 0), nothing
            return
        found.least[survives] = np.maximum(found.least[survives], 1)
        counterfactual = found.rows[~survives]
        found.offer(counterfactual, nothing, np.zeros(len(counterfactual)))
        if len(counterfactual) and self.task.costs is None:
            found.resilience, found.removal = (1, 1), counterfactual[:1]

    def offer_from(self, removal: Rows) -> None:
        """The sets that a removal of the answer leads to."""
        self.offer_needed(removal)
        if self.task.witnesses and len(removal) * len(self.found.rows) <= _ENTRY_LIMIT:
            self._offer_exchanged(removal, self.task.witnesses)

    def offer_needed(self, removal: Rows) -> None:
        """Each row that a removal needs is a cause, with the others as its contingency set."""
        needed = removal[self._holds_after_flips(removal, removal)]
        self.found.offer(needed, removal, self.task.cost(removal).sum() - self.task.cost(needed))

    def _offer_exchanged(self, removal: Rows, witnesses: Witnesses) -> None:
        """A set for every row: spare one of its witnesses, and hit again what that uncovers."""
        holding = defaultdict(list)
        for witness in map(set, witnesses.lists()):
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

    @cached_property
    def _walker(self) -> Walker:
        return Walker(self.task.formula)

    def _holds_after_flips(self, deleted: Rows, rows: Rows) -> Bools:
        """Whether the answer holds without the deleted rows, when each of `rows` is flipped."""
        leaves, known = self.task.formula.leaves, self.found.rows
        self._walker.jump(np.delete(leaves, np.searchsorted(known, deleted)))
        there_and_back = np.repeat(leaves[np.searchsorted(known, rows)], 2)
        return self._walker.walk(there_and_back, self.task.root, self.budget)[::2] > 0
