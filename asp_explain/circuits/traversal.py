"""Going through a circuit gate by gate, without recursion."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import TypeVar

import numpy as np

from asp_explain.circuits.gates import Gates
from asp_explain.runtime.budget import Budget

T = TypeVar("T")


def listed(gates: Gates) -> Iterator[tuple[int, int, list[int]]]:
    """Each gate's node, kind and inputs. Inputs come before the gates that read them."""
    inputs = gates.inputs.tolist()
    spans = pairwise(gates.starts.tolist())
    for node, kind in enumerate(gates.kinds.tolist(), gates.variables):
        first, end = next(spans)
        yield node, kind, inputs[first:end]


def fold(
    gates: Gates,
    leaf: Callable[[int], T],
    combine: Callable[[int, int, list[T]], T],
    budget: Budget,
) -> T:
    """The root's value: `leaf(variable)`, or `combine(node, kind, the values of its inputs)`.

    Values may be large, so each is dropped after its last use.
    """
    root = int(gates.roots[0])
    uses = np.bincount(np.append(gates.inputs, root), minlength=gates.nodes).tolist()
    values: dict[int, T] = {}

    def take(node: int) -> T:
        if node < gates.variables:
            return leaf(node)
        uses[node] -= 1
        return values[node] if uses[node] else values.pop(node)

    for node, kind, inputs in listed(gates):
        if node % 256 == 0:
            budget.check("going through the circuit")
        values[node] = combine(node, kind, [take(child) for child in inputs])
    return take(root)
