"""PostgreSQL, read-only, through psycopg. No connection stays open between reads."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from asp_explain.errors import InputError
from asp_explain.runtime.budget import Budget
from asp_explain.tables.store import Store, T, file_literal, interruptibly, quote
from asp_explain.tables.table import OfferedTable, Table, from_texts
from asp_explain.tables.views import table_names, view_query

if TYPE_CHECKING:
    import psycopg

_CONNECT_SECONDS = 10
_IN_QUERY = re.compile(r"(?<=[?&])\w*password=([^&]*)&?")
_AFTER_USER = re.compile(r"^([^:]*://[^:/?]*):(.*)(?=@)", re.DOTALL)

# A row is known by its position, so every read must be the same plain scan from the start.
_SETTINGS = """
    SET TRANSACTION READ ONLY; SET LOCAL synchronize_seqscans = off;
    SET LOCAL max_parallel_workers_per_gather = 0; SET LOCAL enable_indexscan = off;
    SET LOCAL enable_indexonlyscan = off; SET LOCAL DateStyle = ISO; SET LOCAL TimeZone = UTC;
    SET LOCAL IntervalStyle = postgres; SET LOCAL extra_float_digits = 3;
    SET LOCAL bytea_output = hex
"""
_COLUMNS = """
    SELECT n.nspname, c.relname, a.attname,
        format_type(CASE t.typtype WHEN 'd' THEN t.typbasetype ELSE t.oid END,
                    CASE t.typtype WHEN 'd' THEN t.typtypmod ELSE a.atttypmod END),
        EXISTS (SELECT FROM pg_index i
                WHERE i.indrelid = c.oid AND i.indisprimary AND a.attnum = ANY (i.indkey)),
        c.relkind = 'v', t.typtype = 'e'
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    JOIN pg_attribute a ON a.attrelid = c.oid JOIN pg_type t ON t.oid = a.atttypid
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND a.attnum > 0 AND NOT a.attisdropped
        AND n.nspname !~ '^pg_|^information_schema$'
        AND has_column_privilege(c.oid, a.attnum, 'SELECT')
    ORDER BY 1, 2, a.attnum
