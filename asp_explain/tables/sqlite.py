"""SQLite files, read-only, through Python's own driver."""

import re
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from asp_explain.errors import InputError
from asp_explain.runtime.budget import Budget
from asp_explain.tables.store import Store, interruptibly, literal, quote
from asp_explain.tables.table import VACANT, OfferedTable, Table, from_texts
from asp_explain.tables.views import view_query

_DAY = "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]"


def sqlite_entries(store: Store, path: Path) -> list[OfferedTable]:
    query = (
        "SELECT name, CASE type WHEN 'view' THEN sql END FROM sqlite_master "
        "WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY name"
    )
    return [
        OfferedTable(table, str(path), partial(_open, store, path, table, definition), [path])
        for table, definition in _fetch(path, query, Budget())
    ]


def _fetch(path: Path, query: str, budget: Budget) -> list[tuple[Any, ...]]:
    """The rows of a query, as text and None."""
    address = f"{path.resolve().as_uri()}?mode=ro"
    try:
        with closing(sqlite3.connect(address, uri=True, check_same_thread=False)) as connection:
            connection.row_factory = lambda _, row: tuple(map(_text, row))
            return interruptibly(
                lambda: list(connection.execute(query)), budget, connection.interrupt
            )
    except sqlite3.Error as error:
        budget.check(f"reading {path}")
        raise InputError(f"SQLite cannot read this: {error}. Check the file.", str(path)) from None


def _open(
    store: Store, path: Path, table: str, definition: str | None, name: str, budget: Budget
) -> Table:
    query = f"SELECT name, type, nullif(pk, 0) FROM pragma_table_xinfo({literal(table)})"
    found = _fetch(path, f"{query} WHERE hidden <> 1", budget)
    declared = {column: kind for column, kind, _ in found}
    # Any column may hold anything, whatever it is declared as, so its values decide.
    probes = ", ".join(_probe(quote(column), kind) for column, kind in declared.items())
    [held] = _fetch(path, f"SELECT {probes} FROM {quote(table)}", budget)
    types = {
        column: _kind(kind, set(classes.split(",")) if classes else set())
        for (column, kind), classes in zip(declared.items(), held, strict=True)
    }

    def read(columns: Sequence[str], scratch: str, budget: Budget) -> str:
        columns = list(types) if definition else columns  # A view's order depends on its columns.
        values = ", ".join(map(quote, columns)) or "1"
        # An index that covers the columns would give the rows in its own order.
        texts = _fetch(path, f"SELECT {values} FROM {quote(table)} NOT INDEXED", budget)
        return from_texts(store, scratch, {column: types[column] for column in columns}, texts)

    view = partial(view_query, name, definition, "sqlite", list(types), {}) if definition else None
    key = [column for column, _, is_key in found if is_key]
    return Table(name, types, read, view, key, remarks=_collations(path, table, types, budget))


def _collations(path: Path, table: str, types: Mapping[str, str], budget: Budget) -> dict[str, str]:
    """The remarks on NOCASE and RTRIM columns. A union takes the collation of its first side."""
    texts = [column for column, kind in types.items() if kind == "VARCHAR"]
    none = f"FROM {quote(table)} WHERE 0 UNION SELECT 'a' UNION SELECT 'A' UNION SELECT 'a '"
    counts = (f"(SELECT count(*) FROM (SELECT {quote(column)} {none}))" for column in texts)
    [spellings] = _fetch(path, f"SELECT {', '.join(counts)}", budget) if texts else [()]
    return {
        column: f"{path}: SQLite ignores case or trailing spaces in `{table}.{column}`, but here "
        "they count. Compare with lower() or rtrim()."
        for column, count in zip(texts, spellings, strict=True)
        if int(count) < 3
    }


def _probe(column: str, declared: str) -> str:
    cases = f"WHEN {column} IS NULL THEN NULL"
    if re.search("DATE|TIMESTAMP", declared.upper()):
        cases += (
            f" WHEN {column} = date({column}, '+0 days') THEN 'date'"
            f" WHEN {column} GLOB '{_DAY}[ T]*' AND {column} NOT GLOB '*:*[-+]*'"
            f" AND datetime({column}) NOT NULL THEN 'timestamp'"
        )
    if "BOOL" in declared.upper():
        cases += f" WHEN {column} IN (0, 1) THEN 'boolean'"
    return f"group_concat(DISTINCT CASE {cases} ELSE typeof({column}) END)"


def _kind(declared: str, held: set[str]) -> str:
    if not held:
        affinities = {"INT": "BIGINT", "REAL|FLOA|DOUB|NUM|DEC": "DOUBLE", "DATE": "DATE"}
        return next((k for p, k in affinities.items() if re.search(p, declared.upper())), VACANT)
    for kind, classes in (
        ("BOOLEAN", {"boolean"}),
        ("BIGINT", {"boolean", "integer"}),
        ("DOUBLE", {"boolean", "integer", "real"}),
        ("DATE", {"date"}),
        ("TIMESTAMP", {"date", "timestamp"}),
        ("BLOB", {"blob"}),
    ):
        if held <= classes:
            return kind
    return "VARCHAR"


def _text(value: object) -> str | None:
    return None if value is None else value.hex() if isinstance(value, bytes) else str(value)
