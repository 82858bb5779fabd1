"""SQLite files, read-only, through Python's own driver."""

import re
import sqlite3
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from asp_explain.errors import InputError
from asp_explain.runtime.budget import Budget
from asp_explain.tables.declared import in_sqlite
from asp_explain.tables.origin import Origin
from asp_explain.tables.store import Store, interruptibly, literal, quote
from asp_explain.tables.table import VACANT, OfferedTable, Table
from asp_explain.tables.text_rows import from_texts
from asp_explain.tables.views import ForeignView

_DAY = "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]"


class SqliteFile(Origin):
    dialect, product = "sqlite", "SQLite"

    def __init__(self, store: Store, path: Path) -> None:
        super().__init__(store, str(path))
        self._address = f"{path.resolve().as_uri()}?mode=ro"

    def _begin(self, budget: Budget) -> sqlite3.Connection:
        connection = sqlite3.connect(self._address, uri=True, check_same_thread=False)
        connection.row_factory = lambda _, row: tuple(map(_text, row))
        connection.execute("BEGIN")
        return connection

    def fetch(self, query: str, budget: Budget) -> list[tuple[Any, ...]]:
        try:
            with self._connected(budget) as connection:
                return interruptibly(
                    lambda: list(connection.execute(query)), budget, connection.interrupt
                )
        except sqlite3.Error as error:
            budget.check(f"reading {self.place}")
            message = f"SQLite cannot read this: {error}. Check the file."
            raise InputError(message, self.place) from None


@dataclass(frozen=True)
class _SqliteReader:
    file: SqliteFile
    scan: str  # What follows FROM.
    types: Mapping[str, str]
    with_blanks: Collection[str]  # The columns in which '' stands for NULL.
    is_view: bool

    def __call__(self, columns: Sequence[str], scratch: str, budget: Budget) -> str:
        if self.is_view:  # The order of its rows depends on the columns that are asked for.
            columns = list(self.types)
        values = [f"nullif({quote(c)}, '')" if c in self.with_blanks else quote(c) for c in columns]
        texts = self.file.fetch(f"SELECT {', '.join(values) or 1} FROM {self.scan}", budget)
        types = {column: self.types[column] for column in columns}
        return from_texts(self.file.store, scratch, types, texts)


def sqlite_entries(store: Store, path: Path) -> list[OfferedTable]:
    file = SqliteFile(store, path)
    query = (
        "SELECT name, CASE type WHEN 'view' THEN sql END FROM sqlite_master "
        "WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY name"
    )
    return [
        OfferedTable(table, str(path), partial(_open, file, table, definition), [path], origin=file)
        for table, definition in file.fetch(query, Budget())
    ]


def _open(file: SqliteFile, table: str, definition: str | None, name: str, budget: Budget) -> Table:
    query = f"SELECT name, type, nullif(pk, 0) FROM pragma_table_xinfo({literal(table)})"
    found = file.fetch(f"{query} WHERE hidden <> 1", budget)
    # Any column may hold anything, whatever it is declared as, so its values decide.
    probes = ", ".join(_probe(quote(column), declared) for column, declared, _ in found)
    [probed] = file.fetch(f"SELECT {probes} FROM {quote(table)}", budget)
    types, kinds, remarks, with_blanks = {}, {}, {}, []
    for (column, declared, _), listed in zip(found, probed, strict=True):
        held = set(listed.split(",")) if listed else set()
        types[column] = _kind(declared, held)
        if {"integer", "real"} <= held or {"boolean", "real"} <= held:
            kinds[column] = "mixed"
        elif held & {"spelled", "nanoseconds"} or {"date", "timestamp"} <= held:
            kinds[column] = "spelled"
        where = f"{file.place}: `{table}.{column}`"
        if types[column] != "VARCHAR" and "blank" in held:
            with_blanks.append(column)
            remarks[column] = (
                f"{where} holds some empty text among its values, which is read as NULL."
            )
        elif types[column] == "VARCHAR" and held - {"text", "blank"}:
            remarks[column] = (
                f"{where} mixes text with other values, so all are read as text, and sort by the "
                "alphabet. Convert them with TRY_CAST."
            )
    remarks = _collations(file, table, types, budget) | remarks
    kinds |= dict.fromkeys(remarks, "other")
    mixed = [column for column, kind in kinds.items() if kind == "mixed"]
    remarks |= _rounded_integers(file, table, mixed, budget)
    read = _SqliteReader(
        file, _plain_scan(file, table, budget), types, with_blanks, bool(definition)
    )
    view = ForeignView(name, definition, "sqlite", list(types), {}) if definition else None
    key = [column for column, _, is_key in found if is_key]
    generated = f"SELECT name FROM pragma_table_xinfo({literal(table)}) WHERE hidden IN (2, 3)"
    stated = None if definition else partial(in_sqlite, file, table)
    return Table(
        name,
        types,
        read,
        view,
        key,
        remarks=remarks,
        origin=file,
        kinds=kinds,
        has_affinity=partial(_has_affinity, file, table, types, bool(definition)),
        declared=stated,
        generated=partial(file.fetch, generated),
    )


