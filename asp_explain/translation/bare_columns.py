"""SQLite's columns outside GROUP BY, which come from the row that has the one `min` or `max`.

Among rows that tie, SQLite takes whichever its plan meets first. So the table must have no tie
that matters, and then no subset of its rows has one.
"""

from sqlglot import exp

from asp_explain.translation.collations import order_keys, require_plain_equality
from asp_explain.translation.expressions import Expressions
from asp_explain.translation.refusals import untranslatable
from asp_explain.translation.scopes import Scope, identifier


def mark_bare_columns(select: exp.Select, value: Expressions) -> None:
    """Give each such column of the select list the order in which its row is `first_by`."""
    scope, extreme = value.scope, _sole_extreme(select)
    is_of_one_table = [bool(one.table) for one in scope.relations] == [True]
    if extreme is None or not is_of_one_table or select.is_star:
        return
    group, where = select.args.get("group"), select.args.get("where")
    keys = [_meant(term, select, scope) for term in (group.expressions if group else ())]
    [ranked], conditions = extreme.expressions, [where.this] if where else []
    parts = [*keys, ranked, *conditions]
    columns = [column for part in parts for column in part.find_all(exp.Column)]
    is_by_row = all(map(scope.matches, columns)) and not any(one.find(exp.Query) for one in parts)
    if not is_by_row or scope.source.tables.is_view(scope.relations[0].table or ""):
        return
    grouped = {_name(key.unnest(), scope) for key in keys}
    for item in (one.unalias() for one in select.expressions):
        if (name := _name(item, scope)) and name not in grouped:
            read = {_name(column, scope) for column in [item, *columns]}
            _require_no_tie(value, item, [*keys, ranked], conditions, sorted(read))
            [key] = order_keys(scope.source, [value(ranked)])
            direction = "DESC" if extreme.name.lower() == "max" else "ASC"
            item.meta["first_by"] = f"{key.sql} {direction} NULLS LAST"


def _sole_extreme(select: exp.Select) -> exp.Expr | None:
    calls = [
        one
        for one in select.find_all(exp.Anonymous)
        if one.name.lower() in ("min", "max") and len(one.expressions) == 1
    ]
    is_plain = all(
        one.parent_select is select
        and not isinstance(one.parent, exp.Window | exp.Filter)
        and not one.find(exp.Distinct)
        for one in calls
    )
    different = {(one.name.lower(), one.expressions[0]) for one in calls}
    return calls[0] if is_plain and len(different) == 1 else None


def _meant(term: exp.Expr, select: exp.Select, scope: Scope) -> exp.Expr:
    """A key of GROUP BY may be an output's position or its alias."""
    bare = term.unnest()
    for position, item in enumerate(select.expressions, 1):
        is_alias = isinstance(bare, exp.Column) and bare.name.lower() == item.alias.lower()
        if bare == exp.Literal.number(position) or (is_alias and not _name(bare, scope)):
            meant: exp.Expr = item.unalias()
            return meant
    return term


def _name(node: exp.Expr, scope: Scope) -> str:
    """The table's own name for a column; empty for anything else."""
    found = scope.matches(node) if isinstance(node, exp.Column) else []
    return found[0][1] if found else ""


def _require_no_tie(
    value: Expressions,
    column: exp.Expr,
    keys: list[exp.Expr],
    conditions: list[exp.Expr],
    read: list[str],
) -> None:
    source, [relation] = value.source, value.scope.relations
    values = list(map(value, keys))
    for one in values:
        require_plain_equality(source, [one], f"the choice of `{column.name}`")
    rows = f"{source.tables.rows(relation.table or '', read)} AS {identifier(relation.alias)}"
    where = "".join(f" WHERE {value.condition(one).sql}" for one in conditions)
    tied = f"GROUP BY row({', '.join(one.sql for one in values)})"
    differ = f"count(DISTINCT [{value(column).sql}::VARCHAR]) > 1"
    if source.tables.fetch(f"SELECT 1 FROM {rows}{where} {tied} HAVING {differ} LIMIT 1"):
        raise untranslatable(
            f"rows with the same `{keys[-1].sql()}` differ in `{column.name}`, which is outside "
            "GROUP BY, and SQLite may take any of them"
        )
