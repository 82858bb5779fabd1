"""One table of awkward values, in our catalog and in the engines that judge a translation."""

import datetime
import json
import math
import os
import sqlite3
from decimal import Decimal
from functools import cache, partial
from pathlib import Path
from urllib.parse import urlsplit

import duckdb
import pyarrow as pa

from asp_explain.relational.catalog import Catalog
from asp_explain.relational.foreign import in_duckdb
from asp_explain.runtime.budget import Budget
from asp_explain.text import Text

RECORDED = Path(__file__).with_name("mysql.json")
COMPACT = (",", ":")
DAYS = "2024-01-31 2024-02-29 2023-01-01 2020-12-31 1969-12-31 2021-01-03 2024-03-31 2023-02-28"
TIMES = "00:00:00 23:59:59 12:30:00 00:00:01 13:05:09 12:00:00 06:00:00 18:45:30"
DATES = [datetime.date.fromisoformat(day) for day in DAYS.split()]
MOMENTS = [
    datetime.datetime.fromisoformat(f"{day} {time}")
    for day, time in zip(DATES[2:] + DATES[:2], TIMES.split(), strict=True)
]
DOCUMENTS = ['"x"', "5", "1.50", "null", "true", '{"b": [1, 2]}', '"Ü"', "-2.5"]
#: By column: its type for Arrow and for the servers, and its values, to which NULLs are added.
COLUMNS = {
    "id": (pa.int32(), "integer", list(range(10))),
    "g": (pa.int32(), "integer", [1, 1, 1, 2, 2, 2, 3, 3, 3, 4]),
    "i": (pa.int32(), "integer", [7, -7, 0, 1, 2, 3, -1, 100, 5]),
    "n": (pa.int64(), "bigint", [2, 3, 5, 3, 0, -2, -9, 8, None, 4]),
    "m": (pa.decimal128(10, 3), "decimal(10, 3)", list(map(Decimal, ["2.5", "-2.5", "0", "1.005", "0.3", "0.1", "-0.5", "1234.565"]))),
    "f": (pa.float64(), "double precision", [0.5, 2.5, -1.5, 0.0, 2.675, 0.1, 3.0, -1e6 / 3]),
    "b": (pa.bool_(), "boolean", [True, False, True, False, False, True, True, False]),
    "s": (pa.string(), "text", ["Ada", "", " a b ", "tmp_x", "a,b,,c", "Éa ßü", "12", "o'Neil-x\ty", "-1.5e1x"]),
    "u": (pa.string(), "text", ["a", "b", " ", "_", ",", "É", "", "ADA", None, "ada"]),
    "w": (pa.string(), "text", ["tea", "Jam", "jam_2", "jam 3", "tea", "Zoë", "10", "9", "Jam"]),
    "x": (pa.string(), "text", ["2024-01-31", "2024-02-29 10:00:00", "7", "-3.5", "2024-02-30", "true", "31/01/2024", " 4 "]),
    "d": (pa.date32(), "date", DATES),
    "e": (pa.date32(), "date", DATES[1:] + DATES[:1]),
    "ts": (pa.timestamp("us"), "timestamp", MOMENTS),
    "j": (pa.string(), "json", [f'{{"a": {one}}}' for one in DOCUMENTS] + ["[1]"]),
}  # fmt: skip
CELLS = {name: (values + [None] * 10)[:10] for name, (_, _, values) in COLUMNS.items()}


@cache
def catalog(dialect):
    arrays = {name: pa.array(CELLS[name], kind) for name, (kind, _, _) in COLUMNS.items()}
    if dialect == "sqlite":
        arrays["m"] = pa.array([None if one is None else float(one) for one in CELLS["m"]])
    return Catalog({"t": pa.table(arrays)}, dialect=dialect)


def translation(dialect, sql):
    return in_duckdb(Text(sql, "sql"), catalog(dialect), Budget()).content


def ours(dialect, translated, condition="true"):
    """The rows on a sub-instance; None if a value is refused, or ends the query in an error."""
    tables = catalog(dialect)
    rows = f"SELECT * EXCLUDE (__row) FROM {tables.load('t', Budget()).sql} WHERE {condition}"
    sql = f"WITH t AS ({rows}) FROM ({translated})"
    try:
        return plain(tables.connection.execute(sql).fetchall())
    except (duckdb.DataError, duckdb.InvalidInputException):
        return None


