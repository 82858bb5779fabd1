"""Expressions over values that depend on the rows present, such as aggregates and EXISTS.

DuckDB evaluates every part that reads no such value. The rest becomes nodes where `Algebra` has
the operation; under any other, the column is first split into its possible values.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial, reduce

import numpy as np
from sqlglot import exp

from asp_explain.arrays import Array, Floats, Nodes
from asp_explain.errors import UnsupportedError
from asp_explain.formulas.formula import FALSE
from asp_explain.relational.datalog.values import kind_of
from asp_explain.relational.provenance.algebra import Number, Truth
from asp_explain.relational.provenance.frames import Frame, Listing, Workspace, packed_sql
from asp_explain.relational.provenance.infinities import Extended
from asp_explain.relational.provenance.precision import (
    Comparison,
    ExactColumn,
    decimal_scale,
    note_division,
    note_overflow,
    note_rounding,
    require_all_digits,
    scaling_keeps_ties,
)
from asp_explain.relational.sql.plan import names_in
from asp_explain.tables.table import FLOATS

_OPERATIONS = (
    *(exp.Paren, exp.Not, exp.And, exp.Or, exp.Is, exp.Case, exp.If, exp.Coalesce, exp.Nullif),
    *(exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.In),
    *(exp.Neg, exp.Add, exp.Sub, exp.Mul, exp.Div, exp.IntDiv, exp.Mod, exp.Abs, exp.Cast),
    *(exp.Round, exp.Floor, exp.Ceil, exp.Pow, exp.Sqrt, exp.Ln, exp.Greatest, exp.Least),
    *(exp.NullSafeEQ, exp.NullSafeNEQ, exp.Log, exp.Exp, exp.Sign, exp.Trunc),
)
_STEP_FUNCTIONS = (exp.IntDiv, exp.Mod, exp.Floor, exp.Ceil, exp.Trunc, exp.Round, exp.Sign)
_MAKE_NEGATIVE_ZERO = (
    exp.Neg,
    exp.Mul,
    exp.Div,
    exp.IntDiv,
    exp.Mod,
    exp.Ceil,
    exp.Trunc,
    exp.Round,
)


def sql_of(node: exp.Expr) -> str:
    return node.sql("duckdb", comments=False)


def is_numeric(sql_type: str) -> bool:
    return sql_type in ("BOOLEAN", '"NULL"') or kind_of(sql_type).endswith("number")


def is_symbolic(node: exp.Expr, frame: Frame) -> bool:
    return not frame.symbolic.keys().isdisjoint(names_in(node))


def _is_operation(node: exp.Expr) -> bool:
    """Whether `Extended` can compute a node from numbers."""
    if isinstance(node, exp.Anonymous):
        return node.name.lower() == "log2"
    reads_a_list = isinstance(node, exp.In) and not node.expressions
    return isinstance(node, _OPERATIONS) and not isinstance(node, exp.TryCast) and not reads_a_list


def _operands(node: exp.Expr) -> Iterator[exp.Expr]:
    for child in node.iter_expressions():
        if isinstance(child, exp.If) and isinstance(node, exp.Case):
            yield from child.iter_expressions()
        elif not isinstance(child, exp.DataType | exp.Identifier):
            yield child


def _parts(node: exp.Expr, frame: Frame) -> Iterator[exp.Expr]:
    """The symbolic subexpressions, and the largest fixed ones."""
    yield node
    if _is_operation(node) and is_symbolic(node, frame):
        for operand in _operands(node):
            yield from _parts(operand, frame)


def part_types(space: Workspace, frame: Frame, nodes: Sequence[exp.Expr]) -> dict[exp.Expr, str]:
    parts = list(dict.fromkeys(part for node in nodes for part in _parts(node, frame)))
    return dict(zip(parts, space.types(frame, list(map(sql_of, parts))), strict=True))


def obstacles(space: Workspace, frame: Frame, nodes: Sequence[exp.Expr]) -> list[str]:
    """The symbolic columns that stand under an operation which `Algebra` lacks."""
    types = part_types(space, frame, nodes)
    blocked = [
        part
        for part in types
        if is_symbolic(part, frame) and not isinstance(part, exp.Column)
        if not _is_operation(part)
        or not all(is_numeric(types[one]) for one in (part, *_operands(part)))
    ]
    return [name for name in names_in(*blocked) if name in frame.symbolic]


def evaluate(space: Workspace, rows: Listing, nodes: Sequence[exp.Expr]) -> list[Truth | Number]:
    """Expressions without obstacles, for each row."""
    frame, algebra = rows.frame, space.algebra
    types = part_types(space, frame, nodes)
    stored = [
        part for part in types if isinstance(part, exp.Column) and part.name in frame.symbolic
    ]
    fixed = [part for part in types if not is_symbolic(part, frame)]
    columns = space.values(
        rows,
        [packed_sql(part.name) for part in stored]
        + [f"({sql_of(part)})::DOUBLE" for part in fixed],
    )
    leaves: dict[exp.Expr, Truth | Number] = {}
    for own, packed in zip(stored, columns, strict=False):
        value = algebra.unpack(packed, types[own])
        leaves[own] = algebra.given(rows.gates, value) if isinstance(value, Number) else value
    for part, values in zip(fixed, columns[len(stored) :], strict=True):
        column = ExactColumn(space, rows, sql_of(part), types[part])
        leaves[part] = _fixed(algebra, column, values)
    return list(map(_ExpressionTracer(algebra, leaves, types, rows.gates).value, nodes))


def _null(like: Number) -> Number:
    return Number(np.full_like(like.known, FALSE), like.value)


def _fixed(algebra: Extended, column: ExactColumn, values: Floats) -> Truth | Number:
    if column.sql_type == "BOOLEAN":
        return Truth(*(np.ma.filled(values == truth, False).astype(np.int64) for truth in (1, 0)))
    largest = np.abs(np.ma.filled(require_finite(values), 0)).max(initial=0)
    return algebra.constant(column.checked(algebra, values, largest))


def require_finite(values: Floats) -> Floats:
    if not np.isfinite(np.ma.filled(values, 0)).all():
        raise UnsupportedError(
            "an infinite value or NaN meets an aggregate, which leaves no score. "
            "Look for a division by zero, and guard it with nullif."
        )
    return values


@dataclass(frozen=True)
class _ExpressionTracer:
    algebra: Extended
    traced: dict[exp.Expr, Truth | Number]  # At first, the columns and the fixed parts.
    types: Mapping[exp.Expr, str]
    gates: Nodes  # Of the rows.

    def value(self, node: exp.Expr) -> Truth | Number:
        if node in self.traced:
            return self.traced[node]
        if isinstance(node, exp.Paren):
            return self.value(node.this)
        value = self._logic(node) or self._choice(node) or self._signed(node)
        self.traced[node] = self.algebra.truth(value) if self.types[node] == "BOOLEAN" else value
        return self.traced[node]

    def truth(self, node: exp.Expr) -> Truth:
        return self.algebra.truth(self.value(node))

    def number(self, node: exp.Expr) -> Number:
        return self.algebra.number(self.value(node))

    def _compared(self, *nodes: exp.Expr) -> tuple[Comparison, list[Number]]:
        comparison = Comparison.of(self.algebra, {self.types[node] for node in nodes})
        percentage = self._percentage(*nodes)
        return comparison, [percentage or self.number(nodes[0]), *map(self.number, nodes[1:])]

    def _percentage(self, node: exp.Expr, *bounds: exp.Expr) -> Number | None:
        """`a / b * 100` of whole numbers, if its second rounding decides no comparison."""
        if node in self.traced or not isinstance(product := node.unnest(), exp.Mul):
            return None
        ratio, scale = product.this.unnest(), product.expression
        is_ratio = isinstance(ratio, exp.Div) and all(
            decimal_scale(self.types.get(one, "")) == 0 for one in _operands(ratio)
        )
        if not is_ratio or self.algebra.drops_digits or self.types[scale] in FLOATS:
            return None
        factor = self.number(scale)
        for bound in map(self.number, bounds):
            if factor.fixed is None or bound.fixed is None:
                return None
            if not scaling_keeps_ties(factor.fixed, bound.fixed):
                return None
        return self.algebra.times(self.number(product.this), factor)

    def _equal(self, one: exp.Expr, other: exp.Expr) -> Truth:
        comparison, sides = self._compared(one, other)
        return comparison.equal(*sides)

    def _logic(self, node: exp.Expr) -> Truth | None:
        algebra = self.algebra
        match node:
            case exp.Not():
                return ~self.truth(node.this)
            case exp.And() | exp.Or():
                combine = algebra.both if isinstance(node, exp.And) else algebra.either
                return combine(self.truth(node.this), self.truth(node.expression))
            case exp.Is():
                if isinstance(node.expression, exp.Null):
                    holds = ~algebra.surely(algebra.not_null(self.number(node.this)))
                else:
                    truth = self.truth(node.this)
                    holds = algebra.surely(truth.true if node.expression.this else truth.false)
                return ~holds if node.args.get("negate") else holds
            case exp.Between():
                bounds = node.args["low"], node.args["high"]
                comparison, (value, low, high) = self._compared(node.this, *bounds)
                return ~algebra.either(comparison.above(low, value), comparison.above(value, high))
            case exp.In():
                comparison, (value, *options) = self._compared(node.this, *node.expressions)
                return reduce(algebra.either, (comparison.equal(value, one) for one in options))
            case exp.NullSafeEQ() | exp.NullSafeNEQ():
                comparison, sides = self._compared(node.this, node.expression)
                nulls = (algebra.builder.negation(algebra.not_null(side)) for side in sides)
                same = algebra.builder.any_of(
                    comparison.equal(*sides).true, algebra.builder.all_of(*nulls)
                )
                holds = algebra.surely(same)
                return holds if isinstance(node, exp.NullSafeEQ) else ~holds
            case exp.EQ() | exp.NEQ() | exp.GT() | exp.LTE() | exp.LT() | exp.GTE():
                comparison, sides = self._compared(node.this, node.expression)
                test = comparison.equal if isinstance(node, exp.EQ | exp.NEQ) else comparison.above
                holds = test(*(sides[::-1] if isinstance(node, exp.LT | exp.GTE) else sides))
                return ~holds if isinstance(node, exp.NEQ | exp.LTE | exp.GTE) else holds
        return None

    def _choice(self, node: exp.Expr) -> Number | None:
        algebra = self.algebra
        match node:
            case exp.Case() | exp.If():
                branches = node.args["ifs"] if isinstance(node, exp.Case) else [node]
                subject = node.this if isinstance(node, exp.Case) else None
                default = node.args.get("default") or node.args.get("false")
                value = self.number(default or branches[0].args["true"])
                value = value if default else _null(value)
                for branch in reversed(branches):
                    if subject is None:
                        test = self.truth(branch.this)
                    else:
                        test = self._equal(subject, branch.this)
                    value = algebra.choose(test.true, self.number(branch.args["true"]), value)
                return value
            case exp.Coalesce():
                return reduce(algebra.coalesce, map(self.number, _operands(node)))
            case exp.Nullif():
                same = self._equal(node.this, node.expression).true
                return algebra.where(algebra.builder.negation(same), self.number(node.this))
            case exp.Greatest() | exp.Least():
                largest = isinstance(node, exp.Greatest)
                numbers = map(self.number, _operands(node))
                return reduce(lambda one, other: algebra.extreme(one, other, largest), numbers)
        return None

    def _arithmetic(self, node: exp.Expr) -> Number:
        algebra, operands = self.algebra, list(_operands(node))
        a, b = self.number(operands[0]), self.number(operands[-1])
        if isinstance(node, _STEP_FUNCTIONS):
            require_all_digits(algebra, *(self.types[operand] for operand in operands))
        match node:
            case exp.Add() | exp.Sub():
                return algebra.plus(a, b, 1 if isinstance(node, exp.Add) else -1)
            case exp.Mul():
                return algebra.times(a, b)
            case exp.Div() | exp.IntDiv() if kind_of(self.types[node]) != "whole number":
                return algebra.quotient(a, b)
            case exp.IntDiv():
                return algebra.symmetric(algebra.divide(a, b), algebra.floor)
            case exp.Mod():
                return algebra.remainder(a, b, self.types[node] in FLOATS)
            case exp.Neg():
                return algebra.negative(a)
            case exp.Abs():
                return algebra.extreme(a, algebra.negative(a), largest=True)
            case exp.Floor():
                return algebra.floor(a)
            case exp.Ceil():
                return algebra.negative(algebra.floor(algebra.negative(a)))
            case exp.Pow() | exp.Sqrt():
                return self._power(node, a, b)
            case exp.Ln():
                return algebra.logarithm(a, np.e)
            case exp.Anonymous():
                return algebra.logarithm(a, 2)
            case exp.Log() if len(operands) == 2:  # The base comes first.
                return algebra.quotient(algebra.logarithm(b, 10), algebra.logarithm(a, 10))
            case exp.Log():
                return algebra.logarithm(a, 10)
            case exp.Exp():
                return algebra.power(algebra.like(a, np.e), a)
            case exp.Sign():
                return algebra.sign(a)
            case exp.Round() | exp.Trunc():
                digits = b.fixed if node.args.get("decimals") else 0
                rule = "float" if self.types[node.this] == "DOUBLE" else "decimal"
                rounded = self._rounded(a, digits, rule if isinstance(node, exp.Round) else "down")
                return rounded if b.fixed is None else algebra.where(b.known, rounded)
        return self._cast(a, self.types[node.this], self.types[node])

    def _power(self, node: exp.Expr, base: Number, exponent: Number) -> Number:
        """The square root of −∞ is NaN, though its power of 0.5 is +∞."""
        if isinstance(node, exp.Pow):
            return self.algebra.power(base, exponent)
        root = self.algebra.power(replace(base, infinite=None), self.algebra.like(base, 0.5))
        return self.algebra.continued(root, base, np.sqrt)

    def _signed(self, node: exp.Expr) -> Number:
        """The result of arithmetic, with its sign bit if it is a float that may be −0."""
        number, operands = self._arithmetic(node), list(map(self.number, _operands(node)))
        # The kinds of the operands that depend on the rows, which floats may have rounded already.
        varying = {self.types[one] for one in _operands(node) if self.number(one).fixed is None}
        constants = [one.fixed for one in operands if one.fixed is not None]
        note_rounding(self.algebra, node, number, self.types[node], varying, constants)
        note_overflow(self.algebra, node, operands[0], number, self.types[node])
        note_division(self.algebra, node, operands, number, self.gates)
        may_be_negative_zero = self.types[node] in FLOATS and (
            isinstance(node, _MAKE_NEGATIVE_ZERO) or any(one.sign_bit for one in operands)
        )
        bit = cache(partial(self._sign_bit, node, replace(number, sign_bit=None), operands))
        return replace(number, sign_bit=bit if may_be_negative_zero else None)

    def _sign_bit(self, node: exp.Expr, result: Number, operands: list[Number]) -> Nodes:
        """By the rules of IEEE 754."""
        algebra, a, b = self.algebra, operands[0], operands[-1]
        bit = algebra.sign_bit
        match node:
            case exp.Neg():
                return bit(a).false
            case exp.Mul() | exp.Div() | exp.IntDiv():
                return algebra.differ(bit(a), bit(b)).true
            case exp.Log() if len(operands) == 2:
                return algebra.differ(*(bit(algebra.logarithm(one, 10)) for one in operands)).true
            case exp.Add() | exp.Sub():
                term = bit(b) if isinstance(node, exp.Add) else ~bit(b)
                return algebra.either(bit(result), algebra.both(bit(a), term)).true
            case exp.Pow():
                return algebra.builder.all_of(bit(a).true, algebra.is_odd(b))
            case exp.Abs() | exp.Exp() | exp.Ln() | exp.Log() | exp.Anonymous():
                return bit(result).true
        return bit(a).true

    def _cast(self, number: Number, source: str, target: str) -> Number:
        """DuckDB rounds a float to the even neighbour, and a decimal away from zero."""
        if source == "BOOLEAN" or kind_of(source) == "whole number":
            return number
        require_all_digits(self.algebra, source, target)
        if target.startswith("DECIMAL"):
            return self._rounded(number, decimal_scale(target))
        if kind_of(target) != "whole number":
            return number
        if source.startswith("DECIMAL"):
            return self._rounded(number, 0)
        algebra = self.algebra
        half, two = algebra.like(number, 0.5), algebra.like(number, 2)
        lifted = algebra.plus(number, half)
        tie = algebra.equal(lifted, algebra.floor(lifted)).true
        even = algebra.times(two, algebra.floor(algebra.times(lifted, half)))
        return algebra.choose(tie, even, algebra.floor(lifted))

    def _rounded(self, number: Number, digits: Array | int | None, rule: str = "decimal") -> Number:
        """A decimal rounds away from zero at a tie. A float, such as 1.755, is rarely at one."""
        if digits is None:
            raise UnsupportedError("the digits of `round` depend on an aggregate. Give a number.")
        algebra = self.algebra
        unit = algebra.constant(np.broadcast_to(10.0**digits, number.known.shape))
        if rule == "float":
            return algebra.quotient(algebra.round(number, unit), unit)
        lift = algebra.like(number, 0.5 if rule == "decimal" else 0)
        scaled = algebra.times(number, unit)
        whole = algebra.symmetric(scaled, lambda one: algebra.floor(algebra.plus(one, lift)))
        return algebra.quotient(whole, unit)
