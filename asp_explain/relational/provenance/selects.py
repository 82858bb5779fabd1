"""The lineage of a bound SELECT, and which of its columns show aggregates."""

from contextlib import suppress

import duckdb
from sqlglot import exp

from asp_explain.errors import InputError, UnsupportedError
from asp_explain.relational.provenance.columns import Columns
from asp_explain.relational.provenance.frames import Frame, Workspace
from asp_explain.relational.provenance.operators import Demand, Tracer
from asp_explain.relational.sql import plan as plans
from asp_explain.relational.sql.binder import BoundQuery
from asp_explain.relational.sql.bound_calls import WindowCall
from asp_explain.relational.sql.functions import parse_statements
from asp_explain.relational.sql.rank_uses import rank_classes
from asp_explain.tables.table import FLOATS

_FLOAT_MARGIN = 1e-12  # Relative. Floats that are nearer than this count as the same value.


def trace_select(bound: BoundQuery, space: Workspace, keys: list[str], value: str | None) -> Frame:
    """Every row that some sub-instance returns, with fixed `keys` and perhaps a `value`."""
    plan, wanted = bound.relation.plan, keys if value is None else [*keys, value]
    if isinstance(plan, plans.Aggregate):  # DISTINCT: the caller gathers equal rows anyway.
        plan = plans.Project(plan.input, plan.keys)
    live = plans.live_names(plan, bound.found.subqueries, wanted)
    columns = Columns(space, bound)
    classes = rank_classes(plan, bound.found.subqueries, live, wanted)
    tracer = Tracer(columns, live, rank_classes=classes)
    try:
        if space.answers is None:
            frame = tracer.run(plan).keeping(wanted)
        else:
            theirs = {name: space.name() for name in space.answers.columns}
            answers = space.answers.renaming(theirs)
            frame = tracer.run(plan, Demand(answers.sources[0], theirs)).keeping(wanted)
            frame = _with_values_of(columns, frame, answers, theirs)
        frame = columns.fixed(frame, keys)
    except InputError as error:
        if not isinstance(error.__cause__, duckdb.BinderException):
            raise
        raise UnsupportedError(
            "DuckDB runs this query, but its lineage cannot be traced. Compute what it groups "
            "by, or what a subquery reads from outside, as a column of a CTE.",
            bound.parsed.text.name,
        ) from error
    sources = space.scalars, space.algebra.overflow, space.algebra.rounding
    bound.doubts[:] = [doubt for source in sources for doubt in source.doubts(space.builder)]
    return frame


def _with_values_of(
    columns: Columns, frame: Frame, answers: Frame, theirs: dict[str, str]
) -> Frame:
    """Fix the symbolic keys by comparing them with the answers', not by listing all their values.

    A float is listed if it can be, since DuckDB's rounding leaves nothing to be exactly equal to.
    """
    floats = [name for name in theirs if frame.symbolic.get(name) in FLOATS]
    with suppress(UnsupportedError):
        frame = columns.fixed(frame, floats)
    compared = {name: other for name, other in theirs.items() if name in frame.symbolic}
    if not compared:
        return frame
    fixed = (f"{a} IS NOT DISTINCT FROM {b}" for a, b in theirs.items() if a not in compared)
    joined = frame.times(answers).where(*fixed)
    for name, other in compared.items():
        test = f"{name} IS NOT DISTINCT FROM {other}"
        if name in floats:
            margin = f"{_FLOAT_MARGIN} * abs({other})"
            test += f" OR {name} BETWEEN {other} - {margin} AND {other} + {margin}"
        joined = columns.where(joined, parse_statements(test)[0])
    kept = (compared.get(name, name) for name in frame.columns)
    return joined.keeping(kept).renaming({other: name for name, other in compared.items()})


def divides(bound: BoundQuery) -> bool:
    return bound.parsed.tree.find(exp.Div) is not None


def reorders(bound: BoundQuery) -> bool:
    """Whether rows pass a hash table before they are added up. A subquery becomes a join."""
    operators = list(plans.walk(bound.relation.plan, bound.found.subqueries))
    aggregates = [one for one in operators if isinstance(one, plans.Aggregate)]
    return (
        bool(bound.found.subqueries)
        or any(isinstance(one, plans.Join | plans.AsOfJoin) for one in operators)
        or any(not one.calls for one in aggregates)
        or any(call.distinct for one in aggregates for call in one.calls.values())
    )


def has_aggregates(bound: BoundQuery) -> bool:
    """Whether the query aggregates anywhere, so that its derivations cannot be counted."""
    operators = plans.walk(bound.relation.plan, bound.found.subqueries)
    return any(
        isinstance(plan, plans.Window | plans.AsOfJoin)
        or (isinstance(plan, plans.Aggregate) and plan.calls)
        for plan in operators
    )


def aggregated_columns(bound: BoundQuery) -> set[str]:
    """The columns that show an aggregate, and are not then grouped by or made distinct."""
    subqueries, names = bound.found.subqueries, set[str]()
    for plan in reversed(list(plans.walk(bound.relation.plan, subqueries))):
        names.update(name for name, one in subqueries.items() if one.column in names)
        if isinstance(plan, plans.Aggregate):
            names.difference_update(plan.keys)
            names.update(plan.calls)
        elif isinstance(plan, plans.Window):
            names.update([name for name, one in plan.calls.items() if _shows_aggregate(one, names)])
        elif isinstance(plan, plans.Project):
            outputs = plan.outputs.items()
            names.update(
                [name for name, value in outputs if names.intersection(plans.names_in(value))]
            )
        elif isinstance(plan, plans.SetOperation) and not plan.is_union_all:
            names.difference_update(plan.columns)
        elif isinstance(plan, plans.Recursion):
            names.difference_update(plan.union.columns)
    return names


def _shows_aggregate(window: WindowCall, aggregated: set[str]) -> bool:
    """A rank or a neighbour's value does only if it is computed from an aggregate."""
    read = [window.call.argument, *(key.value for key in window.order)]
    return window.is_aggregate or not aggregated.isdisjoint(plans.names_in(*read))
