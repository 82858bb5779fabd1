"""Split a symbolic column: each row becomes one row for every value that it might take."""

import math
import operator
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import cache
from itertools import count, pairwise, product

import numpy as np

from asp_explain.arrays import Array
from asp_explain.formulas.formula import (
    ABOVE,
    DIVIDE,
    FALSE,
    FIRST,
    FLOOR,
    ROUND,
    SUM,
    TIMES,
    TRUE,
    Formula,
)
from asp_explain.formulas.ragged import gather, owners_of, starts_of
from asp_explain.formulas.rationals import as_fractions
from asp_explain.relational.provenance.algebra import Number, Truth
from asp_explain.relational.provenance.frames import Frame, Workspace
from asp_explain.relational.provenance.infinities import Extended

VALUE_LIMIT = 5_000
_ROW_LIMIT = 10_000_000

_OPERATIONS: dict[int, Callable[[Fraction, Fraction], Fraction]] = {
    TIMES: operator.mul,
    DIVIDE: lambda a, b: Fraction(a) / b if b else b,
    FLOOR: lambda a, _: Fraction(math.floor(a)),
    ROUND: lambda a, b: (2 * abs(Fraction(float(a))) * b + 1) // 2 * Fraction(1 if a > 0 else -1),
}


class TooManyValues(Exception):
    """The column has more possible values than can be listed."""


def split(space: Workspace, algebra: Extended, frame: Frame, name: str) -> Frame:
    rows, sql_type = space.listing(frame), frame.symbolic[name]
    [packed] = space.values(rows, [f"coalesce({name}, 0)"])
    value = algebra.unpack(packed, sql_type)
    lines, values, gates = _cases(space, algebra, value)
    unknown = space.builder.negation(algebra.number(value).known)
    lines = np.concatenate([lines, np.arange(len(rows))])
    gates = space.builder.all_of(rows.gates[lines], np.concatenate([gates, unknown]))
    case = space.name()
    cases = space.repeated(
        rows, lines, gates, **{case: np.append(values, np.full(len(rows), np.nan))}
    )
    fixed = cases.computing({name: f"nullif({case}, 'NaN'::DOUBLE)::{sql_type}"})
    symbolic = {other: kind for other, kind in frame.symbolic.items() if other != name}
    return Frame(fixed.sources, frame.columns, fixed.gates, (), symbolic)


def _cases(
    space: Workspace, algebra: Extended, value: Truth | Number
) -> tuple[Array, Array, Array]:
    """For each case: the row, the value, and the gate that says that the row has it."""
    if isinstance(value, Truth):
        lines = np.arange(len(value.true))
        return (
            np.tile(lines, 2),
            np.repeat([1.0, 0.0], len(lines)),
            np.append(value.true, value.false),
        )
    nodes, which = np.unique(value.value, return_inverse=True)
    possible = _possible_values(space.builder.build())
    values, gates = [np.zeros(0)], [np.zeros(0, dtype=np.int64)]
    for node in nodes.tolist():
        space.budget.check("listing the values of an aggregate")
        if node in algebra.ladders:
            reached, own = algebra.ladders[node]
        else:
            descending = sorted(possible(node), reverse=True)
            own = np.array(descending, dtype=float)
            cuts = algebra.constant(np.array([_between(*pair) for pair in pairwise(descending)]))
            tests = np.column_stack([np.full(len(own) - 1, node), cuts.value])
            reached = np.append(space.builder.add(ABOVE, tests), TRUE)
        values.append(own)
        gates.append(
            space.builder.all_of(reached, space.builder.negation(np.append(FALSE, reached[:-1])))
        )
    sizes = np.array([len(own) for own in values[1:]], dtype=np.int64)
    if sizes[which].sum() > _ROW_LIMIT:
        raise TooManyValues
    starts, cases = gather(starts_of(sizes), which)
    lines = owners_of(starts)
    holds = space.builder.all_of(value.known[lines], np.concatenate(gates)[cases])
    return lines, np.concatenate(values)[cases], holds


def _between(high: Fraction, low: Fraction) -> float:
    """A short decimal that parts two values, since a float may not hold either exactly."""
    middles = (round(Fraction(high + low, 2), digits) for digits in count())
    return float(next(middle for middle in middles if low < middle < high))


def _possible_values(formula: Formula) -> Callable[[int], set[Fraction]]:
    """All the values that a node takes, and perhaps more."""

    def combined(
        operation: Callable[..., Fraction], one: Iterable[Fraction], other: Iterable[Fraction]
    ) -> set[Fraction]:
        values = set()
        for pair in product(one, other):
            values.add(operation(*pair))
            if len(values) > VALUE_LIMIT:
                raise TooManyValues
        return values

    @cache
    def possible(node: int) -> set[Fraction]:
        kind, inputs = formula.kinds[node], formula.inputs_of(node).tolist()
        weights = as_fractions(formula.weights_of(node))
        if kind <= ABOVE:
            return set(as_fractions(np.array([node] if node <= TRUE else [0, 1], dtype=float)))
        if kind == FIRST:
            return {*weights, *possible(FALSE)}
        if kind == SUM:
            values = possible(FALSE)
            for child, weight in zip(inputs, weights, strict=True):
                values = combined(operator.add, values, [weight * one for one in possible(child)])
            return values
        if kind not in _OPERATIONS:
            raise TooManyValues
        return combined(_OPERATIONS[kind], possible(inputs[0]), possible(inputs[-1]))

    return possible
