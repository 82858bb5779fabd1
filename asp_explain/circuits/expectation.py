"""What a circuit's expected value tells: its outputs, its probability and its model counts."""

import decimal
import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from asp_explain.arrays import Ints, Nodes, Numbers
from asp_explain.circuits.gates import CHOICE, EITHER, Gates
from asp_explain.circuits.gradient import block, expectation
from asp_explain.errors import LimitError
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.kernels import Kernel

DISTANCE_LIMIT = 5_000
_EXACT_CELLS = 2**16  # Nodes times points in a pass on Python's numbers: a fraction of a second.


def evaluate(gates: Gates, bits: Ints) -> Ints:
    """The circuit's value on each row of a 0/1 matrix."""
    values = np.zeros(len(bits))
    for part in passes(gates, len(bits), exact=False):
        true = bits[part].T.astype(float)
        values[part] = expectation(gates, true, 1 - true, Budget())
    return values.astype(gates.weights.dtype)


def probability(gates: Gates, chances: Numbers, budget: Budget | None = None) -> float | Fraction:
    """The expected value where variable i is true with `chances[i]`, floats or fractions."""
    [value] = expectation(gates, chances[:, None], 1 - chances[:, None], budget or Budget())
    return Fraction(value) if chances.dtype == object else float(value)


def count(gates: Gates, budget: Budget) -> int:
    """The number of models: 2^n times the probability at 1/2.

    Every number on the way is a multiple of 2^-degree. Floats hold those exactly up to degree 52,
    and decimals beyond; fractions would spend their time looking for common factors.
    """
    half = np.array([0.5 if degree(gates) <= 52 else decimal.Decimal("0.5")])
    with decimal.localcontext(decimal.Context(decimal.MAX_PREC, traps=[decimal.Inexact])):
        [value] = expectation(gates, half, half, budget)
        return int(decimal.Decimal(value) * 2**gates.variables)


def count_by_distance(gates: Gates, entity: Ints, budget: Budget) -> list[int]:
    """How many models differ from the entity in 0, 1, … n variables.

    With each variable flipped with probability t, the circuit is true with probability
    Σ count_k t^k (1−t)^(n−k). If that polynomial is Σ a_j t^j, the counts are the coefficients of
    Σ a_j z^j (1+z)^(n−j).
    """
    if gates.variables > DISTANCE_LIMIT:
        raise LimitError(f"counting by distance takes at most {DISTANCE_LIMIT:,} features.")
    flips = np.arange(degree(gates) + 1).astype(object)
    values = np.zeros_like(flips)
    for part in passes(gates, len(flips), exact=True):
        true = np.where(entity[:, None], 1 - flips[part], flips[part])
        values[part] = expectation(gates, true, 1 - true, budget)
    coefficients = _interpolated(values, budget)
    counts = np.zeros(gates.variables + 1, dtype=object)
    for power in range(len(counts)):
        counts[1:] = counts[1:] + counts[:-1]
        counts[power] += coefficients[power] if power < len(coefficients) else 0
    return list(counts)


def degree(gates: Gates) -> int:
    """A bound on how many variables interact: for a tree or a diagram, its longest path."""
    degrees = np.zeros(gates.nodes, dtype=np.int64)
    degrees[: gates.variables] = 1
    _degrees.sized(len(gates.inputs))(gates.kinds, gates.starts, gates.inputs, degrees)
    return int(degrees[gates.roots].max(initial=0))


def passes(gates: Gates, points: int, exact: bool) -> Iterator[slice]:
    """The points, cut into what one pass of the evaluator should take."""
    step = max(_EXACT_CELLS // max(gates.nodes, 1), 1) if exact else block(gates)
    return (slice(start, min(start + step, points)) for start in range(0, points, step))


def _interpolated(values: Numbers, budget: Budget) -> Numbers:
    """The whole coefficients of the polynomial with these values at 0, 1, …, by Newton's form."""
    divided = []
    for order in range(len(values)):
        budget.check("counting models")
        divided.append(values[0] // math.factorial(order))
        values = np.diff(values)
    coefficients = np.zeros(len(divided), dtype=object)
    for order in reversed(range(len(divided))):
        budget.check("counting models")
        coefficients = np.roll(coefficients, 1) - order * coefficients
        coefficients[0] += divided[order]
    return coefficients


@Kernel
def _degrees(kinds: Ints, starts: Ints, inputs: Nodes, degrees: Ints) -> None:
    for gate in range(len(kinds)):
        first, total, largest = starts[gate], 0, 0
        for child in inputs[first : starts[gate + 1]]:
            total, largest = total + degrees[child], max(largest, degrees[child])
        if kinds[gate] == CHOICE:
            total -= min(degrees[inputs[first + 1]], degrees[inputs[first + 2]])
        degrees[len(degrees) - len(kinds) + gate] = largest if kinds[gate] == EITHER else total
