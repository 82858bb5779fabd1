"""The tables, subqueries and joins of a FROM clause."""

from dataclasses import replace

from sqlglot import exp

from asp_explain.translation.casts import series_arguments
from asp_explain.translation.collations import require_plain_equality
from asp_explain.translation.comparisons import alike, keys, merged
from asp_explain.translation.expressions import Expressions
from asp_explain.translation.parser import require_only, unknown
from asp_explain.translation.pivots import spelled_out
from asp_explain.translation.refusals import untranslatable
from asp_explain.translation.scopes import Columns, Relation, Scope, identifier, table_columns
from asp_explain.translation.signatures import call, may_be_infinite
from asp_explain.translation.values import Value, passed_on


def verbatim(sql: str) -> exp.Expr:
    """A node that prints as this text."""
    return exp.Var(this=sql)


def renamed(columns: Columns, node: exp.Expr) -> Columns:
    """With the names that an alias such as `t(a, b)` gives to the first of them."""
    names = node.alias_column_names
    return [(names[k] if k < len(names) else own, one) for k, (own, one) in enumerate(columns)]


def read_from(select: exp.Select, value: Expressions) -> None:
    """Translate the clause in place, and add its relations to the scope."""
    if first := select.args.get("from_"):
        _add(first.this, value)
    _add_joins(select, value, 0)


def _add_joins(holder: exp.Expr, value: Expressions, start: int) -> None:
    """The left side of a join is the scope's relations from `start`, or from the last comma."""
    scope = value.scope
    for join in holder.args.get("joins") or ():
        require_only(join, "this", "on", "side", "kind", "using", "method")
        if join.method not in ("", "NATURAL") or join.kind not in ("", "INNER", "OUTER", "CROSS"):
            raise unknown(join)
        if join.side == "FULL" and scope.source.dialect == "mysql":
            raise untranslatable("MySQL has no FULL JOIN, and takes FULL for an alias")
        count = len(scope.relations)
        if not any(given for key, given in join.args.items() if key != "this"):
            start = count
        _add(join.this, value)
        left, right = (
            {name.lower(): one for relation in side[::-1] for name, one in relation.columns[::-1]}
            for side in (scope.relations[start:count], scope.relations[count:])
        )
        shared = [one.name.lower() for one in join.args.get("using") or ()]
        for name in [name for name in left if name in right][::-1] if join.method else shared:
            if name in left and name in right:
                _merge(scope, name, [left[name], right[name]], join.side)
        if condition := join.args.get("on"):
            join.set("on", verbatim(value.condition(condition).sql))
        elif not (shared or join.method) and (join.side or join.kind == "INNER"):
            join.set("on", exp.true())
        if join.kind == "CROSS" and (condition or shared):
            join.set("kind", None)


def _merge(scope: Scope, name: str, pair: list[Value], side: str) -> None:
    pair = [replace(one, sql=identifier(name)) for one in pair]
    require_plain_equality(scope.source, pair, "USING")
    if any(key.sql != identifier(name) for key in keys(scope.source, "=", pair)):
        raise untranslatable(f"USING meets two types in `{name}`; join with ON")
    sql = identifier(name)
    if name in scope.shadowed:  # An alias hides it, so it is read from the tables that have it.
        having = [one for one in scope.relations if name in (own.lower() for own, _ in one.columns)]
        columns = [f"{identifier(one.alias)}.{sql}" for one in having]
        is_first = side in ("", "LEFT") and len(columns) == 2
        sql = columns[0] if is_first else f"coalesce({', '.join(columns)})"
    scope.merged[name] = passed_on(merged(scope.source, sql, pair), [] if side == "FULL" else pair)


