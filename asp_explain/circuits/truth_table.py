"""The ordered decision diagram of a function of few variables, from all its values.

This costs 2^n whatever the function. Joining diagrams can cost far more than its result suggests.
"""

from collections.abc import Callable

import numpy as np

from asp_explain.arrays import Ints
from asp_explain.circuits.diagrams import choice_gates
from asp_explain.circuits.gates import Gates
from asp_explain.runtime.budget import Budget

TABLE_VARIABLES = 26
_BLOCK_VARIABLES = 11  # So many vary within one block of rows, which then stays in the cache.


def tabulate(function: Callable[[Ints], Ints], variables: int, budget: Budget) -> Gates:
    """The circuit of a function from the rows of a 0/1 matrix to 0 or 1."""
    # Once the variables from `variable` on are dealt with, `table` says for each value of the
    # others which of `nodes` remains.
    table, nodes = _values(function, variables, budget), variables + np.arange(2)
    choices = [np.zeros((0, 3), dtype=np.int64)]
    for variable in reversed(range(variables)):
        budget.check("compiling")
        pairs, table = _distinct(table[1::2] * len(nodes) + table[::2], len(nodes) ** 2)
        then, otherwise = (nodes[side] for side in np.divmod(pairs, len(nodes)))
        matters = then != otherwise
        first = variables + 2 + sum(map(len, choices))
        nodes = np.where(matters, first + np.cumsum(matters) - 1, then)
        choices.append(np.column_stack([np.full_like(then, variable), then, otherwise])[matters])
    return choice_gates(variables, np.concatenate(choices), nodes[table])


def _values(function: Callable[[Ints], Ints], variables: int, budget: Budget) -> Ints:
    """Row r is for the binary digits of r, the highest of which is variable 0."""
    shifts = np.arange(variables)[::-1]
    table = np.zeros(2**variables, dtype=np.uint8)
    blocks = table.reshape(-1, 2 ** min(variables, _BLOCK_VARIABLES))
    within = (np.arange(blocks.shape[1])[:, None] >> shifts & 1).astype(np.int8)
    for index, block in enumerate(blocks):
        budget.check("compiling")
        block[:] = function(within | (index * len(block) >> shifts & 1).astype(np.int8))
    return table


def _distinct(keys: Ints, bound: int) -> tuple[Ints, Ints]:
    """The distinct keys, all below `bound`, and each key's position among them."""
    if bound > len(keys):
        return np.unique(keys, return_inverse=True)
    present = np.zeros(bound, dtype=bool)
    present[keys] = True
    return np.flatnonzero(present), (np.cumsum(present) - 1)[keys]
