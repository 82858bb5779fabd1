"""Bind a FROM clause."""

from dataclasses import replace

from sqlglot import exp

from asp_explain.errors import InputError
from asp_explain.relational.sql.context import Context, Relation
from asp_explain.relational.sql.expressions import Binder
from asp_explain.relational.sql.parser import function_name, parse_query
from asp_explain.relational.sql.plan import (
    Filter,
    Join,
    Listed,
    Plan,
    Scan,
    Subquery,
    column,
    names_in,
    written_as,
)
from asp_explain.relational.sql.scope import Scope, ScopeColumn
from asp_explain.text import Text

BoundSource = tuple[Plan, tuple[ScopeColumn, ...]]


def bind_from(
    context: Context, first: exp.Expr, joins: list[exp.Join], outer: Scope | None
) -> BoundSource:
    """A comma binds less tightly than JOIN, which matters to RIGHT and FULL joins and USING."""
    before: list[BoundSource] = []
    current = _item(context, first, outer)
    for join in joins:
        around = Scope(tuple(entry for _, entries in before for entry in entries), outer)
        other = _item(context, join.this, around.beside(current[1]))
        if any(value for key, value in join.args.items() if key != "this"):
            current = _join(context, join, current, other, around)
        else:
            before.append(current)
            current = other
    for plan, entries in reversed(before):
        current = Join(plan, current[0]), entries + current[1]
    return current


def _item(context: Context, node: exp.Expr, outer: Scope | None) -> BoundSource:
    """A table or subquery; or, in parentheses, a join."""
    inner = node.this if isinstance(node, exp.Subquery | exp.Lateral) else None
    if isinstance(inner, exp.Table | exp.Subquery | exp.Unnest | exp.Values):
        source = _item(context, inner, outer)
    elif isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier):
        source = _table(context, node)
    else:
        relation = (
            context.query(inner, outer)
            if isinstance(inner, exp.Query)
            else bind_listed(context, node, outer)
        )
        source = relation.plan, relation.entries(node.alias or context.fresh())
    plan, entries = source
    if alias := node.args.get("alias"):
        entries = tuple(Scope(entries).visible())
        names = [*node.alias_column_names, *(entry.name for entry in entries[len(alias.columns) :])]
        entries = tuple(
            replace(entry, table=node.alias, name=name)
            for entry, name in zip(entries, names, strict=False)
        )
        if alias.columns:  # Names go by position, so no column may be left out.
            context.found.used.update(names_in(*(entry.value for entry in entries)))
    for join in node.args.get("joins") or ():
        other = _item(context, join.this, Scope(entries, outer))
        plan, entries = _join(context, join, (plan, entries), other, Scope((), outer))
    return plan, entries


def _table(context: Context, node: exp.Table) -> BoundSource:
    if not node.db and (cte := context.ctes.get(node.name.casefold())):
        relation = cte()
        return relation.plan, relation.entries(node.name)
    catalog, found = context.catalog, context.found
    name = f"{node.db}.{node.name}" if f"{node.db}.{node.name}" in catalog.names else node.name
    table = catalog.table(name, context.parsed.place(node), context.budget)
    if (definition := catalog.view(table.name, context.budget)) is None:
        scan = Scan(table, node.alias_or_name, {context.fresh(): own for own in table.columns})
        found.scans.append((node, scan))
        return scan, tuple(
            ScopeColumn(node.name, own, column(name)) for name, own in scan.columns.items()
        )
    parsed = parse_query(Text(definition, f"view {table.name}"))
    relation = replace(context, parsed=parsed, ctes={}).query(parsed.tree, None)
    found.views[id(node)] = node, parsed.tree
    return relation.plan, relation.entries(node.name)


def bind_listed(context: Context, node: exp.Expr, outer: Scope | None) -> Relation:
    """VALUES, or a table function that reads nothing."""
    item = node.this if isinstance(node, exp.Table | exp.Lateral) else node
    if not isinstance(item, exp.Values | exp.Unnest | exp.GenerateSeries):
        raise InputError(
            f"a query reads only the tables that were given, and `{function_name(item)}` is none. "
            "Pass the file as data, and use its name.",
            context.parsed.place(node),
        )
    if isinstance(item, exp.Values):
        names = [f"col{position}" for position in range(len(item.expressions[0].expressions))]
    else:
        names = [function_name(item)]
    bound = Binder(context, outer or Scope())(item)
    if set(names_in(bound)) & set(context.found.subqueries):
        raise context.parsed.unsupported(node, "a subquery in a list of rows", "Use UNION ALL.")
    for key in "alias", "joins":
        bound.args.pop(key, None)
    plan = Listed(bound, tuple(context.fresh() for _ in names))
    return Relation(plan, list(zip(names, plan.columns, strict=True)))


def _join(
    context: Context, join: exp.Join, left: BoundSource, right: BoundSource, around: Scope
) -> BoundSource:
    if join.method in ("ASOF", "POSITIONAL"):
        raise context.parsed.unsupported(join, f"{join.method} JOIN", "Join on a condition.")
    names = [one.name for one in join.args.get("using") or ()]
    if join.method == "NATURAL":
        theirs = {entry.name.casefold() for entry in Scope(right[1]).visible()}
        names = [one.name for one in Scope(left[1]).visible() if one.name.casefold() in theirs]
    condition, entries = _using(context, join, names, left[1], right[1])
    if on := join.args.get("on"):
        condition = Binder(context, Scope(entries, around))(on)
    if join.kind in ("SEMI", "ANTI"):
        name = context.fresh()
        context.found.subqueries[name] = Subquery(Filter(right[0], condition))
        context.found.spellings[name] = join
        test = exp.not_(column(name)) if join.kind == "ANTI" else column(name)
        return Filter(left[0], written_as(test, join.sql("duckdb"))), left[1]
    if join.side == "RIGHT":
        return Join(right[0], left[0], "left", condition), entries
    if join.side:
        return Join(
            left[0], right[0], "left" if join.side == "LEFT" else "full", condition
        ), entries
    return Join(left[0], right[0], "inner", condition), entries


def _using(
    context: Context,
    join: exp.Join,
    names: list[str],
    left: tuple[ScopeColumn, ...],
    right: tuple[ScopeColumn, ...],
) -> tuple[exp.Expr, tuple[ScopeColumn, ...]]:
    """The condition of USING, and the columns with each named pair merged into one."""
    entries, tests = list(left + right), []
    for position, name in enumerate(names):
        written = join.args["using"][position] if join.args.get("using") else join
        one, other = (
            Scope(side).resolve("", name, context.parsed.place(written)) for side in (left, right)
        )
        if written is not join:
            written.replace(exp.to_identifier(one.name, quoted=True))
        context.found.used.update(names_in(one.value, other.value))
        tests.append(written_as(one.value.eq(other.value), f"USING ({one.name})"))
        either = exp.Coalesce(this=one.value.copy(), expressions=[other.value.copy()])
        value = {"RIGHT": other.value, "FULL": either}.get(join.side, one.value)
        entries[entries.index(other)] = replace(other, merged=True)
        first = entries.index(one)
        entries[first : first + 1] = ScopeColumn("", one.name, value), replace(one, merged=True)
    return exp.and_(*tests or [exp.true()]), tuple(entries)
