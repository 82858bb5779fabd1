"""The user's tables by name, copied into DuckDB with our own row ids as far as they are needed."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from copy import copy
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from asp_explain.arrays import Array
from asp_explain.errors import InputError, notify, suggest
from asp_explain.relational.labels import LabelColumns, label_columns
from asp_explain.relational.source_tables import CatalogTables
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.files import InputFile
from asp_explain.tables import ReadOptions
from asp_explain.tables.options import option
from asp_explain.tables.origin import Origin
from asp_explain.tables.sources import list_sources, require_text_columns
from asp_explain.tables.store import Store, column_list, literal, quote
from asp_explain.tables.table import (
    FLOATS,
    ROW,
    OfferedTable,
    Stored,
    Table,
    find,
    types_mentioned,
    without_nan,
)
from asp_explain.tables.view_check import checked_query
from asp_explain.tables.views import with_tables

__all__ = ["ROW", "Catalog", "Stored", "Table", "literal", "quote"]


class Catalog(Store):
    """`dialect` is that of the queries that users ask. The catalog only records it."""

    def __init__(
        self,
        sources: Any,
        reading: ReadOptions | None = None,
        dialect: str = "duckdb",
        *,
        reopened: bool = False,
    ) -> None:
        self._reading, self.dialect = reading or ReadOptions(), dialect
        listed = list_sources(sources)
        if not listed:
            raise InputError("there is no data. Give a folder, a file, a URL or named frames.")
        super().__init__(file for source in listed for file in source.scanned)
        self._recipes = [source.recipe for source in listed]
        offered = [entry for source in listed for entry in source.entries(self, self._reading)]
        if not reopened:  # Release 0.1.0 ignored unknown columns, and its results must still open.
            require_text_columns(offered, self._reading)
        if self._reading.null is not None and not any(entry.header for entry in offered):
            notify("`null` has no effect, since it holds for CSV files and workbooks only.")
        self._origins = {entry.origin for entry in offered if entry.origin}
        self._entries: dict[str, list[OfferedTable]] = defaultdict(list)
        for entry in offered:
            self._entries[entry.name.casefold()].append(entry)
        self.names = [entries[0].name for entries in self._entries.values()]
        self._tables: dict[str, Table] = {}
        self._views: dict[str, str | None] = {}
        self._stored: dict[str, Stored] = {}
        self._snapshots: dict[str, int | None] = {}  # In which each copy was last read.
        self._inputs: dict[Path, InputFile] = {}
        # The rest is each question's own.
        self._as_tables: set[str] = set()
        self.views_read: set[str] = set()  # Those that this call has written out in a query.
        self._columns_read: dict[str, set[str]] = {}
        self._columns_fixed: dict[str, set[str]] = {}
        self._label_columns: dict[str, LabelColumns] = {}
        self._replaced: dict[str, Stored] = {}

    @classmethod
    def reopen(cls, recipe: Any) -> "Catalog":
        """The catalog whose `source` this is."""
        reading = ReadOptions.of(**recipe["reading"])
        return cls(recipe["tables"], reading, recipe.get("dialect", "duckdb"), reopened=True)

    @property
    def source(self) -> dict[str, Any] | None:
        """How to open the same tables again, without passwords; None if any is a frame."""
        if None in self._recipes:
            return None
        reading = {key: value for key, value in asdict(self._reading).items() if value is not None}
        return {"tables": self._recipes, "reading": reading, "dialect": self.dialect}

    @contextmanager
    def for_question(self) -> Iterator[Self]:
        """The same tables and copies for one question, which sees each database in one state."""
        own = copy(self)
        own._as_tables, own.views_read = set(), set()
        own._columns_read, own._columns_fixed, own._label_columns = {}, {}, {}
        with ExitStack() as transactions:
            for origin in self._origins:
                transactions.enter_context(origin.held())
            yield own

    def replacing(self, tables: Mapping[str, str], player_column: str, players: int) -> Self:
        """A catalog in which some tables have other rows: those of a relation, by the table's name.

        Each relation has `ROW`, and numbers its rows' players from 0 in `player_column`.
        """
        own = self.unreplaced()
        for name, relation in tables.items():
            original, types = self.table(name), self.describe(relation)
            columns = tuple(column for column in original.columns if column in types)
            retyped = {column: types.get(column, kind) for column, kind in original.columns.items()}
            table = replace(original, columns=retyped, origin=None)
            [(rows,)] = self.run(f"SELECT count(*) FROM {relation}", Budget()).fetchall()
            size = max(rows, players)
            own._replaced[name] = Stored(table, relation, columns, size, 0, player_column)
        return own

    def unreplaced(self) -> Self:
        """With each table as its source has it."""
        own = copy(self)
        own._replaced = {}
        return own

    def player_column(self, name: str) -> str:
        """The column by which a table's players are named: `ROW`, unless the table is replaced."""
        return self._replaced[name].player_column if name in self._replaced else ROW

    def columns_read(self, name: str) -> list[str]:
        """The columns of a table that this question has asked for so far."""
        return [one for one in self.table(name).columns if one in self._columns_read.get(name, ())]

    def _suspect_columns(self, message: str) -> str:
        read = ((self.table(name), self.columns_read(name)) for name in self._columns_read)
        return types_mentioned(message, read)

    @property
    def files(self) -> set[Path]:
        """Every file that holds a table, read or not. No output may replace one."""
        return {file for found in self._entries.values() for one in found for file in one.files}

    def is_of_facts(self, name: str) -> bool:
        """Whether a `.lp` file has facts whose predicate is spelt just so."""
        entries = (one for one in self._entries.get(name.casefold(), ()) if one.name == name)
        return any(file.suffix.lower() == ".lp" for one in entries for file in one.files)

    @property
    def inputs(self) -> list[InputFile]:
        """The files that were read so far."""
        return list(self._inputs.values())

    def name_in(self, schema: str, name: str) -> str:
        """What `schema.name` is called here: the schema is kept only where the name is shared."""
        shared = [one for one in self.names if "." in one]
        return (find(f"{schema}.{name}", shared) if schema else None) or name

    def table(self, name: str, place: str | None = None, budget: Budget | None = None) -> Table:
        """A table or view. A text file is read here, since all its cells decide the types."""
        own = find(name, self.names)
        if own is None:
            raise InputError(
                f"no table is called `{name}`. {suggest(str(name), self.names)}", place
            )
        if own in self._replaced:
            return self._replaced[own].table
        entry, *others = self._entries[own.casefold()]
        if others:
            raise InputError(
                f"both {entry.place} and {others[0].place} have a table `{own}`. "
                "Leave one out, or name them apart.",
                place,
            )
        with self.lock:
            if own not in self._tables:
                self._inputs |= {f: InputFile.at(f) for f in entry.files if f not in self._inputs}
                table = entry.open(own, budget or Budget())
                if ROW in map(str.lower, table.columns):
                    raise InputError(
                        f"the column name `{ROW}` is reserved. Rename it.", entry.place
                    )
                self._tables[own] = table
            return self._tables[own]

    def note_dialect(self, names: Iterable[str]) -> None:
        """Say so if a query on these tables is not read as their own database would read it."""
        origins = (self.table(name).origin for name in names)
        for origin in dict.fromkeys(filter(None, origins)):
            if self.dialect == "duckdb":
                notify(
                    f"{origin.place}: the query is read as DuckDB's SQL, in which `/`, LIKE, casts "
                    f"and the order of NULLs may differ from {origin.product}'s. For "
                    f"that dialect, give {option('dialect', origin.dialect)}."
                )

    def note_words(self, constants: Mapping[str, str | int]) -> None:
        """Say so if clingo would put a constant into the facts that this question has read."""
        for table in map(self.table, self._columns_read):
            for name, term in constants.items():
                if table.words.get(name, str(term)) != str(term):
                    notify(
                        f"the constant `{name}` does not reach the facts of `{table.name}`, where "
                        f"it stays `{table.words[name]}`. Put `#const {name}={term}.` in their "
                        "file, or rename the constant."
                    )

    def view(self, name: str, budget: Budget | None = None) -> str | None:
        """A view's query in DuckDB's dialect; None for a table.

        A view counts as a table if that query does not give the rows that its own database does.
        """
        table = self.table(name, budget=budget)
        if table.name in self._as_tables:
            return None
        with self.lock:
            if table.view and table.name not in self._views:
                budget = budget or Budget()
                rows_of = partial(self._rows_under, table, budget)
                dialect = table.origin.dialect if table.origin else "duckdb"
                translate = partial(table.view, CatalogTables(self, dialect, budget))
                with _held(table.origin):
                    query = checked_query(self, table, translate, rows_of, budget)
                self._views[table.name] = query
            if (definition := self._views.get(table.name)) is not None:
                self.views_read.add(table.name)
            return definition

    def rows_for_translation(self, name: str, columns: Iterable[str], budget: Budget) -> str:
        """A table's copy, read without notes: a translation only looks at the values."""
        return self._load(self.table(name, budget=budget), set(columns), budget).sql

    def written_out(self, name: str, budget: Budget) -> dict[str, str] | None:
        """The types of the columns of a view's query; None for what is taken as a table."""
        if (query := self.view(name, budget)) is None:
            return None
        rows_of = partial(self._rows_under, self.table(name), budget)
        return self.describe(f"({with_tables(query, rows_of)})")

    def take_as_table(self, name: str) -> None:
        """For this question, a view's own rows stand in for the rows behind it."""
        self._as_tables.add(name)

    def _rows_under(self, view: Table, budget: Budget, name: str, words: set[str] | None) -> str:
        """A SELECT of a table that a view reads, with the columns that are among the words."""
        table = self.table(name, budget=budget)
        own_entry, entry = (self._entries[one.name.casefold()][0] for one in (view, table))
        if table is view or entry.place != own_entry.place:
            raise InputError(f"`{name}` names another table here")
        if query := self.view(table.name, budget):
            return with_tables(query, partial(self._rows_under, table, budget))
        columns = [column for column in table.columns if words is None or column.lower() in words]
        stored = self._load(table, set(columns), budget)
        return f"SELECT {column_list(columns) or 1} FROM {stored.sql}"

    def load(self, name: str, budget: Budget, columns: Iterable[str] | None = None) -> Stored:
        """The table's copy, with at least these columns (None: all) in the table's order."""
        table = self.table(name, budget=budget)
        if table.name in self._replaced:
            return self._replaced[table.name]
        wanted = set(table.columns if columns is None else map(table.column, columns))
        table.use(column for column in table.columns if column in wanted)
        with self.lock, _held(table.origin):
            table.require_apart(self._columns_read)
            self._load(table, wanted, budget)
            self._columns_read.setdefault(table.name, set()).update(wanted)
            if table.origin:
                self._require_one_snapshot(table.origin, budget)
            return self._stored[table.name]

    def hashes(self, name: str, column: str, as_text: bool, budget: Budget) -> Array:
        """A hash of each row's value in a column, which is read from the source and not kept."""
        table, value = self.table(name), quote(column) + ("::VARCHAR" if as_text else "")
        if column in table.doubts:
            raise InputError(table.doubts[column])
        with self.scratch() as scratch:
            rows = without_nan(table, [column], table.read([column], scratch(), budget))
            hashed = self.run(f"SELECT hash({value}) AS value FROM ({rows})", budget)
            return np.asarray(hashed.fetchnumpy()["value"])

    def as_given(self, name: str, scratch: Callable[[], str]) -> str:
        """A relation with `ROW` and every column as the source has it: its spelling, its NaN."""
        table, budget = self.table(name), Budget()
        if table.written:
            return f"({_numbered(table.written)})"
        stored = self.load(name, budget)
        if table.view or not FLOATS.intersection(table.columns.values()):
            return stored.sql
        given, rows = scratch(), table.read(stored.columns, scratch(), budget)
        self.run(f"CREATE TABLE {given} AS {_numbered(rows)}", budget)
        self._require_unchanged(stored, given, budget)
        return given

    def _load(self, table: Table, wanted: set[str], budget: Budget) -> Stored:
        if table.view:  # It is read once and whole, since another reading may have another order.
            wanted = set(table.columns)
        with self.lock:
            old = self._stored.get(table.name)
            if old is None or not wanted.issubset(old.columns):
                self._copy(table, wanted.union(old.columns if old else ()), budget)
            return self._stored[table.name]

    def _require_one_snapshot(self, origin: Origin, budget: Budget) -> None:
        """Copies that earlier questions made may join this one's only if they are still current."""
        copies = [self._stored[name] for name in self._columns_read]
        copies = [stored for stored in copies if stored.table.origin is origin]
        if len({self._snapshots[stored.table.name] for stored in copies}) > 1:
            for stored in copies:
                if self._snapshots[stored.table.name] != origin.snapshot:
                    self._copy(stored.table, set(stored.columns), budget)

    def _copy(self, table: Table, wanted: set[str], budget: Budget) -> None:
        """Read columns from the source. They replace the old copy, whose rows must be the same."""
        old, doing = self._stored.get(table.name), f"reading `{table.name}`"
        columns = tuple(column for column in table.columns if column in wanted)
        with self.scratch() as scratch, _held(table.origin):
            new = scratch()
            rows = _numbered(table.read(columns, scratch(), budget))
            select = without_nan(table, [*columns, ROW], rows)
            self.run(f"CREATE TABLE {new} AS {select}", budget, doing=doing)
            if old:
                self._require_unchanged(old, new, budget)
            [(size,)] = self.run(f"SELECT count(*) FROM {new}", budget, doing=doing).fetchall()
            sql = old.sql if old else quote(self.fresh_name())
            self.connection.execute(
                f"DROP TABLE IF EXISTS {sql}; ALTER TABLE {new} RENAME TO {sql}"
            )
            self._snapshots[table.name] = table.origin.snapshot if table.origin else None
        offset = old.offset if old else sum(stored.size for stored in self._stored.values())
        self._stored[table.name] = Stored(table, sql, columns, size, offset)

    def _require_unchanged(self, old: Stored, new: str, budget: Budget) -> None:
        columns = (ROW, *old.columns)

        def digest(relation: str) -> object:
            rows = without_nan(old.table, columns, f"FROM {relation}")
            select = f"SELECT sum(hash({column_list(columns)})) FROM ({rows})"
            return self.run(select, budget).fetchall()

        if digest(new) != digest(old.sql):
            raise InputError(f"`{old.table.name}` has changed since it was read. Open it again.")

    def locate(self, ids: ArrayLike) -> tuple[Array, Array]:
        """The table's name and the position in it, for each row id."""
        stored = list(self._stored.values())
        offsets = np.array([one.offset for one in stored], dtype=np.int64)
        ids = np.asarray(ids, dtype=np.int64)
        which = np.searchsorted(offsets, ids, side="right") - 1
        names = np.array([one.table.name for one in stored], dtype=object)
        return names[which], ids - offsets[which]

    def note_fixed(self, name: str, columns: Iterable[str]) -> None:
        """The question requires one value in these columns, so a label gains nothing by them."""
        self._columns_fixed[name] = set(columns)

    def labels(self, ids: ArrayLike) -> list[str]:
        """A few rows by their own values, such as `airports  faa=ORD`."""
        names, positions = self.locate(ids)
        labels = np.empty(len(names), dtype=object)
        for name in set(names):
            shown, rows = self._labelled_by(self._stored[name].table), positions[names == name]
            texts = shown.labels(self, self._stored[name], rows.tolist())
            labels[names == name] = [f"{name}  {text}" for text in texts]
        return list(labels)

    def _labelled_by(self, table: Table) -> LabelColumns:
        """Chosen once for each question, so that a row has one label throughout."""
        with self.lock:
            if table.name not in self._label_columns:
                self._label_columns[table.name] = label_columns(
                    self,
                    lambda columns: self._load(table, set(columns), Budget()),
                    self._columns_read.get(table.name, set()),
                    self._columns_fixed.get(table.name, set()),
                )
            return self._label_columns[table.name]


def _held(origin: Origin | None) -> AbstractContextManager[None]:
    return origin.held() if origin else nullcontext()


def _numbered(rows: str) -> str:
    return f"SELECT *, row_number() OVER () - 1 AS {ROW} FROM ({rows})"
