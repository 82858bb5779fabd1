"""Constraints, sorted by how their violations are found."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from asp_explain.asp.syntax import ANONYMOUS, Statement
from asp_explain.errors import InputError, UnsupportedError
from asp_explain.relational.catalog import ROW, Catalog, Stored, Table, quote
from asp_explain.relational.datalog.program import Datalog
from asp_explain.relational.datalog.schema import Schema, load_by_predicate
from asp_explain.runtime.budget import Budget
from asp_explain.text import Text


@dataclass(frozen=True)
class Stated:
    """A constraint as messages and results name it."""

    text: str
    place: str

    @classmethod
    def of(cls, rule: Statement) -> Self:
        """clingo prints `:- p, q.` as `#false :- p; q.`"""
        text = rule.text.removeprefix("#false ")
        return cls(text.replace("; ", ", ") if rule.plain and '"' not in text else text, rule.place)

    def __str__(self) -> str:
        return f"`{self.text}` ({self.place})"


@dataclass(frozen=True)
class Dependency:
    """Rows that agree on `left` do not differ on `right`, which is `ROW` for a key."""

    stated: Stated
    table: Table
    left: tuple[str, ...]
    right: str

    @property
    def is_key(self) -> bool:
        return self.right == ROW


@dataclass(frozen=True)
class Inclusion:
    """A child row's `columns`, unless one is NULL, are some parent row's `targets`."""

    stated: Stated
    child: Table
    columns: tuple[str, ...]
    parent: Table
    targets: tuple[str, ...]
    #: Whether rows of inheriting tables take part here that its PostgreSQL foreign key ignores.
    involves_heirs: bool = False


@dataclass(frozen=True)
class Check:
    """No row makes the condition false. NULL passes, as in SQL."""

    stated: Stated
    table: Table
    condition: str
    names: tuple[tuple[str, str], ...]  # Each name in the condition, with the column it means.
    required: str | None = None  # The column, if this is a `not null`.
    #: Whether a row that fails with a NULL in some cell is known to fail with any value there.
    null_is_unknown: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(column for _, column in self.names))

    def rows(self, relation: str, nulled: Collection[str] = ()) -> str:
        """What the condition reads, from a copy of the table with some columns set to NULL."""
        values = [
            f"if({column in nulled}, NULL, {quote(column)}) AS {quote(name)}"
            for name, column in self.names
        ]
        return f"(SELECT {', '.join([ROW, *values])} FROM {relation}) AS {quote(self.table.name)}"

    def violations(self, relation: str, nulled: Collection[str] = ()) -> str:
        """A SELECT of the `position` of each row that fails."""
        rows = self.rows(relation, nulled)
        return f"SELECT {ROW} AS position FROM {rows} WHERE NOT ({self.condition}\n)"


@dataclass(frozen=True)
class Denial:
    """A rule without a head: its body must not hold."""

    stated: Stated
    rule: Statement


@dataclass(frozen=True)
class Constraints:
    catalog: Catalog
    texts: tuple[Text, ...]
    stated: tuple[Stated, ...]
    dependencies: tuple[Dependency, ...]
    inclusions: tuple[Inclusion, ...]
    datalog: Datalog  # The plain helper rules, for the next two.
    denials: tuple[Denial, ...]  # Each is one join of tables, so a deletion never violates it.
    general: tuple[Denial, ...]  # With negation or recursion.
    embedded: tuple[Statement, ...]  # With aggregates or choices, which only clingo can ground.
    checks: tuple[Check, ...] = ()

    @property
    def arguments(self) -> dict[str, list[str]]:
        """As a result records them."""
        return {"constraints": [text.content for text in self.texts]}

    @property
    def columns(self) -> dict[str, set[str]]:
        """What the constraints read in SQL, by table."""
        columns: dict[str, set[str]] = {}
        own = ((table, read) for _, table, read in self._notation_columns())
        for table, read in (*own, *self.datalog.needed.items()):
            columns.setdefault(table, set()).update(read)
        return columns

    def columns_of(self, stated: Stated, table: str) -> list[str]:
        """The columns of a table that show why its row violates a constraint, in a good order."""
        columns = [
            column
            for own, name, read in self._notation_columns()
            if (own, name) == (stated, table)
            for column in read
        ]
        for denial in (one for one in self.denials + self.general if one.stated == stated):
            join = self.datalog.join(denial.rule)
            aliases = {one.alias for one in join.positive if one.table and one.table.name == table}
            read = {column for alias, column in join.read if alias in aliases}
            columns += (name for name in self.catalog.table(table).columns if name in read)
        for rule in (one for one in self.embedded if Stated.of(one) == stated):
            columns += _columns_in(rule, self.datalog.schema, table)
        if not columns and any(Stated.of(one) == stated for one in self.embedded):
            for rule in self.embedded:  # It reads the table through other rules.
                columns += _columns_in(rule, self.datalog.schema, table)
        return list(dict.fromkeys(columns))

    def _notation_columns(self) -> Iterator[tuple[Stated, str, Sequence[str]]]:
        for one in self.dependencies:
            yield one.stated, one.table.name, one.left if one.is_key else (*one.left, one.right)
        for inclusion in self.inclusions:
            yield inclusion.stated, inclusion.child.name, inclusion.columns
            yield inclusion.stated, inclusion.parent.name, inclusion.targets
        for check in self.checks:
            yield check.stated, check.table.name, check.columns

    def split_not_null(self) -> tuple[Self, Self]:
        """The `not null` constraints alone, and all the others."""
        required = [check for check in self.checks if check.required]
        others = tuple(check for check in self.checks if not check.required)
        return self.only(*(check.stated for check in required)), replace(self, checks=others)

    def only(self, *chosen: Stated) -> Self:
        """Just the parts of some constraints, with the helper rules."""
        embedded = [rule for rule in self.embedded if rule.head or Stated.of(rule) in chosen]
        return replace(
            self,
            stated=tuple(one for one in self.stated if one in chosen),
            dependencies=tuple(one for one in self.dependencies if one.stated in chosen),
            inclusions=tuple(one for one in self.inclusions if one.stated in chosen),
            denials=tuple(one for one in self.denials if one.stated in chosen),
            general=tuple(one for one in self.general if one.stated in chosen),
            embedded=tuple(embedded) if any(Stated.of(one) in chosen for one in embedded) else (),
            checks=tuple(one for one in self.checks if one.stated in chosen),
        )

    @property
    def views(self) -> list[str]:
        return [name for name in self.columns if self.catalog.table(name).view]

    def require_tables(self) -> None:
        """The constraints must keep their meaning when rows are deleted or changed."""
        require_tables(self.views, self.catalog)
        for stated in (one.stated for one in self.inclusions if one.involves_heirs):
            raise UnsupportedError(
                f"in PostgreSQL, the foreign key `{stated.text}` ignores the rows of inheriting "
                "tables, which would count here. To apply it to those too, write it out in place "
                "of `declared`.",
                stated.place,
            )

    @property
    def null_sensitive(self) -> list[tuple[Stated, str, str]]:
        """Each plain denial with a table and a column in which a new NULL can violate it."""
        joins = ((one.stated, self.datalog.join(one.rule)) for one in self.denials)
        return [(stated, *column) for stated, join in joins for column in join.only_negated]

    def load(self, budget: Budget) -> dict[str, Stored]:
        """The copies of those tables, by predicate."""
        return load_by_predicate(self.columns, self.catalog, budget)

    def brief(self, stated: Stated) -> str:
        """A constraint as `t: a -> b` if it is one dependency in a longer notation."""
        parts: list[Dependency | Denial] = [*self.dependencies, *self.denials]
        match [one for one in parts if one.stated == stated]:
            case [Dependency(_, table, left, right)] if right != ROW:
                return f"{table.name}: {', '.join(left)} -> {right}"
        return stated.text

    @property
    def beyond_denials(self) -> list[Stated]:
        """The constraints that are neither functional dependencies, checks nor plain denials."""
        simple = {one.stated for one in self.dependencies}
        simple.update(one.stated for one in self.checks)
        simple.update(one.stated for one in self.denials)
        return [stated for stated in self.stated if stated not in simple]


def require_tables(names: Iterable[str], catalog: Catalog) -> None:
    """A view can be checked, but its rows cannot be deleted or changed."""
    for name in filter(catalog.view, names):
        raise InputError(
            f"`{name}` is a view, which only `violations` can check. "
            "State constraints on the tables that it reads."
        )


def _columns_in(rule: Statement, schema: Schema, table: str) -> Iterator[str]:
    for reading in map(schema.read, filter(schema.holds_data, rule.literals)):
        if reading.table and reading.table.name == table:
            yield from (name for name, term in reading.terms if name != ROW and term != ANONYMOUS)
