"""Terms that reach no row twice need no compiling: they are a circuit as they stand."""

import numpy as np

from asp_explain.arrays import Ints, Nodes
from asp_explain.circuits import gates as circuit
from asp_explain.circuits.gates import Gates
from asp_explain.formulas.formula import ABOVE, ROW, TRUE, Formula
from asp_explain.formulas.ragged import distinct, gather
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.kernels import Kernel

_UNFOLDING_LIMIT = 500_000_000  # Nodes below all terms, with repeats.
_ROOTS_AT_ONCE = 256


def are_trees(formula: Formula, roots: Nodes, budget: Budget) -> bool:
    """Whether no root reaches a row twice, so that every gate's inputs are independent."""
    below = formula.below(roots)
    if formula.recursive.any() or ABOVE in formula.kinds[below]:
        return False
    read = formula.inputs[gather(formula.starts, below)[1]]
    if len(distinct(read)) == len(read):  # No node has two readers, as in the chain of a MAX.
        return True
    visited, stack = np.full(len(formula), -1), np.empty(len(read) + 1, dtype=np.int64)
    room, steps = _UNFOLDING_LIMIT, len(read)
    for first in range(0, len(roots), _ROOTS_AT_ONCE):
        budget.check("compiling")
        some = roots[first : first + _ROOTS_AT_ONCE]
        unfold = _unfold.sized(steps)  # The last batch is the guess for this one.
        steps = unfold(formula.starts, formula.inputs, some, first, visited, stack, room)
        if (room := room - steps) <= 0:
            return False
    return True


@Kernel
def _unfold(
    starts: Ints, inputs: Nodes, roots: Nodes, first: int, visited: Ints, stack: Nodes, room: int
) -> int:
    """How many nodes lie below all roots, or else `room`: also if one meets a node twice."""
    steps = 0
    for number in range(len(roots)):
        stack[0], size = roots[number], 1
        while size:
            size, steps = size - 1, steps + 1
            node = stack[size]
            if steps >= room or (node > TRUE and visited[node] == first + number):
                return room
            visited[node] = first + number
            for edge in range(starts[node], starts[node + 1]):
                stack[size], size = inputs[edge], size + 1
    return steps


def tree_gates(formula: Formula, roots: Nodes) -> Gates:
    """The circuit of roots that `are_trees`. Its variables are the formula's leaves."""
    below = formula.below(roots)
    inner = below[formula.kinds[below] != ROW]
    places = np.zeros(len(formula), dtype=np.int64)
    places[np.concatenate([formula.leaves, inner])] = np.arange(len(formula.leaves) + len(inner))
    starts, edges = gather(formula.starts, inner)
    kinds = np.array([-1, circuit.AND, circuit.OR, circuit.NOT], np.int8)[formula.kinds[inner]]
    inputs = places[formula.inputs[edges]]
    return Gates(len(formula.leaves), kinds, starts, inputs, places[roots], np.ones(len(roots)))