"""
_TYPES = {
    "smallint": "SMALLINT",
    "integer": "INTEGER",
    "bigint": "BIGINT",
    "real": "FLOAT",
    "double precision": "DOUBLE",
    "numeric": "DOUBLE",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "time without time zone": "TIME",
    "timestamp without time zone": "TIMESTAMP",
    "timestamp with time zone": "TIMESTAMP WITH TIME ZONE",
    "interval": "INTERVAL",
    "uuid": "UUID",
}


def without_password(url: str) -> str:
    return _AFTER_USER.sub(r"\1", _IN_QUERY.sub("", url)).rstrip("?&")


def _scrubbed(message: str, url: str) -> str:
    """libpq quotes what it cannot parse, and takes the rest of a password with @ for the host."""
    after_user = [password for _, password in _AFTER_USER.findall(_IN_QUERY.sub("", url))]
    for secret in [*after_user, *_IN_QUERY.findall(url)]:
        for piece in filter(None, [secret, unquote(secret), *re.split("[@/:?]", secret)]):
            message = re.sub(rf"(?<![^\W_]){re.escape(piece)}(?![^\W_])", "***", message)
    return message


@dataclass(frozen=True)
class _Server:
    store: Store
    url: str = field(repr=False)

    def fetch(self, query: str, budget: Budget, *parameters: str) -> list[tuple[Any, ...]]:
        return self.transact(lambda cursor: list(cursor.execute(query, parameters)), budget)

    def transact(self, work: Callable[["psycopg.Cursor[Any]"], T], budget: Budget) -> T:
        place = without_password(self.url)
        try:
            import psycopg
        except ImportError:
            message = "this needs a driver: pip install 'asp-explain[postgres]'"
            raise InputError(message, place) from None
        seconds = max(2, int(min(budget.remaining, _CONNECT_SECONDS)))
        try:
            with psycopg.connect(self.url, connect_timeout=seconds, client_encoding="utf8") as link:
                return interruptibly(
                    lambda: work(link.execute(_SETTINGS)), budget, link.cancel_safe
                )
        except (psycopg.Error, UnicodeError) as error:
            reason = str(error).strip().partition("\n")[0]
        # Raised out here, so that the driver's error, which may quote the URL, is not attached.
        budget.check(f"reading {place}")
        advice = "Check the URL, the grants and the password, which PGPASSWORD can give."
        raise InputError(f"{_scrubbed(reason, self.url)}. {advice}", place)

    def read(
        self,
        relation: str,
        declared: Mapping[str, str],
        columns: Sequence[str],
        scratch: str,
        budget: Budget,
    ) -> str:
        path = self.store.folder / scratch
        values = ", ".join(["1", *(_exported(column, declared[column]) for column in columns)])
        statement = f"COPY (SELECT {values} FROM {relation}) TO STDOUT (FORMAT csv, FORCE_QUOTE *)"

        def download(cursor: "psycopg.Cursor[Any]") -> None:
            with cursor.copy(statement) as copy, path.open("wb") as file:
                file.writelines(copy)

        self.transact(download, budget)
        types = {column: _kind(declared[column]) for column in columns}
        if not path.stat().st_size:
            return from_texts(self.store, scratch, types, [])
        cells = {f"c{i}": "VARCHAR" for i in range(len(columns) + 1)}
        casts = (
            f"c{i}::{kind} AS {quote(name)}" for i, (name, kind) in enumerate(types.items(), 1)
        )
        return (
            f"SELECT {', '.join(casts) or 1} FROM read_csv({file_literal(path)}, "
            f"columns = {cells}, auto_detect = false, header = false, quote = '\"', escape = '\"', "
            "new_line = '\\n', allow_quoted_nulls = false, hive_partitioning = false)"
        )


def postgres_entries(store: Store, url: str) -> list[OfferedTable]:
    server = _Server(store, url)
    [(default,)] = server.fetch("SELECT current_schema()", Budget())
    found = defaultdict(list)
    for schema, table, *column in server.fetch(_COLUMNS, Budget()):
        found[schema, table].append(column)
    names = table_names(found, default)

    def open_one(key: tuple[str, str], name: str, budget: Budget) -> Table:
        relation = ".".join(map(quote, key))
        declared = {column: kind for column, kind, *_ in found[key]}
        view = None
        if found[key][0][3]:
            [(text,)] = server.fetch("SELECT pg_get_viewdef(%s::regclass)", budget, relation)
            view = partial(view_query, name, text, "postgres", list(declared), names)
        types = {column: _kind(kind) for column, kind in declared.items()}
        primary = [column for column, _, is_key, *_ in found[key] if is_key]
        ranked = [column for column, *_, is_enum in found[key] if is_enum]
        read = partial(server.read, relation, declared)
        return Table(name, types, read, view, primary, ranked=ranked)

    return [
        OfferedTable(names[key], without_password(url), partial(open_one, key)) for key in found
    ]


def _kind(declared: str) -> str:
    sized = re.fullmatch(r"numeric\((\d+),(\d+)\)", declared)
    if sized and int(sized[2]) <= int(sized[1]) <= 38:
        return f"DECIMAL({sized[1]},{sized[2]})"
    return _TYPES.get(re.sub(r"\(.*\)", "", declared), "VARCHAR")


def _exported(column: str, declared: str) -> str:
    if _kind(declared).startswith(("FLOAT", "DOUBLE", "DECIMAL")):
        return f"nullif({quote(column)}, 'NaN')"
    # The cast drops the padding of char(n), which PostgreSQL ignores in comparisons.
    return f"{quote(column)}::text" if declared.startswith("character(") else quote(column)
