"""SQLite files, read-only, through Python's own driver."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from asp_explain.budget import Budget
from asp_explain.errors import InputError
from asp_explain.tables.store import Store, quote, watching
from asp_explain.tables.table import Entry, Table, from_texts
from asp_explain.tables.views import view_query

_DAY = "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]"


def sqlite_entries(store: Store, path: Path) -> list[Entry]:
    with _connected(path, Budget()) as connection:
        found = connection.execute(
            "SELECT name, CASE type WHEN 'view' THEN sql END FROM sqlite_master "
            "WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY name"
        ).fetchall()
    return [
        Entry(table, str(path), partial(_open, store, path, table, definition), [path])
        for table, definition in found
    ]


@contextmanager
def _connected(path: Path, budget: Budget) -> Iterator[sqlite3.Connection]:
    try:
        connection = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)
        with closing(connection), watching(budget, connection.interrupt):
            yield connection
    except sqlite3.Error as error:
        budget.check(f"reading {path}")
        raise InputError(f"SQLite cannot read this: {error}. Check the file.", str(path)) from None


def _open(
    store: Store, path: Path, table: str, definition: str | None, name: str, budget: Budget
) -> Table:
    with _connected(path, budget) as connection:
        query = "SELECT name, type, pk FROM pragma_table_xinfo(?) WHERE hidden <> 1"
        found = connection.execute(query, [table]).fetchall()
        declared = {column: kind for column, kind, _ in found}
        # Any column may hold anything, whatever it is declared as, so its values decide.
        probes = ", ".join(_probe(quote(column), kind) for column, kind in declared.items())
        held = connection.execute(f"SELECT {probes} FROM {quote(table)}").fetchone()
    types = {
        column: _kind(kind, set(classes.split(",")) if classes else set())
        for (column, kind), classes in zip(declared.items(), held, strict=True)
    }

    def read(columns: Sequence[str], scratch: str, budget: Budget) -> str:
        columns = list(types) if definition else columns  # A view's order depends on its columns.
        values = ", ".join(map(quote, columns)) or "1"
        with _connected(path, budget) as connection:
            # An index that covers the columns would give the rows in its own order.
            rows = connection.execute(f"SELECT {values} FROM {quote(table)} NOT INDEXED")
            texts = [tuple(map(_text, row)) for row in rows]
        return from_texts(store, scratch, {column: types[column] for column in columns}, texts)

    view = partial(view_query, name, definition, "sqlite", list(types), {}) if definition else None
    return Table(name, types, read, view, [column for column, _, is_key in found if is_key])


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
        return next((k for p, k in affinities.items() if re.search(p, declared.upper())), "VARCHAR")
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
