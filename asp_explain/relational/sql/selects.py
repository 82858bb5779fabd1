"""Bind one SELECT."""

from collections.abc import Iterator

from sqlglot import exp

from asp_explain.errors import InputError
from asp_explain.relational.sql.context import Context, Relation
from asp_explain.relational.sql.expressions import Binder
from asp_explain.relational.sql.from_clause import bind_from
from asp_explain.relational.sql.plan import (
    Aggregate,
    AggregateCall,
    Filter,
    Listed,
    Plan,
    Project,
    column,
    names_in,
    written,
    written_as,
)
from asp_explain.relational.sql.scope import Scope

Outputs = list[tuple[str, exp.Expr]]


def bind_select(
    context: Context, node: exp.Select, outer: Scope | None, outermost: bool
) -> Relation:
    plan: Plan = Listed(exp.values([(1,)]), (context.fresh(),))
    scope = Scope((), outer)
    if clause := node.args.get("from_"):
        plan, entries = bind_from(context, clause.this, node.args.get("joins") or [], outer)
        scope = scope.beside(entries)
    calls: dict[str, AggregateCall] = {}
    outputs = _outputs(Binder(context, scope, calls), node)
    if where := node.args.get("where"):
        plan = Filter(plan, Binder(context, scope)(where.this))
    keys = _keys(Binder(context, scope), node, outputs, calls)
    having = _having(Binder(context, scope, calls), node, keys)
    _mark_order(Binder(context, scope, calls), node)

    distinct = node.args.get("distinct")
    if distinct and distinct.args.get("on"):
        raise context.parsed.unsupported(distinct, "DISTINCT ON", "Use GROUP BY with MIN or MAX.")
    if outermost and any(name in calls for _, value in outputs for name in names_in(value)):
        hidden = [key for key in keys if key not in (value for _, value in outputs)]
        if not (distinct and hidden):
            # An answer is a group's key, so the query is made to show all of it.
            outputs += [(keys[key].alias_or_name or keys[key].sql("duckdb"), key) for key in hidden]
            node.select(*(keys[key].copy() for key in hidden), copy=False)
            distinct = None
    if calls or having or node.args.get("group"):
        plan, outputs = _grouped(
            context, plan, list(keys), calls, [*outputs, ("", having or exp.true())]
        )
        plan = Filter(plan, outputs.pop()[1])
    named = {context.fresh(): value for _, value in outputs}
    plan = Aggregate(plan, named, {}) if distinct else Project(plan, named)
    return Relation(plan, [(shown, name) for (shown, _), name in zip(outputs, named, strict=True)])


def _outputs(bind: Binder, node: exp.Select) -> Outputs:
    """The select list. Its aliases join the scope, as DuckDB lets later clauses use them."""
    outputs: Outputs = []
    for item in node.expressions:
        if not item.is_star or isinstance(item, exp.Subquery):
            value = bind(item.unalias())
            named = isinstance(item, exp.Alias | exp.Column)
            outputs.append((item.alias_or_name if named else item.sql("duckdb").lower(), value))
            if item.alias:
                bind.scope.aliases.setdefault(item.alias.casefold(), value)
        elif isinstance(node.parent, exp.Exists) and not node.args.get("group"):
            outputs.append(("1", item.replace(exp.Literal.number(1)).copy()))  # It reads no column.
        else:
            outputs += _star(bind, item)
    return outputs


def _star(bind: Binder, item: exp.Expr) -> Iterator[tuple[str, exp.Expr]]:
    star, table = (item.this, item.table) if isinstance(item, exp.Column) else (item, "")
    if not (entries := bind.scope.visible(table)):
        bind.scope.resolve(table, "*", bind.context.parsed.place(item))
    dropped = [bind(one) for one in star.args.get("except_") or ()]
    changed = {one.alias.casefold(): bind(one.this) for one in star.args.get("replace") or ()}
    renamed = {one.this.name.casefold(): one.alias for one in star.args.get("rename") or ()}
    for entry in entries:
        if entry.value not in dropped:
            bind.context.found.used.update(names_in(entry.value))
            key = entry.name.casefold()
            yield renamed.get(key, entry.name), changed.get(key, entry.value).copy()


def _keys(
    bind: Binder, node: exp.Select, outputs: Outputs, calls: dict[str, AggregateCall]
) -> dict[exp.Expr, exp.Expr]:
    """Each bound key of GROUP BY, and how it was written."""
    group = node.args.get("group")
    if group is None:
        return {}
    if group.args.get("all"):
        values = [value for _, value in outputs if calls.keys().isdisjoint(names_in(value))]
        return {value: value for value in values if names_in(value) or not calls}
    keys = {}
    for item in group.expressions:
        for key in item.expressions if isinstance(item, exp.Tuple) else [item]:
            if key.is_int and not 1 <= int(key.name) <= len(outputs):
                message = f"there is no column {key.name} to group by. Count from 1."
                raise InputError(message, bind.context.parsed.place(key))
            keys[outputs[int(key.name) - 1][1] if key.is_int else bind(key).unnest()] = key
    return keys


def _having(bind: Binder, node: exp.Select, keys: dict[exp.Expr, exp.Expr]) -> exp.Expr | None:
    """Outside aggregates, an alias hides a column that is not grouped by."""
    having = node.args.get("having")
    if having is None:
        return None
    bound, scope = bind(having.this), bind.scope
    hidden = {
        entry.value: exp.paren(scope.aliases[entry.name.casefold()])
        for entry in scope.visible()
        if entry.name.casefold() in scope.aliases and entry.value not in keys
    }
    return bound.transform(
        lambda one: (hidden.get(one) or one).copy() if one in keys | hidden else one
    )


def _mark_order(bind: Binder, node: exp.Select) -> None:
    """Order is no part of the game, but the columns that it reads must be there."""
    selected = {one.alias_or_name.casefold() for one in node.expressions}
    for item in node.args["order"].expressions if node.args.get("order") else ():
        key = item.this
        if not isinstance(key, exp.Column) or key.table or key.name.casefold() not in selected:
            bind(key)


def _grouped(
    context: Context,
    plan: Plan,
    keys: list[exp.Expr],
    calls: dict[str, AggregateCall],
    outputs: Outputs,
) -> tuple[Plan, Outputs]:
    """A key that is a column keeps its name, for the subqueries that read it."""
    subqueries = context.found.subqueries
    names = {
        key: key.name
        if isinstance(key, exp.Column) and key.name not in subqueries
        else context.fresh()
        for key in keys
    }
    rewritten = [
        (
            shown,
            value.transform(
                lambda one: written_as(column(names[one]), written(one)) if one in names else one
            ),
        )
        for shown, value in outputs
    ]
    return Aggregate(plan, {name: key for key, name in names.items()}, calls), rewritten
