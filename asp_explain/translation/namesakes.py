"""Tables of one name in two schemas, where only `schema.table.column` tells their columns apart.

We run queries on copies of the tables, which have no schemas.
"""

from sqlglot import exp

from asp_explain.errors import UnsupportedError


def namesakes(table: str, place: str) -> UnsupportedError:
    return UnsupportedError(
        f"two tables here go by the name `{table}`. Give each an alias, and use that for its "
        "columns.",
        place,
    )


def require_no_namesakes(query: exp.Expr, place: str) -> None:
    for table in query.find_all(exp.Table):
        select, name, schema = table.parent_select, table.name.lower(), table.db.lower()
        if select is None or not schema or table.alias:
            continue
        paths = {(one.db.lower(), one.table.lower()) for one in select.find_all(exp.Column)}
        others = (
            one
            for one in select.find_all(exp.Table, exp.Subquery)
            if one.alias or one.text("db").lower() != schema
        )
        if (schema, name) in paths and any(one.alias_or_name.lower() == name for one in others):
            raise namesakes(table.name, place)
