"""Relational plans. Every column has a name that is unique in the whole query.

Expressions are sqlglot's, over those names. A subquery in an expression is a name too.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from sqlglot import exp

from asp_explain.tables.table import Table


@dataclass(frozen=True, eq=False)
class Scan:
    table: Table
    alias: str
    columns: dict[str, str]  # The table's own name for each.


@dataclass(frozen=True, eq=False)
class Listed:
    """Rows that the query spells out: VALUES, `range(…)`, `unnest(…)`, or the one empty row."""

    item: exp.Expr
    columns: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Filter:
    input: "Plan"
    condition: exp.Expr


@dataclass(frozen=True, eq=False)
class Project:
    input: "Plan"
    outputs: dict[str, exp.Expr]


@dataclass(frozen=True, eq=False)
class Join:
    """The right side may read the left side's columns."""

    left: "Plan"
    right: "Plan"
    kind: Literal["inner", "left", "full"] = "inner"
    condition: exp.Expr = field(default_factory=exp.true)


@dataclass(frozen=True)
class AggregateCall:
    function: Literal["sum", "count", "avg", "min", "max"] | str
    argument: exp.Expr
    distinct: bool
    place: str


@dataclass(frozen=True, eq=False)
class Aggregate:
    """With keys and no calls, DISTINCT. Without keys, one row even of no rows."""

    input: "Plan"
    keys: dict[str, exp.Expr]
    calls: dict[str, AggregateCall]


@dataclass(frozen=True, eq=False)
class SetOperation:
    """Both sides project to `columns`."""

    operator: Literal["union", "except", "intersect"] | str
    distinct: bool
    left: "Plan"
    right: "Plan"
    columns: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Feedback:
    """What a recursion has found so far."""

    columns: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Recursion:
    union: SetOperation  # Its right side reads `feedback`.
    feedback: Feedback


Plan: TypeAlias = (
    Scan | Listed | Filter | Project | Join | Aggregate | SetOperation | Feedback | Recursion
)


@dataclass(frozen=True)
class Subquery:
    """Stands for the value of `column`, or without one, for whether the plan has a row."""

    plan: Plan
    column: str | None = None


Subqueries: TypeAlias = Mapping[str, Subquery]


def column(name: str) -> exp.Expr:
    return exp.Column(this=exp.Identifier(this=name, quoted=False))


def written_as(bound: exp.Expr, text: str) -> exp.Expr:
    """Note the user's own words for an expression."""
    bound.meta["written"] = text
    return bound


def written(bound: exp.Expr) -> str:
    own = bound.transform(
        lambda one: exp.Var(this=text) if (text := one.meta.get("written")) else one
    )
    return own.sql("duckdb", comments=False)


def names_in(*expressions: exp.Expr) -> list[str]:
    found = (one.name for expression in expressions for one in expression.find_all(exp.Column))
    return list(dict.fromkeys(found))


def conjuncts(condition: exp.Expr) -> list[exp.Expr]:
    bare = condition.unnest()
    if isinstance(bare, exp.And):
        return [part for side in bare.flatten() for part in conjuncts(side)]
    return [] if bare == exp.true() else [bare]


def children(plan: Plan) -> tuple[Plan, ...]:
    match plan:
        case Filter() | Project() | Aggregate():
            return (plan.input,)
        case Join() | SetOperation():
            return plan.left, plan.right
        case Recursion():
            return (plan.union,)
    return ()


def definitions(plan: Plan) -> dict[str, exp.Expr]:
    """The columns that an operator computes, and the expression behind each."""
    if isinstance(plan, Aggregate):
        return plan.keys | {name: call.argument for name, call in plan.calls.items()}
    return plan.outputs if isinstance(plan, Project) else {}


def expressions(plan: Plan) -> list[exp.Expr]:
    if isinstance(plan, Filter | Join):
        return [plan.condition]
    return [plan.item] if isinstance(plan, Listed) else list(definitions(plan).values())


def walk(plan: Plan, subqueries: Subqueries) -> Iterator[Plan]:
    """Every operator, those of subqueries included."""
    pending, seen = [plan], set()
    while pending:
        yield (one := pending.pop())
        pending += reversed(children(one))
        for name in names_in(*expressions(one)):
            if name in subqueries and name not in seen:
                seen.add(name)
                pending.append(subqueries[name].plan)


def free_names(plan: Plan, subqueries: Subqueries) -> list[str]:
    """The columns that a plan reads from the queries around it."""
    read: list[str] = []
    defined = set(subqueries)
    for one in walk(plan, subqueries):
        read += names_in(*expressions(one))
        defined.update(getattr(one, "columns", ()))
        own = definitions(one).items()
        defined.update(name for name, expression in own if expression != column(name))
    return [name for name in dict.fromkeys(read) if name not in defined]


def live_names(plan: Plan, subqueries: Subqueries, wanted: list[str]) -> set[str]:
    """The columns without which the wanted ones, or the rows themselves, would be other."""
    sources: dict[str, list[str]] = {name: [one.column or name] for name, one in subqueries.items()}
    pending = list(wanted)
    for one in walk(plan, subqueries):
        for name, expression in definitions(one).items():
            sources.setdefault(name, []).extend(names_in(expression))
            if expression.find(exp.Explode, exp.Unnest):
                pending.append(name)
        if isinstance(one, Filter | Join | Listed):
            pending += names_in(*expressions(one))
        elif isinstance(one, Aggregate):
            pending += one.keys
        elif isinstance(one, Feedback | SetOperation):
            pending += one.columns
    live = set()
    while pending:
        if (name := pending.pop()) not in live:
            live.add(name)
            pending += sources.get(name, ())
    return live
