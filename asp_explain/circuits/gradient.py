"""The one circuit evaluator: a circuit's expected value and all its partial derivatives.

With variable i true with probability p_i, a forward pass gives the expected value f(p), and a
reverse pass gives every ∂f/∂p_i. Each node carries both its probability and the complement, and
nothing is divided, so an OR of 200 variables has the derivative 2^-199 and not 0.
"""

from typing import Any

import numpy as np

from asp_explain.arrays import Array
from asp_explain.circuits.gates import AND, CHOICE, EITHER, NOT, OR, Gates
from asp_explain.circuits.quadrature import Rule
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.kernels import Kernel

_CELLS = 2**19  # Nodes times points in one pass, where that leaves enough points to vectorise.
_EXACT_GATES = 1024  # Between two looks at the clock, in a pass on Python's numbers.
_SMALLEST = 1e-305  # Long products are cut to 0 here: subnormal floats are slow.


class Evaluator:
    """`gradient`, call after call in the same memory: fresh pages cost as much as the passes."""

    def __init__(self, gates: Gates) -> None:
        self._gates = gates
        self._rows = 3 * gates.nodes + int(np.diff(gates.starts).max(initial=0)) + 1
        self._memory: Array = np.empty(0)

    def __call__(self, true: Array, false: Array) -> tuple[Array, Array]:
        """The derivatives are overwritten by the next call."""
        gates, points, exact = self._gates, true.shape[-1], true.dtype == object
        if self._memory.size < self._rows * points or self._memory.dtype != true.dtype:
            self._memory = np.empty(self._rows * points, dtype=true.dtype)
        memory = self._memory[: self._rows * points].reshape(self._rows, points)
        yes, no, slope, scratch = np.split(memory, gates.nodes * np.arange(1, 4))
        yes[: gates.variables], no[: gates.variables], slope[:] = true, false, 0
        weights = gates.weights.astype(true.dtype)
        np.add.at(slope, gates.roots, weights[:, None])
        steps, smallest = 3 * len(gates.inputs) * points, 0 if exact else _SMALLEST
        forward = _forward.plain if exact else _forward.sized(steps)
        reverse = _reverse.plain if exact else _reverse.sized(steps)
        wiring = gates.kinds, gates.starts, gates.inputs
        forward(wiring, gates.variables, yes, no, smallest)
        reverse(wiring, yes, no, slope, scratch, smallest)
        return weights @ yes[gates.roots], slope[: gates.variables]


def gradient(gates: Gates, true: Array, false: Array) -> tuple[Array, Array]:
    """f at each point, and its derivatives by (variable, point).

    `true` and `false` hold p and 1 − p by (variable, point), or by point alone. Object arrays of
    integers or fractions give exact results, and complex numbers work too. Pass about
    `block(gates)` points at a time.
    """
    return Evaluator(gates)(true, false)


def expectation(gates: Gates, true: Array, false: Array, budget: Budget) -> Array:
    """f alone, from the arguments that `gradient` takes.

    Exact numbers may be as long as there are variables, so each is dropped after its last use.
    """
    yes, no = np.empty((2, gates.nodes, true.shape[-1]), dtype=true.dtype)
    yes[: gates.variables], no[: gates.variables] = true, false
    if true.dtype != object:
        forward = _forward.sized(3 * len(gates.inputs) * true.shape[-1])
        forward((gates.kinds, gates.starts, gates.inputs), gates.variables, yes, no, _SMALLEST)
    else:
        uses = np.bincount(np.append(gates.inputs, gates.roots), minlength=gates.nodes)
        for first in range(0, len(gates.kinds), _EXACT_GATES):
            budget.check("evaluating the circuit")
            kinds = gates.kinds[first : first + _EXACT_GATES]
            starts = gates.starts[first : first + _EXACT_GATES + 1]
            _forward.plain((kinds, starts, gates.inputs), gates.variables + first, yes, no, 0)
            read = gates.inputs[starts[0] : starts[-1]]
            np.subtract.at(uses, read, 1)
            spent = read[uses[read] == 0]
            yes[spent] = no[spent] = 0
    return np.asarray(gates.weights.astype(true.dtype) @ yes[gates.roots])


