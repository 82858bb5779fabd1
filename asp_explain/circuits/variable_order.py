"""Variable orders that keep decision diagrams small."""

import heapq
from collections import defaultdict
from itertools import count

import numpy as np

from asp_explain.circuits.gates import NOT, Gates
from asp_explain.circuits.traversal import fold, listed
from asp_explain.runtime.budget import Budget


def good_order(gates: Gates, budget: Budget) -> list[int]:
    """Of a few orders, the one in which the variables below each gate lie closest together."""
    clauses = _clauses(gates)
    starts = [
        _depth_first(gates),
        [],
        _by_clauses(clauses, budget, newest_first=True),
        _by_clauses(clauses, budget, newest_first=False),
    ]
    orders = [list(dict.fromkeys([*start, *range(gates.variables)])) for start in starts]
    return min(orders, key=lambda order: _total_span(gates, order, budget))


def _total_span(gates: Gates, order: list[int], budget: Budget) -> int:
    levels = np.argsort(order).tolist()
    total = 0

    def combine(_node: int, _kind: int, spans: list[tuple[int, int]]) -> tuple[int, int]:
        nonlocal total
        first = min([first for first, _ in spans], default=len(order))
        last = max([last for _, last in spans], default=0)
        total += max(last - first, 0)
        return first, last

    fold(gates, lambda variable: (levels[variable],) * 2, combine, budget)
    return total


def _depth_first(gates: Gates) -> list[int]:
    """Shallow inputs first: a variable that goes on top of a diagram costs one node."""
    heights = [0] * gates.nodes
    below = {}
    for node, kind, inputs in listed(gates):
        below[node] = sorted(inputs, key=heights.__getitem__)
        heights[node] = max([heights[child] for child in inputs], default=0) + (kind != NOT)
    order, pending = [], [int(gates.roots[0])]
    while pending:
        if (node := pending.pop()) < gates.variables:
            order.append(node)
        pending += reversed(below.pop(node, []))
    return order


def _clauses(gates: Gates) -> list[set[int]]:
    """The variables of each gate that reads only literals."""
    variable = {node: node for node in range(gates.variables)}
    clauses = []
    for node, kind, inputs in listed(gates):
        if all(child in variable for child in inputs):
            if kind == NOT:
                variable[node] = variable[inputs[0]]
            elif inputs:
                clauses.append({variable[child] for child in inputs})
    return clauses


def _by_clauses(clauses: list[set[int]], budget: Budget, newest_first: bool) -> list[int]:
    """Always finish the begun clause that lacks the fewest variables.

    Among equals, the newest suits a formula shaped like a tree, and the oldest one like a grid.
    """
    holding = defaultdict(list)
    for index, clause in enumerate(clauses):
        for variable in clause:
            holding[variable].append(index)
    lacking = [set(clause) for clause in clauses]
    ages = count(0, -1 if newest_first else 1)
    order = []
    for rarest in sorted(holding, key=lambda variable: len(holding[variable])):
        begun = [(0, 0, holding[rarest][0])]
        while begun:
            for variable in sorted(lacking[heapq.heappop(begun)[2]]):
                budget.check("ordering the variables")
                order.append(variable)
                for index in holding[variable]:
                    lacking[index].remove(variable)
                    heapq.heappush(begun, (len(lacking[index]), next(ages), index))
    return order
