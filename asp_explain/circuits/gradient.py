"""The one circuit evaluator: a circuit's expected value and all its partial derivatives.

With variable i true with probability p_i, a forward pass gives the expected value f(p), and a
reverse pass gives every ∂f/∂p_i. Each node carries both its probability and the complement, and
nothing is divided, so an OR of 200 variables has the derivative 2^-199 and not 0.
"""

from typing import Any

import numpy as np

from asp_explain.budget import Budget
from asp_explain.circuits.gates import AND, CHOICE, EITHER, NOT, OR, Gates
from asp_explain.circuits.quadrature import Rule
from asp_explain.kernels import Kernel
from asp_explain.scores import Array

_CELLS = 2**20  # Nodes times points in one pass, where that leaves enough points to vectorise.
_SMALLEST = 1e-305  # Long products are cut to 0 here: subnormal floats are slow.


def gradient(gates: Gates, true: Array, false: Array) -> tuple[Array, Array]:
    """f at each point, and its derivatives by (variable, point).

    `true` and `false` hold p and 1 − p by (variable, point), or by point alone. Object arrays of
    integers or fractions give exact results. Pass about `block(gates)` points at a time.
    """
    exact = true.dtype == object
    shape = (gates.nodes, true.shape[-1])
    yes, no, slope = (np.zeros(shape, dtype=true.dtype) for _ in range(3))
    yes[: gates.variables], no[: gates.variables] = true, false
    weights = gates.weights.astype(true.dtype)
    np.add.at(slope, gates.roots, weights[:, None])
    fan_in = int(np.diff(gates.starts).max(initial=0))
    scratch = np.zeros((fan_in + 1, shape[1]), dtype=true.dtype)
    run = _passes.plain if exact else _passes.sized(3 * len(gates.inputs) * shape[1])
    run(gates.kinds, gates.starts, gates.inputs, yes, no, slope, scratch, 0 if exact else _SMALLEST)
    return weights @ yes[gates.roots], slope[: gates.variables]


def block(gates: Gates) -> int:
    """How many points to give `gradient` at once."""
    return int(np.clip(_CELLS // max(gates.nodes, 1), 4 if gates.nodes > 2**21 else 16, 256))


def integrate(gates: Gates, rule: Rule, budget: Budget) -> Array:
    """The rule's weighted sum of the gradient at the points p = (t, …, t)."""
    total = np.zeros(gates.variables, dtype=rule.true.dtype)
    step = 1 if total.dtype == object else block(gates)
    for start in range(0, len(rule.true), step):
        budget.check("evaluating the circuit")
        part = slice(start, start + step)
        total = total + gradient(gates, rule.true[part], rule.false[part])[1] @ rule.weights[part]
    return total * rule.scale


@Kernel
def _passes(
    kinds: Array,
    starts: Array,
    inputs: Array,
    yes: Array,
    no: Array,
    slope: Array,
    before: Array,
    smallest: Any,
) -> None:
    variables, points = len(yes) - len(kinds), yes.shape[1]
    for gate in range(len(kinds)):
        kind, first, end, node = kinds[gate], starts[gate], starts[gate + 1], variables + gate
        if kind == CHOICE:
            test, then, other = inputs[first], inputs[first + 1], inputs[first + 2]
            for j in range(points):
                yes[node, j] = yes[test, j] * yes[then, j] + no[test, j] * yes[other, j]
            for j in range(points):
                no[node, j] = yes[test, j] * no[then, j] + no[test, j] * no[other, j]
        elif kind == NOT:
            for j in range(points):
                yes[node, j], no[node, j] = no[inputs[first], j], yes[inputs[first], j]
        elif kind == EITHER:
            for j in range(points):
                no[node, j] = 1
            for child in inputs[first:end]:
                for j in range(points):  # Of two ways to the complement, the one that cancels less.
                    if yes[child, j] > yes[node, j]:
                        no[node, j] = no[child, j] - yes[node, j]
                    else:
                        no[node, j] -= yes[child, j]
                    yes[node, j] += yes[child, j]
        else:
            every, some = (yes, no) if kind == AND else (no, yes)
            for j in range(points):
                every[node, j] = 1
            for child in inputs[first:end]:
                for j in range(points):
                    some[node, j] += every[node, j] * some[child, j]
                    product = every[node, j] * every[child, j]
                    every[node, j] = product if abs(product) > smallest else 0

    for gate in range(len(kinds) - 1, -1, -1):
        kind, first, end, node = kinds[gate], starts[gate], starts[gate + 1], variables + gate
        if kind == CHOICE:
            test, then, other = inputs[first], inputs[first + 1], inputs[first + 2]
            for j in range(points):
                by_yes, by_no = yes[then, j] - yes[other, j], no[other, j] - no[then, j]
                slope[test, j] += slope[node, j] * (by_yes if yes[then, j] < 0.5 else by_no)
            for j in range(points):
                slope[then, j] += slope[node, j] * yes[test, j]
            for j in range(points):
                slope[other, j] += slope[node, j] * no[test, j]
        elif kind in (AND, OR):
            # Each input gets the product over the others: those before it times those after it.
            every = yes if kind == AND else no
            for j in range(points):
                before[0, j] = 1
            for k in range(end - first):
                for j in range(points):
                    product = before[k, j] * every[inputs[first + k], j]
                    before[k + 1, j] = product if abs(product) > smallest else 0
            for k in range(end - first - 1, -1, -1):
                child = inputs[first + k]
                for j in range(points):
                    slope[child, j] += slope[node, j] * before[k, j]
                    product = slope[node, j] * every[child, j]
                    slope[node, j] = product if abs(product) > smallest else 0
        else:
            for child in inputs[first:end]:
                for j in range(points):
                    slope[child, j] += -slope[node, j] if kind == NOT else slope[node, j]
