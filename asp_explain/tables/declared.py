"""The constraints that a DuckDB, SQLite or PostgreSQL table declares."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, Literal

from asp_explain.runtime.budget import Budget
from asp_explain.tables.origin import Origin
from asp_explain.tables.store import Store, literal, quote
from asp_explain.tables.views import TableNames


@dataclass(frozen=True)
class Declaration:
    """A primary key is a `key` and a `not null`. A `constraint` is one that no notation states."""

    kind: Literal["key", "not null", "reference", "check", "constraint"]
    columns: Sequence[str] = ()
    parent: str = ""
    targets: Sequence[str] = ()
    condition: str = ""  # In the `dialect`. For a `constraint`, what it is.
    dialect: str = "duckdb"
    #: The rows that it binds, and those that it refers to, as SQL in the `dialect` names them.
    relation: str = ""
    parent_relation: str = ""
    enums: Sequence[str] = ()  # The enum types of its database, as the `condition` names them.

    @property
    def meaning(self) -> tuple[object, ...]:
        """What it asks of rows, whichever rows it binds."""
        return self.kind, self.columns, self.parent, self.targets, self.condition

    @property
    def binds_heirs(self) -> bool:
        """Whether it also binds the rows of partitions, or of tables that inherit."""
        return not self.relation.startswith("ONLY ")

    @property
    def bare_condition(self) -> str:
        """Without the casts that PostgreSQL puts on each label of an enum."""
        label = rf"({_STRING})(?:::(?:{'|'.join(map(re.escape, self.enums))})(?![\w.\[]))?"
        return re.sub(label, r"\1", self.condition) if self.enums else self.condition

    def violators(self, columns: Sequence[str]) -> str:
        """A SELECT in the `dialect` of some columns of the rows that violate this."""
        shown = ["own." + quote(column) for column in columns]
        if self.dialect == "postgres":  # The driver would turn JSON or an array into Python's.
            shown = [f"{column}::text" for column in shown]
        select = f"SELECT {', '.join(shown) or 1} FROM"
        own = ["own." + quote(column) for column in self.columns]
        filled = " AND ".join(f"{column} IS NOT NULL" for column in own)
        match self.kind:
            case "not null":
                return f"{select} {self.relation} own WHERE NOT ({filled})"
            case "key":
                counted = f"SELECT *, count(*) OVER (PARTITION BY {', '.join(own)}) AS __equal"
                rows = f"{counted} FROM {self.relation} own WHERE {filled}"
                return f"{select} ({rows}) own WHERE __equal > 1"
            case "reference":
                # SQLite compares by the parent's collation and affinity. `+` drops the child's.
                plus = "+" if self.dialect == "sqlite" else ""
                targets = ["parent." + quote(column) for column in self.targets]
                pairs = zip(targets, own, strict=True)
                same = " AND ".join(f"{target} = {plus}{column}" for target, column in pairs)
                joined = f"{self.relation} own LEFT JOIN {self.parent_relation} parent ON {same}"
                return f"{select} {joined} WHERE {filled} AND {targets[0]} IS NULL"
        return f"{select} (SELECT * FROM {self.relation} WHERE NOT ({self.condition}\n)) own"

    def heirs_involved(self) -> list[str]:
        """For a reference, SELECTs of the heirs' rows that would pass for children or parents."""
        child, parent = (one.removeprefix("ONLY ") for one in (self.relation, self.parent_relation))
        own = ["own." + quote(column) for column in self.columns]
        filled = " AND ".join(f"{column} IS NOT NULL" for column in own)
        pairs = zip(self.targets, own, strict=True)
        same = " AND ".join(f"parent.{quote(target)} = {column}" for target, column in pairs)
        selects = []
        if child != self.relation:
            is_heir = f"own.tableoid <> {literal(child)}::regclass"
            selects.append(f"SELECT 1 FROM {child} own WHERE {is_heir} AND {filled}")
        if parent != self.parent_relation:
            is_heir = f"parent.tableoid <> {literal(parent)}::regclass"
            joined = f"{self.relation} own JOIN {parent} parent ON {same}"
            selects.append(f"SELECT 1 FROM {joined} WHERE {is_heir}")
        return selects


Declarations = Callable[[Budget], Sequence[Declaration]]

_STRING = "'(?:[^']|'')*'"
_BY_ORDER = re.compile(r"[<>]|\b(between|greatest|least|enum_\w+)\b", re.IGNORECASE)
_DUCKDB_ENUMS = "SELECT type_name FROM duckdb_types() WHERE logical_type = 'ENUM' AND NOT internal"
_POSTGRES_NAMES = """ARRAY(
    SELECT a.attname::text FROM unnest({numbers}) WITH ORDINALITY AS k(number, place)
    JOIN pg_attribute a ON a.attrelid = {table} AND a.attnum = k.number ORDER BY place)"""
