"""A bound query in a form that does not depend on the columns that it leaves unused."""

from collections import defaultdict
from collections.abc import Iterator

from sqlglot import exp

from asp_explain.relational.sql import plan as plans
from asp_explain.relational.sql.binder import BoundQuery
from asp_explain.relational.sql.bound_calls import Rewrite
from asp_explain.relational.sql.functions import printed, returns_rows


def outline(bound: BoundQuery) -> list[str]:
    """Two queries with the same outline compute the same from columns of the same names.

    It lists the operators, and then how each column in use is made. The plan's own names depend on
    how wide the tables are, so columns are numbered in the order in which they are first used.
    """
    root, subqueries = bound.relation.plan, bound.found.subqueries
    operators, used = list(plans.walk(root, subqueries)), list[str]()
    numbers: dict[str, str] = {}

    def number(name: str) -> str:
        if name not in numbers:
            numbers[name] = f"n{len(used)}"
            used.append(name)
        return numbers[name]

    def renamed(value: exp.Expr) -> exp.Expr:
        return value.transform(
            lambda one: plans.column(number(one.name)) if isinstance(one, exp.Column) else one
        )

    lines = list(map(number, bound.relation.columns))
    makers: dict[str, list[int]] = defaultdict(list)
    for place, plan in enumerate(operators):
        lines += _form(plan, renamed)
        for name in *plans.declared_columns(plan), *plans.definitions(plan):
            makers[name].append(place)
    for name in used:  # Which grows on the way.
        if name in subqueries:
            column, place = subqueries[name].column, operators.index(subqueries[name].plan)
            lines.append(f"{numbers[name]} at {place}: subquery of {column and number(column)}")
        for place in makers[name]:
            lines.append(f"{numbers[name]} at {place}: {_made(name, operators[place], renamed)}")
    return lines


def _form(plan: plans.Plan, renamed: Rewrite) -> Iterator[str]:
    """What decides which rows an operator has."""
    yield type(plan).__name__
    values = []
    match plan:
        case plans.Scan():
            yield plan.table.name.casefold()
        case plans.Join() | plans.AsOfJoin():
            yield plan.kind
            values = plans.expressions(plan)
        case plans.Filter() | plans.Listed():
            values = plans.expressions(plan)
        case plans.Project():
            values = list(filter(returns_rows, plan.outputs.values()))
        case plans.Aggregate():
            values = list(map(plans.column, plan.keys))
        case plans.SetOperation() if not plan.is_union_all:
            yield f"{plan.operator} {plan.distinct}"
            values = list(map(plans.column, plan.columns))
        case plans.Recursion():
            values = list(map(plans.column, plan.union.columns + plan.feedback.columns))
    yield from (printed(renamed(value)) for value in values)


def _made(name: str, plan: plans.Plan, renamed: Rewrite) -> str:
    match plan:
        case plans.Scan():
            return plan.columns[name].casefold()
        case plans.Aggregate() | plans.Window() if name in plan.calls:
            return plan.calls[name].rewritten(renamed).sql()
        case plans.Aggregate() | plans.Project():
            return printed(renamed(plans.definitions(plan)[name]))
        case plans.Listed():
            return str(plan.columns.index(name))
    return ""
