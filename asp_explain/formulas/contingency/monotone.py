"""Contingency sets of one monotone lineage: its trees by min-sum, its core by that or clingo."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from asp_explain.arrays import Array
from asp_explain.errors import OutOfTime
from asp_explain.formulas.contingency.bounds import Contingencies
from asp_explain.formulas.contingency.min_sum import Core, Forest
from asp_explain.formulas.contingency.programs import Task
from asp_explain.formulas.contingency.search import Search
from asp_explain.formulas.decomposition import plan_elimination
from asp_explain.formulas.dnf import to_formula
from asp_explain.formulas.ragged import distinct
from asp_explain.formulas.read_once import factor
from asp_explain.formulas.witnesses import Witnesses
from asp_explain.runtime.budget import Budget


class Monotone:
    """Knows the sizes, and traces a set back when asked: all of them would take quadratic space."""

    def __init__(self, witnesses: Witnesses, budget: Budget) -> None:
        factored = factor(witnesses.minimal())
        self._rows = distinct(witnesses.rows)
        self._forest = forest = Forest(factored)
        self._core: Core | None = None
        self._kept: dict[int, list[int]] = {}
        self._tops = tops = Contingencies.unknown(distinct(factored.core.rows))
        if factored.read_once[0]:
            size = forest.costs[tops.rows].min(initial=np.inf)
            tops.most[:], tops.resilience = 0, (size, size)
            tops.sets, tops.removal = dict.fromkeys(tops.rows.tolist(), tops.rows), tops.rows
        elif not budget.expired and (plan := plan_elimination(factored.core)):
            self._core = Core(plan, forest.costs)
            with suppress(OutOfTime):
                size, best = self._core.solve(budget)
                tops.least[:] = tops.most[:] = [best[node][0] for node in tops.rows.tolist()]
                tops.resilience = size, size
                self._kept = {node: kept for node, (_, kept) in best.items()}
            tops.cut_short = not self._kept
        else:
            self._search(factored.core, budget)

    def _search(self, core: Witnesses, budget: Budget) -> None:
        """Without the nodes that are in every witness, the resilience bounds every other's set."""
        (common, rest), costs, tops = core.without_common(), self._forest.costs, self._tops
        formula, [root] = to_formula(rest)
        found = Search(Task(formula, int(root), costs), False, budget, rest).run()
        lines = np.searchsorted(tops.rows, found.rows)
        tops.least[lines], tops.most[lines] = found.least, found.most
        self._tops = tops = replace(found, rows=tops.rows, least=tops.least, most=tops.most)
        tops.offer(common, common[:0], np.zeros(len(common)))
        for node in common:
            tops.removal = np.array([node]) if costs[node] < tops.resilience[1] else tops.removal
            tops.resilience = (
                min(costs[node], tops.resilience[0]),
                min(costs[node], tops.resilience[1]),
            )

    @property
    def bounds(self) -> Contingencies:
        """Without the sets. A row in no minimal witness is no cause."""
        tops, sizes = self._tops, np.full((2, len(self._rows)), np.inf)
        lines = np.searchsorted(self._rows, self._forest.factored.rows)
        for bound, known in zip(sizes, (tops.least, tops.most), strict=True):
            bound[lines] = self._forest.contingency_sizes(tops.rows, known)
        return replace(tops, rows=self._rows, least=sizes[0], most=sizes[1], sets={}, removal=None)

    def contingency(self, row: int, budget: Budget) -> Array | None:
        rows = self._forest.factored.rows
        if (leaf := int(np.searchsorted(rows, row))) == len(rows) or rows[leaf] != row:
            return None
        top, rivals = self._forest.climb(leaf)
        if self._core and top in self._kept:
            others = self._core.hitting_set(budget, top, self._kept[top])
        elif top in self._tops.sets:
            others = [node for node in self._tops.sets[top].tolist() if node != top]
        else:
            return None
        return self._forest.deletions(rivals + others)

    def removal(self, budget: Budget) -> Array | None:
        if self._tops.resilience[1] == np.inf:
            return None
        nodes = self._core.hitting_set(budget) if self._core else self._tops.removal
        return None if nodes is None else self._forest.deletions(nodes)
