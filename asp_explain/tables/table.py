"""What the readers of all sources have in common."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from asp_explain.errors import InputError, UnsupportedError, notify, suggest
from asp_explain.runtime.budget import Budget
from asp_explain.tables.declared import Declarations
from asp_explain.tables.origin import Origin
from asp_explain.tables.store import Store, quote
from asp_explain.translation.values import Tables

#: Our own column in each copy of a table: the position in the source, from 0.
ROW = "__row"
#: The type of a column with no value at all, which can meet any other.
VACANT = '"NULL"'
FLOATS = frozenset(["FLOAT", "DOUBLE"])

#: So many of a table's first rows are enough to choose the columns that label its rows.
SAMPLE_ROWS = 2000
_MOST_NAMED = 20  # Columns in one message.

#: Given column names, a name for scratch data and a budget, a query with those columns (or more)
#: and every row in the source's order.
Reader = Callable[[Sequence[str], str, Budget], str]


class SharedRows(UnsupportedError):
    """A question involves two tables that have rows in common."""


@dataclass(frozen=True)
class ColumnQuery:
    """A `Reader` that selects only the wanted columns, as DuckDB would plan the others too."""

    items: Mapping[str, str]  # By column, its item in the SELECT.
    relation: str

    def __call__(self, columns: Sequence[str], _scratch: str, _budget: Budget) -> str:
        items = ", ".join(self.items[column] for column in columns)
        return f"SELECT {items or 1} FROM {self.relation}"


class BothReadings(NamedTuple):
    select: str  # Of the columns as their database compares them, and then as they are read here.
    doubtful: Mapping[str, str]  # By column, a SELECT of the rows in which those may differ.
    own_types: Sequence[str | None]  # For each column, its type if that has its own equality.


class ViewDefinition(Protocol):
    @property
    def definition(self) -> str:
        """As its own database has it."""

    def __call__(self, tables: Tables, /) -> str:
        """As a DuckDB query."""


@dataclass(frozen=True, eq=False)
class Table:
    """A table or view whose columns are known. `columns` has DuckDB's names for the types.

    Results that hold a table can be pickled, so none of its functions is a closure.
    """

    name: str
    columns: Mapping[str, str]
    read: Reader = field(repr=False)
    view: ViewDefinition | None = field(default=None, repr=False)
    #: The primary key, where columns come through a driver and none is read without need.
    key: Sequence[str] | None = None
    #: For a text table, a query over its cells as they were written.
    written: str | None = None
    semicolons: bool = False  # Between the cells, where they show which decimal mark is meant.
    #: By column, an error or a warning that concerns only the questions that use the column.
    doubts: Mapping[str, str] = field(default_factory=dict)
    remarks: Mapping[str, str] = field(default_factory=dict)
    #: Enums, ordered categories and types that DuckDB lacks. As text, they lose their order.
    ranked: Collection[str] = ()
    origin: Origin | None = None
    #: For columns that its own database treats otherwise than their types here say, their kinds
    #: in a query of its dialect. `translation/values.py` lists the kinds.
    kinds: Mapping[str, str] = field(default_factory=dict)
    #: Asks SQLite whether it reads '7' as a number beside a column.
    has_affinity: Callable[[str, Budget], bool] | None = field(default=None, repr=False)
    #: Asks PostgreSQL whether floats hide a difference in a `numeric` column.
    is_blurred: Callable[[str, Budget], bool] | None = field(default=None, repr=False)
    #: Writes SQL for PostgreSQL about the equality of some columns.
    both_readings: Callable[[Sequence[str]], BothReadings] | None = field(default=None, repr=False)
    #: Reads the constraints that its database declares.
    declared: Declarations | None = field(default=None, repr=False)
    #: Lists the columns that its database computes from the others, each as a row of one name.
    generated: Callable[[Budget], Sequence[Sequence[str | None]]] | None = field(
        default=None, repr=False
    )
    #: The tables that also hold its rows, as a partitioned table holds those of a partition.
    ancestors: Collection[str] = ()
    #: All other tables that can hold a row of it: ancestors, heirs, and the heirs' other parents.
    overlaps: Collection[str] = ()
    #: Lists the macros of its DuckDB file, in lower case.
    macros: Callable[[], Collection[str]] = field(default=tuple, repr=False)
    #: By lower-case name, the definitions of the functions that users gave its database.
    routines: Callable[[Budget], Mapping[str, str]] | None = field(default=None, repr=False)
    #: Reads the first `SAMPLE_ROWS`, where a LIMIT on `read` would still convert every row.
    read_sample: Reader | None = field(default=None, repr=False)
    #: For facts, the term that each bare word, and each `#const` of their file, stands for.
    words: Mapping[str, str] = field(default_factory=dict, repr=False)
    #: For facts that their file also negates, the error for rules that read them as atoms.
    clash: str | None = None

    def use(self, columns: Iterable[str]) -> None:
        """Raise or say what a question that reads these columns must know about them."""
        for column in columns:
            if column in self.doubts:
                raise InputError(self.doubts[column])
            if column in self.remarks:
                notify(self.remarks[column])
            if column in self.ranked:
                notify(
                    f"`{self.name}.{column}` has an order of its own, but is read as text, "
                    "which sorts by the alphabet."
                )

    def require_apart(self, others: Iterable[str]) -> None:
        """A row that is read under two names would be deleted under one and stay in the other."""
        for other in others:
            if other in self.overlaps:
                raise SharedRows(
                    f"`{self.name}` and `{other}` share rows, through a partition or inheritance, "
                    "and this question involves both. Use only one of them, with a condition "
                    "that picks the rows of the other.",
                    self.origin.place if self.origin else None,
                )

    def column(self, name: str, place: str | None = None) -> str:
        """The column's own name, for one that may differ in case, spaces or underscores."""
        if found := find(name, self.columns):
            return found
        advice = suggest(str(name), self.columns)
        raise InputError(f"`{self.name}` has no column `{name}`. {advice}", place)


