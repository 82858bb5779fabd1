"""Bind ORDER BY, LIMIT and DISTINCT ON. The last two are filters on a row number."""

from collections.abc import Iterator
from dataclasses import replace

import duckdb
from sqlglot import exp

from asp_explain.errors import InputError
from asp_explain.relational.sql.bound_calls import (
    AggregateCall,
    Order,
    Rewrite,
    SortKey,
    WindowCall,
)
from asp_explain.relational.sql.calls import depends_on_arrival, tells_peers_apart
from asp_explain.relational.sql.context import Context, Relation
from asp_explain.relational.sql.functions import SetFunction, empty_database, printed, returns_rows
from asp_explain.relational.sql.plan import Filter, Plan, Window, column, written_as
from asp_explain.relational.sql.positions import TieBreak, extend_order, order_items

#: Each item of a select list: its name for the user, and its bound value.
Outputs = list[tuple[str, exp.Expr]]


def has_open_order(tree: exp.Expr, ignored: tuple[exp.Expr, ...] = ()) -> bool:
    """Whether ties could change a query's rows. The LIMITs of `ignored` queries do not count."""

    def is_open(node: exp.Expr) -> bool:
        match node:
            case exp.Window():
                return tells_peers_apart(node)
            case SetFunction():
                return depends_on_arrival(node)
            case exp.Distinct():
                return bool(node.args.get("on"))
            case exp.Join():
                return node.method == "ASOF"
        return is_limited(node) and not any(node is one for one in ignored)

    return any(map(is_open, tree.walk()))


def is_limited(node: exp.Expr) -> bool:
    """Whether a query has a LIMIT or OFFSET that matters. That of `EXISTS (… LIMIT 1)` does not."""
    if not isinstance(node, exp.Query):
        return False
    limit, offset = node.args.get("limit"), node.args.get("offset")
    if limit and not offset and isinstance(node.parent, exp.Exists):
        count = limit.expression
        return not (count and count.is_int and count.to_py() > 0)
    return bool(limit or offset)


def bind_order(context: Context, node: exp.Expr, outputs: Outputs, bind: Rewrite) -> Order:
    items = order_items(node)
    if _orders_by_all(node):
        return tuple(SortKey.of(value, items[0]) for _, value in outputs)
    return tuple(SortKey.of(bind_item(context, one.this, outputs, bind), one) for one in items)


def bind_item(context: Context, item: exp.Expr, outputs: Outputs, bind: Rewrite) -> exp.Expr:
    """In ORDER BY and DISTINCT ON, a number or a bare name means an item of the select list."""
    if item.is_int and not isinstance(item, exp.Neg):
        if not 1 <= item.to_py() <= len(outputs):
            message = f"there is no column {item.name} to order by. Count from 1."
            raise InputError(message, context.parsed.place(item))
        return outputs[int(item.name) - 1][1]
    bare = item.unnest() if isinstance(item, exp.Paren) else item
    if isinstance(bare, exp.Column) and not bare.table:
        for shown, value in reversed(outputs):
            if shown.casefold() == bare.name.casefold():
                return value
    return bind(item)


def unselected_rows(order: Order, outputs: Outputs) -> list[exp.Expr]:
    """The keys that repeat or drop rows, as `unnest` does, and that the select list lacks."""
    shown = {value.unnest() for _, value in outputs}
    return [
        key.value for key in order if key.value.unnest() not in shown and returns_rows(key.value)
    ]


def require_no_rows_from_order(
    context: Context, node: exp.Expr, order: Order, outputs: Outputs
) -> None:
    if unselected_rows(order, outputs):
        what = "this ORDER BY of a function that returns rows"
        raise context.parsed.unsupported(node.args["order"], what, "Call it in the select list.")


def _orders_by_all(node: exp.Expr) -> bool:
    order = node.args.get("order")
    return order is not None and order.expressions[0].this == exp.var("ALL")


def break_ties_in_order(context: Context, node: exp.Expr, width: int, ties: TieBreak) -> None:
    """End the ORDER BY of a query, which has `width` outputs, with a tie-break."""

    def edit() -> None:
        if _orders_by_all(node):
            [item] = node.args["order"].expressions
            items = [SortKey.of(number, item).item() for number in _numbers(width)]
            node.set("order", exp.Order(expressions=items))
        extend_order(node, ties.items())

    context.found.edits.add(node, "ties", edit)


def _numbers(width: int) -> Iterator[exp.Expr]:
    return map(exp.Literal.number, range(1, width + 1))


def limited_by_values(context: Context, node: exp.Expr, relation: Relation) -> Relation:
    """The LIMIT of a query whose rows have no positions, such as a UNION."""
    by_values = tuple(SortKey(column(name)) for name in relation.columns)
    written = tuple(map(SortKey, _numbers(len(by_values))))
    break_ties_in_order(context, node, len(by_values), TieBreak(by_values, written))
    return replace(relation, plan=limited(context, node, relation.plan, relation.order, by_values))


def limited(context: Context, node: exp.Expr, plan: Plan, order: Order, ties: Order) -> Plan:
    limit, offset = node.args.get("limit"), node.args.get("offset")
    options = limit and limit.args.get("limit_options")
    if options and (options.args.get("percent") or options.args.get("with_ties")):
        raise context.parsed.unsupported(options, "a LIMIT in percent or with ties", "Use QUALIFY.")
    count = None
    if limit:
        count = _whole_number(context, limit.expression or limit.args.get("count"), default=1)
    skipped = _whole_number(context, offset and offset.expression, default=0) or 0
    name, numbered = _numbered(context, limit or offset or node, plan, (), order, ties)
    tests = []
    if skipped:
        tests.append(written_as(column(name) > skipped, "OFFSET"))
    if count is not None:
        tests.append(written_as(column(name) <= skipped + count, "LIMIT"))
    return Filter(numbered, exp.and_(*tests)) if tests else plan


def first_of_each(
    context: Context,
    node: exp.Select,
    plan: Plan,
    on: tuple[exp.Expr, ...],
    order: Order,
    ties: Order,
) -> Plan:
    """DISTINCT ON."""
    clause = node.args["distinct"].args["on"]
    name, numbered = _numbered(context, clause, plan, on, order, ties)
    return Filter(numbered, written_as(column(name).eq(1), f"DISTINCT ON {printed(clause)}"))


def _numbered(
    context: Context,
    node: exp.Expr,
    plan: Plan,
    partition: tuple[exp.Expr, ...],
    order: Order,
    ties: Order,
) -> tuple[str, Window]:
    """The name of a row number, and the plan that has it."""
    name = context.fresh()
    context.found.spellings[name] = node
    call = AggregateCall("row_number", exp.Literal.number(1), False, context.parsed.place(node))
    return name, Window(plan, {name: WindowCall(call, partition, order, ties)})


def _whole_number(context: Context, value: exp.Expr | None, default: int) -> int | None:
    """None for `LIMIT NULL`."""
    if value is None:
        return default
    try:
        with empty_database().cursor() as cursor:
            [(number,)] = cursor.execute(f"SELECT ({printed(value)})::BIGINT").fetchall()
    except duckdb.Error:
        what = "a LIMIT or OFFSET that is no constant"
        raise context.parsed.unsupported(value, what, "Compare row_number() with it.") from None
    return None if number is None else int(number)
