"""What a name means: a column of the FROM clause, an alias of the SELECT, or an outer column."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

import duckdb
from sqlglot import exp
from sqlglot.dialects.duckdb import DuckDB

from asp_explain.errors import InputError, suggest
from asp_explain.text import Text
from asp_explain.translation.arithmetic import as_decimal
from asp_explain.translation.collations import is_blurred
from asp_explain.translation.refusals import untranslatable
from asp_explain.translation.values import NUMBERS, Domain, Source, Value

#: The outputs of a query, or the columns of a table, by name and in order.
Columns = list[tuple[str, Value]]

_MOST_TRIED = 1_000_000  # Combinations of values, to list those of an expression.
_KINDS = {
    **dict.fromkeys(["TINYINT", "SMALLINT", "INTEGER", "UTINYINT", "USMALLINT"], "int"),
    **dict.fromkeys(["BIGINT", "HUGEINT", "UINTEGER", "UBIGINT"], "bigint"),
    **dict.fromkeys(["TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS"], "timestamp"),
    "DOUBLE": "float",
    "FLOAT": "real",
    "VARCHAR": "text",
    "BOOLEAN": "bool",
    "DATE": "date",
    "TIMESTAMP WITH TIME ZONE": "instant",
    "TIME": "time",
    "INTERVAL": "interval",
    "UUID": "uuid",
    "JSON": "json",
    '"NULL"': "null",
}


@dataclass(frozen=True)
class Relation:
    """An item of a FROM clause."""

    alias: str
    columns: Columns
    table: str | None = None  # If it is a table under its own column names.


@dataclass
class Scope:
    source: Source
    text: Text
    outer: "Scope | None" = None
    ctes: dict[str, Columns] = field(default_factory=dict)
    relations: list[Relation] = field(default_factory=list)
    #: The SELECT's aliases as they were written, and the values of those translated so far.
    aliases: list[exp.Identifier] = field(default_factory=list)
    outputs: Columns = field(default_factory=list)
    #: The aliases here and further out, which DuckDB might take for columns without their tables.
    shadowed: set[str] = field(default_factory=set)
    merged: dict[str, Value] = field(default_factory=dict)  # The columns of USING, in lower case.
    windows: dict[str, exp.Window] = field(default_factory=dict)
    stores_rows: bool = False  # Between two steps of the plan, in MySQL.
    may_store_rows: bool = False  # Whether that can depend on its indexes.
    #: Whether a name that is both an alias and a column means the alias, in the current clause.
    prefers_alias: Callable[[str], bool] = lambda _: False

    def inner(self) -> "Scope":
        return Scope(self.source, self.text, self, dict(self.ctes), shadowed=set(self.shadowed))

    def place(self, name: exp.Expr) -> str:
        return self.text.place(name.meta["start"]) if "start" in name.meta else self.text.name

    def resolve(self, column: exp.Column) -> Value:
        name, alias = column.name, None if column.table else self.output(column.this)
        if alias is not None and self.prefers_alias(name.lower()):
            return alias
        scope, found = self._nearest(column)
        if alias is not None and found and scope is not self and self.source.dialect != "postgres":
            raise untranslatable(f"`{name}` is both an alias and a column of the outer query")
        if found:
            return self._reference(column, scope, found)
        if alias is not None:
            return alias
        known = [own for relation in self.relations for own, _ in relation.columns]
        advice = suggest(name, known)
        if column.this.args.get("quoted"):
            advice += " If it is meant as text, put it in straight single quotes: '…'."
        written = ".".join(filter(None, [column.table, name]))
        raise InputError(f"no column is called `{written}`. {advice}", self.place(column.this))

    def _nearest(self, column: exp.Column) -> tuple["Scope", list[tuple[Relation, str, Value]]]:
        """The innermost FROM clause with this very column; failing that, with one spelt alike."""
        candidates = []
        scope: Scope | None = self
        while scope is not None:
            if found := scope.matches(column):
                candidates.append((scope, found))
            scope = scope.outer
        named = [one for one in candidates if one[1][0][1].lower() == column.name.lower()]
        spellings = [found[0][1] for _, found in named]
        written = self._spelling(column.this)
        if self.source.dialect == "postgres" and written in spellings and written != spellings[0]:
            raise untranslatable(f"two columns are called `{column.name}`, in some case")
        return next(iter(named or candidates), (self, []))

    def output(self, name: exp.Expr) -> Value | None:
        position = self.position(name)
        return None if position is None else self.outputs[position][1]

    def position(self, name: exp.Expr) -> int | None:
        """Of the output with this name."""
        spelled = [self._spelling(alias) for alias in self.aliases[: len(self.outputs)]]
        found = [k for k, own in enumerate(spelled) if own == self._spelling(name)]
        if len({self.outputs[k][1].sql for k in found}) > 1:
            raise untranslatable(f"two columns are called `{name.name}`")
        return found[0] if found else None

    def matches(self, column: exp.Column) -> list[tuple[Relation, str, Value]]:
        """The columns of this FROM clause that a name may mean."""
        named = [one for one in self.relations if column.table.lower() in ("", one.alias.lower())]
        every = [(one, name, value) for one in named for name, value in one.columns]
        own = self.source.tables.column(column.name, {name.lower() for _, name, _ in every})
        is_alias = any(alias.name.lower() == column.name.lower() for alias in self.aliases)
        if own is None or (is_alias and own != column.name.lower()):
            return []
        found = [match for match in every if match[1].lower() == own]
        if len({id(relation) for relation, _, _ in found}) < len(found):
            raise untranslatable(f"two columns are called `{own}`, in some case")
        return found

    def _reference(
        self, column: exp.Column, scope: "Scope", found: list[tuple[Relation, str, Value]]
    ) -> Value:
        relation, name, value = found[0]
        if not column.table and name.lower() in scope.merged:
            return scope.merged[name.lower()]
        is_hidden = len(found) == 1 and name.lower() in self.shadowed
        qualifier = relation.alias if column.table or is_hidden else ""
        return self.read(qualifier, name, value)

    def read(self, qualifier: str, name: str, value: Value) -> Value:
        """A column as an expression."""
        sql = ".".join(map(identifier, filter(None, [qualifier, name])))
        value = replace(value, sql=sql, constant=None, fraction=None, rounding=None)
        if is_blurred(self.source, value):
            return replace(value, kind="rough")
        if value.kind == "numeric":  # PostgreSQL's has any number of digits, and is read as floats.
            return replace(as_decimal(self.source, value), rounding=sql)
        return value

    def _spelling(self, name: exp.Expr) -> str:
        """PostgreSQL and Snowflake fold a name to one case, unless it is quoted."""
        if self.source.dialect not in ("postgres", "snowflake"):
            return name.name.lower()
        if name.args.get("quoted"):
            return name.name
        return name.name.lower() if self.source.dialect == "postgres" else name.name.upper()

    def domain(self, sql: str, columns: Sequence[exp.Column], crosses: bool) -> Domain:
        """All values of an expression over one table's row, or over one column of a subquery.

        If it `crosses`, it may read several of these, and is tried on each combination.
        """

        def selects() -> list[str] | None:
            if not columns:
                return [f"SELECT {sql}"]
            found = [self.matches(column) for column in columns]
            if any(len(some) != 1 for some in found):
                return None
            read: dict[int, dict[str, Value]] = defaultdict(dict)
            for [(relation, name, value)] in found:
                read[id(relation)][name] = value
            factors = [(one, read[id(one)]) for one in self.relations if id(one) in read]
            count = sum(1 if one.table else len(own) for one, own in factors)
            if count > 1 and not crosses:
                return None
            parts = [_possible_rows(self.source, one, own) for one, own in factors]
            if None in parts:
                return None
            sizes = [
                f"(SELECT count(*) FROM {part})::DOUBLE" for some in parts for part in some or ()
            ]
            if (
                count > 1
                and self.source.tables.fetch(f"SELECT {' * '.join(sizes)}")[0][0] > _MOST_TRIED
            ):
                return None
            items = (
                f"(FROM {', '.join(some or ())}) AS {identifier(one.alias or 'read')}"
                for (one, _), some in zip(factors, parts, strict=True)
            )
            return [f"SELECT {sql} FROM {', '.join(items)}"]

        return selects


def _possible_rows(source: Source, relation: Relation, read: dict[str, Value]) -> list[str] | None:
    """Subqueries whose product holds every row that these columns of a relation can have."""
    groups = [(list(read), [_select(source, relation.table, list(read))])] if relation.table else []
    for name, value in () if relation.table else read.items():
        if not (selects := value.domain()):
            return None
        groups.append(([name], selects))
    parts = []
    for names, selects in groups:
        padding = f"SELECT {', '.join(['NULL'] * len(names))}"  # As an outer join adds.
        every = " UNION ".join(f"({one})" for one in (*selects, padding))
        parts.append(f"(FROM ({every}) AS every({', '.join(map(identifier, names))}))")
    return parts


def table_columns(source: Source, table: str, place: str) -> Columns:
    columns, types, is_view = [], source.tables.types(table, place), source.tables.is_view(table)
    if (outputs := source.tables.view_outputs(table)) is not None:
        named = zip(types, outputs, strict=True)
        return [(name, _of_view(source, table, name, value)) for name, value in named]
    for name, declared in types.items():
        value = Value("", declared if declared.islower() else _KINDS.get(declared, "other"))
        if sized := re.fullmatch(r"(DECIMAL|char|label)\((?:\d+, ?)?(\d+)\)", declared):
            kind = {"DECIMAL": "decimal", "char": "text", "label": "label"}[sized[1]]
            value = Value("", kind, int(sized[2]), prints_alike=source.dialect != "bigquery")
        elif declared.endswith("[]"):
            value = Value("", "list", element=_KINDS.get(declared[:-2], "other"))
        if value.kind == "decimal" and source.dialect == "sqlite":
            value = Value("", "other")
        if value.kind == "text":
            value = replace(value, collation="column")
        domain = partial(_column_domain, source, table, name)
        is_computed = is_view and value.kind in NUMBERS  # It may be an aggregate.
        size = partial(_largest, source, table, name)
        value = replace(_as_stored(value, table, name), size=size)
        columns.append((name, replace(value, aggregated=is_computed, domain=domain)))
    return columns


def _of_view(source: Source, view: str, name: str, value: Value) -> Value:
    """A view's column is a subquery's, except that SQLite is asked for its affinity."""
    return _as_stored(value, view, name) if source.dialect == "sqlite" else value


def _as_stored(value: Value, table: str, name: str) -> Value:
    own = frozenset({(table, name)})
    return replace(value, stored=True, columns=own, affinities=own)


def identifier(name: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z_][A-Za-z_0-9]*", name) and name.lower() not in _reserved()
    return name if is_plain else '"' + name.replace('"', '""') + '"'


@cache
def _reserved() -> frozenset[str]:
    select = "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category <> 'unreserved'"
    with duckdb.connect() as connection:
        words = {word for (word,) in connection.execute(select).fetchall()}
    return frozenset(words | {word.lower() for word in DuckDB.Tokenizer.KEYWORDS})


def _largest(source: Source, table: str, name: str) -> float:
    return source.tables.extent(table, name)[0]


def _column_domain(source: Source, table: str, name: str) -> list[str]:
    return [_select(source, table, [name])]


def _select(source: Source, table: str, names: Sequence[str]) -> str:
    return f"SELECT {', '.join(map(identifier, names))} FROM {source.tables.rows(table, names)}"
