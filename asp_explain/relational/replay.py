"""Run a query as it was written on sub-instances, with no lineage."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from math import isfinite
from typing import Any, Self

import duckdb
import numpy as np

from asp_explain.arrays import Bools, Ints, Numbers, Rows
from asp_explain.errors import InputError, notify
from asp_explain.relational.answers import SHARED_KEY, AnswerShape, AnswerTable, returned_rows
from asp_explain.relational.catalog import ROW, Catalog, Stored, quote
from asp_explain.relational.constraints.players import Name
from asp_explain.relational.constraints.replay import Removal
from asp_explain.relational.exogenous import Exogenous
from asp_explain.relational.queries import Query
from asp_explain.relational.selection import Key
from asp_explain.relational.written.select import RowsOf, all_rows
from asp_explain.runtime.budget import Budget
from asp_explain.tables.table import FLOATS

ENUMERATED_PLAYERS = 12  # Up to so many, replay runs the query on every subset.
SAMPLED_PLAYERS = 500  # Up to so many, it samples.
WORLDS_AT_ONCE = 32  # In one UNION ALL, which halves the time that each of them takes.
_AUDITED_ROWS = 30_000_000  # That one check of a saved result may read, in all its runs.
_FEW_SEGMENTS = 6
_FEW_ROWS = 1_000_000  # That the runs on all choices of so few segments may read together.
_LONGEST_IN = 16
_LONGEST_MASK = 2_000
_STATIC_ERRORS = duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException


def audit_runs(query: Query) -> int:
    """How often one check of a saved result may run the query. Larger tables get fewer runs."""
    return int(np.clip(_AUDITED_ROWS // (query.row_count + 1), 10, 600))


def can_try_all(query: Query, segments: int) -> bool:
    """Whether it costs little to run the query on every choice of so many segments."""
    return segments <= _FEW_SEGMENTS and query.row_count << segments <= _FEW_ROWS


def only_rows(present: Rows, exogenous: Exogenous) -> RowsOf:
    """The sub-instance of these players, by their ids, and of the exogenous rows."""

    def rows_of(stored: Stored) -> str:
        own = present[(present >= stored.offset) & (present < stored.offset + stored.size)]
        tests = [exogenous.condition(stored.table), _is_among(stored, own - stored.offset)]
        return f"(FROM {stored.sql} WHERE {' OR '.join(filter(None, tests))})"

    return rows_of


def _is_among(stored: Stored, players: Ints) -> str:
    """IN lets DuckDB skip most of a large table, but a long list is slow to plan."""
    if not len(players):
        return "false"
    if len(players) <= _LONGEST_IN or players.max() >= _LONGEST_MASK:
        return f"{stored.player_column} IN ({', '.join(map(str, players.tolist()))})"
    mask = np.full(players.max() + 1, b"0")
    mask[players] = b"1"
    is_marked = f"'{mask.tobytes().decode()}'[{stored.player_column} + 1] = '1'"
    return f"({stored.player_column} BETWEEN 0 AND {players.max()} AND {is_marked})"


def all_but(removal: Removal, exogenous: Exogenous) -> RowsOf:
    """The sub-instance that is left after some rows are deleted, or cells set to NULL."""
    return lambda stored: removal.of(stored, exogenous.is_exogenous(stored.table))


def reads_floats(query: Query) -> bool:
    """Whether it may aggregate stored floats."""
    return query.has_aggregates and any(map(_float_columns, query.tables.values()))


def _float_columns(stored: Stored) -> list[str]:
    return [name for name in stored.columns if stored.table.columns[name] in FLOATS]


def as_decimals(rows_of: RowsOf) -> RowsOf:
    """The sub-instance with floats as the decimals that they print as, as a lineage reads them."""

    def decimal_rows(stored: Stored) -> str:
        names = map(quote, _float_columns(stored))
        casts = ", ".join(f"{name}::VARCHAR::DECIMAL(28, 10) AS {name}" for name in names)
        return f"(SELECT * REPLACE ({casts}) FROM {rows_of(stored)})" if casts else rows_of(stored)

    return decimal_rows


@dataclass(frozen=True)
class Replay:
    """Everything that a query returns on a sub-instance, as each row's key and value."""

    catalog: Catalog
    query: Query
    shape: AnswerShape
    exogenous: Exogenous
    reads_decimals: bool = field(default=False, kw_only=True)

    def in_decimals(self) -> Self | None:
        """With floats read as a lineage reads them; None if the query aggregates none."""
        return replace(self, reads_decimals=True) if reads_floats(self.query) else None

    def __call__(self, deleted: Collection[Name]) -> list[tuple[Key, Any]]:
        """Without these rows or cells."""
        with self.catalog.scratch() as scratch:
            removal = Removal(deleted, self.catalog, scratch)
            return self._returned(all_but(removal, self.exogenous), Budget())

    def rows(self, present: Rows, budget: Budget) -> list[tuple[Key, Any]]:
        """With just these players."""
        return self._returned(only_rows(present, self.exogenous), budget)

    def keys_table(
        self, worlds: Sequence[RowsOf], scratch: Callable[[], str], budget: Budget
    ) -> str:
        """A table with the key of every row that one of these sub-instances returns."""
        columns, table = ", ".join(key.column for key in self.shape.keys) or "1", scratch()

        def keys(rows_of: RowsOf) -> str:
            returned = returned_rows(self.query, scratch, budget, rows_of, whole=True)
            return f"SELECT DISTINCT {columns} FROM {returned}"

        self.catalog.run(f"CREATE TABLE {table} AS {keys(all_rows)} LIMIT 0", budget)
        for start in range(0, len(worlds), WORLDS_AT_ONCE):
            batch = " UNION ".join(map(keys, worlds[start : start + WORLDS_AT_ONCE]))
            self.catalog.run(f"INSERT INTO {table} {batch}", budget, doing="replaying the query")
        return table

    def _returned(self, rows_of: RowsOf, budget: Budget) -> list[tuple[Key, Any]]:
        aggregate = self.shape.aggregate if self.shape.numeric else None
        items = [*(key.column for key in self.shape.keys), aggregate.column if aggregate else "1"]
        with self.catalog.scratch() as scratch:
            returned = returned_rows(self.query, scratch, budget, rows_of, whole=True)
            if self.reads_decimals:
                types = self.catalog.describe(returned)
                items = [f"{one}::DOUBLE" if types.get(one) in FLOATS else one for one in items]
                returned = returned_rows(self.query, scratch, budget, as_decimals(rows_of), True)
            rows = self.catalog.run(f"SELECT {', '.join(items)} FROM {returned}", budget).fetchall()
        return [(row[:-1], row[-1]) for row in rows]


