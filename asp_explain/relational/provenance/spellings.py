"""Values that are equal though written differently: 'Ann' and 'ann' under NOCASE, or intervals.

Grouping keeps one of them, and which one depends on the rows present. A lineage has one for all
subsets, so it is right only while the query does no more with the value than compare it.
"""

from collections.abc import Iterable

from sqlglot import exp

from asp_explain.errors import UnsupportedError
from asp_explain.relational.provenance.columns import Columns, may_have_spellings
from asp_explain.relational.provenance.frames import Frame, Workspace
from asp_explain.relational.sql import plan as plans
from asp_explain.relational.sql.binder import BoundQuery
from asp_explain.relational.sql.bound_calls import AggregateCall

_COMPARING = (*plans.COMPARISONS, exp.NullSafeEQ, exp.NullSafeNEQ, exp.In, exp.Between, exp.Is)


def merges_values(call: AggregateCall) -> bool:
    """Whether a call gives one of several equal arguments, without an order that says which."""
    picks_by_value = call.function in ("min", "max", "median", "quantile", "quantile_disc", "mode")
    return picks_by_value or (call.distinct and call.function != "count")


def has_spellings(space: Workspace, frame: Frame, name: str) -> bool:
    """Whether a column holds equal values that are written differently."""
    if name in frame.symbolic or not may_have_spellings(space.types(frame, [name])[0]):
        return False
    several = f"count(DISTINCT encode({name}::VARCHAR)) > 1"
    return bool(len(space.fetch(f"{frame.select(['1'])} GROUP BY {name} HAVING {several}")[0]))


def require_one_spelling(columns: Columns, frame: Frame, merged: dict[str, str]) -> None:
    """`merged` has, for each column that will stand for equal values, the frame's that has them."""
    for name, own in merged.items():
        if is_looked_into(columns.query, name) and has_spellings(columns.space, frame, own):
            raise UnsupportedError(
                "this computes with one of several values that count as equal but are written "
                "differently. Give them one spelling first, as with lower().",
                columns.query.parsed.text.name,
            )


def is_looked_into(query: BoundQuery, name: str) -> bool:
    """Whether anything but a comparison reads a column, or a copy of it."""
    subqueries = query.found.subqueries
    copies = [(new, one.column) for new, one in subqueries.items() if one.column]
    computed = set[str]()
    for plan in plans.walk(query.relation.plan, subqueries):
        values = dict(plans.definitions(plan))
        for new, call in _calls(plan):
            values[new] = call.argument
            if call.function == "string_agg":
                computed.update(plans.names_in(call.argument))
                if call.distinct:
                    computed.add(new)
        copies += [(new, old.name) for new, old in values.items() if isinstance(old, exp.Column)]
        for value in values.values() if values else plans.expressions(plan):
            uses = (one for one in value.find_all(exp.Column) if one is not value)
            computed.update(one.name for one in uses if not isinstance(one.parent, _COMPARING))
    same = {name}
    while more := {new for new, old in copies if old in same} - same:
        same |= more
    return not same.isdisjoint(computed)


def _calls(plan: plans.Plan) -> Iterable[tuple[str, AggregateCall]]:
    if isinstance(plan, plans.Window):
        return [(name, window.call) for name, window in plan.calls.items()]
    return plan.calls.items() if isinstance(plan, plans.Aggregate) else ()
