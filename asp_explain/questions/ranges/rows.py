"""The rows that a query aggregates: its plan without the grouping."""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple, NoReturn

from sqlglot import exp

from asp_explain.errors import UnsupportedError
from asp_explain.relational.sql import plan as plans
from asp_explain.relational.sql.bound_calls import AggregateCall

_FORM = "SELECT g, sum(x) FROM … WHERE … GROUP BY g"
GROUPING_SET = "grouping_set_"  # A further key, which tells a subtotal from a group of NULL.


class _Grouping(NamedTuple):
    """One grouping set: its rows, and over them the query's keys and its aggregate."""

    rows: plans.Plan
    keys: list[exp.Expr]
    call: AggregateCall
    is_total: bool


def aggregated_rows(plan: plans.Plan, columns: Sequence[str]) -> tuple[plans.Plan, str]:
    """A plan of each row's keys and value, in the columns of the groups', and the function."""
    groupings = list(_groupings(plan, list(map(plans.column, columns))))
    call = groupings[0].call
    if any(grouping.call is not call for grouping in groupings):
        refuse("this query combines groups with UNION")
    if call.function not in ("sum", "count", "min", "max"):
        refuse(f"`{call.function}` is none of SUM, COUNT, MIN and MAX")
    if call.parameters:
        refuse(f"this `{call.function}` returns a list")
    names = (GROUPING_SET, *columns)
    parts: list[plans.Plan] = []
    for number, grouping in enumerate(groupings):
        keys = [exp.Literal.number(number), *grouping.keys]
        outputs = dict(zip(names, [*keys, call.argument], strict=True))
        if call.distinct:
            rows = plans.Aggregate(grouping.rows, outputs, {})
            parts.append(plans.Project(rows, {name: plans.column(name) for name in names}))
        else:
            parts.append(plans.Project(grouping.rows, outputs))
        if grouping.is_total:  # It is returned even of no rows, as if it had one with a NULL.
            one_row = plans.Listed(exp.values([(1,)]), (f"total_{number}_",))
            parts.append(plans.Project(one_row, {**outputs, columns[-1]: exp.null()}))
    united = reduce(lambda a, b: plans.SetOperation("union", False, a, b, names), parts)
    return united, call.function


def _groupings(plan: plans.Plan, shown: list[exp.Expr]) -> Iterator[_Grouping]:
    """`shown` are the keys and last the aggregate, each a constant or a column of the plan."""
    names = plans.names_in(*shown)
    if any(plans.names_in(one) and not isinstance(one, exp.Column) for one in shown):
        refuse("this query computes with its aggregate or its keys after grouping")
    match plan:
        case plans.Project() if set(names) <= set(plan.outputs):
            yield from _groupings(plan.input, _defined_by(plan, shown))
        case plans.Filter() if plan.condition == exp.true():
            yield from _groupings(plan.input, shown)
        case plans.SetOperation() if plan.is_union_all:
            yield from _groupings(plan.left, shown)
            yield from _groupings(plan.right, shown)
        case plans.Aggregate() if isinstance(shown[-1], exp.Column) and names[-1] in plan.calls:
            if set(names[:-1]) != set(plan.keys):
                refuse("this query does not return all that it groups by")
            keys = _defined_by(plan, shown[:-1])
            yield _Grouping(plan.input, keys, plan.calls[names[-1]], is_total=not plan.keys)
        case _:
            refuse("this query filters or combines its groups, as with HAVING or UNION")


def _defined_by(plan: plans.Plan, values: list[exp.Expr]) -> list[exp.Expr]:
    defined = plans.definitions(plan)
    return [defined[one.name].unnest() if isinstance(one, exp.Column) else one for one in values]


def refuse(obstacle: str) -> NoReturn:
    raise UnsupportedError(f"{obstacle}. Write it as `{_FORM}`, or leave out ranges.")
