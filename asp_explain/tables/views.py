"""The definitions of views, as DuckDB queries over the names that we give to tables."""

from collections.abc import Iterable, Mapping, Sequence

from asp_explain.errors import UnsupportedError


def table_names(found: Iterable[tuple[str, str]], default: str) -> dict[tuple[str, str], str]:
    """A name for each (schema, table): the table's own, unless another schema shares it."""
    found = list(found)
    bare = [table.lower() for _, table in found]
    return {
        (schema, table): table
        if schema == default or bare.count(table.lower()) == 1
        else f"{schema}.{table}"
        for schema, table in found
    }


def view_query(
    name: str,
    definition: str,
    dialect: str,
    columns: Sequence[str],
    names: Mapping[tuple[str, str], str],
) -> str:
    """The query of a `CREATE VIEW` statement or a bare definition, with the view's columns."""
    import sqlglot
    from sqlglot import exp

    try:
        parsed = sqlglot.parse_one(definition, dialect=dialect)
        query = parsed.expression if isinstance(parsed, exp.Create) else parsed
        if not isinstance(query, exp.Query):
            raise sqlglot.ParseError("it is no query")
        for table in query.find_all(exp.Table):
            if table.db:
                table.set("alias", table.args.get("alias") or exp.TableAlias(this=table.this))
                own = names.get((table.db, table.name), table.name)
                table.set("this", exp.to_identifier(own, quoted=True))
                table.set("db", None)
                table.set("catalog", None)
        for node in reversed(list(query.find_all(exp.Like, exp.Div))):
            if isinstance(node, exp.Like) and dialect == "sqlite":  # There, LIKE ignores case.
                node.replace(exp.ILike(**node.args))
            elif node.args.get("typed"):  # Whole numbers divide to a whole number, as with //.
                node.replace(exp.IntDiv(this=node.this, expression=node.expression))
        if query.named_selects != list(columns) and not query.is_star:
            own_columns = [exp.to_identifier(column, quoted=True) for column in columns]
            alias = exp.TableAlias(this=exp.to_identifier(name, quoted=True), columns=own_columns)
            query = exp.select("*").from_(exp.Subquery(this=query, alias=alias))
        return query.sql("duckdb", unsupported_level=sqlglot.ErrorLevel.RAISE)
    except sqlglot.errors.SqlglotError as error:
        reason = str(error).splitlines()[0]
        message = f"the view `{name}` cannot be translated: {reason}. Write its query out instead."
        raise UnsupportedError(message) from None
