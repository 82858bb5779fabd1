"""The definitions of views, as DuckDB queries over the names that we give to tables."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence

from asp_explain.errors import UnsupportedError
from asp_explain.tables.store import quote
from asp_explain.text import Text
from asp_explain.translation.values import Source, Tables

#: The name that we give to each (schema, table) of a database.
TableNames = Mapping[tuple[str, str], str]
#: A SELECT of a table, by its name and the lower-case words that may name its columns (None: all).
RowsOf = Callable[[str, set[str] | None], str]


def table_names(found: Collection[tuple[str, str]], default: str) -> TableNames:
    """A table goes by its own name, unless it is outside the default schema and shares that."""
    uses = Counter(table.lower() for _, table in found)
    names = {}
    for schema, table in found:
        is_plain = schema == default or uses[table.lower()] == 1
        names[schema, table] = table if is_plain else f"{schema}.{table}"
    return names


def require_no_capture(table: str, ctes: Collection[str]) -> None:
    """A table that loses its schema must not take the name of one of the view's CTEs."""
    if table.lower() in ctes:
        raise UnsupportedError(f"`{table}` names both a table and a CTE")


def view_query(
    name: str,
    definition: str,
    dialect: str,
    columns: Sequence[str],
    names: TableNames,
    tables: Tables,
) -> str:
    """The query of a `CREATE VIEW` statement or a bare definition, with the view's columns."""
    import sqlglot
    from sqlglot import exp

    from asp_explain.translation.namesakes import require_no_namesakes
    from asp_explain.translation.parser import parse
    from asp_explain.translation.queries import translate

    try:
        [parsed, *_] = parse(definition, dialect)
        query = parsed.expression if isinstance(parsed, exp.Create) else parsed
        if not isinstance(query, exp.Query):
            raise sqlglot.ParseError("it is no query")
        require_no_namesakes(query, dialect, name)
        ctes = {cte.alias.lower() for cte in query.find_all(exp.CTE)}
        for table in query.find_all(exp.Table):
            if table.db:
                table.set("alias", table.args.get("alias") or exp.TableAlias(this=table.this))
                own = names.get((table.db, table.name), table.name)
                require_no_capture(own, ctes)
                table.set("this", exp.to_identifier(own, quoted=True))
                table.set("db", None)
                table.set("catalog", None)
        is_renamed = query.named_selects != list(columns) and not query.is_star
        query = translate(query, Source(dialect, tables), Text(definition, name), is_view=True)
        if is_renamed:
            own_columns = [exp.to_identifier(column, quoted=True) for column in columns]
            alias = exp.TableAlias(this=exp.to_identifier(name, quoted=True), columns=own_columns)
            query = exp.select("*").from_(exp.Subquery(this=query, alias=alias))
        return query.sql("duckdb", unsupported_level=sqlglot.ErrorLevel.RAISE)
    except sqlglot.errors.SqlglotError as error:
        raise UnsupportedError(str(error).splitlines()[0]) from None


def with_tables(query: str, rows_of: RowsOf) -> str:
    """A view's query, preceded by the rows of each table that it reads."""
    names, words = tables_read(query)
    tables = ", ".join(f"{quote(name)} AS ({rows_of(name, words)})" for name in names)
    return f"WITH {tables} FROM ({query})" if tables else query


def tables_read(query: str) -> tuple[list[str], set[str] | None]:
    """A query's tables, and the lower-case words that may name their columns (None: all)."""
    import sqlglot
    from sqlglot import exp

    tree = sqlglot.parse_one(query, dialect="duckdb")
    stars = [star for star in tree.find_all(exp.Star) if not isinstance(star.parent, exp.Count)]
    natural = any(join.method == "NATURAL" for join in tree.find_all(exp.Join))
    named = {one.name.lower() for one in tree.find_all(exp.Identifier)}
    words = None if stars or natural else named
    own = {cte.alias.lower() for cte in tree.find_all(exp.CTE)}
    names = {table.name.lower() for table in tree.find_all(exp.Table) if table.name} - own
    return sorted(names), words
