"""PostgreSQL, read-only, through psycopg."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from asp_explain.arrays import WHOLE_FLOATS
from asp_explain.errors import InputError, notify
from asp_explain.passwords import scrubbed, without_password
from asp_explain.runtime.budget import Budget
from asp_explain.tables.declared import in_postgres
from asp_explain.tables.origin import Origin
from asp_explain.tables.postgres_remarks import Download, is_blurred
from asp_explain.tables.postgres_routines import routine_bodies, routines_called
from asp_explain.tables.postgres_types import (
    Column,
    both_readings,
    duckdb_type,
    exported,
    is_rounded,
    loses_its_order,
    own_kinds,
)
from asp_explain.tables.store import (
    Store,
    T,
    column_list,
    file_literal,
    interruptibly,
    line_limit,
    quote,
)
from asp_explain.tables.table import SAMPLE_ROWS, OfferedTable, Table
from asp_explain.tables.text_rows import from_texts
from asp_explain.tables.views import ForeignView, TableNames, table_names

if TYPE_CHECKING:
    import psycopg

_CONNECT_SECONDS = 10
_URL = re.compile(r"postgres(ql)?(\+\w+)?://", re.IGNORECASE)
_KEYWORDS = re.compile(r"(host|hostaddr|port|dbname|user|password|service|sslmode)\s*=")

# A row is known by its position, so every read must be the same plain scan from the start.
_BEGIN = """
    SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY;
    SET LOCAL synchronize_seqscans = off; SET LOCAL max_parallel_workers_per_gather = 0;
    SET LOCAL enable_indexscan = off; SET LOCAL enable_indexonlyscan = off;
    SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = postgres;
    SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex
"""
_COLUMNS = """
    WITH RECURSIVE domains(own, base, size) AS (
        SELECT oid, typbasetype, typtypmod FROM pg_type WHERE typtype = 'd'
        UNION ALL SELECT own, typbasetype, greatest(size, typtypmod)
        FROM domains JOIN pg_type ON oid = base WHERE typtype = 'd')
    SELECT n.nspname, c.relname, a.attname, format_type(t.oid, coalesce(d.size, a.atttypmod)),
        EXISTS (SELECT FROM pg_index i
                WHERE i.indrelid = c.oid AND i.indisprimary AND a.attnum = ANY (i.indkey)),
        c.relkind = 'v', t.typtype = 'e', coalesce(l.collname <> 'default', false),
        coalesce(l.collisdeterministic, true)
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    JOIN pg_attribute a ON a.attrelid = c.oid LEFT JOIN domains d ON d.own = a.atttypid
    JOIN pg_type t ON t.oid = coalesce(d.base, a.atttypid) AND t.typtype <> 'd'
    LEFT JOIN pg_collation l ON l.oid = a.attcollation
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND a.attnum > 0 AND NOT a.attisdropped
        AND n.nspname !~ '^pg_|^information_schema$'
        AND has_column_privilege(c.oid, a.attnum, 'SELECT')
    ORDER BY 1, 2, a.attnum
"""
_NO_FRACTIONS = "coalesce(max(scale({0})), 0) = 0"
# Whether a `numeric` holds whole numbers that a DECIMAL can, and some that a double may round.
_LONG_WHOLES = "max(scale({0})) = 0 AND max(abs({0})) BETWEEN {1} AND 1e38 - 1"
# The tables that share rows with a table, each with whether it holds them all.
_RELATIVES = """
    WITH RECURSIVE own(id) AS (SELECT %s::regclass::oid),
    below(id) AS (
        TABLE own UNION SELECT inhrelid FROM pg_inherits JOIN below ON inhparent = id),
    above(id, holds_all) AS (
        SELECT id, id = (TABLE own) FROM below
        UNION SELECT inhparent, holds_all FROM pg_inherits JOIN above ON inhrelid = id)
    SELECT nspname, relname, bool_or(holds_all) FROM above JOIN pg_class c ON c.oid = id
    JOIN pg_namespace n ON n.oid = relnamespace WHERE id <> (TABLE own) GROUP BY 1, 2
