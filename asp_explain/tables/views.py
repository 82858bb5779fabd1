"""The definitions of views, as DuckDB queries over the names that we give to tables."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from asp_explain.errors import UnsupportedError
from asp_explain.tables.store import quote
from asp_explain.text import Text
from asp_explain.translation.values import Source, Tables, Value

if TYPE_CHECKING:
    from sqlglot import exp

    from asp_explain.translation.scopes import Columns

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


def ctes_in_reach(table: "exp.Expr", dialect: str) -> set[str]:
    """The CTEs that a bare name can mean here. Without recursion, a CTE sees only earlier ones."""
    names, path = set[str](), [table]
    while (parent := path[-1].parent) is not None:
        path.append(parent)
    for node in path:
        clause = node.args.get("with_")
        for cte in clause.expressions if clause else ():
            may_recur = dialect == "sqlite" or cte.parent.args.get("recursive")
            if not may_recur and any(cte is one for one in path):
                break
            names.add(cte.alias.lower())
    return names


@dataclass(frozen=True, eq=False)
class ForeignView:
    """A `CREATE VIEW` statement or a bare definition in another system's SQL."""

    name: str
    definition: str
    dialect: str
    columns: Sequence[str]
    names: TableNames
    routines: Sequence[str] = ()  # The functions that it calls, of those that users wrote.

    def __call__(self, tables: Tables) -> str:
        """Its query in DuckDB's SQL, with the view's columns."""
        import sqlglot
        from sqlglot import exp

        for routine in self.routines:  # Its name may be one that the translation knows.
            raise UnsupportedError(f"it calls `{routine}`, a function of the database's own")
        try:
            written = self._parsed()
            query, _ = self._translated(written, tables)
            if written.named_selects != list(self.columns) and not written.is_star:
                own, *columns = (exp.to_identifier(n, True) for n in (self.name, *self.columns))
                alias = exp.TableAlias(this=own, columns=columns)
                query = exp.select("*").from_(exp.Subquery(this=query, alias=alias))
            return query.sql("duckdb", unsupported_level=sqlglot.ErrorLevel.RAISE)
        except sqlglot.errors.SqlglotError as error:
            raise UnsupportedError(str(error).splitlines()[0]) from None

    def outputs(self, tables: Tables) -> list[Value]:
        """Its columns, as a query in the same dialect would know them of a subquery."""
        return [value for _, value in self._translated(self._parsed(), tables)[1]]

    def _translated(self, query: "exp.Query", tables: Tables) -> "tuple[exp.Query, Columns]":
        from asp_explain.translation.queries import with_outputs

        text = Text(self.definition, self.name)
        return with_outputs(query, Source(self.dialect, tables), text, is_view=True)

    def _parsed(self) -> "exp.Query":
        """Its query, over the names that we give to tables."""
        from sqlglot import ParseError, exp

        from asp_explain.translation.namesakes import require_no_namesakes
        from asp_explain.translation.parser import parse

        [parsed, *_] = parse(self.definition, self.dialect)
        query = parsed.expression if isinstance(parsed, exp.Create) else parsed
        if not isinstance(query, exp.Query):
            raise ParseError("it is no query")
        require_no_namesakes(query, self.dialect, self.name)
        for table in query.find_all(exp.Table):
            if table.db:
                table.set("alias", table.args.get("alias") or exp.TableAlias(this=table.this))
                # A table that the user may not read must not pass for its namesake elsewhere.
                unread = table.name if self.dialect == "sqlite" else f"{table.db}.{table.name}"
                own = self.names.get((table.db, table.name), unread)
                require_no_capture(own, ctes_in_reach(table, self.dialect))
                table.set("this", exp.to_identifier(own, quoted=True))
                table.set("db", None)
                table.set("catalog", None)
        return query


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
    renamed = any(one.alias_column_names for one in tree.find_all(exp.Table))
    is_nameless = renamed or tree.find(exp.Columns, exp.PositionalColumn)
    words = None if stars or natural or is_nameless else named
    names = {
        table.name.lower()
        for table in tree.find_all(exp.Table)
        if table.name and table.name.lower() not in ctes_in_reach(table, "duckdb")
    }
    return sorted(names), words