def _add(node: exp.Expr, value: Expressions) -> None:
    scope, start = value.scope, len(value.scope.relations)
    while node.args.get("pivots"):
        node = _without_pivot(node, value)
    match node:
        case exp.Table(this=exp.Identifier()):
            require_only(node, "this", "alias", "db", "catalog", "joins")
            table = None if node.name.lower() in scope.ctes and not node.db else table_name(node)
            if table is None:
                columns = scope.ctes[node.name.lower()]
            else:
                columns = table_columns(scope.source, table, scope.place(node.this))
            own_names = None if node.alias_column_names else table
            scope.relations.append(Relation(node.alias_or_name, renamed(columns, node), own_names))
        case exp.Subquery(this=exp.Table() | exp.Subquery()) if not node.alias:
            require_only(node, "this", "joins")  # Joins in parentheses.
            _add(node.this, value)
        case exp.Subquery():
            require_only(node, "this", "alias", "joins")
            beside = replace(scope, relations=[], aliases=[], outputs=[])
            columns = value.subquery(node.this, beside)
            if not node.alias:
                node.set(
                    "alias", exp.TableAlias(this=exp.to_identifier(f"q{len(scope.relations)}_"))
                )
            scope.relations.append(Relation(node.alias, renamed(columns, node)))
        case exp.Lateral(this=exp.Subquery()):
            require_only(node, "this", "alias")
            columns = value.subquery(node.this.this, scope)
            scope.relations.append(Relation(node.alias, renamed(columns, node)))
        case exp.Values():
            _add_values(node, value)
        case exp.Lateral(this=exp.Unnest() | exp.Anonymous()) | exp.Table(this=exp.Anonymous()):
            require_only(node, "this", "alias")
            _add_rows(node, node.this, value)
        case exp.Unnest():
            _add_rows(node, node, value)
        case _:
            raise unknown(node)
    _add_joins(node, value, start)


def _without_pivot(node: exp.Expr, value: Expressions) -> exp.Expr:
    """Put a subquery in the place of an item and its first PIVOT or UNPIVOT."""
    (pivot, *later), joins, rows = node.args["pivots"], node.args.get("joins"), node.copy()
    rows.set("pivots", None)
    rows.set("joins", None)
    beside = replace(value.scope, relations=[], aliases=[], outputs=[])
    names = [name for name, _ in value.subquery(exp.select("*").from_(rows.copy()), beside)]
    query = spelled_out(pivot, rows, names, value.source.dialect)
    subquery = exp.Subquery(this=query, alias=pivot.args.get("alias"), pivots=later, joins=joins)
    node.replace(subquery)
    return subquery


def table_name(table: exp.Table) -> str:
    return ".".join(filter(None, [table.db, table.name]))


def _add_values(node: exp.Values, value: Expressions) -> None:
    require_only(node, "expressions", "alias")
    source, columns = value.source, []
    for k, cells in enumerate(zip(*(row.expressions for row in node.expressions), strict=False)):
        values = alike(source, list(map(value, cells)))
        for cell, one in zip(cells, values, strict=True):
            cell.replace(verbatim(one.sql))
        columns.append((f"column{k + 1}", merged(source, "", values)))
    columns = renamed(columns, node)
    _name(node, node.alias or "given", columns)
    value.scope.relations.append(Relation(node.alias, columns))


def _add_rows(node: exp.Expr, function: exp.Expr, value: Expressions) -> None:
    """A function that gives rows of one column."""
    if isinstance(function, exp.Unnest):
        require_only(function, "expressions", "alias", "offset")
    name = "unnest" if isinstance(function, exp.Unnest) else function.name.lower()
    arguments = series_arguments(value.source, name, list(map(value, function.expressions)))
    items = call(value.source, f"rows_of_{name}", *arguments)
    alias = node.alias or function.alias
    [column, *_] = [*node.alias_column_names, *function.alias_column_names, alias or name]
    alias = alias or column
    joins = node.args.get("joins")
    rows = f"unnest({items.sql}) AS {identifier(alias)}({identifier(column)})"
    columns = [(column, Value("", items.element, endless=may_be_infinite(value.source, items)))]
    if offset := function.args.get(
        "offset"
    ):  # WITH OFFSET counts from 0, and WITH ORDINALITY from 1.
        is_from_zero = value.source.dialect == "bigquery"
        place = offset.name if isinstance(offset, exp.Expr) else "ordinality"
        places = (
            f"unnest(range({int(not is_from_zero)}, len({items.sql}) + {int(not is_from_zero)}))"
        )
        names = f"{identifier(column)}, {identifier(place)}"
        rows = f"LATERAL (SELECT unnest({items.sql}), {places}) AS {identifier(alias)}({names})"
        columns.append((place, Value("", "bigint")))
    node.replace(exp.Table(this=verbatim(rows), joins=joins))
    value.scope.relations.append(Relation(alias, columns))


def _name(node: exp.Expr, alias: str, columns: Columns) -> None:
    names = [exp.to_identifier(name) for name, _ in columns]
    node.set("alias", exp.TableAlias(this=exp.to_identifier(alias), columns=names))
