"""Shapley values of many answers that read the same rows, as groups compared with their total do.

One walk through an order of all their rows serves every answer. Most rows change few answers.
"""

from dataclasses import dataclass

import numpy as np

from asp_explain.arrays import Floats, Ints, Nodes
from asp_explain.formulas.counting.games import random_orders
from asp_explain.formulas.formula import Formula
from asp_explain.formulas.sampling import Samples
from asp_explain.formulas.walker import Walker
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.kernels import Kernel

_CHANGES_PER_BATCH = 2**21


def lines_of(formula: Formula, roots: Nodes, budget: Budget) -> tuple[Ints, Ints]:
    """Each root's position beside each leaf below it, by its place in `leaves`. They are sorted."""
    lists, leaves = [], formula.leaves
    marks, stack = np.full((2, len(formula)), -1)
    for root in roots.tolist():
        budget.check("sampling")
        _mark_below.sized(len(formula.inputs))(formula.starts, formula.inputs, root, marks, stack)
        lists.append(np.flatnonzero(marks[leaves] == root))
    return np.repeat(np.arange(len(roots)), list(map(len, lists))), np.concatenate(lists)


@Kernel
def _mark_below(starts: Ints, inputs: Nodes, root: int, marks: Nodes, stack: Nodes) -> None:
    stack[0], marks[root], size = root, root, 1
    while size:
        size -= 1
        node = stack[size]
        for edge in range(starts[node], starts[node + 1]):
            if marks[inputs[edge]] != root:
                stack[size], marks[inputs[edge]], size = inputs[edge], root, size + 1


@dataclass
class JointWalks:
    """Draws the marginal contribution for each line: a root's position and a leaf's place."""

    formula: Formula
    roots: Nodes  # Distinct.
    lines: tuple[Ints, Ints]
    budget: Budget

    def __post_init__(self) -> None:
        self.walker = Walker(self.formula)
        self.spreads = np.zeros((2, len(self.roots)))  # Each root's least and greatest gain.
        self._keys = self.lines[0] * len(self.formula.leaves) + self.lines[1]
        self._orders = random_orders(self.formula.rows[self.formula.leaves], self.budget.seed)

    def draw(self, missing: int) -> Samples:
        walks, changes = list[tuple[Ints, Floats]](), 0
        while len(walks) < missing and changes < _CHANGES_PER_BATCH:
            walks.append(self._walk())
            changes += len(walks[-1][0])
            if self.budget.remaining < 1:  # A walk that the time cuts short would lose the batch.
                break
        lines, gains = map(np.concatenate, zip(*walks, strict=True))
        total, squares = np.zeros((2, len(self._keys)))
        np.add.at(total, lines, gains)
        np.add.at(squares, lines, gains**2)
        return Samples(len(walks), total, np.maximum(squares - total**2 / len(walks), 0))

    def _walk(self) -> tuple[Ints, Floats]:
        """The lines that gain anything in one order, and what they gain."""
        order, leaves = next(self._orders), self.formula.leaves
        self.walker.clear()
        steps, answers, gains = self.walker.changes(leaves[order], self.roots, self.budget)
        np.minimum.at(self.spreads[0], answers, gains)
        np.maximum.at(self.spreads[1], answers, gains)
        return np.searchsorted(self._keys, answers * len(leaves) + order[steps]), gains