"""


def connection_string(text: str) -> str | None:
    """What libpq takes, if the text is a PostgreSQL URL or has the form `host=… dbname=…`."""
    text = text.strip()
    if scheme := _URL.match(text):  # SQLAlchemy's URLs name a driver too.
        return "postgresql://" + text[scheme.end() :]
    return text if _KEYWORDS.match(text) else None


class PostgresServer(Origin):
    dialect, product = "postgres", "PostgreSQL"

    def __init__(self, store: Store, address: str) -> None:
        super().__init__(store, without_password(address))
        self._address = address

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_address": self.place}

    def _begin(self, budget: Budget) -> "psycopg.Connection[Any]":
        import psycopg

        seconds = max(2, int(min(budget.remaining, _CONNECT_SECONDS)))
        connection = psycopg.connect(self._address, connect_timeout=seconds, client_encoding="utf8")
        connection.execute(_BEGIN)
        return connection

    def fetch(self, query: str, budget: Budget) -> list[tuple[str | None, ...]]:
        def texts(cursor: "psycopg.Cursor[Any]") -> list[tuple[str | None, ...]]:
            from psycopg.types.string import TextLoader

            for kind in "date", "timestamp", "timestamptz":  # Python has none that is infinite.
                cursor.adapters.register_loader(kind, TextLoader)
            # Text that is to be prepared can hold only one statement.
            rows = cursor.execute(query, prepare=True)
            return [tuple(None if value is None else _text(value) for value in row) for row in rows]

        return self.run(texts, budget)

    def values(self, query: str, budget: Budget, *parameters: str) -> list[tuple[Any, ...]]:
        return self.run(lambda cursor: list(cursor.execute(query, parameters)), budget)

    def sorted_texts(self, texts: Sequence[str], budget: Budget) -> list[str]:
        query = "SELECT v FROM json_array_elements_text(%s::json) AS listed(v) ORDER BY v"
        return [text for (text,) in self.values(query, budget, json.dumps(texts))]

    def time_zone(self, budget: Budget) -> str | None:
        [(zone,)] = self.values("SHOW TimeZone", budget)
        return None if zone.removeprefix("Etc/").upper() in ("UTC", "GMT") else str(zone)

    def run(self, work: Callable[["psycopg.Cursor[Any]"], T], budget: Budget) -> T:
        try:
            import psycopg
        except ImportError:
            message = "this needs a driver: pip install 'asp-explain[postgres]'"
            raise InputError(message, self.place) from None
        advice = "Check the URL, the grants and the password, which PGPASSWORD can give."
        try:
            # With a savepoint, a statement that fails leaves the snapshot usable.
            with self._connected(budget) as connection, connection.transaction():
                return interruptibly(
                    lambda: work(connection.cursor()), budget, connection.cancel_safe
                )
        except (psycopg.Error, UnicodeError) as error:
            reason = str(error).strip().partition("\n")[0]
            if isinstance(error, psycopg.errors.UndefinedTable):
                advice = (
                    'Check its name and schema. PostgreSQL reads "s.t" as one name: write s.t or '
                    '"s"."t" for a table of the schema s.'
                )
        # Raised out here, so that the driver's error, which may quote the URL, is not attached.
        budget.check(f"reading {self.place}")
        raise InputError(f"{scrubbed(reason, self._address)}. {advice}", self.place)


@dataclass(frozen=True)
class _PostgresReader:
    server: PostgresServer
    relation: str
    declared: Mapping[str, str]
    remarks: dict[str, str]  # The table's. They are learned as its columns are read.

    def __call__(self, columns: Sequence[str], scratch: str, budget: Budget) -> str:
        store = self.server.store
        path = store.folder / scratch
        values = ", ".join(["1", *(exported(c, self.declared[c]) for c in columns)])
        select = f"SELECT {values} FROM {self.relation}"

        def download(cursor: "psycopg.Cursor[Any]") -> int:
            """Save the rows, and return the length of the longest."""
            statement = f"COPY ({select}) TO STDOUT (FORMAT csv, FORCE_QUOTE *)"
            with cursor.copy(statement) as rows, path.open("wb") as file:
                return max(map(file.write, rows), default=0)

        longest = self.server.run(download, budget)
        types = {column: duckdb_type(self.declared[column]) for column in columns}
        if not longest:
            return from_texts(store, scratch, types, [])
        cells = {f"c{i}": "VARCHAR" for i in range(len(columns) + 1)}
        casts = (
            f"c{i}::{kind} AS {quote(name)}" for i, (name, kind) in enumerate(types.items(), 1)
        )
        texts = (
            f"read_csv({file_literal(path)}, "
            f"columns = {cells}, auto_detect = false, header = false, quote = '\"', escape = '\"', "
            "new_line = '\\n', allow_quoted_nulls = false, hive_partitioning = false"
            f"{line_limit(longest)})"
        )
        unremarked = {
            name: f"c{i}" for i, name in enumerate(columns, 1) if name not in self.remarks
        }
        saved = Download(self.server, self.relation, texts)
        numerics = {
            name: cell for name, cell in unremarked.items() if is_rounded(self.declared[name])
        }
        documents = {
            name: cell for name, cell in unremarked.items() if self.declared[name] == "jsonb"
        }
        found = saved.on_numerics(numerics, budget) | saved.on_jsonb(documents, budget)
        for remark in found.values():
            notify(remark)
        self.remarks.update(found)
        return f"SELECT {', '.join(casts) or 1} FROM {texts}"


def postgres_entries(store: Store, address: str) -> list[OfferedTable]:
    server = PostgresServer(store, address)
    found: dict[tuple[str, str], list[Column]] = defaultdict(list)
    with server.held():
        [(default_schema,)] = server.values("SELECT current_schema()", Budget())
        for schema, table, *column in server.values(_COLUMNS, Budget()):
            found[schema, table].append(Column(*column))
    names = table_names(found, default_schema)
    entries = []
    for key, columns in found.items():
        opener = partial(_open, server, ".".join(map(quote, key)), columns, names)
        entries.append(OfferedTable(names[key], server.place, opener, origin=server))
    return entries


def _open(
    server: PostgresServer,
    relation: str,
    columns: Sequence[Column],
    names: TableNames,
    name: str,
    budget: Budget,
) -> Table:
    columns = _with_long_wholes(server, relation, columns, budget)
    declared = {column.name: column.declared for column in columns}
    related = server.values(_RELATIVES, budget, relation)
    relatives = {names[one[:2]]: one[2] for one in related if one[:2] in names}
    remarks = {
        one.name: f"PostgreSQL may ignore case or accents in `{name}.{one.name}`, but here they "
        "count. Compare with lower() or strip_accents()."
        for one in columns
        if one.merges_texts
    }
    view = None
    if columns[0].in_view:
        [(definition,)] = server.values("SELECT pg_get_viewdef(%s::regclass)", budget, relation)
        called = routines_called(server.values, relation, budget)
        view = ForeignView(name, definition, "postgres", list(declared), names, called)
    return Table(
        name,
        {column: duckdb_type(kind) for column, kind in declared.items()},
        _PostgresReader(server, relation, declared, remarks),
        view,
        remarks=remarks,
        key=[column.name for column in columns if column.in_key],
        ranked=[column.name for column in columns if loses_its_order(column.declared)],
        origin=server,
        kinds=own_kinds(columns),
        is_blurred=partial(is_blurred, server, relation),
        both_readings=partial(both_readings, relation, {one.name: one for one in columns}),
        declared=partial(in_postgres, server.values, relation, names),
        generated=partial(_generated, server, relation),
        ancestors=[other for other, holds_all in relatives.items() if holds_all],
        overlaps=frozenset(relatives),
        routines=partial(routine_bodies, server.values),
    )


def _generated(server: PostgresServer, relation: str, budget: Budget) -> list[tuple[Any, ...]]:
    query = "SELECT attname FROM pg_attribute WHERE attrelid = %s::regclass AND attgenerated <> ''"
    return server.values(query, budget, relation)


def _with_long_wholes(
    server: PostgresServer, relation: str, columns: Sequence[Column], budget: Budget
) -> Sequence[Column]:
    """A `numeric` of long identifiers is given a precision, so that it keeps every digit."""
    unsized = [one for one in columns if one.declared == "numeric" and not one.in_view]

    def passing(test: str, among: Sequence[Column], rows: str) -> list[Column]:
        tests = ", ".join(test.format(quote(one.name), WHOLE_FLOATS) for one in among)
        [verdicts] = server.fetch(f"SELECT {tests} FROM {rows}", budget) if among else [()]
        return [one for one, verdict in zip(among, verdicts, strict=True) if verdict == "True"]

    # A fraction among the first rows spares a column the scan.
    names = column_list(one.name for one in unsized)
    first_rows = f"(SELECT {names} FROM {relation} LIMIT {SAMPLE_ROWS}) AS sample"
    long = passing(_LONG_WHOLES, passing(_NO_FRACTIONS, unsized, first_rows), relation)
    return [one._replace(declared="numeric(38,0)") if one in long else one for one in columns]


def _text(value: Any) -> str:
    """An array is written so that DuckDB can cast it to a list."""
    return f"[{', '.join(map(_item, value))}]" if isinstance(value, list) else str(value)


def _item(value: Any) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, list | int | float):
        return _text(value)
    escaped = re.sub(r"(['\\])", r"\\\1", str(value))
    return f"'{escaped}'"