def _has_affinity(
    file: SqliteFile,
    table: str,
    types: Mapping[str, str],
    is_view: bool,
    column: str,
    budget: Budget,
) -> bool:
    """Whether a column's affinity is numeric. No pragma tells that of a view, so it is tried.

    Any number is less than any text, and the two literals are infinite if read as numbers.
    """
    some, value = f"EXISTS (SELECT 1 FROM {quote(table)} WHERE", quote(column)
    if types[column] == "VARCHAR":
        test = f"{some} {value} >= '9e999' AND +{value} < '9e999')"
    else:
        test = f"NOT {some} {value} < '-9e999')"
        if is_view:  # An empty one shows nothing, and may have rows on a sub-instance.
            test += f" AND {some} {value} NOT NULL)"
    return file.fetch(f"SELECT {test}", budget) == [("1",)]


def _plain_scan(file: SqliteFile, table: str, budget: Budget) -> str:
    """The table in its stored order. An index that covers the columns would give its own."""
    # Only a table WITHOUT ROWID is an index itself. There, NOT INDEXED has no effect.
    query = f'SELECT name, coll, "desc" FROM pragma_index_xinfo({literal(table)}) WHERE key'
    order = [
        f"{quote(column)} COLLATE {quote(collation)} {'DESC' if int(falls) else 'ASC'}"
        for column, collation, falls in file.fetch(query, budget)
    ]
    return f"{quote(table)} ORDER BY {', '.join(order)}" if order else f"{quote(table)} NOT INDEXED"


def _collations(
    file: SqliteFile, table: str, types: Mapping[str, str], budget: Budget
) -> dict[str, str]:
    """The remarks on NOCASE and RTRIM columns. A union takes the collation of its first side."""
    texts = [column for column, kind in types.items() if kind == "VARCHAR"]
    none = f"FROM {quote(table)} WHERE 0 UNION SELECT 'a' UNION SELECT 'A' UNION SELECT 'a '"
    counts = (f"(SELECT count(*) FROM (SELECT {quote(column)} {none}))" for column in texts)
    [spellings] = file.fetch(f"SELECT {', '.join(counts)}", budget) if texts else [()]
    return {
        column: f"{file.place}: SQLite ignores case or trailing spaces in `{table}.{column}`, but "
        "here they count. Compare with lower() or rtrim()."
        for column, count in zip(texts, spellings, strict=True)
        if int(count) < 3
    }


def _rounded_integers(
    file: SqliteFile, table: str, mixed: Sequence[str], budget: Budget
) -> dict[str, str]:
    """The remarks on columns of integers and reals, in which a double cannot hold some integer."""
    firsts = (f"min(nullif({quote(one)}, CAST({quote(one)} AS REAL)))" for one in mixed)
    query = f"SELECT {', '.join(firsts)} FROM {quote(table)}"
    [examples] = file.fetch(query, budget) if mixed else [()]
    return {
        column: f"{file.place}: `{table}.{column}` mixes integers with reals, so all are read as "
        f"doubles, which round {example}."
        for column, example in zip(mixed, examples, strict=True)
        if example is not None
    }


def _probe(column: str, declared: str) -> str:
    """SQL that lists the classes of the values in a column."""
    cases = f"WHEN {column} IS NULL THEN NULL WHEN {column} = '' THEN 'blank'"
    if re.search("DATE|TIMESTAMP", declared.upper()):
        cases += (
            f" WHEN {column} = date({column}, '+0 days') THEN 'date'"
            f" WHEN {column} = datetime({column}, '+0 days') THEN 'timestamp'"
            f" WHEN {column} GLOB '{_DAY}[ T]*' AND {column} NOT GLOB '*:*[-+]*'"
            f" AND datetime({column}) NOT NULL"
            f" THEN iif({column} GLOB '*.??????*[1-9]*', 'nanoseconds', 'spelled')"
        )
    if "BOOL" in declared.upper():
        cases += f" WHEN {column} IN (0, 1) THEN 'boolean'"
    return f"group_concat(DISTINCT CASE {cases} ELSE typeof({column}) END)"


def _kind(declared: str, held: set[str]) -> str:
    if not held:
        affinities = {"INT": "BIGINT", "REAL|FLOA|DOUB|NUM|DEC": "DOUBLE", "DATE": "DATE"}
        kinds = (kind for name, kind in affinities.items() if re.search(name, declared.upper()))
        return next(kinds, VACANT)
    for kind, classes in (
        ("BOOLEAN", {"boolean"}),
        ("BIGINT", {"boolean", "integer"}),
        ("DOUBLE", {"boolean", "integer", "real"}),
        ("DATE", {"date"}),
        ("TIMESTAMP", {"date", "timestamp", "spelled"}),
        ("TIMESTAMP_NS", {"date", "timestamp", "spelled", "nanoseconds"}),
        ("BLOB", {"blob"}),
    ):
        if held <= {*classes, "blank"} and held != {"blank"}:
            return kind
    return "VARCHAR"


def _text(value: object) -> str | None:
    if isinstance(value, bytes):
        return value.hex()
    return None if value is None else str(value)