@dataclass(frozen=True)
class OfferedTable:
    """A table that a source offers. Nothing is read until it is opened under some name."""

    name: str
    place: str
    open: Callable[[str, Budget], Table]
    files: Sequence[Path] = ()
    #: For a text table, its columns' names, found without reading its rows.
    header: Callable[[], Sequence[str]] | None = None
    origin: Origin | None = None


@dataclass(frozen=True)
class Stored:
    """A copy of some of a table's columns, and `ROW`. Row r has the id `offset + r`."""

    table: Table
    sql: str
    columns: tuple[str, ...]
    size: int
    offset: int
    #: The column that numbers each row's player, where several rows make one (see `segments`).
    player_column: str = ROW

    @property
    def player(self) -> str:
        """SQL for the id of a row's player. Unless rows are grouped, that is the row's own id."""
        return f"({self.offset} + {self.player_column})"


def find(name: str, known: Iterable[str]) -> str | None:
    """The one known name that matches: as it is, else in any case, else with any spacing."""
    for fold in (str, str.casefold, _letters):
        matches = [candidate for candidate in known if fold(candidate) == fold(str(name))]
        if len(matches) == 1:
            return matches[0]
    return None


def _letters(name: str) -> str:
    """A minus in front stays, since the facts of `-flies` are not those of `flies`."""
    return re.sub(r"(?!^-)[\s_.-]", "", name.casefold())


def types_mentioned(message: str, read: Iterable[tuple[Table, Iterable[str]]]) -> str:
    """A sentence on those columns of some tables whose types a message of DuckDB's mentions."""
    mentioned = message.replace("INT64", "BIGINT").replace("INT32", "INTEGER")
    named = [
        f"`{table.name}.{column}` as {kind}"
        for table, columns in read
        for column in columns
        if (kind := table.columns[column]) in mentioned
    ]
    if len(named) > _MOST_NAMED:
        named[_MOST_NAMED:] = [f"and {len(named) - _MOST_NAMED:,} more"]
    return f"\nThe query reads {', '.join(named)}." if named else ""


def require_distinct(names: Sequence[str], place: str) -> None:
    seen = set()
    for name in names:
        if name.lower() in seen:
            raise InputError(f"two columns are called `{name}`. Rename one of them.", place)
        seen.add(name.lower())


def scanned(store: Store, name: str, relation: str, ordered: Iterable[str] | None = None) -> Table:
    """A table that DuckDB reads by itself.

    `ordered` are the columns whose categories have an order; by default, every enum.
    """
    types = store.describe(relation)
    enums = [column for column, kind in types.items() if kind.startswith("ENUM")]
    types |= dict.fromkeys(enums, "VARCHAR")
    items = {c: f"{quote(c)}::VARCHAR AS {quote(c)}" if c in enums else quote(c) for c in types}
    ranked = [c for c in (enums if ordered is None else ordered) if types.get(c) == "VARCHAR"]
    return Table(name, types, ColumnQuery(items, relation), ranked=frozenset(ranked))


def rounds_as_double(digits: str) -> str:
    """SQL for whether a double rounds the whole number with these digits. Empty text gives NULL."""
    return f"printf('%.0f', try_cast({digits} AS DOUBLE)) <> {digits}"


def without_nan(table: Table, columns: Iterable[str], rows: str) -> str:
    """A SELECT of some columns. NaN is NULL whatever the source, as it is in pandas."""
    values = [
        f"nullif({quote(column)}, 'NaN') AS {quote(column)}"
        if table.columns.get(column) in FLOATS
        else quote(column)
        for column in columns
    ]
    return f"SELECT {', '.join(values) or 1} FROM ({rows})"
