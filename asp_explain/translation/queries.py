"""The clauses of a query. Each is edited in place until DuckDB's printer can write it out."""

import re
from collections.abc import Sequence
from dataclasses import replace

import sqlglot
from sqlglot import exp

from asp_explain.errors import InputError, LimitError, UnsupportedError
from asp_explain.text import Text
from asp_explain.translation.arithmetic import selected
from asp_explain.translation.bare_columns import mark_bare_columns
from asp_explain.translation.collations import require_plain_equality
from asp_explain.translation.comparisons import alike, merged
from asp_explain.translation.expressions import Expressions
from asp_explain.translation.from_clause import read_from, renamed, table_name, verbatim
from asp_explain.translation.ordering import order_and_limit, translated_term
from asp_explain.translation.parser import QUERY_CLAUSES, require_only, unknown
from asp_explain.translation.refusals import untranslatable
from asp_explain.translation.scopes import Columns, Scope, identifier
from asp_explain.translation.signatures import call, is_aggregate, padded
from asp_explain.translation.values import MOMENTS, Source, Value, listed, passed_on, unknown_domain
from asp_explain.translation.whole_rows import mark_counted_rows

_CLAUSES = ("expressions", "from_", "joins", "where", "group", "having", "qualify", "windows")


def translate(tree: exp.Query, source: Source, text: Text) -> exp.Query:
    """A copy of a query that `parser.parse` gave, which means the same once printed for DuckDB."""
    return with_outputs(tree, source, text, is_view=False)[0]


def with_outputs(
    tree: exp.Query, source: Source, text: Text, is_view: bool
) -> tuple[exp.Query, Columns]:
    """The translation, and what is known of its columns."""
    holder = exp.Subquery(this=tree.copy())
    holder.this.meta["is_outermost"] = not is_view
    scope, ctes = Scope(source, text), {cte.alias.lower() for cte in tree.find_all(exp.CTE)}
    try:
        # The tables' database has a locale and a time zone, which hold before the first FROM too.
        for table in tree.find_all(exp.Table):
            if isinstance(table.this, exp.Identifier) and table.name.lower() not in ctes:
                source.tables.types(table_name(table), scope.place(table.this))
        outputs = _query(holder.this, scope)
    except UnsupportedError as error:
        raise UnsupportedError(str(error), text.name) from None
    except RecursionError:
        raise LimitError("the query nests too deeply. Flatten it.", text.name) from None
    translated: exp.Query = holder.this.pop()
    return translated, outputs


def _query(node: exp.Expr, outer: Scope) -> Columns:
    scope = outer.inner()
    if with_clause := node.args.get("with_"):
        require_only(with_clause, "expressions", "recursive")
        for cte in with_clause.expressions:
            _define(cte, with_clause, scope)
    match node:
        case exp.Select():
            _select(node, scope)
        case exp.SetOperation():
            _set_operation(node, scope)
        case exp.Subquery():
            require_only(node, "this", "alias", *QUERY_CLAUSES)
            if scope.source.dialect == "postgres":
                _move_clauses_inside(node)
                node.this.meta["is_outermost"] = node.meta.get("is_outermost")  # For its padding.
            _set_outputs(scope, _query(node.this, scope))
        case _:
            raise unknown(node)
    order_and_limit(node, Expressions(scope, _query))
    if node.meta.get("is_operand"):
        return scope.outputs
    return [
        (name, replace(selected(scope.source, value), constant=None))
        for name, value in scope.outputs
    ]


def _move_clauses_inside(parentheses: exp.Subquery) -> None:
    """To PostgreSQL, `(SELECT … LIMIT 1) ORDER BY x` is one query, which sorts before it cuts."""
    for clause in "order", "limit", "offset":
        if value := parentheses.args.get(clause):
            if parentheses.this.args.get(clause):
                raise untranslatable(f"PostgreSQL allows a query only one {clause.upper()} clause")
            parentheses.set(clause, None)
            parentheses.this.set(clause, value)


