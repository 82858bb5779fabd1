"""The user's tables by name, copied into DuckDB with our own row ids as far as they are needed."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from asp_explain.arrays import Array
from asp_explain.errors import Error, InputError, suggest
from asp_explain.relational.labels import SAMPLE_COLUMNS, SAMPLE_ROWS, LabelColumns, choose_naming
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.files import InputFile
from asp_explain.tables import ReadOptions
from asp_explain.tables.sources import list_sources
from asp_explain.tables.store import Store, literal, quote
from asp_explain.tables.table import ROW, OfferedTable, Table, find

__all__ = ["ROW", "Catalog", "Stored", "Table", "literal", "quote"]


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


class Catalog(Store):
    def __init__(self, sources: Any, reading: ReadOptions | None = None) -> None:
        self._reading = reading or ReadOptions()
        self._sources = list_sources(sources)
        if not self._sources:
            raise InputError("there is no data. Give a folder, a file, a URL or named frames.")
        super().__init__(file for source in self._sources for file in source.scanned)
        self._entries: dict[str, list[OfferedTable]] = defaultdict(list)
        for source in self._sources:
            for entry in source.entries(self, self._reading):
                self._entries[entry.name.casefold()].append(entry)
        self.names = [entries[0].name for entries in self._entries.values()]
        self._tables: dict[str, Table] = {}
        self._stored: dict[str, Stored] = {}
        self._namings: dict[str, LabelColumns] = {}
        self._inputs: dict[Path, InputFile] = {}

    @classmethod
    def reopen(cls, recipe: Any) -> "Catalog":
        """The catalog whose `source` this is."""
        return cls(recipe["tables"], ReadOptions.of(**recipe["reading"]))

    @property
    def source(self) -> dict[str, Any] | None:
        """How to open the same tables again, without passwords; None if any is a frame."""
        recipes = [source.recipe for source in self._sources]
        reading = {key: value for key, value in asdict(self._reading).items() if value is not None}
        return None if None in recipes else {"tables": recipes, "reading": reading}

    @property
    def files(self) -> set[Path]:
        """Every file that holds a table, read or not. No output may replace one."""
        return {file for found in self._entries.values() for one in found for file in one.files}

    @property
    def inputs(self) -> list[InputFile]:
        """The files that were read so far."""
        return list(self._inputs.values())

    def table(self, name: str, place: str | None = None, budget: Budget | None = None) -> Table:
        """A table or view. A text file is read here, since all its cells decide the types."""
        own = find(name, self.names)
        if own is None:
            raise InputError(
                f"no table is called `{name}`. {suggest(str(name), self.names)}", place
            )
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

    def view(self, name: str) -> str | None:
        """The query of a view, in DuckDB's dialect; None for a table."""
        view = self.table(name).view
        return view() if view else None

    def load(self, name: str, budget: Budget, columns: Iterable[str] | None = None) -> Stored:
        """The table's copy, with at least these columns (None: all) in the table's order."""
        table = self.table(name, budget=budget)
        wanted = list(table.columns if columns is None else map(table.column, columns))
        table.use(name for name in table.columns if name in wanted)
        return self._load(table, set(wanted), budget)

    def _load(self, table: Table, wanted: set[str], budget: Budget) -> Stored:
        with self.lock:
            old = self._stored.get(table.name)
            if old is None or not wanted.issubset(old.columns):
                wanted.update(old.columns if old else ())
                ordered = tuple(column for column in table.columns if column in wanted)
                self._stored[table.name] = self._copy(table, ordered, old, budget)
            return self._stored[table.name]

    def _copy(
        self, table: Table, columns: tuple[str, ...], old: Stored | None, budget: Budget
    ) -> Stored:
        doing = f"reading `{table.name}`"
        with self.scratch() as scratch:
            copy, rows = scratch(), table.read(columns, scratch(), budget)
            values = ", ".join([*map(quote, columns), f"row_number() OVER () - 1 AS {ROW}"])
            self.run(f"CREATE TABLE {copy} AS SELECT {values} FROM ({rows})", budget, doing=doing)
            if old and self._digest(copy, old, budget) != self._digest(old.sql, old, budget):
                raise InputError(f"`{table.name}` has changed since it was read. Open it again.")
            [(size,)] = self.run(f"SELECT count(*) FROM {copy}", budget, doing=doing).fetchall()
            sql = old.sql if old else quote(self.fresh_name())
            self.connection.execute(
                f"DROP TABLE IF EXISTS {sql}; ALTER TABLE {copy} RENAME TO {sql}"
            )
        offset = old.offset if old else sum(stored.size for stored in self._stored.values())
        return Stored(table, sql, columns, size, offset)

    def _digest(self, sql: str, old: Stored, budget: Budget) -> object:
        values = ", ".join(map(quote, (ROW, *old.columns)))
        return self.run(f"SELECT sum(hash({values})) FROM {sql}", budget).fetchall()

    def locate(self, ids: ArrayLike) -> tuple[Array, Array]:
        """The table's name and the position in it, for each row id."""
        stored = list(self._stored.values())
        offsets = np.array([one.offset for one in stored], dtype=np.int64)
        ids = np.asarray(ids, dtype=np.int64)
        which = np.searchsorted(offsets, ids, side="right") - 1
        names = np.array([one.table.name for one in stored], dtype=object)
        return names[which], ids - offsets[which]

    def labels(self, ids: ArrayLike) -> list[str]:
        """A few rows by their own values, such as `airports  faa=ORD`."""
        names, positions = self.locate(ids)
        labels = np.empty(len(names), dtype=object)
        for name in set(names):
            naming, chosen = self._naming(self._stored[name]), names == name
            rows = positions[chosen].tolist()
            values = ", ".join(map(quote, (ROW, *naming.columns)))
            where = f"{ROW} IN ({', '.join(map(str, rows))})"
            found = self._fetch(f"SELECT {values} FROM {self._stored[name].sql} WHERE {where}")
            by_row = {row: naming.label(row, cells) for row, *cells in found}
            labels[chosen] = [f"{name}  {by_row[row]}" for row in rows]
        return list(labels)

    def _naming(self, stored: Stored) -> LabelColumns:
        """Chosen once, so that a row has one label throughout."""
        table, used = stored.table, stored.columns
        with self.lock:
            if table.name not in self._namings:
                try:
                    naming = self._choose(self._candidates(stored), stored)
                    self._load(table, set(naming.columns), Budget())
                except Error:  # The source has changed or gone, but our copy is here.
                    naming = self._choose((used, stored.sql), stored)
                self._namings[table.name] = naming
            return self._namings[table.name]

    def _candidates(self, stored: Stored) -> tuple[Sequence[str], str]:
        table = stored.table
        if table.key is not None:
            stored = self._load(table, set(table.key), Budget())
            return stored.columns, stored.sql
        first = list(table.columns)[:SAMPLE_COLUMNS]
        columns = [name for name in first if name not in table.doubts]
        return columns, f"({table.read(columns, '', Budget())})"

    def _choose(self, candidates: tuple[Sequence[str], str], stored: Stored) -> LabelColumns:
        columns, relation = candidates
        values = ", ".join(map(quote, columns)) or "1"
        rows = self._fetch(f"SELECT {values} FROM {relation} LIMIT {SAMPLE_ROWS}")
        sample = dict(zip(columns, zip(*rows, strict=True), strict=False))
        return choose_naming(sample, stored.columns, stored.size)

    def _fetch(self, sql: str) -> list[tuple[Any, ...]]:
        return self.run(sql, Budget()).fetchall()