# Keys and references do not bind the tables that inherit from one, but they do bind partitions.
_POSTGRES_ONLY = """(
    SELECT CASE relkind WHEN 'p' THEN '' ELSE 'ONLY ' END || oid::regclass::text
    FROM pg_class WHERE oid = {table})"""
_POSTGRES_ENUMS = "SELECT oid::regtype::text FROM pg_type WHERE typtype = 'e'"
_NONE = "ARRAY[]::text[]"
_POSTGRES = f"""
    WITH own(id, alone) AS (
        SELECT id, {_POSTGRES_ONLY.format(table="id")} FROM (SELECT %s::regclass AS id) given),
    -- A reference to a partitioned table has a copy for each partition, which asks nothing more.
    reference AS (
        SELECT alone, one.* FROM own JOIN pg_constraint one ON conrelid = id
        WHERE contype = 'f' AND NOT EXISTS (
            SELECT FROM pg_constraint WHERE oid = one.conparentid AND conrelid = id)),
    unread(what) AS (
        SELECT pg_get_indexdef(indexrelid) FROM own JOIN pg_index ON indrelid = id
        WHERE indisunique AND (indpred IS NOT NULL OR indexprs IS NOT NULL)
        UNION ALL SELECT 'NULLS NOT DISTINCT in ' || indexrelid::regclass::text
        FROM own JOIN pg_index ON indrelid = id
        WHERE pg_get_indexdef(indexrelid) ~ ' NULLS NOT DISTINCT'
        UNION ALL SELECT pg_get_constraintdef(oid) FROM own JOIN pg_constraint ON conrelid = id
        WHERE contype = 'x'
        UNION ALL SELECT pg_get_constraintdef(c.oid) || ' on the domain of ' || attname
        FROM own JOIN pg_attribute ON attrelid = id JOIN pg_constraint c ON contypid = atttypid
        WHERE contype = 'c')
    SELECT 'key', {_POSTGRES_NAMES.format(numbers="indkey[0:indnkeyatts - 1]", table="id")},
        '', '', {_NONE}, '', alone, ''
    FROM own JOIN pg_index ON indrelid = id
    WHERE indisunique AND indpred IS NULL AND indexprs IS NULL
    UNION ALL SELECT 'not null', ARRAY[attname::text], '', '', {_NONE}, '', id::text, ''
    FROM own JOIN pg_attribute ON attrelid = id JOIN pg_type t ON t.oid = atttypid
    WHERE (attnotnull OR typnotnull) AND attnum > 0
    UNION ALL SELECT 'reference', {_POSTGRES_NAMES.format(numbers="conkey", table="conrelid")},
        nspname::text, relname::text,
        {_POSTGRES_NAMES.format(numbers="confkey", table="confrelid")},
        '', alone, {_POSTGRES_ONLY.format(table="confrelid")}
    FROM reference JOIN pg_class c ON c.oid = confrelid
    JOIN pg_namespace n ON n.oid = c.relnamespace
    UNION ALL SELECT 'match full', {_POSTGRES_NAMES.format(numbers="conkey", table="conrelid")},
        '', '', {_NONE}, '', alone, ''
    FROM reference WHERE confmatchtype = 'f' AND cardinality(conkey) > 1
    UNION ALL SELECT 'check', {_NONE}, '', '', {_NONE}, pg_get_expr(conbin, id),
        CASE WHEN connoinherit THEN alone ELSE id::text END, ''
    FROM own JOIN pg_constraint ON conrelid = id WHERE contype = 'c'
    UNION ALL SELECT 'constraint', {_NONE}, '', '', {_NONE}, what, '', '' FROM unread
"""


def in_duckdb(
    store: Store, database: str, key: tuple[str, str], names: TableNames, budget: Budget
) -> list[Declaration]:
    schema, table = key
    own = (
        f"WHERE database_name = {literal(database)} AND schema_name = {literal(schema)} "
        f"AND table_name = {literal(table)}"
    )
    with _finding_types(store, budget):
        found = store.run(
            "SELECT constraint_type, constraint_column_names, referenced_table, "
            f"referenced_column_names, expression FROM duckdb_constraints() {own} "
            "ORDER BY constraint_index",
            budget,
        ).fetchall()
    declared, enums = [], [name for (name,) in store.run(_DUCKDB_ENUMS, budget).fetchall()]
    # A reference spells its parent as the user did, in any case.
    in_schema = {other.lower(): name for (home, other), name in names.items() if home == schema}
    for kind, columns, parent, targets, condition in found:
        if kind == "CHECK":
            declared.append(_duckdb_check(condition, enums))
        elif kind == "FOREIGN KEY":
            parent = in_schema.get(parent.lower(), parent)
            declared.append(Declaration("reference", columns, parent, targets))
        else:  # DuckDB lists the `NOT NULL` of a primary key by itself.
            declared.append(Declaration("not null" if kind == "NOT NULL" else "key", columns))
    indexes = store.run(f"SELECT sql FROM duckdb_indexes() {own} AND is_unique", budget).fetchall()
    return declared + [Declaration("constraint", condition=sql) for (sql,) in indexes]


