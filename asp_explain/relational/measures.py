"""Aggregates that are a sum over rows, or a ratio of two such sums: totals, counts, means, rates.

DuckDB can add such a measure up for each segment, so that nothing later has the size of the table.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NoReturn, Self

from sqlglot import exp

from asp_explain.relational.answers import AnswerShape
from asp_explain.relational.queries import Query, bound_of
from asp_explain.relational.sql import plan as plans
from asp_explain.relational.sql.bound_calls import AggregateCall
from asp_explain.runtime.methods import Declined

_NO_MEASURE = "the value is no sum, count, mean or ratio of sums"


@dataclass(frozen=True)
class _RowSum:
    """The sum of a row's `term`, which is SQL over the arguments of aggregates and never NULL."""

    term: str
    size: str  # The same without signs, so that its parts do not cancel.
    #: The SQL sum is NULL unless each of these arguments has a value in some row.
    needs: frozenset[str] = frozenset()

    def scaled(self, factor: float) -> Self:
        term, size = (
            f"({factor!r}::DOUBLE * {self.term})",
            f"({abs(factor)!r}::DOUBLE * {self.size})",
        )
        return replace(self, term=term, size=size)

    def __add__(self, other: "_RowSum") -> "_RowSum":
        term, size = f"({self.term} + {other.term})", f"({self.size} + {other.size})"
        return _RowSum(term, size, self.needs | other.needs)

    @property
    def is_sound(self) -> str:
        """SQL for a row that adds nothing to a sum which may be NULL with it, and so count as 0."""
        known = " AND ".join(f"{name} IS NOT NULL" for name in sorted(self.needs)) or "true"
        return f"(isfinite({self.term}) AND ({self.term} = 0 OR ({known})))"


@dataclass(frozen=True)
class _Ratio:
    numerator: _RowSum
    denominator: _RowSum


_Value = float | _RowSum | _Ratio


@dataclass(frozen=True)
class Measure:
    """`rows` is a plan with the answer's key columns, and those that the SQL fields read."""

    rows: plans.Project
    numerator: str
    denominator: str | None
    sizes: tuple[str, str]  # Of the two, as their rounding errors go by.
    is_sound: str  # False for a row with which the sums may differ from the query's value.
    grouped: bool
    in_singles: bool  # Whether DuckDB rounds the value to FLOAT, which the sums leave out.

    @classmethod
    def of(cls, query: Query, shape: AnswerShape) -> Self:
        """Raises `Declined` for a query of any other form."""
        if (bound := bound_of(query)) is None or shape.aggregate is None or not shape.numeric:
            raise Declined(_NO_MEASURE)
        shown = {output.column: plans.column(output.column) for output in shape.shown}
        aggregate, shown = _over_aggregate(bound.relation.plan, shown)
        value = _without_default(shown.pop(shape.aggregate.column))
        if not {plans.column(key) for key in aggregate.keys} <= set(shown.values()):
            raise Declined("an answer does not show what its group is")
        arguments = {
            name: call.argument
            for name, call in aggregate.calls.items()
            if name in plans.names_in(value)
        }
        keys = {name: _inlined(key, aggregate.keys) for name, key in shown.items()}
        match _read(value, aggregate.calls):
            case _RowSum() as total:
                terms, denominator = [total], None
            case _Ratio(top, bottom):
                terms, denominator = [top, bottom], bottom.term
            case _:
                raise Declined(_NO_MEASURE)
        return cls(
            plans.Project(aggregate.input, keys | arguments),
            terms[0].term,
            denominator,
            (terms[0].size, terms[1].size if denominator else "1"),
            " AND ".join(term.is_sound for term in terms),
            bool(aggregate.keys),
            any(cast.to.is_type("float") for cast in value.find_all(exp.Cast)),
        )


def _over_aggregate(
    plan: plans.Plan, shown: dict[str, exp.Expr]
) -> tuple[plans.Aggregate, dict[str, exp.Expr]]:
    """The aggregation at the top of a plan, and the shown values in terms of its keys and calls."""
    while not isinstance(plan, plans.Aggregate):
        if isinstance(plan, plans.Project):
            shown = {name: _inlined(value, plan.outputs) for name, value in shown.items()}
        elif not isinstance(plan, plans.Filter) or plans.conjuncts(plan.condition):
            raise Declined("the groups are filtered, joined or ranked")
        plan = plan.input
    return plan, shown


def _inlined(value: exp.Expr, definitions: Mapping[str, exp.Expr]) -> exp.Expr:
    def defined(node: exp.Expr) -> exp.Expr:
        if not isinstance(node, exp.Column) or node.name not in definitions:
            return node
        definition = definitions[node.name]
        return definition.copy() if isinstance(definition, exp.Column) else exp.paren(definition)

    return value.transform(defined)


