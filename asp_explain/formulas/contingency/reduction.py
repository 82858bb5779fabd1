"""Reduce a monotone lineage to its core, and expand the core's contingency sets to rows again.

Each read-once tree becomes one variable, whose deletion costs as many rows as make it false.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from asp_explain.arrays import Nodes, Rows
from asp_explain.formulas.contingency.bounds import Contingencies
from asp_explain.formulas.contingency.min_sum import Forest
from asp_explain.formulas.contingency.programs import Task
from asp_explain.formulas.dnf import to_formula
from asp_explain.formulas.ragged import distinct
from asp_explain.formulas.read_once import factor
from asp_explain.formulas.witnesses import Witnesses
from asp_explain.runtime.budget import Budget


@dataclass(frozen=True)
class Reduction:
    """The trees that are in every witness are `common`, and no part of the `core`.

    Without them, the core's resilience bounds the size of every other tree's contingency set.
    """

    rows: Rows
    forest: Forest
    common: Nodes
    core: Task

    @classmethod
    def of(cls, witnesses: Witnesses) -> Self:
        factored = factor(witnesses.minimal())
        forest, (common, rest) = Forest(factored), factored.core.without_common()
        formula, [root] = to_formula(rest)
        leaders = forest.leading_rows()
        ahead = int(leaders[common[forest.costs[common] == 1]].sum())
        core = Task(formula, int(root), forest.costs, witnesses=rest, leaders=leaders, ahead=ahead)
        return cls(distinct(witnesses.rows), forest, common, core)

    def expand(self, core: Contingencies) -> Contingencies:
        """A row that is in no minimal witness is no cause."""
        forest, trees = self.forest, np.append(core.rows, self.common)
        lines = np.searchsorted(self.rows, forest.factored.rows)
        least, most = np.full((2, len(self.rows)), np.inf)
        for bound, known in (least, core.least), (most, core.most):
            sizes = np.append(known, np.zeros(len(self.common)))
            bound[lines] = forest.contingency_sizes(trees, sizes)
        cheapest = float(forest.costs[self.common].min(initial=np.inf))
        resilience = min(cheapest, core.resilience[0]), min(cheapest, core.resilience[1])
        return _Expanded(
            self.rows, least, most, {}, resilience, forest=forest, common=self.common, core=core
        )


@dataclass
class _Expanded(Contingencies):
    """Traces a set back when asked: all of them would take quadratic space."""

    forest: Forest = field(kw_only=True)
    common: Nodes = field(kw_only=True)
    core: Contingencies = field(kw_only=True)

    @property
    def steps_per_set(self) -> int:
        return self.core.steps_per_set + 100 * len(self.rows)

    def best_set(self, row: int, budget: Budget) -> Rows | None:
        rows = self.forest.factored.rows
        leaf = int(np.searchsorted(rows, row))
        if leaf == len(rows) or rows[leaf] != row:
            return None
        tree, siblings = self.forest.path_up(leaf)
        others = self.common[:0] if tree in self.common else self.core.best_set(tree, budget)
        return None if others is None else self.forest.deletions([*siblings, *others.tolist()])

    def best_removal(self, budget: Budget) -> Rows | None:
        cheapest = self.common[self.forest.costs[self.common] == self.resilience[1]][:1]
        trees = cheapest if len(cheapest) else self.core.best_removal(budget)
        return None if trees is None else self.forest.deletions(trees.tolist())
