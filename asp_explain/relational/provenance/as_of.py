"""An ASOF join, as a `lag` over the rows of both sides in one order."""

from dataclasses import replace

from sqlglot import exp

from asp_explain.relational.provenance.columns import Columns
from asp_explain.relational.provenance.frames import Frame
from asp_explain.relational.provenance.joins import union_all
from asp_explain.relational.provenance.picks import is_not_null
from asp_explain.relational.provenance.places import reversed_order
from asp_explain.relational.provenance.windows import with_windows
from asp_explain.relational.sql.bound_calls import (
    AggregateCall,
    SortKey,
    WindowCall,
    rewritten_order,
)
from asp_explain.relational.sql.plan import AsOfJoin, column


def as_of(columns: Columns, left: Frame, right: Frame, plan: AsOfJoin, live: set[str]) -> Frame:
    """`live` are the columns that are read after the join."""
    space, place = columns.space, columns.query.parsed.text.name
    pairs = {space.name(): pair for pair in (*plan.keys, (plan.nearest.left, plan.nearest.right))}
    ours = columns.computing(left, {name: value for name, (value, _) in pairs.items()})
    theirs = columns.computing(right, {name: value for name, (_, value) in pairs.items()})
    ours, theirs = columns.fixed(ours, pairs), columns.fixed(theirs, pairs)
    hidden = {name: space.name() for name in right.columns}
    theirs = theirs.where(*(f"{name} IS NOT NULL" for name in pairs)).renaming(hidden)
    is_right = space.name()
    both = [ours.computing({is_right: "false"}), theirs.computing({is_right: "true"})]

    *keys, moment = map(column, pairs)
    looks_back = isinstance(plan.nearest, exp.GT | exp.GTE)
    may_be_equal = isinstance(plan.nearest, exp.GTE | exp.LTE)
    order = SortKey(moment, not looks_back, True), SortKey(column(is_right), may_be_equal)
    ties = rewritten_order(plan.ties, lambda value: column(hidden[value.name]))
    call = AggregateCall("lag", moment, False, place, where=column(is_right))
    lag = WindowCall(call, tuple(keys), order, reversed_order(ties))

    found = space.name()
    arguments = {name: column(own) for name, own in hidden.items() if name in live}
    arguments[found] = exp.Literal.number(1)
    calls = {
        name: replace(lag, call=replace(call, argument=one)) for name, one in arguments.items()
    }
    joined = with_windows(columns, union_all(space, both), calls, {}, asked=f"NOT {is_right}")
    if plan.kind == "inner":
        joined = columns.where(joined, is_not_null(column(found)))
    return joined.keeping([*left.columns, *(name for name in hidden if name in live)])
