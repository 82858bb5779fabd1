"""A query in the catalog's dialect: its translation, and its comparison with the source."""

import re
from collections.abc import Mapping

from sqlglot import exp

from asp_explain.errors import UnsupportedError, notify
from asp_explain.relational.catalog import Catalog, Stored, Table
from asp_explain.relational.source_tables import CatalogTables
from asp_explain.relational.sql.dialects import parse_foreign, refuse_templates, translated
from asp_explain.runtime.budget import Budget
from asp_explain.text import Text
from asp_explain.translation.values import Source


def in_duckdb(text: Text, catalog: Catalog, budget: Budget) -> Text:
    """The text that DuckDB and the binder get."""
    refuse_templates(text)
    if catalog.dialect == "duckdb":
        return text
    return _from_dialect(text, catalog.dialect, catalog, budget)


def _from_dialect(text: Text, dialect: str, catalog: Catalog, budget: Budget) -> Text:
    # Only the source knows the types and collations that decide what the text means.
    return translated(text, Source(dialect, CatalogTables(catalog.unreplaced(), dialect, budget)))


def expression_from_dialect(
    expression: Text, table: str, dialect: str, catalog: Catalog, budget: Budget
) -> str:
    """An expression over one table's columns, in DuckDB's SQL. It may use an alias of the table."""
    select = Text(f"SELECT\n{expression.content}\nAS value", expression.name)
    columns = parse_foreign(select, dialect).find_all(exp.Column)
    alias = next((one.args["table"] for one in columns if one.table), None)
    source = exp.table_(table, quoted=True, alias=alias).sql(dialect)
    own = _from_dialect(
        Text(f"{select.content} FROM {source}", select.name), dialect, catalog, budget
    )
    return own.content.removeprefix("SELECT ").rpartition(" AS value FROM ")[0]


def require_same_rows(
    text: Text,
    limited: str,
    whole: str,
    tables: Mapping[str, Stored],
    catalog: Catalog,
    budget: Budget,
) -> None:
    """If the tables come from a database of the text's own dialect, let that judge the translation.

    `limited` and `whole` are our SELECT with and without its outermost LIMIT.
    """
    origins = {stored.table.origin for stored in tables.values()}
    origin = origins.pop() if len(origins) == 1 else None
    if origin is None or origin.dialect != catalog.dialect:
        return
    _note_routines(text, next(iter(tables.values())).table, budget)
    tree = parse_foreign(text, origin.dialect)

    def difference(theirs: str, ours: str) -> str | None:
        if not tree.is_star:  # Ours may also show group keys that the text does not select.
            columns = ", ".join(f"#{position + 1}" for position in range(len(tree.selects)))
            ours = f"SELECT {columns} FROM ({ours})"
        return origin.differs(theirs, ours, budget)

    if (found := difference(text.content, limited)) is None:
        return
    if limited != whole:
        # A LIMIT may keep any of the rows that tie. All the rest must still be the same.
        tree.set("limit", None)
        tree.set("offset", None)
        if difference(tree.sql(origin.dialect), whole) is None:
            notify(
                f"{origin.product} ranks or picks the rows otherwise, so its LIMIT keeps others."
            )
            return
    raise UnsupportedError(
        f"{origin.product} and the translation give different rows: {found}. Write that part so "
        "that both read it alike, or give the query in DuckDB's SQL.",
        text.name,
    )


def _note_routines(text: Text, table: Table, budget: Budget) -> None:
    """Only the server knows whether a call means a built-in function or a user's namesake."""
    called = {name.lower() for name in re.findall(r'(\w+)"?\s*\(', text.content)}
    for name in sorted(called.intersection(table.routines(budget) if table.routines else ())):
        notify(
            f"the database has a function `{name}` of its own, which is not read: the query is "
            f"explained with the usual meaning of `{name}`. If it has another, write its body out."
        )
