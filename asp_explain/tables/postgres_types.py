"""How PostgreSQL's column types are read, and what each loses on the way."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from asp_explain.tables.postgres_remarks import as_double
from asp_explain.tables.store import quote
from asp_explain.tables.table import BothReadings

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
#: Of the types that are read as text, those that sort as their text does, or not at all.
_ORDERED_AS_TEXT = re.compile(
    r'text|citext|name|"char"|(character|bit)( varying)?(\(\d+\))?|bpchar|bytea|jsonb?|xml'
)
#: Arrays and ranges in which equal values can be spelt apart, as {1} and {1.0} are.
_EQUAL_BEYOND_TEXT = re.compile(
    r"(numeric|real|double precision|interval.*|jsonb|(.*[.])?citext)\[\]|num(multi)?range"
)


class Column(NamedTuple):
    name: str
    declared: str  # Its type, as PostgreSQL prints it.
    in_key: bool
    in_view: bool
    is_enum: bool
    is_collated: bool
    is_deterministic: bool  # Whether its collation takes only the same texts for equal.

    @property
    def unsized(self) -> str:
        return re.sub(r"\(.*\)", "", self.declared)

    @property
    def merges_items(self) -> bool:
        return bool(_EQUAL_BEYOND_TEXT.fullmatch(self.unsized))

    @property
    def is_citext(self) -> bool:
        return self.declared.rpartition(".")[2] == "citext"

    @property
    def merges_texts(self) -> bool:
        return self.is_citext or not self.is_deterministic


def is_rounded(declared: str) -> bool:
    return declared.startswith("numeric") and duckdb_type(declared) == "DOUBLE"


def both_readings(relation: str, known: Mapping[str, Column], names: Sequence[str]) -> BothReadings:
    own, read, doubtful, own_types = [], [], {}, []
    for column in (known[name] for name in names):
        value, kind = quote(column.name), column.declared
        plain = f'{value}::text COLLATE "default"' if duckdb_type(kind) == "VARCHAR" else value
        has_own_type = kind == "jsonb" or column.is_citext or column.merges_items
        own.append(value if has_own_type or column.merges_texts else plain)
        read.append(as_double(value) if is_rounded(kind) else plain)
        own_types.append(column.unsized if has_own_type else None)
        rows = f"SELECT FROM {relation} WHERE"
        if kind == "jsonb":
            doubtful[column.name] = f"{rows} {value}::text ~ '[0-9][.][0-9]*0'"
        elif is_rounded(kind):
            doubtful[column.name] = f"{rows} length({value}::text) > 15"
        elif column.merges_texts or column.merges_items:
            doubtful[column.name] = f"{rows} {value} IS NOT NULL"
    filled = " AND ".join(f"{quote(name)} IS NOT NULL" for name in names) or "true"
    select = f"SELECT {', '.join(own + read)} FROM {relation} WHERE {filled}"
    # Outside the subquery, the default collation yields to that of another side.
    return BothReadings(f"SELECT * FROM ({select}) AS side", doubtful, own_types)


def own_kinds(columns: Sequence[Column]) -> dict[str, str]:
    kinds = {}
    for column in columns:
        bare, read_as = column.unsized, duckdb_type(column.declared)
        is_text = bare in ("text", "character varying")
        if not column.is_deterministic:
            kinds[column.name] = "other"
        elif column.is_enum or (column.is_collated and is_text):
            kinds[column.name] = "label"
        elif bare == "numeric" and read_as == "DOUBLE":
            kinds[column.name] = "numeric"
        elif bare == "character":
            kinds[column.name] = column.declared.replace(
                "character", "label" if column.is_collated else "char"
            )
        elif bare in ("json", "jsonb"):
            kinds[column.name] = "json"
        elif read_as == "VARCHAR" and not is_text:
            kinds[column.name] = "other"
    return kinds


def duckdb_type(declared: str) -> str:
    sized = re.fullmatch(r"numeric\((\d+),(\d+)\)", declared)
    if sized and int(sized[2]) <= int(sized[1]) <= 38:
        return f"DECIMAL({sized[1]},{sized[2]})"
    return _TYPES.get(re.sub(r"\(.*\)", "", declared), "VARCHAR")


def loses_its_order(declared: str) -> bool:
    """As do enums, money, addresses, ranges and arrays."""
    return duckdb_type(declared) == "VARCHAR" and not _ORDERED_AS_TEXT.fullmatch(declared)


def exported(column: str, declared: str) -> str:
    """PostgreSQL's SQL for a column's values, in a spelling that DuckDB reads."""
    value, kind = quote(column), duckdb_type(declared)
    if kind.startswith("DECIMAL"):
        return f"nullif({value}, 'NaN')"
    if kind == "TIMESTAMP WITH TIME ZONE":  # The session keeps its zone, which views depend on.
        value = f"({value} AT TIME ZONE 'UTC')"
    if kind.startswith(("DATE", "TIMESTAMP")):  # DuckDB overlooks a BC at the end.
        early = rf"regexp_replace({value}::text, '^([^ ]+)(.*) BC$', E'\\1 (BC)\\2')"
        return f"CASE WHEN {value} < '0001-01-01' THEN {early} ELSE {value}::text END"
    if kind == "INTERVAL":  # DuckDB cannot read mixed signs, as in `-1 days +01:00:00`.
        months = f"(extract(year FROM {value}) * 12 + extract(month FROM {value}))::bigint"
        days = f"extract(day FROM {value})::bigint"
        rest = f"(extract(epoch FROM {value} - date_trunc('day', {value})) * 1000000)::bigint"
        return f"{months} || ' months ' || {days} || ' days ' || {rest} || ' microseconds'"
    # The cast drops the padding of char(n), which PostgreSQL ignores in comparisons.
    return f"{value}::text" if declared.startswith(("character(", "bpchar")) else value
