"""The constraints that a DuckDB, SQLite or PostgreSQL table declares."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, Literal

from asp_explain.runtime.budget import Budget
from asp_explain.tables.origin import Origin
from asp_explain.tables.store import Store, literal, quote
from asp_explain.tables.views import TableNames


@dataclass(frozen=True)
class Declaration:
    """A primary key is a `key` and a `not null`."""

    kind: Literal["key", "not null", "reference", "check"]
    columns: Sequence[str] = ()
    parent: str = ""
    targets: Sequence[str] = ()
    condition: str = ""  # In the `dialect`.
    dialect: str = "duckdb"
    relation: str = ""  # The table of a check, as SQL in the `dialect` names it.


Declarations = Callable[[Budget], Sequence[Declaration]]

_POSTGRES_NAMES = """ARRAY(
    SELECT a.attname::text FROM unnest({numbers}) WITH ORDINALITY AS k(number, place)
    JOIN pg_attribute a ON a.attrelid = {table} AND a.attnum = k.number ORDER BY place)"""
_POSTGRES = f"""
    WITH own(id) AS (SELECT %s::regclass)
    SELECT 'key', {_POSTGRES_NAMES.format(numbers="indkey[0:indnkeyatts - 1]", table="id")},
        '', '', ARRAY[]::text[], ''
    FROM own JOIN pg_index ON indrelid = id
    WHERE indisunique AND indpred IS NULL AND indexprs IS NULL
    UNION ALL SELECT 'not null', ARRAY[attname::text], '', '', ARRAY[]::text[], ''
    FROM own JOIN pg_attribute ON attrelid = id WHERE attnotnull AND attnum > 0
    UNION ALL SELECT 'reference', {_POSTGRES_NAMES.format(numbers="conkey", table="id")},
        nspname::text, relname::text,
        {_POSTGRES_NAMES.format(numbers="confkey", table="confrelid")}, ''
    FROM own JOIN pg_constraint ON conrelid = id JOIN pg_class c ON c.oid = confrelid
    JOIN pg_namespace n ON n.oid = c.relnamespace WHERE contype = 'f' AND conparentid = 0
    UNION ALL SELECT 'check', ARRAY[]::text[], '', '', ARRAY[]::text[], pg_get_expr(conbin, id)
    FROM own JOIN pg_constraint ON conrelid = id WHERE contype = 'c'
"""


def in_duckdb(
    store: Store, database: str, key: tuple[str, str], names: TableNames, budget: Budget
) -> list[Declaration]:
    schema, table = key
    found = store.run(
        "SELECT constraint_type, constraint_column_names, referenced_table, "
        "referenced_column_names, expression FROM duckdb_constraints() "
        f"WHERE database_name = {literal(database)} AND schema_name = {literal(schema)} "
        f"AND table_name = {literal(table)} ORDER BY constraint_index",
        budget,
    ).fetchall()
    declared = []
    for kind, columns, parent, targets, condition in found:
        if kind == "CHECK":
            declared.append(Declaration("check", condition=condition))
        elif kind == "FOREIGN KEY":
            parent = names.get((schema, parent), parent)
            declared.append(Declaration("reference", columns, parent, targets))
        else:  # DuckDB lists the `NOT NULL` of a primary key by itself.
            declared.append(Declaration("not null" if kind == "NOT NULL" else "key", columns))
    return declared


def in_postgres(
    values: Callable[..., list[tuple[Any, ...]]], relation: str, names: TableNames, budget: Budget
) -> list[Declaration]:
    declaration = partial(Declaration, dialect="postgres", relation=relation)
    return [
        declaration(kind, columns, names.get((schema, parent), parent), targets, check)
        for kind, columns, schema, parent, targets, check in values(_POSTGRES, budget, relation)
    ]


def in_sqlite(file: Origin, table: str, budget: Budget) -> list[Declaration]:
    name, declared = literal(table), []

    def column(query: str) -> list[Any]:
        return [value for (value,) in file.fetch(query, budget)]

    def primary_key(of: str) -> list[str]:
        return column(f"SELECT name FROM pragma_table_info({literal(of)}) WHERE pk ORDER BY pk")

    if key := primary_key(table):
        declared.append(Declaration("key", key))
    unique = "\"unique\" AND NOT partial AND origin != 'pk'"
    for index in column(f"SELECT name FROM pragma_index_list({name}) WHERE {unique}"):
        columns = column(f"SELECT name FROM pragma_index_info({literal(index)}) ORDER BY seqno")
        if None not in columns:  # Else it is over an expression.
            declared.append(Declaration("key", columns))
    for required in column(f'SELECT name FROM pragma_table_info({name}) WHERE "notnull" OR pk'):
        declared.append(Declaration("not null", [required]))
    references = defaultdict(list)
    query = (
        f'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list({name}) ORDER BY id, seq'
    )
    for number, parent, *pair in file.fetch(query, budget):
        references[number, str(parent)].append(pair)
    for (_, parent), pairs in references.items():
        columns, targets = map(list, zip(*pairs, strict=True))
        named = primary_key(parent) if None in targets else targets
        declared.append(Declaration("reference", columns, parent, named))
    [definition] = column(f"SELECT sql FROM sqlite_master WHERE name = {name}")
    declared += (
        Declaration("check", condition=one, dialect="sqlite", relation=quote(table))
        for one in _checks(definition)
    )
    return declared


def _checks(definition: str) -> Iterator[str]:
    """SQLite keeps them only in the text of CREATE TABLE."""
    from sqlglot import TokenType, tokenize

    tokens = tokenize(definition, "sqlite")
    opened: list[int | None] = []  # For each open bracket, where its check starts.
    for before, token in pairwise(tokens):
        if token.token_type == TokenType.L_PAREN:
            is_check = definition[before.start : before.end + 1].upper() == "CHECK"
            opened.append(token.end + 1 if is_check else None)
        elif token.token_type == TokenType.R_PAREN and (start := opened.pop()) is not None:
            yield definition[start : token.start]
