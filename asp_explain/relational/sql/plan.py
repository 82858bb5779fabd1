"""Relational plans. Every column has a name that is unique in the whole query.

Expressions are sqlglot's, over those names. A subquery in an expression is a name too.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from sqlglot import exp

from asp_explain.relational.sql.bound_calls import AggregateCall, Order, WindowCall
from asp_explain.relational.sql.functions import printed, returns_rows
from asp_explain.tables.table import Table
from asp_explain.translation.refusals import without_guards

COMPARISONS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE)


@dataclass(frozen=True, eq=False)
class Scan:
    table: Table
    columns: dict[str, str]  # The table's own name for each.


@dataclass(frozen=True, eq=False)
class Listed:
    """Rows that the query spells out: VALUES, `range(…)`, `unnest(…)`, or the one empty row."""

    item: exp.Expr
    columns: tuple[str, ...]
    numbered: bool = False  # Whether the last column is an extra one that counts the rows.

    def sql(self, item: str, alias: str) -> str:
        """What can follow FROM, given the SQL of the `item`."""
        rows = f"({item})" if item.startswith("VALUES") else item
        if self.numbered:
            rows = f"(SELECT *, row_number() OVER () FROM {rows})"
        return f"{rows} AS {alias}({', '.join(self.columns)})"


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


@dataclass(frozen=True, eq=False)
class Window:
    """The input's rows, with a further column for each call."""

    input: "Plan"
    calls: dict[str, WindowCall]


@dataclass(frozen=True, eq=False)
class AsOfJoin:
    """Each left row with the nearest right row that has its keys and lies on one side of it."""

    left: "Plan"
    right: "Plan"
    kind: Literal["inner", "left"]
    keys: tuple[tuple[exp.Expr, exp.Expr], ...]  # Left and right values that must be equal.
    nearest: exp.Binary  # A comparison by size, with the left row's value on its left.
    ties: Order  # The right rows' positions.

    @property
    def condition(self) -> exp.Expr:
        return exp.and_(*(ours.eq(theirs) for ours, theirs in self.keys), self.nearest)


@dataclass(frozen=True, eq=False)
class Aggregate:
    """With keys and no calls, DISTINCT. Without keys, one row even of no rows."""

    input: "Plan"
    keys: dict[str, exp.Expr]
    calls: dict[str, AggregateCall]


@dataclass(frozen=True, eq=False)
class SetOperation:
    """Both sides project to `columns`."""

    operator: str  # union, except or intersect
    distinct: bool
    left: "Plan"
    right: "Plan"
    columns: tuple[str, ...]

    @property
    def is_union_all(self) -> bool:
        return self.operator == "union" and not self.distinct


@dataclass(frozen=True, eq=False)
class Feedback:
    """What a recursion has found so far."""

    columns: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Recursion:
    union: SetOperation  # Its right side reads `feedback`.
    feedback: Feedback


Plan: TypeAlias = (
    Scan
    | Listed
    | Filter
    | Project
    | Join
    | AsOfJoin
    | Aggregate
    | Window
    | SetOperation
    | Feedback
    | Recursion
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
    """A bound expression in the user's own words."""
    own = bound.transform(
        lambda one: exp.Var(this=text) if (text := one.meta.get("written")) else one
    )
    return printed(without_guards(own))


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
        case Filter() | Project() | Aggregate() | Window():
            return (plan.input,)
        case Join() | AsOfJoin() | SetOperation():
            return plan.left, plan.right
        case Recursion():
            return (plan.union,)
    return ()


def definitions(plan: Plan) -> dict[str, exp.Expr]:
    """The columns that an operator computes, and what each is computed from."""
    match plan:
        case Project():
            return plan.outputs
        case Aggregate():
            return plan.keys | {name: _together(call.operands) for name, call in plan.calls.items()}
        case Window():
            return {name: _together(call.operands) for name, call in plan.calls.items()}
    return {}


def _together(operands: list[exp.Expr]) -> exp.Expr:
    if len(operands) == 1:
        return operands[0]
    return exp.Tuple(expressions=[operand.copy() for operand in operands])


def expressions(plan: Plan) -> list[exp.Expr]:
    match plan:
        case Filter() | Join():
            return [plan.condition]
        case AsOfJoin():
            return [plan.condition, *(key.value for key in plan.ties)]
        case Listed():
            return [plan.item]
    return list(definitions(plan).values())


def declared_columns(plan: Plan) -> tuple[str, ...]:
    """The columns that an operator brings in without computing them from others."""
    return tuple(plan.columns) if isinstance(plan, Scan | Listed | SetOperation | Feedback) else ()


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


def names_defined(plan: Plan) -> set[str]:
    """The columns that a plan brings in or computes, outside its subqueries."""
    operators = walk(plan, {})
    return {name for one in operators for name in (*declared_columns(one), *definitions(one))}


def free_names(plan: Plan, subqueries: Subqueries) -> list[str]:
    """The columns that a plan reads from the queries around it."""
    read: list[str] = []
    defined = set(subqueries)
    for one in walk(plan, subqueries):
        read += names_in(*expressions(one))
        defined.update(declared_columns(one))
        own = definitions(one).items()
        defined.update(name for name, expression in own if expression != column(name))
    return [name for name in dict.fromkeys(read) if name not in defined]


def live_names(plan: Plan, subqueries: Subqueries, wanted: list[str]) -> set[str]:
    """The columns that the wanted ones are computed from, or that decide which rows there are."""
    sources: dict[str, list[str]] = {name: [one.column or name] for name, one in subqueries.items()}
    pending = list(wanted)
    for one in walk(plan, subqueries):
        for name, expression in definitions(one).items():
            sources.setdefault(name, []).extend(names_in(expression))
            if returns_rows(expression):
                pending.append(name)
        if isinstance(one, Filter | Join | AsOfJoin | Listed):
            pending += names_in(*expressions(one))
        elif isinstance(one, Aggregate):
            pending += one.keys
        elif isinstance(one, Recursion):
            pending += one.union.columns + one.feedback.columns
        elif isinstance(one, SetOperation) and not one.is_union_all:
            pending += one.columns
    live = set()
    while pending:
        if (name := pending.pop()) not in live:
            live.add(name)
            pending += sources.get(name, ())
    return live