def _define(cte: exp.CTE, clause: exp.With, scope: Scope) -> None:
    require_only(cte, "this", "alias", "materialized")
    name, body = cte.alias.lower(), cte.this
    read = {table.name.lower() for table in body.find_all(exp.Table) if not table.db}
    may_recur = clause.args.get("recursive") or scope.source.dialect in ("sqlite", "snowflake")
    for later in clause.expressions[(cte.index or 0) + 1 :] if may_recur else ():
        if later.alias.lower() in read:  # DuckDB would look for a table of that name.
            raise untranslatable(f"`{cte.alias}` reads `{later.alias}`, which must come before it")
    if not (name in read and may_recur and isinstance(body, exp.Union)):
        scope.ctes[name] = renamed(_query(body, scope), cte)
        return
    clause.set("recursive", True)
    first = renamed(_query(body.this.copy(), scope), cte)
    may_grow = body.expression.find(exp.Mul) is not None
    scope.ctes[name] = [(own, _recurring(value, may_grow)) for own, value in first]
    # DuckDB casts what the recursion adds to the types of the first rows.
    for (own, start), (_, later) in zip(first, _query(body, scope), strict=False):
        is_same = (start.kind, start.scale) == (later.kind, later.scale)
        if not is_same and {start.kind, later.kind} != {"int", "bigint"}:
            raise untranslatable(f"the recursion changes the type of `{own}`; cast its first value")
        if later.endless and not start.endless and later.kind in MOMENTS:
            raise untranslatable(f"the recursion may bring an infinite date into `{own}`")


def _recurring(first: Value, may_grow: bool) -> Value:
    """What is known of a column of a recursion, given its first rows."""
    size = (lambda: 2.0**63) if may_grow else first.size
    return replace(first, domain=unknown_domain, size=size)


def _set_operation(node: exp.SetOperation, scope: Scope) -> None:
    require_only(node, "this", "expression", "distinct", *QUERY_CLAUSES)
    left, right = _query(node.this, scope), _query(node.expression, scope)
    if len(left) != len(right):
        raise InputError("the sides of a set operation differ in their columns.", scope.text.name)
    # In SQLite, INTERSECT binds no tighter than the others.
    is_chain = isinstance(node, exp.Intersect) and isinstance(node.this, exp.Union | exp.Except)
    if is_chain and scope.source.dialect == "sqlite":
        node.set("this", exp.Subquery(this=node.this))
    pairs = []
    for k, ((_, one), (_, other)) in enumerate(zip(left, right, strict=True)):
        pairs.append(alike(scope.source, [replace(side, sql=f"c{k}") for side in (one, other)]))
        if node.args.get("distinct") or not isinstance(node, exp.Union):
            require_plain_equality(scope.source, pairs[-1], node.key.upper())
    names = [name for name, _ in left]
    for side, values in zip(("this", "expression"), zip(*pairs, strict=True), strict=True):
        shown = tuple(map(padded, values)) if node.meta.get("is_outermost") else values
        node.set(side, _with_columns(node.args[side], names, shown))
    merges = (
        passed_on(merged(scope.source, "", pair), [one, other])
        for pair, (_, one), (_, other) in zip(pairs, left, right, strict=True)
    )
    _set_outputs(scope, list(zip(names, merges, strict=True)))


def _with_columns(query: exp.Query, names: Sequence[str], values: Sequence[Value]) -> exp.Query:
    """A side of a set operation with its columns converted. The values call them c0, c1, …."""
    own = [f"c{k}" for k in range(len(values))]
    if [value.sql for value in values] == own:
        return query
    items = (f"{one.sql} AS {identifier(name)}" for name, one in zip(names, values, strict=True))
    alias = exp.TableAlias(this=exp.to_identifier("side"), columns=list(map(verbatim, own)))
    return exp.select(*map(verbatim, items)).from_(exp.Subquery(this=query, alias=alias))


def _set_outputs(scope: Scope, columns: Columns) -> None:
    scope.outputs = [(name, replace(value, sql=identifier(name))) for name, value in columns]
    scope.aliases = [exp.to_identifier(name, quoted=False) for name, _ in columns]


