"""The calls of aggregates and window functions in a plan, with their orders and frames."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self, TypeAlias

from sqlglot import exp

from asp_explain.relational.sql.functions import printed

Rewrite: TypeAlias = Callable[[exp.Expr], exp.Expr]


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


def rewritten_order(order: Order, rewrite: Rewrite) -> Order:
    return tuple(key.on(rewrite(key.value)) for key in order)
