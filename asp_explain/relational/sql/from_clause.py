"""Bind a FROM clause."""

from dataclasses import replace
from functools import partial

from sqlglot import exp

from asp_explain.relational.catalog import ROW, Table
from asp_explain.relational.sql.bound_calls import SortKey
from asp_explain.relational.sql.context import Context, Relation
from asp_explain.relational.sql.expressions import Binder
from asp_explain.relational.sql.functions import function_name
from asp_explain.relational.sql.joins import BoundSource, bind_join
from asp_explain.relational.sql.ordering import has_open_order
from asp_explain.relational.sql.parser import not_a_table, parse_query
from asp_explain.relational.sql.pivots import rewrite_pivots
from asp_explain.relational.sql.plan import Join, Listed, Scan, column, names_in
from asp_explain.relational.sql.positions import PositionColumn, RowOrder, numbered_item
from asp_explain.relational.sql.scope import Scope, ScopeColumn
from asp_explain.text import Text
from asp_explain.translation.parser import is_bare_parentheses


def bind_from(
    context: Context, first: exp.Expr, joins: list[exp.Join], outer: Scope | None
) -> BoundSource:
    """A comma binds less tightly than JOIN, which matters to RIGHT and FULL joins and USING."""
    before: list[BoundSource] = []
    current = _item(context, first, outer)
    for join in joins:
        around = Scope(tuple(entry for source in before for entry in source.entries), outer)
        other = _item(context, join.this, around.beside(current.entries))
        is_comma = not any(value for key, value in join.args.items() if key != "this")
        if is_comma:
            before.append(current)
            current = other
        else:
            current = bind_join(context, join, current, other, around)
    for source in reversed(before):
        current = BoundSource(
            Join(source.plan, current.plan),
            source.entries + current.entries,
            source.positions + current.positions,
        )
    return current


def _item(context: Context, node: exp.Expr, outer: Scope | None) -> BoundSource:
    """A table or subquery; or, in parentheses, a join."""
    inner = node.this if isinstance(node, exp.Subquery | exp.Lateral) else None
    is_item = isinstance(inner, exp.Table | exp.Unnest | exp.Values)
    if inner is not None and (is_item or is_bare_parentheses(inner)):
        source = _item(context, inner, outer)
    elif isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier):
        source = _table(context, node)
    elif isinstance(inner, exp.Query):
        source = _derived(context, node, context.query(inner, outer))
    else:
        source = _derived(context, node, bind_listed(context, node, outer))
    if node.args.get("alias"):
        source = _aliased(context, node, source)
    for join in node.args.get("joins") or ():
        other = _item(context, join.this, Scope(source.entries, outer))
        source = bind_join(context, join, source, other, Scope((), outer))
    return source


def _aliased(context: Context, node: exp.Expr, source: BoundSource) -> BoundSource:
    visible, given = Scope(source.entries).visible(), dict(enumerate(node.alias_column_names))
    entries = tuple(
        replace(entry, table=node.alias, name=given.get(k, entry.name))
        for k, entry in enumerate(visible)
    )
    if given:  # Names go by position, so no column may be left out.
        context.found.used.update(names_in(*(entry.value for entry in entries)))
    positions = tuple(replace(one, table=node.alias) for one in source.positions)
    return BoundSource(source.plan, entries, positions)


def _table(context: Context, node: exp.Table) -> BoundSource:
    if not node.db and (cte := context.ctes.get(node.name.casefold())):
        return _derived(context, node, cte(), node.name)
    catalog, found = context.catalog, context.found
    name = catalog.name_in(node.db, node.name)
    table = catalog.table(name, context.parsed.place(node), context.budget)
    if (definition := catalog.view(table.name, context.budget)) is None:
        return _scan(context, node, table)
    parsed = parse_query(Text(definition, f"view {table.name}"))
    rewrite_pivots(parsed, partial(context.rows_of, parsed.text))
    breaks_ties = context.breaks_ties or has_open_order(parsed.tree)
    inside = replace(context, parsed=parsed, ctes={}, breaks_ties=breaks_ties)
    relation = inside.query(parsed.tree, None)
    found.views.append((node, parsed.tree))
    return _derived(context, node, relation, node.name)


def _scan(context: Context, node: exp.Table, table: Table) -> BoundSource:
    columns = {context.fresh(): own for own in table.columns}
    entries = tuple(ScopeColumn(node.name, own, column(name)) for name, own in columns.items())
    positions = []
    if context.breaks_ties:
        row, hidden = context.fresh(), context.found.edits.position_name(node)
        columns[row] = ROW
        context.found.used.add(row)
        positions.append(PositionColumn(node.name, hidden, (SortKey(column(row)),)))
    scan = Scan(table, columns)
    context.found.scans.append((node, scan))
    return BoundSource(scan, entries, tuple(positions))


def _derived(context: Context, node: exp.Expr, relation: Relation, name: str = "") -> BoundSource:
    """A subquery, CTE, view or list of rows."""
    entries, edits = relation.entries(name or context.fresh()), context.found.edits
    if not context.breaks_ties:
        return BoundSource(relation.plan, entries)
    if relation.positions is None:
        keys = relation.order + tuple(SortKey(column(own)) for own in relation.columns)
        numbers = (relation.columns.index(key.value.name) + 1 for key in keys)
        by_number = (exp.PositionalColumn(this=exp.Literal.number(k)) for k in numbers)
        written = tuple(map(SortKey.on, keys, by_number))
        position = PositionColumn(name, numbered_item(edits, node, written), keys)
    elif relation.positions.branches:
        position = relation.positions.exposed(edits, name)
    else:  # A list of rows is in the order in which it was written.
        position = PositionColumn(name, numbered_item(edits, node, ()), relation.positions.keys)
    return BoundSource(relation.plan, entries, (position,))


def bind_listed(context: Context, node: exp.Expr, outer: Scope | None) -> Relation:
    """VALUES, or a table function that reads nothing."""
    item = node.this if isinstance(node, exp.Table | exp.Lateral) else node
    if isinstance(item, exp.Values):
        shown = [f"col{position}" for position in range(len(item.expressions[0].expressions))]
    elif function_name(item) in ("unnest", "range", "generate_series"):
        shown = [function_name(item)]
    else:
        raise not_a_table(function_name(item), context.parsed.place(node))
    if node.args.get("ordinality") or item.args.get("offset"):
        raise context.parsed.unsupported(node, "WITH ORDINALITY", "Use generate_subscripts.")
    bound = Binder(context, outer or Scope())(item)
    if set(names_in(bound)) & set(context.found.subqueries):
        raise context.parsed.unsupported(node, "a subquery in a list of rows", "Use UNION ALL.")
    for key in "alias", "joins":
        bound.args.pop(key, None)
    names = tuple(context.fresh() for _ in shown)
    outputs = list(zip(shown, names, strict=True))
    if not context.breaks_ties:
        return Relation(Listed(bound, names), outputs)
    number = context.fresh()
    plan = Listed(bound, (*names, number), numbered=True)
    return Relation(plan, outputs, RowOrder((SortKey(column(number)),), ()))
