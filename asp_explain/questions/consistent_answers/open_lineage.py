"""The part of a lineage that can differ from one repair to another."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from asp_explain.arrays import Bools, Ints, Nodes, Numbers, Rows
from asp_explain.formulas.formula import ABOVE, AND, OR, ROW, TRUE, Formula
from asp_explain.formulas.partitions import batch_numbers, connect, dense
from asp_explain.formulas.ragged import owners_of
from asp_explain.formulas.walker import Walker
from asp_explain.questions.repairs.consequences import RepairGoals, common_deletions
from asp_explain.questions.repairs.problem import RepairProblem
from asp_explain.relational.constraints.conflicts import Conflicts
from asp_explain.relational.constraints.general import encode, link
from asp_explain.runtime.budget import Budget


@dataclass(frozen=True)
class OpenLineage:
    """What is the same in every repair is FALSE or TRUE here, and what lay below it is gone."""

    formula: Formula  # Its leaves are representatives.
    roots: Nodes
    conflicts: Conflicts  # Those that the repairs resolve in different ways.

    @classmethod
    def of(cls, problem: RepairProblem, formula: Formula, roots: Nodes, budget: Budget) -> Self:
        deleted, conflicts = common_deletions(problem)
        rows, is_leaf = problem.equivalence.represent(formula.rows), formula.kinds == ROW
        values = _values(formula, is_leaf & ~np.isin(rows, deleted))
        varies = _varying(formula, np.isin(rows, conflicts.player), values, budget)
        constant = ~varies & (formula.kinds <= ABOVE)
        node = np.where(constant, values, np.arange(len(formula))).astype(np.int64)
        return cls(replace(formula, inputs=node[formula.inputs], rows=rows), node[roots], conflicts)

    def sole_players(self, goals: Ints) -> Rows:
        """For each goal that holds just when one player is kept, that player; else −1."""
        formula, readers = self.formula, owners_of(self.formula.starts)
        is_open = formula.inputs > TRUE
        passes_on = np.isin(formula.kinds, (AND, OR)) & ~formula.recursive
        passes_on &= np.bincount(readers, is_open, len(formula)) == 1
        same, wires = np.arange(len(formula)), is_open & passes_on[readers]
        same[readers[wires]] = formula.inputs[wires]
        nodes = self.roots[goals]
        while not np.array_equal(nodes, same[nodes]):
            nodes = same[nodes]
        return np.where(formula.kinds[nodes] == ROW, formula.rows[nodes], -1)

    def components(self, goals: Ints) -> tuple[Ints, Ints]:
        """Labels for the goals and the entries of the conflicts. Unlike labels are independent."""
        leaves, parts = link(self.formula, self.roots[goals])
        # A goal touches its part of the formula, as do the players of that part's leaves.
        players = np.append(self.formula.rows[leaves], self.conflicts.player)
        items = np.append(np.arange(len(goals)), len(goals) + dense(players))
        labels = connect(items, np.append(parts, len(self.formula) + dense(self.conflicts.group)))
        return labels[: len(goals)], labels[len(parts) :]

    def batches(self, goals: Ints, size: int, budget: Budget) -> Iterator[RepairGoals]:
        """The goals in batches, each with the conflicts that its goals read."""
        of_goals, of_entries = self.components(goals)
        read = np.isin(of_entries, of_goals)
        batch = batch_numbers(np.append(of_goals, of_entries[read]), size)
        parts = self.conflicts[read].split(batch[len(goals) :])
        order = np.argsort(batch[: len(goals)], kind="stable")
        cuts = np.flatnonzero(np.diff(batch[order], prepend=-1))
        for part, asked in zip(parts, np.split(goals[order], cuts)[1:], strict=True):
            lineage, nodes = encode(self.formula, self.roots[asked], budget)
            yield RepairGoals(part, np.column_stack([asked, nodes]).tolist(), lineage)


def _values(formula: Formula, present: Bools) -> Numbers:
    """Each node's value with just these leaves."""
    reads_only_leaves = (formula.kinds[formula.inputs[formula.inputs > TRUE]] == ROW).all()
    if reads_only_leaves and np.isin(formula.kinds, (ROW, AND, OR)).all():
        # The lineage of plain joins takes one step, and need not wait for the walker's kernel.
        present = present | (np.arange(len(formula)) == TRUE)
        true = np.bincount(owners_of(formula.starts), present[formula.inputs], len(formula))
        needed = np.where(formula.kinds == AND, np.diff(formula.starts), 1)
        return np.asarray(present | (true >= needed), dtype=float)
    return Walker(formula, present=np.flatnonzero(present)).values


def _varying(formula: Formula, open_leaves: Bools, values: Numbers, budget: Budget) -> Bools:
    """The nodes that the open leaves may change. One constant input can decide a gate."""
    readers, inputs = owners_of(formula.starts), formula.inputs
    kinds = formula.kinds[readers]
    decisive = np.where(values[inputs] == 0, kinds == AND, kinds == OR)
    decisive &= ~formula.recursive[readers]  # On a cycle, the input may rest on the gate itself.
    varies = open_leaves
    while True:
        budget.check("finding the answers that conflicts touch")
        touched = np.bincount(readers, varies[inputs], len(formula)) > 0
        decided = np.bincount(readers, decisive & ~varies[inputs], len(formula)) > 0
        before, varies = varies, open_leaves | (touched & ~decided)
        if np.array_equal(before, varies):
            return varies
