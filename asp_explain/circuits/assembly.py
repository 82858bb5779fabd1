"""Putting a circuit together, each gate after its inputs."""

from collections.abc import Sequence

import numpy as np

from asp_explain.arrays import Bools, Nodes
from asp_explain.circuits.gates import GATES_PER_CHECK, NOT, Gates
from asp_explain.runtime.budget import Budget


class Assembly:
    """Gates so far. Those that the root turns out not to reach are left out at the end."""

    def __init__(self, variables: int, budget: Budget) -> None:
        self._variables = variables
        self._budget = budget
        self._kinds: list[int] = []
        self._starts = [0]
        self._inputs: list[int] = []

    def add(self, kind: int, inputs: Sequence[int]) -> int:
        """The node of a new gate; an AND or an OR of one input is just that input."""
        if len(inputs) == 1 and kind != NOT:
            return inputs[0]
        if len(self._kinds) % GATES_PER_CHECK == 0:
            self._budget.check("building the circuit")
        self._kinds.append(kind)
        self._inputs += inputs
        self._starts.append(len(self._inputs))
        return self._variables + len(self._kinds) - 1

    def finish(self, root: int) -> tuple[Gates, Nodes]:
        """The circuit, and for each of its nodes the number that `add` gave it."""
        reached = self._reached(root)
        kept, sizes = reached[self._variables :], np.diff(self._starts)
        nodes = np.cumsum(reached) - 1
        gates = Gates(
            self._variables,
            np.array(self._kinds, dtype=np.int8)[kept],
            np.concatenate([[0], np.cumsum(sizes[kept])]),
            nodes[np.array(self._inputs, dtype=np.int64)[np.repeat(kept, sizes)]],
            nodes[[root]],
            np.ones(1, dtype=np.int64),
        )
        return gates, np.flatnonzero(reached)

    def _reached(self, root: int) -> Bools:
        reached = [True] * self._variables + [False] * len(self._kinds)
        reached[root] = True
        for gate in reversed(range(len(self._kinds))):
            if gate % GATES_PER_CHECK == 0:
                self._budget.check("building the circuit")
            if reached[self._variables + gate]:
                for child in self._inputs[self._starts[gate] : self._starts[gate + 1]]:
                    reached[child] = True
        return np.array(reached)
