"""The lineage of a bound SELECT, and which of its columns show aggregates."""

import duckdb

from asp_explain.errors import InputError, UnsupportedError
from asp_explain.relational.provenance.columns import Columns
from asp_explain.relational.provenance.frames import Frame, Workspace
from asp_explain.relational.provenance.infinities import Extended
from asp_explain.relational.provenance.operators import Tracer
from asp_explain.relational.sql import plan as plans
from asp_explain.relational.sql.binder import BoundQuery


def trace_select(
    bound: BoundQuery, space: Workspace, algebra: Extended, keys: list[str], value: str | None
) -> Frame:
    """Every row that some sub-instance returns, with fixed `keys` and perhaps a `value`."""
    plan, wanted = bound.relation.plan, keys if value is None else [*keys, value]
    if isinstance(plan, plans.Aggregate):  # DISTINCT: the caller gathers equal rows anyway.
        plan = plans.Project(plan.input, plan.keys)
    live = plans.live_names(plan, bound.found.subqueries, wanted)
    columns = Columns(space, algebra, bound)
    try:
        return columns.fixed(Tracer(columns, live).run(plan).keeping(wanted), keys)
    except InputError as error:
        if not isinstance(error.__cause__, duckdb.BinderException):
            raise
        raise UnsupportedError(
            "DuckDB runs this query, but its lineage cannot be traced. Compute what it groups "
            "by, or what a subquery reads from outside, as a column of a CTE.",
            bound.parsed.text.name,
        ) from error


def has_aggregates(bound: BoundQuery) -> bool:
    """Whether the query aggregates anywhere, so that its derivations cannot be counted."""
    operators = plans.walk(bound.relation.plan, bound.found.subqueries)
    return any(isinstance(plan, plans.Aggregate) and plan.calls for plan in operators)


def aggregated_columns(bound: BoundQuery) -> set[str]:
    """The columns that show an aggregate, and are not then grouped by or made distinct."""
    subqueries, names = bound.found.subqueries, set[str]()
    for plan in reversed(list(plans.walk(bound.relation.plan, subqueries))):
        names.update(name for name, one in subqueries.items() if one.column in names)
        if isinstance(plan, plans.Aggregate):
            names.difference_update(plan.keys)
            names.update(plan.calls)
        elif isinstance(plan, plans.Project):
            outputs = plan.outputs.items()
            names.update(
                [name for name, value in outputs if names.intersection(plans.names_in(value))]
            )
        elif isinstance(plan, plans.SetOperation) and (plan.distinct or plan.operator != "union"):
            names.difference_update(plan.columns)
        elif isinstance(plan, plans.Recursion):
            names.difference_update(plan.union.columns)
    return names