def _select(select: exp.Select, scope: Scope) -> None:
    require_only(select, *_CLAUSES, *QUERY_CLAUSES, "distinct")
    value, dialect = Expressions(scope, _query), scope.source.dialect
    scope.windows = {one.name.lower(): one for one in select.args.get("windows") or ()}
    select.set("windows", None)
    scope.stores_rows = _stores_rows(select)
    scope.may_store_rows = dialect == "mysql" and _goes_on_after_groups(select)
    is_grouped = bool(select.args.get("group")) or _has_aggregate(select, dialect)
    scope.shadowed |= {one.alias.lower() for one in select.expressions if one.alias}
    if dialect == "postgres":
        mark_counted_rows(select)
    read_from(select, value)
    if dialect == "sqlite":
        mark_bare_columns(select, value)
    _outputs(select, value)
    if where := select.args.get("where"):
        where.set("this", verbatim(value.condition(where.this).sql))
    grouped = _group(select, value)
    # From here on, BigQuery looks at the aliases first. MySQL and Snowflake look at the keys.
    if dialect == "bigquery" or (is_grouped and dialect in ("mysql", "snowflake")):
        scope.prefers_alias = lambda name: dialect == "bigquery" or name not in grouped
    if dialect == "mysql" and (having := select.args.get("having")):
        _require_unambiguous(having, grouped, scope)
    if dialect == "mysql" and not is_grouped and (having := select.args.get("having")):
        test = Expressions(replace(scope, prefers_alias=lambda _: True), _query).condition
        select.where(verbatim(test(having.pop().this).operand), copy=False)
    for clause in filter(None, [select.args.get("having"), select.args.get("qualify")]):
        clause.set("this", verbatim(value.condition(clause.this).sql))
    if distinct := select.args.get("distinct"):
        on = distinct.args.get("on")
        keys = [translated_term(one, value) for one in list(on.expressions)] if on else []
        for key in keys or [one for _, one in scope.outputs]:
            require_plain_equality(scope.source, [key], "DISTINCT")


def _require_unambiguous(having: exp.Expr, grouped: set[str], scope: Scope) -> None:
    """MySQL warns of a name that is both a key's column and an alias, and may take either."""
    for column in having.find_all(exp.Column):
        if column.table or column.name.lower() not in grouped or not scope.matches(column):
            continue
        alias = scope.output(column.this)
        if alias and not alias.aggregated and alias.sql != scope.resolve(column).sql:
            raise untranslatable(f"`{column.name}` is both a column and an alias; rename the alias")


def _stores_rows(select: exp.Select) -> bool:
    """Whether MySQL stores the groups: for a window, or to go on after it has sorted to group."""
    found = select.find_all(exp.Window, exp.Distinct, exp.GroupConcat)
    own = {type(one) for one in found if one.parent_select is select and one.arg_key != "distinct"}
    return exp.Window in own or (bool(own) and _goes_on_after_groups(select))


def _goes_on_after_groups(select: exp.Select) -> bool:
    keys, order = (select.args.get(clause) or exp.Tuple() for clause in ("group", "order"))
    reorders = any(term.this not in keys.expressions for term in order.expressions)
    return bool(keys.expressions) and (reorders or bool(select.args.get("distinct")))


def _has_aggregate(select: exp.Select, dialect: str) -> bool:
    calls = (one for one in select.find_all(exp.Anonymous) if one.parent_select is select)
    return any(
        is_aggregate(one.name.lower(), dialect, len(one.expressions))
        and not isinstance(one.parent, exp.Window | exp.IgnoreNulls | exp.RespectNulls)
        for one in calls
    )


def _outputs(select: exp.Select, value: Expressions) -> None:
    scope, is_outermost = value.scope, select.meta.get("is_outermost")
    for item in list(select.expressions):
        if item.is_star and not isinstance(item, exp.Subquery):
            columns = _starred(item, value)
            scope.aliases += [exp.to_identifier(own, quoted=False) for own, _ in columns]
            scope.outputs += columns
            continue
        name, bare = _output_name(item, scope, bool(is_outermost)), item.unalias()
        result = value(bare)
        if order := bare.meta.get("first_by"):
            first = f"first({result.sql} ORDER BY {order})"
            result = passed_on(merged(scope.source, first, [result]), [result])
            result = replace(result, aggregated=True)
        shown = result if select.meta.get("is_operand") else selected(scope.source, result)
        sql = _displayed(scope.source, shown) if is_outermost else shown.sql
        is_plain = isinstance(item, exp.Column) and sql.split(".", 1)[-1] == identifier(name.name)
        item.replace(verbatim(sql) if is_plain else verbatim(f"{sql} AS {identifier(name.name)}"))
        scope.aliases.append(name)
        scope.outputs.append((name.name, result))


def _displayed(source: Source, value: Value) -> str:
    """An outermost column, which nothing computes with."""
    if value.kind == "variant" and source.dialect == "sqlite":
        types = "json_type(v) NOT IN ('BIGINT', 'UBIGINT', 'NULL')", "json_type(v) = 'DOUBLE'"
        if relation := listed(value.domain):  # Where all are numbers, they are shown as numbers.
            [(others, floats)] = source.tables.fetch(
                f"SELECT {', '.join(f'count({test} OR NULL)' for test in types)} FROM {relation}"
            )
            if others == floats:
                return call(source, "json_number" if floats else "json_whole", value).sql
        return call(source, "json_shown", value).sql
    return value.rounding or padded(value).sql


