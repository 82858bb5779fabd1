"""Tables that only their schemas, or the case of their names, tell apart.

We run queries on copies of the tables, which have no schemas, and DuckDB ignores case.
"""

from collections.abc import Callable

from sqlglot import exp

from asp_explain.errors import UnsupportedError


def namesakes(table: str, place: str) -> UnsupportedError:
    return UnsupportedError(
        f"two tables here go by the name `{table}`. Give each an alias, and use that for its "
        "columns.",
        place,
    )


def require_no_namesakes(query: exp.Expr, dialect: str, place: str) -> None:
    _require_no_need_of_schemas(query, place)
    if dialect in ("postgres", "snowflake"):
        _require_no_need_of_case(query, str.lower if dialect == "postgres" else str.upper, place)


def _require_no_need_of_case(query: exp.Expr, fold: Callable[[str], str], place: str) -> None:
    """These dialects fold a name to one case, unless it is quoted."""
    names = [alias.this for alias in query.find_all(exp.TableAlias)]
    defined = {cte.alias.lower() for cte in query.find_all(exp.CTE)}
    for table in query.find_all(exp.Table):
        cte = table.find_ancestor(exp.CTE)
        if cte and cte.alias.lower() == table.name.lower():  # dbt's `WITH t AS (… FROM "T")`.
            continue
        if not table.alias or (table.name.lower() in defined and not table.db):
            names.append(table.this)
    seen: dict[str, str] = {}
    for name in names:
        if isinstance(name, exp.Identifier):
            spelling = name.name if name.quoted else fold(name.name)
            if seen.setdefault(spelling.lower(), spelling) != spelling:
                raise namesakes(name.name, place)


def _require_no_need_of_schemas(query: exp.Expr, place: str) -> None:
    tables = {(one.db.lower(), one.name.lower()) for one in query.find_all(exp.Table) if one.db}
    for item in query.find_all(exp.Table, exp.Subquery) if tables else ():
        own_schema = "" if item.alias else item.text("db").lower()
        for column in item.parent_select.find_all(exp.Column) if item.parent_select else ():
            schema, name = meant = column.db.lower(), column.table.lower()
            if meant in tables and name == item.alias_or_name.lower() and schema != own_schema:
                raise namesakes(column.table, place)
