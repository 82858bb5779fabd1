"""Refuse a query that compares the values of an enum by size.

Our copies hold them as text, which would compare by the alphabet. Nor is there one meaning to
follow: pandas and PostgreSQL go by the declared order, and DuckDB does only in some comparisons.
"""

import re
from collections.abc import Iterator
from itertools import chain

from sqlglot import exp

from asp_explain.errors import UnsupportedError
from asp_explain.relational.sql.bound_calls import NAVIGATIONS, AggregateCall
from asp_explain.relational.sql.plan import (
    Aggregate,
    Plan,
    Project,
    Recursion,
    Scan,
    Subqueries,
    Window,
    expressions,
    walk,
)

_BY_SIZE = (exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between, exp.Greatest, exp.Least)
_PICKS = NAVIGATIONS | {"first", "last", "any_value", "arg_min", "arg_max", "list"}
_LIST_BY_SIZE = re.compile(r"(list|array)_(sort|reverse_sort|grade_up|min|max|median)")


class LostOrder(UnsupportedError):
    """Replay is no way around this refusal, since it runs on the same copies."""


def require_unranked(plan: Plan, subqueries: Subqueries, place: str) -> None:
    plans = list(walk(plan, subqueries))
    origins = {
        name: f"`{one.table.name}.{own}`"
        for one in plans
        if isinstance(one, Scan)
        for name, own in one.columns.items()
        if own in one.table.ranked
    }
    if not origins:
        return
    copies = [(name, one.column) for name, one in subqueries.items() if one.column]
    copies += [pair for one in plans for pair in _copies(one)]
    while new := {a: origins[b] for a, b in copies if b in origins and a not in origins}:
        origins |= new
    compared = [value for one in plans for value in _compared(one)]
    for name in chain.from_iterable(map(_passed_on, compared)):
        if name in origins:
            raise LostOrder(
                f"{origins[name]} has an order of its own, so sorting or comparing it cannot be "
                "explained. List its values with IN, or number them with CASE.",
                place,
            )


def _copies(plan: Plan) -> Iterator[tuple[str, str]]:
    """Each column that an operator defines, with each column whose value it may take."""
    values = plan.keys if isinstance(plan, Aggregate) else {}
    if isinstance(plan, Project):
        values = plan.outputs
    picked = {name: call.argument for name, call in _calls(plan).items() if call.function in _PICKS}
    for name, value in (values | picked).items():
        yield from ((name, source) for source in _passed_on(value))
    if isinstance(plan, Recursion):
        yield from zip(plan.feedback.columns, plan.union.columns, strict=True)


def _compared(plan: Plan) -> Iterator[exp.Expr]:
    for expression in expressions(plan):
        for test in expression.find_all(*_BY_SIZE):
            yield from test.iter_expressions()
        for function in expression.find_all(exp.Anonymous):
            if _LIST_BY_SIZE.fullmatch(function.name.lower()):
                yield from function.expressions
    for call in _calls(plan).values():
        if call.function in ("min", "max", "median") or call.function.startswith("quantile"):
            yield call.argument
        if call.function.startswith("arg_"):
            yield from call.parameters
        yield from (key.value for key in call.order)
    if isinstance(plan, Window):
        yield from (key.value for window in plan.calls.values() for key in window.order)


def _calls(plan: Plan) -> dict[str, AggregateCall]:
    if isinstance(plan, Window):
        return {name: window.call for name, window in plan.calls.items()}
    return plan.calls if isinstance(plan, Aggregate) else {}


def _passed_on(value: exp.Expr | None) -> list[str]:
    """The columns whose value an expression may have or list, unchanged."""
    parts: list[exp.Expr | None] = []
    match value:
        case exp.Column():
            return [value.name]
        case exp.Paren() | exp.Coalesce() | exp.Tuple() | exp.Nullif():
            parts = [value.this, *value.expressions]
        case exp.Array():
            parts = list(value.expressions)
        case exp.Bracket():
            parts = [value.this]
        case exp.If():
            parts = [value.args.get("true"), value.args.get("false")]
        case exp.Case():
            parts = [*value.args["ifs"], value.args.get("default")]
    return [name for part in parts for name in _passed_on(part)]