def _without_default(value: exp.Expr) -> exp.Expr:
    """A whole value that is NULL counts as 0 anyway."""
    value = value.unnest()
    return value.this if isinstance(value, exp.Coalesce) and _are_zero(value.expressions) else value


def _read(value: exp.Expr, calls: Mapping[str, AggregateCall]) -> _Value:
    """An expression over aggregates as a constant, a total or a ratio."""
    match value:
        case exp.Literal() if value.is_number:
            return float(value.name)
        case exp.Column() if value.name in calls:
            return _of_call(value.name, calls[value.name])
        case exp.Paren():
            return _read(value.this, calls)
        case exp.Cast() if value.to.is_type("double", "float") or _casts_count(value, calls):
            return _read(value.this, calls)
        case exp.Coalesce() if _are_zero(value.expressions) and value.this.name in calls:
            total = _read(value.this, calls)
            return _RowSum(total.term, total.size) if isinstance(total, _RowSum) else _refuse()
        case exp.Neg():
            return _product(-1.0, _read(value.this, calls))
        case exp.Mul():
            return _product(_read(value.left, calls), _read(value.right, calls))
        case exp.Add():
            return _sum(_read(value.left, calls), _read(value.right, calls))
        case exp.Sub():
            return _sum(_read(value.left, calls), _product(-1.0, _read(value.right, calls)))
        case exp.Div():
            divisor = value.right.unnest()
            if isinstance(divisor, exp.Nullif) and _are_zero([divisor.expression]):
                divisor = divisor.this  # A ratio without a denominator counts as 0 either way.
            return _quotient(_read(value.left, calls), _read(divisor, calls))
    return _refuse()


def _of_call(name: str, call: AggregateCall) -> _RowSum | _Ratio:
    amount, one = f"coalesce({name}::DOUBLE, 0)", f"({name} IS NOT NULL)::DOUBLE"
    total, count = _RowSum(amount, f"abs({amount})", frozenset([name])), _RowSum(one, one)
    forms: dict[str, _RowSum | _Ratio] = {"sum": total, "count": count, "avg": _Ratio(total, count)}
    return _refuse() if call.distinct or call.function not in forms else forms[call.function]


def _product(one: _Value, other: _Value) -> _Value:
    match one, other:
        case float(), float():
            return one * other
        case float(), _RowSum():
            return other.scaled(one)
        case float(), _Ratio():
            return _Ratio(other.numerator.scaled(one), other.denominator)
        case _, float():
            return _product(other, one)
    return _refuse()


def _sum(one: _Value, other: _Value) -> _Value:
    match one, other:
        case _RowSum(), _RowSum():
            return one + other
        case float(), _Ratio():
            return _Ratio(other.numerator + other.denominator.scaled(one), other.denominator)
        case _Ratio(), float():
            return _sum(other, one)
    return _refuse()


def _quotient(one: _Value, other: _Value) -> _Value:
    match one, other:
        case _, float() if other:
            return _product(1 / other, one)
        case _RowSum(), _RowSum():
            return _Ratio(one, other)
    return _refuse()


def _casts_count(cast: exp.Cast, calls: Mapping[str, AggregateCall]) -> bool:
    """A count is the same in every type of number that has room for it."""
    call = calls.get(cast.this.name) if isinstance(cast.this, exp.Column) else None
    has_room = cast.to.is_type("int", "bigint", "int128", "decimal")
    return call is not None and call.function == "count" and has_room


def _are_zero(values: list[exp.Expr]) -> bool:
    return all(value.is_number and not float(value.to_py()) for value in values)


def _refuse() -> NoReturn:
    raise Declined(_NO_MEASURE)


def measured_columns(query: Query, shape: AnswerShape, table: str) -> set[str]:
    """The columns of a table whose values go into the explained aggregate, as far as is known."""
    bound = bound_of(query)
    if bound is None or shape.aggregate is None:
        return set()
    sources: dict[str, list[str]] = defaultdict(list)
    own: dict[str, str] = {}
    for plan in plans.walk(bound.relation.plan, bound.found.subqueries):
        for name, value in plans.definitions(plan).items():
            sources[name] += plans.names_in(value)
        if isinstance(plan, plans.Scan) and plan.table.name == table:
            own |= plan.columns
    pending, reached = [shape.aggregate.column], set()
    while pending:
        reached.add(name := pending.pop())
        pending += set(sources[name]) - reached
    return {column for name, column in own.items() if name in reached}