@dataclass(frozen=True)
class Outcomes:
    """A line for each sub-instance, and a column for each answer."""

    holds: Bools  # Whether the answer is returned.
    values: Numbers  # Its Q: whole numbers, fractions and floats as DuckDB gave them.
    failed: Bools  # By sub-instance: whether the query ended in an error, and so returned nothing.

    @classmethod
    def empty(cls, worlds: int, answers: int) -> Self:
        shape = worlds, answers
        return cls(np.zeros(shape, bool), np.zeros(shape, object), np.zeros(worlds, bool))


@dataclass(frozen=True)
class ReplayedGame:
    """The game of each listed answer, played by DuckDB.

    A player is a row, or all the rows that share a value of `Stored.player_column`. DuckDB also
    matches the keys, as only it knows their collations and their nanoseconds.
    """

    table: AnswerTable
    exogenous: Exogenous
    reads_decimals: bool = field(default=False, kw_only=True)

    def in_decimals(self) -> Self | None:
        """The game with floats read as a lineage reads them; None if it aggregates none."""
        return replace(self, reads_decimals=True) if reads_floats(self.table.query) else None

    @property
    def scanned_rows(self) -> int:
        """How many rows each run reads, however few players are present."""
        return sum(
            stored.size
            for stored in self.table.query.tables.values()
            if self.exogenous.condition(stored.table) or stored.player_column != ROW
        )

    def sub_instance(self, present: Rows) -> RowsOf:
        return only_rows(present, self.exogenous)

    def players(self, budget: Budget) -> Rows:
        """The ids of all players in the tables that the query reads, sorted."""
        return self.exogenous.players(self.table.catalog, self.table.query.tables.values(), budget)

    def play(self, worlds: Sequence[Rows], budget: Budget) -> Outcomes:
        """Each world lists the players that are present."""
        return self.play_on(list(map(self.sub_instance, worlds)), budget)

    def play_on(self, worlds: Sequence[RowsOf], budget: Budget) -> Outcomes:
        outcomes = Outcomes.empty(len(worlds), len(self.table.listed.keys))
        if self.reads_decimals:
            worlds = list(map(as_decimals, worlds))
        numbers = range(len(worlds))
        batches = [numbers[start : start + WORLDS_AT_ONCE] for start in numbers[::WORLDS_AT_ONCE]]
        while batches:
            batch = batches.pop()
            try:
                rows = self._run({number: worlds[number] for number in batch}, budget)
            except InputError as error:
                if isinstance(error.__cause__, _STATIC_ERRORS):
                    raise
                # Some value is at fault, such as a divisor of 0. Find the worlds that have one.
                if len(batch) > 1:
                    batches += [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
                else:
                    outcomes.failed[batch[0]] = True
                continue
            self._record(rows, outcomes)
        return outcomes

    def _run(self, worlds: dict[int, RowsOf], budget: Budget) -> list[tuple[Any, ...]]:
        """The world, the answer's number and the value of each returned row that is an answer."""
        catalog, query, shape = self.table.catalog, self.table.query, self.table.shape
        columns = [output.column for output in shape.shown]
        with catalog.scratch() as scratch:
            selects = [
                f"SELECT {', '.join([f'{number} AS world', *columns])} "
                f"FROM {returned_rows(query, scratch, budget, rows_of, whole=True)}"
                for number, rows_of in worlds.items()
            ]
            same = " AND ".join(_same(key.column) for key in shape.keys) or "true"
            replayed = " UNION ALL ".join(selects)
            return catalog.run(
                f"SELECT world, answer, {_value(shape)} FROM ({replayed}) replayed"
                f" JOIN {self.table.relation} listed ON {same}",
                budget,
                doing="replaying the query",
            ).fetchall()

    def _record(self, rows: list[tuple[Any, ...]], outcomes: Outcomes) -> None:
        """Rows with the same key add up, unless Q only says whether something holds."""
        adds = self.table.shape.aggregate is not None and self.table.shape.numeric
        for world, answer, value in rows:
            if adds and outcomes.holds[world, answer]:
                notify(SHARED_KEY)
            outcomes.holds[world, answer] = True
            if adds:
                outcomes.values[world, answer] += as_number(value)
            elif value:
                outcomes.values[world, answer] = 1


def as_number(value: Any) -> int | float | Fraction:
    """The Q of an aggregate's value. NULL, and what is not finite, count as 0."""
    if isinstance(value, float):
        return value if isfinite(value) else 0
    return value if isinstance(value, int) else Fraction(value or 0)


def _same(column: str) -> str:
    return f"replayed.{column} IS NOT DISTINCT FROM listed.{column}"


def _value(shape: AnswerShape) -> str:
    if shape.aggregate is None:
        return "true"
    column = shape.aggregate.column
    return f"replayed.{column}" if shape.numeric else _same(column)