def _output_name(item: exp.Expr, scope: Scope, is_outermost: bool) -> exp.Identifier:
    """DuckDB would name a column after the translation, which the user has never seen."""
    if isinstance(item, exp.Alias | exp.Column):
        name: exp.Identifier = item.args["alias" if isinstance(item, exp.Alias) else "this"]
        return name
    named = item.this if isinstance(item, exp.Cast | exp.Window | exp.Filter) else item
    is_named = scope.source.dialect == "postgres" and isinstance(named, exp.Anonymous | exp.Column)
    if is_named and not is_outermost:
        return exp.to_identifier(named.name.lower())
    # Either printer may add casts, so the shorter text is the nearer to what was written.
    quiet = sqlglot.ErrorLevel.IGNORE
    names = [
        item.sql(printer, normalize_functions="lower", comments=False, unsupported_level=quiet)
        for printer in (scope.source.dialect, None)
    ]
    return exp.to_identifier(min(filter(None, names), key=len, default="?column?"), quoted=True)


def _starred(item: exp.Expr, translated: Expressions) -> Columns:
    scope, star = translated.scope, item.this if isinstance(item, exp.Column) else item
    require_only(star, "except_", "replace", "rename")
    new_names = {one.this.name.lower(): one.alias for one in star.args.get("rename") or ()}
    replaced = {one.alias.lower(): translated(one.this) for one in star.args.get("replace") or ()}
    table = item.text("table").lower()
    left_out = {one.name.lower() for one in star.args.get("except_") or ()}
    columns: Columns = []
    for relation in scope.relations:
        for name, value in relation.columns if table in ("", relation.alias.lower()) else ():
            if name.lower() in left_out:
                continue
            sql = ".".join(map(identifier, filter(None, [relation.alias, name])))
            if not table and name.lower() in scope.merged:
                left_out.add(name.lower())
                sql = identifier(name)
            columns.append((name, replace(value, sql=sql, fraction=None, rounding=None)))
    if unused := {*replaced, *new_names} - {name.lower() for name, _ in columns}:
        raise InputError(f"`*` has no column `{min(unused)}` to change.", scope.text.name)
    columns = [(name, replaced.get(name.lower(), value)) for name, value in columns]
    is_reordered = bool(scope.merged) and not table and scope.source.dialect != "sqlite"
    if is_reordered:  # The columns of USING come first.
        joins = item.parent_select.args.get("joins") if item.parent_select else None
        if scope.source.dialect == "mysql" and any(one.side == "RIGHT" for one in joins or ()):
            raise untranslatable("MySQL reorders the columns of `*` in a RIGHT JOIN with USING")
        columns.sort(key=lambda column: column[0].lower() not in scope.merged)
    columns = [(new_names.get(name.lower(), name), value) for name, value in columns]
    is_outermost = item.parent_select and item.parent_select.meta.get("is_outermost")
    shown = [(name, padded(value) if is_outermost else value) for name, value in columns]
    if is_reordered or replaced or new_names or shown != columns:
        items = (f"{value.sql} AS {identifier(name)}" for name, value in shown)
        item.replace(verbatim(", ".join(items)))
    return columns


def _group(select: exp.Select, value: Expressions) -> set[str]:
    """Returns the names of the columns among the keys."""
    if (group := select.args.get("group")) is None:
        return set()
    require_only(group, "expressions", "rollup", "cube", "grouping_sets", "all")
    scope, names = value.scope, set()
    if (rollup := group.args.get("rollup")) and not rollup[0].expressions:  # WITH ROLLUP
        group.set("rollup", None)
        group.set("expressions", [exp.Rollup(expressions=group.expressions)])

    def visit(term: exp.Expr) -> None:
        if isinstance(term, exp.Rollup | exp.Cube | exp.GroupingSets | exp.Tuple):
            for inner in list(term.expressions):
                visit(inner)
            return
        if isinstance(term.unnest(), exp.Column):
            names.add(term.unnest().name.lower())
        is_column = isinstance(term, exp.Column) and bool(scope.matches(term))
        key = translated_term(
            term, value, by_alias=scope.source.dialect == "bigquery" or not is_column
        )
        if re.fullmatch(r'[\w."]+', key.sql):  # A column, given by its position or its alias.
            names.add(key.sql.rpartition(".")[2].strip('"').lower())
        require_plain_equality(scope.source, [key], "GROUP BY")

    for term in list(group.iter_expressions()):
        visit(term)
    for _, key in scope.outputs if group.args.get("all") else ():
        if not key.aggregated:
            require_plain_equality(scope.source, [key], "GROUP BY")
    return names
