"""Split a symbolic column: each row becomes one row for every value that it might take."""

import math
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from itertools import count, pairwise, product

import numpy as np

from asp_explain.arrays import Floats, Ints, Nodes
from asp_explain.formulas.formula import (
    ABOVE,
    DIVIDE,
    FALSE,
    FIRST,
    FLOOR,
    NTH,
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
from asp_explain.relational.provenance.precision import require_all_digits

VALUE_LIMIT = 5_000
_ROW_LIMIT = 10_000_000


def _rounded(value: Fraction, unit: Fraction) -> Fraction:
    """The nearest whole number to `unit` times the value as a float. A tie goes away from 0."""
    size = math.floor(abs(Fraction(float(value))) * unit + Fraction(1, 2))
    return Fraction(size if value > 0 else -size)


_OPERATIONS: dict[int, Callable[[Fraction, Fraction], Fraction]] = {
    TIMES: operator.mul,
    DIVIDE: lambda a, b: a / b if b else b,
    FLOOR: lambda a, _: Fraction(math.floor(a)),
    ROUND: _rounded,
}


class TooManyValues(Exception):
    """The column has more possible values than can be listed."""


@dataclass(frozen=True)
class _Cases:
    """Row `lines[k]` has the value `values[k]` where `gates[k]` holds."""

    lines: Ints
    values: Floats
    gates: Nodes


def split(space: Workspace, frame: Frame, name: str) -> Frame:
    algebra, rows, sql_type = space.algebra, space.listing(frame), frame.symbolic[name]
    require_all_digits(algebra, sql_type)
    packed = space.packed(rows, name)
    value, everyone = algebra.unpack(packed, sql_type), np.arange(len(rows))
    if isinstance(value, Truth):
        parts, single_values = [], [(1.0, value.true), (0.0, value.false)]
    else:
        parts = [_with_signed_zeros(algebra, _finite_cases(space, value), value)]
        single_values = algebra.infinite_cases(value)
        algebra.rounding.listed.append(value.value)
    is_null = space.builder.negation(algebra.not_null(algebra.number(value)))
    for single, holds in [*single_values, (0.0, is_null)]:
        parts.append(_Cases(everyone, np.full(len(rows), single), holds))
    lines = np.concatenate([part.lines for part in parts])
    gates = space.builder.all_of(rows.gates[lines], np.concatenate([part.gates for part in parts]))
    values, case, null = np.concatenate([part.values for part in parts]), space.name(), space.name()
    nulls = np.arange(len(lines)) >= len(lines) - len(rows)
    cases = space.repeated(rows, lines, gates, **{case: values, null: nulls})
    # DuckDB may read the NaN of an array as NULL.
    number = f"CASE WHEN NOT {null} THEN coalesce({case}, 'NaN'::DOUBLE) END"
    fixed = cases.computing({name: f"({number})::{sql_type}"})
    symbolic = {other: kind for other, kind in frame.symbolic.items() if other != name}
    return Frame(fixed.sources, frame.columns, fixed.gates, (), symbolic)


def _finite_cases(space: Workspace, number: Number) -> _Cases:
    """A node has a value if it reaches that one, and not the one before it in some order."""
    builder, (nodes, which) = space.builder, np.unique(number.value, return_inverse=True)
    starts, values, reached = _thresholds(space, nodes)
    if np.diff(starts)[which].sum() > _ROW_LIMIT:
        raise TooManyValues
    earlier = np.append(FALSE, reached[:-1])
    earlier[starts[:-1]] = FALSE
    has_value = builder.all_of(reached, builder.negation(earlier[: len(reached)]))
    by_line, cases = gather(starts, which)
    lines = owners_of(by_line)
    # The last link of a chain says that it has a value, which each case implies.
    last_links = reached[starts[which + 1] - 1]
    known = np.where(number.known == last_links, TRUE, number.known)
    return _Cases(lines, values[cases], builder.all_of(known[lines], has_value[cases]))


def _with_signed_zeros(algebra: Extended, cases: _Cases, number: Number) -> _Cases:
    """A function such as `signbit`, a cast to text or a division tells −0 from 0."""
    zeros = np.flatnonzero(cases.values == 0)
    if not number.sign_bit or not len(zeros):
        return cases
    lines, gates, bit = cases.lines[zeros], cases.gates.copy(), algebra.sign_bit(number)
    negative = algebra.builder.all_of(gates[zeros], bit.true[lines])
    gates[zeros] = algebra.builder.all_of(gates[zeros], bit.false[lines])
    values = np.append(cases.values, np.full(len(zeros), -0.0))
    return _Cases(np.append(cases.lines, lines), values, np.append(gates, negative))


def _thresholds(space: Workspace, nodes: Nodes) -> tuple[Ints, Floats, Nodes]:
    """For each node a list, by its start: its values, and for each the node that it is reached.

    A MIN or MAX has those as its chain. Any other node is compared with cuts between its values.
    """
    algebra, possible, cases = space.algebra, _PossibleValues(space.builder.build()), 0
    values: list[Floats] = [np.zeros(0)]
    cuts, links = values.copy(), [nodes[:0]]
    for node in nodes.tolist():
        space.budget.check("listing the values of an aggregate")
        if node in algebra.chains:
            chain, own = algebra.chains[node]
            links.append(chain)
        else:
            own, between = possible.with_cuts(node)
            cuts.append(between)
        values.append(own)
        if (cases := cases + len(own)) > _ROW_LIMIT:
            raise TooManyValues
    starts = starts_of(np.fromiter(map(len, values[1:]), np.int64))
    owners = nodes[owners_of(starts)]
    chained = np.isin(owners, list(algebra.chains))
    compared = ~chained
    compared[starts[1:] - 1] = False  # The lowest value is always reached.
    reached = np.full(len(owners), TRUE)
    reached[chained] = np.concatenate(links)
    tests = np.column_stack([owners[compared], algebra.constant(np.concatenate(cuts)).value])
    reached[compared] = space.builder.add(ABOVE, tests)
    return starts, np.concatenate(values), reached


class _PossibleValues:
    """All the values that a node takes, and perhaps more."""

    def __init__(self, formula: Formula) -> None:
        self._formula, self._of = formula, cache(self._find)
        self._by_shape: dict[tuple[bytes, bytes] | int, tuple[Floats, Floats]] = {}

    def with_cuts(self, node: int) -> tuple[Floats, Floats]:
        """The values, falling, and a number between each two. Counts of one size share them."""
        formula, inputs = self._formula, self._formula.inputs_of(node)
        shape: tuple[bytes, bytes] | int = node
        if formula.kinds[node] == SUM and formula.is_boolean(inputs).all():
            shape = formula.weights_of(node).tobytes(), np.minimum(inputs, TRUE + 1).tobytes()
        if shape not in self._by_shape:
            falling = sorted(self._of(node), reverse=True)
            cuts = [_between(*pair) for pair in pairwise(falling)]
            self._by_shape[shape] = np.array(falling, dtype=float), np.array(cuts)
        return self._by_shape[shape]

    def _find(self, node: int) -> set[Fraction]:
        formula = self._formula
        if formula.is_boolean(node):
            return {Fraction(node)} if node in (FALSE, TRUE) else {Fraction(0), Fraction(1)}
        kind, inputs = formula.kinds[node], formula.inputs_of(node).tolist()
        weights = as_fractions(formula.weights_of(node))
        if kind in (FIRST, NTH):
            return {*weights, Fraction(0)}
        if kind == SUM:
            values = {Fraction(0)}
            for child, weight in zip(inputs, weights, strict=True):
                values = _combined(operator.add, values, [weight * one for one in self._of(child)])
            return values
        if kind not in _OPERATIONS:
            raise TooManyValues
        return _combined(_OPERATIONS[kind], self._of(inputs[0]), self._of(inputs[-1]))


def _combined(
    operation: Callable[..., Fraction], one: Iterable[Fraction], other: Iterable[Fraction]
) -> set[Fraction]:
    values = set()
    for pair in product(one, other):
        values.add(operation(*pair))
        if len(values) > VALUE_LIMIT:
            raise TooManyValues
    return values


def _between(high: Fraction, low: Fraction) -> float:
    """A short decimal that parts two values, since a float may not hold either exactly."""
    middles = (round(Fraction(high + low, 2), digits) for digits in count())
    return float(next(middle for middle in middles if low < middle < high))
