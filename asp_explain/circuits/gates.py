"""Deterministic, decomposable circuits in arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from asp_explain.arrays import Ints, Nodes, Numbers

AND = 0  # Of inputs that share no variable. With no inputs, true.
OR = 1  # Of inputs that share no variable. With no inputs, false.
EITHER = 2  # An OR of inputs that are never true together.
NOT = 3
CHOICE = 4  # (test, then, otherwise); the test shares no variable with the other two.

GATES_PER_CHECK = 4096  # Between two looks at the clock, in a loop that does little for each.


@dataclass(frozen=True)
class Gates:
    """Nodes below `variables` are the variables; gate g is node `variables + g`.

    Gate g reads the nodes `inputs[starts[g]:starts[g + 1]]`, which all come before it. The
    circuit need not be smooth. Its value is the sum of `weights` over the `roots` that are true.
    """

    variables: int
    kinds: Ints
    starts: Ints
    inputs: Nodes
    roots: Nodes
    weights: Numbers

    @classmethod
    def of(cls, variables: int, gates: Sequence[tuple[int, Sequence[int]]], root: int) -> Self:
        """A Boolean circuit, from each gate's kind and inputs."""
        return cls(
            variables,
            np.array([kind for kind, _ in gates], dtype=np.int8),
            np.cumsum([0, *(len(inputs) for _, inputs in gates)], dtype=np.int64),
            np.array([node for _, inputs in gates for node in inputs], dtype=np.int64),
            np.array([root], dtype=np.int64),
            np.ones(1, dtype=np.int64),
        )

    @property
    def nodes(self) -> int:
        return self.variables + len(self.kinds)

    def under(self, kind: int, inputs: Nodes) -> Self:
        """With one more gate, which is the only root."""
        return replace(
            self,
            kinds=np.append(self.kinds, np.int8(kind)),
            starts=np.append(self.starts, len(self.inputs) + len(inputs)),
            inputs=np.append(self.inputs, inputs.astype(np.int64)),
            roots=np.array([self.nodes]),
            weights=np.ones(1, dtype=np.int64),
        )

    def negated(self) -> Self:
        """The complement of a Boolean circuit."""
        return self.under(NOT, self.roots)

    def conditioned(self, values: Mapping[int, int]) -> Self:
        """The circuit over the other variables: the fixed ones become constant gates after them."""
        free = [variable for variable in range(self.variables) if variable not in values]
        nodes = np.arange(self.nodes)
        nodes[[*free, *values]] = np.arange(self.variables)
        constants = np.array([AND if value else OR for value in values.values()], dtype=np.int8)
        return replace(
            self,
            variables=len(free),
            kinds=np.concatenate([constants, self.kinds]),
            starts=np.concatenate([np.zeros(len(values), dtype=np.int64), self.starts]),
            inputs=nodes[self.inputs],
            roots=nodes[self.roots],
        )
