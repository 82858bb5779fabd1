"""Bind calls of aggregates and window functions."""

from dataclasses import replace

from sqlglot import exp

from asp_explain.relational.sql.bound_calls import (
    GROUPING,
    AggregateCall,
    Edge,
    Order,
    Rewrite,
    SortKey,
    Span,
    WindowCall,
)
from asp_explain.relational.sql.functions import SetFunction
from asp_explain.relational.sql.positions import (
    BY_ARRIVAL,
    BY_ROW,
    Edits,
    TieBreak,
    extend_argument_order,
    extend_order,
    order_items,
)

_SYNONYMS = {
    **dict.fromkeys(["mean", "favg"], "avg"),
    **dict.fromkeys(["fsum", "kahan_sum", "sumkahan"], "sum"),
    **dict.fromkeys(["argmax", "max_by"], "arg_max"),
    **dict.fromkeys(["argmin", "min_by"], "arg_min"),
    **dict.fromkeys(["group_concat", "listagg"], "string_agg"),
    "count_star": "count",
    "countif": "count_if",
    "bool_or": "max",
    "bool_and": "min",
    "arbitrary": "first",
    "array_agg": "list",
    "rank_dense": "dense_rank",
    "grouping_id": GROUPING,
}
_INVERSE_DISTRIBUTIONS = {"percentile_cont": "quantile_cont", "percentile_disc": "quantile_disc"}
#: Aggregates to which a NULL argument is not the same as no row.
_SEE_NULLS = frozenset(
    [
        *("first", "last", "list", "json_group_array", "json_group_object", "variant_group_array"),
        *("arg_min_null", "arg_max_null", "arg_min_nulls_last", "arg_max_nulls_last"),
    ]
)


def function_of(node: SetFunction) -> str:
    return _SYNONYMS.get(node.name, node.name)


def bind_call(bind: Rewrite, node: SetFunction, place: str) -> AggregateCall:
    function, distinct = function_of(node), bool(node.args.get("distinct"))
    arguments = [bind(one) for one in node.expressions if not isinstance(one, exp.Star)]
    order = _order(bind, node.args.get("order") or [])
    if node.args.get("within") and function != "string_agg":  # It orders by the argument itself.
        function = _INVERSE_DISTRIBUTIONS.get(function, function)
        arguments.insert(0, order[0].value)
    if function.startswith("quantile") and len(order) == 1 and order[0].descending:
        arguments[1:] = [_from_the_top(function, fraction) for fraction in arguments[1:]]
    argument, *parameters = arguments or [exp.Literal.number(1)]
    if function == "count_if":
        function, argument = "sum", exp.cast(argument, "INTEGER")
    where = bind(node.args["where"]) if node.args.get("where") else None
    if where is not None and function not in _SEE_NULLS:
        argument, where = exp.Case().when(where, argument), None
    if function in ("sum", "count", "avg", "min", "max") or function.startswith("quantile"):
        order = ()
    return AggregateCall(function, argument, distinct, place, tuple(parameters), order, (), where)


def _from_the_top(function: str, fraction: exp.Expr) -> exp.Expr:
    """A quantile in descending order. DuckDB writes a discrete one with a negative fraction."""
    if function == "quantile_cont":
        return exp.Sub(this=exp.Literal.number(1), expression=exp.paren(fraction))
    is_top = fraction.eq(0)
    return exp.Case().when(is_top, "1").else_(exp.Neg(this=exp.paren(fraction)))


def bind_window(bind: Rewrite, node: exp.Window, place: str) -> WindowCall:
    return WindowCall(
        call=bind_call(bind, node.this, place),
        partition=tuple(map(bind, node.args.get("partition_by") or ())),
        order=_order(bind, order_items(node)),
        span=_span(bind, node.args.get("spec")),
        ignore_nulls=node.this.args.get("nulls") == "IGNORE",
    )


def _order(bind: Rewrite, items: list[exp.Expr]) -> Order:
    return tuple(SortKey.of(bind(item.this), item) for item in items)


def _span(bind: Rewrite, spec: exp.WindowSpec | None) -> Span:
    if spec is None:
        return Span()

    def edge(key: str) -> Edge:
        bound = spec.args.get(key)
        if bound in (None, "CURRENT ROW"):
            return Edge(0)
        side = -1 if spec.text(f"{key}_side").upper() == "PRECEDING" else 1
        return Edge(side, bind(bound) if isinstance(bound, exp.Expr) else None)

    exclude = spec.text("exclude").upper() or Span.exclude
    return Span(spec.text("kind").upper(), edge("start"), edge("end"), exclude)


def depends_on_arrival(node: SetFunction) -> bool:
    """Whether a call needs a tie-break inside its parentheses. With DISTINCT it can have none."""
    is_mode_within_group = node.name == "mode" and node.args.get("within")
    if node.args.get("distinct") or is_mode_within_group:
        return False
    return function_of(node) in BY_ARRIVAL or (node.name in BY_ROW and bool(node.args.get("order")))


def tells_peers_apart(node: exp.Window) -> bool:
    """Whether a window needs a tie-break in its ORDER BY.

    A function with an order of its own works within its frame, which a further key would shrink.
    """
    spec = node.args.get("spec")
    counts_rows = spec is not None and spec.text("kind").upper() == "ROWS"
    ignores_frame = node.this.name in BY_ROW and not node.this.args.get("order")
    is_by_peers = function_of(node.this) in ("rank", "dense_rank", "percent_rank", "cume_dist")
    return ignores_frame or (counts_rows and not is_by_peers)


def call_with_ties(
    edits: Edits, node: SetFunction, call: AggregateCall, ties: TieBreak
) -> AggregateCall:
    """An aggregate that meets its rows in the order of their positions, here and in the query."""
    if not depends_on_arrival(node):
        return call
    edits.add(node, "ties", lambda: extend_argument_order(node, ties.items()))
    return replace(call, ties=ties.keys)


def window_with_ties(
    edits: Edits, node: exp.Window, window: WindowCall, ties: TieBreak
) -> WindowCall:
    """As `call_with_ties`. Peers stay peers unless the function or the frame counts rows."""
    by_arrival, by_row = depends_on_arrival(node.this), tells_peers_apart(node)
    ignores_frame = node.this.name in BY_ROW and not window.call.order
    excludes_peers = window.span.exclude in ("GROUP", "TIES")

    def edit() -> None:
        own = order_items(node)
        if by_arrival:
            extend_argument_order(node.this, [item.copy() for item in own] + ties.items())
        if by_row and (ignores_frame or not excludes_peers):  # A further key would leave none.
            extend_order(node, ties.items())
        if ignores_frame:  # A RANGE frame would not allow a second key.
            node.set("spec", None)

    if by_arrival or by_row:
        edits.add(node, "ties", edit)
    call = window.call
    if by_arrival:
        call = replace(call, order=call.order + window.order, ties=ties.keys)
    span = Span() if ignores_frame else window.span
    return replace(window, call=call, ties=ties.keys if by_row else (), span=span)
