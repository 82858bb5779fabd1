"""Relational plans. Every column has a name that is unique in the whole query.

Expressions are sqlglot's, over those names. A subquery in an expression is a name too.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Self, TypeAlias

from sqlglot import exp

from asp_explain.relational.sql.functions import printed, returns_rows
from asp_explain.tables.table import Table

Rewrite: TypeAlias = Callable[[exp.Expr], exp.Expr]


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


@dataclass(frozen=True)
class SortKey:
    value: exp.Expr
    descending: bool = False
    nulls_first: bool = False

    @classmethod
    def of(cls, value: exp.Expr, item: exp.Expr) -> Self:
        """A value, sorted in the way that an item of ORDER BY says."""
        return cls(value, bool(item.args.get("desc")), bool(item.args.get("nulls_first")))

    def on(self, value: exp.Expr) -> Self:
        return replace(self, value=value)

    def item(self) -> exp.Ordered:
        descending = self.descending or None
        return exp.Ordered(this=self.value.copy(), desc=descending, nulls_first=self.nulls_first)

    def sql(self) -> str:
        return printed(self.item())


Order: TypeAlias = tuple[SortKey, ...]

#: Aggregates of our own: the first position among a group's rows, and the result of `grouping`.
POSITION, GROUPING = "position", "grouping"


@dataclass(frozen=True)
class AggregateCall:
    """`function(argument, *parameters ORDER BY order, ties) FILTER (where)`, by DuckDB's name.

    Where the function skips NULL, its FILTER is part of the `argument` instead.
    """

    function: str
    argument: exp.Expr
    distinct: bool
    place: str = field(compare=False)
    parameters: tuple[exp.Expr, ...] = ()
    order: Order = ()
    ties: Order = ()  # The rows' positions, where the result depends on the order.
    where: exp.Expr | None = None

    @property
    def operands(self) -> list[exp.Expr]:
        keys = [key.value for key in self.order + self.ties]
        condition = [] if self.where is None else [self.where]
        return [self.argument, *self.parameters, *keys, *condition]

    def rewritten(self, rewrite: Rewrite) -> Self:
        return replace(
            self,
            argument=rewrite(self.argument),
            parameters=tuple(map(rewrite, self.parameters)),
            order=rewritten_order(self.order, rewrite),
            ties=rewritten_order(self.ties, rewrite),
            where=self.where and rewrite(self.where),
        )

    def sql(self, argument: str | None = None, nulls: str = "") -> str:
        """The call, perhaps with other SQL for its argument."""
        order = ", ".join(key.sql() for key in self.order + self.ties)
        if self.function == POSITION:
            return f"min(row({', '.join(printed(key.value) for key in self.ties)}))"
        inside = ", ".join([argument or printed(self.argument), *map(printed, self.parameters)])
        if self.function in WITHOUT_ARGUMENT:
            inside = ""
        if self.distinct:
            inside = f"DISTINCT {inside}"
        if order:
            inside += f" ORDER BY {order}"
        condition = "" if self.where is None else f" FILTER ({printed(self.where)})"
        return f"{self.function}({inside}{nulls}){condition}"


RANKS = frozenset(["row_number", "rank", "dense_rank"])
WITHOUT_ARGUMENT = RANKS | {"percent_rank", "cume_dist"}
NAVIGATIONS = frozenset(["lag", "lead", "first_value", "last_value", "nth_value", "fill"])


@dataclass(frozen=True)
class Edge:
    """One end of a window frame. Without an `offset`, a `side` reaches to the partition's end."""

    side: int  # −1 for PRECEDING, 0 for CURRENT ROW, and 1 for FOLLOWING.
    offset: exp.Expr | None = None

    @property
    def unbounded(self) -> bool:
        return self.side != 0 and self.offset is None

    def sql(self) -> str:
        if self.side == 0:
            return "CURRENT ROW"
        distance = "UNBOUNDED" if self.offset is None else f"({printed(self.offset)})"
        return f"{distance} {'PRECEDING' if self.side < 0 else 'FOLLOWING'}"

    def rewritten(self, rewrite: Rewrite) -> Self:
        return replace(self, offset=self.offset and rewrite(self.offset))


@dataclass(frozen=True)
class Span:
    """What SQL calls a window's frame. The tracer has frames of another kind."""

    unit: str = "RANGE"  # Or ROWS, or GROUPS.
    start: Edge = Edge(-1)
    end: Edge = Edge(0)
    exclude: str = "NO OTHERS"  # Or CURRENT ROW, GROUP or TIES.

    @property
    def offsets(self) -> list[exp.Expr]:
        return [edge.offset for edge in (self.start, self.end) if edge.offset is not None]

    def sql(self) -> str:
        return f"{self.unit} BETWEEN {self.start.sql()} AND {self.end.sql()} EXCLUDE {self.exclude}"


@dataclass(frozen=True)
class WindowCall:
    """`call OVER (PARTITION BY partition ORDER BY order, ties span)`."""

    call: AggregateCall
    partition: tuple[exp.Expr, ...] = ()
    order: Order = ()
    ties: Order = ()  # The rows' positions, where the call tells peers apart.
    span: Span = Span()
    ignore_nulls: bool = False

    @property
    def operands(self) -> list[exp.Expr]:
        keys = [key.value for key in self.order + self.ties]
        return [*self.call.operands, *self.partition, *keys, *self.span.offsets]

    @property
    def is_aggregate(self) -> bool:
        return self.call.function not in WITHOUT_ARGUMENT | NAVIGATIONS | {"ntile"}

    def rewritten(self, rewrite: Rewrite) -> Self:
        start, end = self.span.start.rewritten(rewrite), self.span.end.rewritten(rewrite)
        return replace(
            self,
            call=self.call.rewritten(rewrite),
            partition=tuple(map(rewrite, self.partition)),
            order=rewritten_order(self.order, rewrite),
            ties=rewritten_order(self.ties, rewrite),
            span=replace(self.span, start=start, end=end),
        )

    def over(self) -> str:
        clauses = []
        if self.partition:
            clauses.append(f"PARTITION BY {', '.join(map(printed, self.partition))}")
        if keys := self.order + self.ties:
            clauses.append(f"ORDER BY {', '.join(key.sql() for key in keys)}")
        if self.span != Span():
            clauses.append(self.span.sql())
        return f"OVER ({' '.join(clauses)})"

    def sql(self) -> str:
        return f"{self.call.sql(nulls=' IGNORE NULLS' if self.ignore_nulls else '')} {self.over()}"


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
    return printed(own)


def rewritten_order(order: Order, rewrite: Rewrite) -> Order:
    return tuple(key.on(rewrite(key.value)) for key in order)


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