def block(gates: Gates) -> int:
    """How many points to give `gradient` at once."""
    return int(np.clip(_CELLS // max(gates.nodes, 1), 8 if gates.nodes > 2**20 else 16, 256))


def integrate(gates: Gates, rule: Rule, budget: Budget, ceiling: Gates | None = None) -> Array:
    """The rule's weighted sum of the gradient at the points p = (t, …, t).

    `ceiling` is a cheaper circuit that a monotone one approaches from below as t grows. It takes
    over once the two agree.
    """
    total = np.zeros(gates.variables, dtype=rule.true.dtype)
    step = 1 if total.dtype == object else block(gates)
    evaluate = Evaluator(gates)
    for start in range(0, len(rule.true), step):
        budget.check("evaluating the circuit")
        true, false = rule.true[start : start + step], rule.false[start : start + step]
        values, slopes = evaluate(true, false)
        total = total + slopes @ rule.weights[start : start + step]
        if ceiling and step > 1:
            top = gradient(ceiling, true[-1:], false[-1:])[0][0]
            if top - values[-1] < 1e-14 * top:
                evaluate, ceiling = Evaluator(ceiling), None
    return total * rule.scale


@Kernel
def _forward(
    wiring: tuple[Array, Array, Array], first_node: int, yes: Array, no: Array, smallest: Any
) -> None:
    (kinds, starts, inputs), points = wiring, yes.shape[1]
    for gate in range(len(kinds)):
        kind, first, end, node = kinds[gate], starts[gate], starts[gate + 1], first_node + gate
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
                yes[node, j], no[node, j] = 0, 1
            for child in inputs[first:end]:
                for j in range(points):  # Of two ways to the complement, the one that cancels less.
                    if yes[child, j].real > yes[node, j].real:
                        no[node, j] = no[child, j] - yes[node, j]
                    else:
                        no[node, j] -= yes[child, j]
                    yes[node, j] += yes[child, j]
        else:
            every, some = (yes, no) if kind == AND else (no, yes)
            for j in range(points):
                every[node, j], some[node, j] = 1, 0
            for child in inputs[first:end]:
                for j in range(points):
                    some[node, j] += every[node, j] * some[child, j]
                    product = every[node, j] * every[child, j]
                    size = abs(product.real) + abs(product.imag)
                    every[node, j] = product if size > smallest else 0
            for j in range(points):  # A long sum drifts, and would never quite reach 1.
                some[node, j] = 1 - every[node, j] if every[node, j].real < 0.5 else some[node, j]


@Kernel
def _reverse(
    wiring: tuple[Array, Array, Array],
    yes: Array,
    no: Array,
    slope: Array,
    before: Array,
    smallest: Any,
) -> None:
    kinds, starts, inputs = wiring
    variables, points = len(yes) - len(kinds), yes.shape[1]
    for gate in range(len(kinds) - 1, -1, -1):
        kind, first, end, node = kinds[gate], starts[gate], starts[gate + 1], variables + gate
        if kind == CHOICE:
            test, then, other = inputs[first], inputs[first + 1], inputs[first + 2]
            for j in range(points):
                by_yes, by_no = yes[then, j] - yes[other, j], no[other, j] - no[then, j]
                slope[test, j] += slope[node, j] * (by_yes if yes[then, j].real < 0.5 else by_no)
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
                    size = abs(product.real) + abs(product.imag)
                    before[k + 1, j] = product if size > smallest else 0
            for k in range(end - first - 1, -1, -1):
                child = inputs[first + k]
                for j in range(points):
                    slope[child, j] += slope[node, j] * before[k, j]
                    product = slope[node, j] * every[child, j]
                    size = abs(product.real) + abs(product.imag)
                    slope[node, j] = product if size > smallest else 0
        else:
            for child in inputs[first:end]:
                for j in range(points):
                    slope[child, j] += -slope[node, j] if kind == NOT else slope[node, j]
