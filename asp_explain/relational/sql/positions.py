"""Rows' positions, which decide wherever SQL leaves an order open.

The plan sorts by them, and so must the SQL that DuckDB replays. So each item of a FROM clause gets
a hidden column that numbers its rows, and each open order ends with those columns. A group has the
position of its first row. Rows that DISTINCT or a set operation merged have none, and their values
decide.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from sqlglot import exp

from asp_explain.relational.sql.bound_calls import Order, SortKey
from asp_explain.relational.sql.functions import SetFunction

#: Aggregates that keep only a summary or a sample of the rows that they have met.
SKETCHES = frozenset(["approx_quantile", "reservoir_quantile", "approx_top_k", "lttb"])
#: Functions whose value depends on the order in which they meet their rows.
BY_ARRIVAL = frozenset(
    [
        *("first", "last", "any_value", "first_value", "last_value", "nth_value"),
        *("arg_min", "arg_max", "arg_min_null", "arg_max_null", "string_agg", "list", "mode"),
        *("arg_min_nulls_last", "arg_max_nulls_last", "variant_group_object"),
        *SKETCHES,
    ]
)
#: Macros around such a function. They take no ORDER BY, so DuckDB's own order decides.
BY_UNKNOWN_ARRIVAL = frozenset(
    ["json_group_array", "json_group_object", "json_group_structure", "variant_group_array"]
)
#: Window functions that tell peers apart, whatever the frame.
BY_ROW = frozenset(["row_number", "ntile", "lag", "lead"])

_BRANCH_SIZE = 2**40  # More rows than any side of a UNION ALL has.


@dataclass
class Edits:
    """Changes to the query's tree. They wait for the end, as a CTE is bound at each of its uses."""

    _waiting: dict[tuple[int, str], Callable[[], object]] = field(default_factory=dict)
    _names: dict[int, str] = field(default_factory=dict)

    def add(self, node: exp.Expr, purpose: str, edit: Callable[[], object]) -> None:
        self._waiting[id(node), purpose] = edit

    def position_name(self, node: exp.Expr) -> str:
        return self._names.setdefault(id(node), f"__position{len(self._names)}")

    def apply(self) -> bool:
        """Make the changes, and say whether there were any."""
        waiting, self._waiting = self._waiting, {}
        for edit in waiting.values():
            edit()
        return bool(waiting)


@dataclass(frozen=True)
class PositionColumn:
    """The hidden column of an item of a FROM clause, and the plan's keys that sort as it does."""

    table: str
    name: str
    keys: Order


@dataclass(frozen=True)
class TieBreak:
    """One order, as `keys` for the plan and as it is `written` into the query."""

    keys: Order = ()
    written: Order = ()

    @classmethod
    def of(cls, columns: Iterable[PositionColumn]) -> "TieBreak":
        columns = list(columns)
        written = (exp.column(one.name, one.table or None, quoted=True) for one in columns)
        return cls(tuple(key for one in columns for key in one.keys), tuple(map(SortKey, written)))

    def items(self) -> list[exp.Expr]:
        return [key.item() for key in self.written]


@dataclass(frozen=True)
class RowOrder:
    """The order of a query's rows: the plan's `keys`, and how each of its SELECTs can write it."""

    keys: Order
    branches: tuple[tuple[exp.Select, Order], ...]

    def exposed(self, edits: Edits, table: str) -> PositionColumn:
        """Have the query return its rows' positions in a hidden column."""
        name = edits.position_name(self.branches[0][0])

        def edit() -> None:
            for number, (select, written) in enumerate(self.branches):
                position = _row_number(written) + number * _BRANCH_SIZE
                select.append("expressions", exp.alias_(position, name))

        edits.add(self.branches[0][0], "position", edit)
        return PositionColumn(table, name, self.keys)


def numbered_item(edits: Edits, item: exp.Expr, order: Order) -> str:
    """Wrap an item of FROM in a SELECT that numbers its rows. Returns the hidden column's name."""
    name = edits.position_name(item)

    select = exp.select("*", exp.alias_(_row_number(order), name))
    edits.add(item, "number", lambda: wrap_item(item, select))
    return name


def wrap_item(item: exp.Expr, select: exp.Select) -> None:
    """Put a SELECT from an item of FROM in its place, under its name."""
    name = item.alias
    if isinstance(item, exp.Table) and isinstance(item.this, exp.Identifier):
        name = item.alias_or_name
    alias = exp.TableAlias(this=exp.to_identifier(name, quoted=True)) if name else None
    item.replace(exp.Subquery(this=select, alias=alias, joins=item.args.pop("joins", None)))
    select.set("from_", exp.From(this=item))


def hide_positions(edits: Edits, star: exp.Expr, columns: Sequence[PositionColumn]) -> None:
    """Keep hidden columns out of a `*`."""

    def edit() -> None:
        for name in dict.fromkeys(one.name for one in columns):
            star.append("except_", exp.column(name))

    if columns:
        edits.add(star, "hide", edit)


def order_items(node: exp.Expr) -> list[exp.Expr]:
    """The ORDER BY of a query or a window."""
    return node.args["order"].expressions if node.args.get("order") else []


def extend_order(node: exp.Expr, items: list[exp.Expr]) -> None:
    """Add items to the ORDER BY of a query or a window."""
    own = order_items(node)
    if own or items:
        node.set("order", exp.Order(expressions=[*own, *items]))


def extend_argument_order(call: SetFunction, items: list[exp.Expr]) -> None:
    """Add items to the ORDER BY inside a call's parentheses."""
    call.set("order", [*(call.args.get("order") or ()), *items])


def _row_number(order: Order) -> exp.Window:
    window = exp.Window(this=SetFunction(this="row_number"))
    extend_order(window, [key.item() for key in order])
    return window