def _duckdb_check(condition: str, enums: Sequence[str]) -> Declaration:
    """An enum is read as text, which keeps the equality of its labels, but not their order."""
    names = "|".join(map(re.escape, enums))
    cast = rf"""(?i)CAST\(({_STRING}) AS (?:\S+\.)?"?(?:{names})"?\)"""
    bare, casts = re.subn(cast, r"\1", condition)
    if casts and _BY_ORDER.search(re.sub(_STRING, "", bare)):
        return Declaration("constraint", condition=f"CHECK({condition})")
    return Declaration("check", condition=bare)


@contextmanager
def _finding_types(store: Store, budget: Budget) -> Iterator[None]:
    """To list any constraint, DuckDB binds every check, and so each type that one casts to."""
    homes = "SELECT DISTINCT database_name, schema_name FROM duckdb_types() WHERE NOT internal"
    schemas = (".".join(map(quote, home)) for home in store.run(homes, budget).fetchall())
    with store.lock:
        store.run(f"SET search_path = {literal(','.join(['memory.main', *schemas]))}", budget)
        try:
            yield
        finally:
            store.run("RESET search_path", Budget())


def in_postgres(
    values: Callable[..., list[tuple[Any, ...]]], relation: str, names: TableNames, budget: Budget
) -> list[Declaration]:
    found, declared = values(_POSTGRES, budget, relation), []
    enums = [name for (name,) in values(_POSTGRES_ENUMS, budget)]
    for kind, columns, schema, parent, targets, condition, *relations in found:
        if kind == "match full":  # The columns of the reference are all NULL, or none is.
            tests = ([f"{quote(one)} IS {not_}NULL" for one in columns] for not_ in ("", "NOT "))
            kind, condition = "check", " OR ".join(f"({' AND '.join(each)})" for each in tests)
        if parent:  # One that the user may not read must not pass for its namesake elsewhere.
            parent = names.get((schema, parent), f"{schema}.{parent}")
        stated = Declaration(kind, columns, parent, targets, condition, "postgres", *relations)
        declared.append(replace(stated, enums=enums))
    return declared


def in_sqlite(file: Origin, table: str, budget: Budget) -> list[Declaration]:
    name, declared = literal(table), []

    def column(query: str) -> list[Any]:
        return [value for (value,) in file.fetch(query, budget)]

    def primary_key(of: str) -> list[str]:
        return column(f"SELECT name FROM pragma_table_info({literal(of)}) WHERE pk ORDER BY pk")

    declaration = partial(Declaration, dialect="sqlite", relation=quote(table))
    if key := primary_key(table):
        declared.append(declaration("key", key))
    unique = (
        f"SELECT name, partial FROM pragma_index_list({name}) WHERE \"unique\" AND origin != 'pk'"
    )
    for index, is_partial in file.fetch(unique, budget):
        named = literal(str(index))
        columns = column(f"SELECT name FROM pragma_index_info({named}) ORDER BY seqno")
        if is_partial == "1" or None in columns:  # None stands for an expression.
            [definition] = column(f"SELECT sql FROM sqlite_master WHERE name = {named}")
            declared.append(declaration("constraint", condition=definition))
        else:
            declared.append(declaration("key", columns))
    for required in column(f'SELECT name FROM pragma_table_xinfo({name}) WHERE "notnull" OR pk'):
        declared.append(declaration("not null", [required]))
    references = defaultdict(list)
    query = (
        f'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list({name}) ORDER BY id, seq'
    )
    for number, parent, *pair in file.fetch(query, budget):
        references[number, str(parent)].append(pair)
    for (_, parent), pairs in references.items():
        columns, targets = map(list, zip(*pairs, strict=True))
        if None in targets:
            targets = primary_key(parent)
        declared.append(
            declaration("reference", columns, parent, targets, parent_relation=quote(parent))
        )
    [definition] = column(f"SELECT sql FROM sqlite_master WHERE name = {name} AND type = 'table'")
    declared += (declaration("check", condition=one) for one in _checks(definition))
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
