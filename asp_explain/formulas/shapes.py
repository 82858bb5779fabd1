"""Find the small subformulas that are the same but for their rows.

Shapes are compared by hashes of 62 bits, so among a hundred thousand different ones the odds of a
false match are one in a billion.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from asp_explain.arrays import Bools, Ints, Nodes
from asp_explain.formulas.formula import ROW, Formula
from asp_explain.formulas.ragged import starts_of
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.kernels import Kernel

_MODULI = 2_147_483_647, 2_147_483_629
_MULTIPLIERS = 1_583_458_089, 784_588_716
_ROOTS_AT_ONCE = 4096


@dataclass(frozen=True)
class Shapes:
    """Roots with equal `keys` have the same formula, but for their lists of leaves.

    Root r's list is `leaves[starts[r]:starts[r + 1]]`.
    """

    keys: Ints
    starts: Ints
    leaves: Nodes

    @classmethod
    def of(
        cls, formula: Formula, roots: Nodes, owners: Ints, most: int, budget: Budget
    ) -> tuple[Self, Bools]:
        """Also, for each owner of roots, whether one has over `most` edges, so all are void."""
        weights = np.unique(formula.weights, return_inverse=True)[1]
        graph = formula.kinds, formula.starts, formula.inputs, weights
        keys, sizes = np.zeros((2, len(roots)), dtype=np.int64)
        too_large = np.zeros(owners.max(initial=-1) + 1, dtype=bool)
        places, lists = np.full(len(formula), -1), [roots[:0]]
        leaves, steps = np.empty(_ROOTS_AT_ONCE * (most + 1), dtype=np.int64), len(roots)
        for first in range(0, len(roots), _ROOTS_AT_ONCE):
            budget.check("comparing terms")
            part = slice(first, first + _ROOTS_AT_ONCE)
            found = keys[part], sizes[part], leaves, too_large
            steps = _describe.sized(10 * steps)(
                graph, roots[part], owners[part], most, places, found
            )
            lists.append(leaves[: sizes[part].sum()].copy())
        return cls(keys, starts_of(sizes), np.concatenate(lists)), too_large


@Kernel
def _describe(
    graph: tuple[Ints, Ints, Nodes, Ints],
    roots: Nodes,
    owners: Ints,
    most: int,
    places: Ints,
    found: tuple[Ints, Ints, Nodes, Bools],
) -> int:
    """Number the nodes below each root breadth first, and hash its edges. Returns the steps taken.

    `places` holds those numbers, and is −1 everywhere between two roots.
    """
    (kinds, starts, inputs, weights), (keys, sizes, leaves, too_large) = graph, found
    queue, listed, steps = np.empty(most + 1, dtype=np.int64), 0, 0

    def mixed(key: int, token: int) -> int:
        high = ((key >> 31) * _MULTIPLIERS[0] + token + 1) % _MODULI[0]
        return high << 31 | ((key & (2**31 - 1)) * _MULTIPLIERS[1] + token + 1) % _MODULI[1]

    for number in range(len(roots)):
        if too_large[owners[number]]:
            continue
        queue[0], places[roots[number]] = roots[number], 0
        head, tail, edges, key = 0, 1, 0, 0
        while head < tail:
            node, head = queue[head], head + 1
            edges += starts[node + 1] - starts[node]
            if edges > most:
                too_large[owners[number]] = True
                break
            key = mixed(mixed(key, int(kinds[node])), edges)
            if kinds[node] == ROW:
                leaves[listed], listed, sizes[number] = node, listed + 1, sizes[number] + 1
            for edge in range(starts[node], starts[node + 1]):
                if places[inputs[edge]] < 0:
                    queue[tail], places[inputs[edge]], tail = inputs[edge], tail, tail + 1
                key = mixed(mixed(key, places[inputs[edge]]), weights[edge])
        keys[number], steps = key, steps + min(edges, most)
        places[queue[:tail]] = -1
    return steps