class Engine:
    """Gives None where a query ends in an error."""

    def __init__(self, dialect, connection, errors):
        self._cursor, self._errors = connection.cursor(), errors
        types = {name: kind for name, (_, kind, _) in COLUMNS.items()}
        if dialect == "sqlite":
            types |= {"m": "real", "j": "text"}
        if dialect == "postgres":  # The locale that files are taken to have.
            types |= {name: 'text COLLATE "C.utf8"' for name in types if types[name] == "text"}
        if dialect == "mysql":
            types["ts"] = "datetime"
        listed = ", ".join(f"{name} {kind}" for name, kind in types.items())
        self._cursor.execute("DROP TABLE IF EXISTS every")
        self._cursor.execute(f"CREATE TABLE every ({listed})")
        marks = ", ".join(["?" if dialect == "sqlite" else "%s"] * len(types))
        for row in zip(*CELLS.values(), strict=True):
            cells = [str(c) if isinstance(c, datetime.date | Decimal) else c for c in row]
            self._cursor.execute(f"INSERT INTO every VALUES ({marks})", cells)
        self._cursor.execute(f"CREATE TABLE t ({listed})")
        self._condition = None

    def __call__(self, sql, condition="true"):
        if condition != self._condition:
            self._cursor.execute("DELETE FROM t")
            self._cursor.execute(f"INSERT INTO t SELECT * FROM every WHERE {condition}")
            self._condition = condition
        try:
            self._cursor.execute(sql)
            return plain(self._cursor.fetchall())
        except self._errors:
            return None


def sqlite():
    return Engine("sqlite", sqlite3.connect(":memory:"), sqlite3.Error)


def postgres(url):
    import psycopg

    connection = psycopg.connect(url, autocommit=True, options="-c TimeZone=UTC")
    connection.execute("SET search_path = pg_temp")
    return Engine("postgres", connection, psycopg.Error)


def mysql(url):
    import pymysql

    parts = urlsplit(url)
    login = {"user": parts.username, "password": parts.password or "", "database": parts.path[1:]}
    connection = pymysql.connect(host=parts.hostname, port=parts.port, autocommit=True, **login)
    connection.cursor().execute("ALTER DATABASE COLLATE utf8mb4_0900_ai_ci")
    connection.cursor().execute("DROP TABLE IF EXISTS t")
    return Engine("mysql", connection, pymysql.Error)


class RecordedMysql:
    """What MySQL gave. With ASP_EXPLAIN_TEST_MYSQL set to an empty database, it is asked anew."""

    def __init__(self):
        url = os.environ.get("ASP_EXPLAIN_TEST_MYSQL")
        self._server = mysql(url) if url else None
        self._results = json.loads(RECORDED.read_text())

    def __call__(self, sql, condition="true"):
        if condition.startswith("id = "):  # Single rows are not recorded.
            return None
        if self._server:
            self._results.setdefault(sql, {})[condition] = self._server(sql, condition)
        return self._results[sql][condition]

    def save(self):
        if self._server:
            lines = (
                f"{json.dumps(k)}: {json.dumps(v, separators=COMPACT)}"
                for k, v in sorted(self._results.items())
            )
            RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def plain(rows):
    """Rows in any order, with one spelling for what drivers give in different types."""
    return sorted(([_plain(value) for value in row] for row in rows), key=_coarse)


def same(one, other, noise=0.0):
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(partial(same, noise=noise), one, other))
    if isinstance(one, float | int) and isinstance(other, float | int):
        return math.isclose(one, other, rel_tol=1e-12, abs_tol=noise)
    return one == other


def _coarse(row):
    return [
        f"{value + 0.0:.6e}" if isinstance(value, float | int) else repr(value) for value in row
    ]


def _plain(value):
    if isinstance(value, Decimal | bool | float):
        return int(value) if math.isfinite(value) and value == int(value) else float(value)
    if isinstance(value, datetime.datetime):
        return str(value.replace(tzinfo=None))
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, bytes):
        return value.decode()
    return value if value is None or isinstance(value, int) else str(value)
