"""Relations whose rows are conditional: each is there when all of its gates hold."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from asp_explain.arrays import Array, Ints, Nodes
from asp_explain.errors import LimitError
from asp_explain.formulas.formula import FALSE, TRUE, FormulaBuilder, Groups
from asp_explain.relational.catalog import Catalog, Stored
from asp_explain.relational.exogenous import Exogenous
from asp_explain.relational.provenance.infinities import PACKED_NULL, Extended
from asp_explain.relational.provenance.scalars import Scalars
from asp_explain.runtime.budget import Budget

ROW_LIMIT = 100_000_000


@dataclass(frozen=True)
class Frame:
    """`SELECT columns, gates FROM sources WHERE conditions`, kept flat so DuckDB can order joins.

    A gate is a node of the formula, or −1 − r for "row r is present". A `symbolic` column has a
    value that depends on the rows present, and holds its nodes; the mapping gives its SQL type.
    """

    sources: tuple[str, ...]
    columns: tuple[str, ...]
    gates: tuple[str, ...] = ()
    conditions: tuple[str, ...] = ()
    symbolic: Mapping[str, str] = field(default_factory=dict)

    def select(self, items: Iterable[str] | None = None) -> str:
        listed = ", ".join(self.columns + self.gates if items is None else items) or "1"
        where = " AND ".join(f"({condition})" for condition in self.conditions) or "true"
        return f"SELECT {listed} FROM {', '.join(self.sources)} WHERE {where}"

    def where(self, *conditions: str) -> "Frame":
        return replace(self, conditions=self.conditions + conditions)

    def times(self, other: "Frame") -> "Frame":
        return Frame(
            self.sources + other.sources,
            self.columns + other.columns,
            self.gates + other.gates,
            self.conditions + other.conditions,
            {**self.symbolic, **other.symbolic},
        )

    def keeping(self, columns: Iterable[str]) -> "Frame":
        kept = tuple(dict.fromkeys(columns))
        symbolic = {name: kind for name, kind in self.symbolic.items() if name in kept}
        return replace(self, columns=kept, symbolic=symbolic)

    def renaming(self, names: Mapping[str, str]) -> "Frame":
        """With new names for some columns, and the old ones out of reach."""
        items = [f"{old} AS {names.get(old, old)}" for old in self.columns]
        columns = tuple(names.get(old, old) for old in self.columns)
        symbolic = {names.get(old, old): kind for old, kind in self.symbolic.items()}
        return Frame(
            (f"({self.select([*items, *self.gates])})",), columns, self.gates, (), symbolic
        )

    def computing(self, values: Mapping[str, str]) -> "Frame":
        """With more columns, or other values for some. Columns that were not kept are hidden."""
        kept = [name for name in self.columns if name not in values]
        items = [*kept, *self.gates, *(f"{sql} AS {name}" for name, sql in values.items())]
        return Frame((f"({self.select(items)})",), (*kept, *values), self.gates, (), self.symbolic)


@dataclass(frozen=True)
class Listing:
    """A frame's rows, stored and numbered from 0 in the column `number`, and each one's gate."""

    table: str
    number: str
    frame: Frame
    gates: Nodes

    def __len__(self) -> int:
        return len(self.gates)

    @property
    def bare(self) -> Frame:
        """The rows without their gates."""
        return replace(self.frame, gates=())


def packed_sql(name: str) -> str:
    """A symbolic column, with the packed NULL where an outer join has padded it."""
    return f"coalesce({name}, {PACKED_NULL})"


class Workspace:
    """The scratch tables and the formula of one query."""

    def __init__(
        self, catalog: Catalog, scratch: Callable[[], str], exogenous: Exogenous, budget: Budget
    ) -> None:
        self.catalog, self.scratch, self.budget = catalog, scratch, budget
        self.builder = FormulaBuilder()
        self.algebra = Extended(self.builder)
        self.scalars = Scalars()
        #: If only some answers are asked for, their keys, named as in a traced frame.
        self.answers: Frame | None = None
        #: A column of which only the value that the query returns is asked for.
        self.explained: str | None = None
        self._exogenous = exogenous
        # The sorted rows met so far and their leaves, with a sentinel at the end.
        self._rows, self._leaves = np.array([np.iinfo(np.int64).max]), np.array([FALSE])

    def name(self) -> str:
        return self.catalog.fresh_name()

    def gate_of(self, stored: Stored) -> str:
        """The gate of a table's row, in SQL."""
        leaf = f"-1 - {stored.player}"
        fixed = self._exogenous.condition(stored.table)
        return leaf if fixed is None else f"CASE WHEN {fixed} THEN {TRUE} ELSE {leaf} END"

    def store(self, select: str) -> str:
        table = self.scratch()
        self.catalog.run(f"CREATE TABLE {table} AS {select}", self.budget)
        return table

    def fetch(self, select: str) -> list[Array]:
        return list(self.catalog.run(select, self.budget).fetchnumpy().values())

    def types(self, frame: Frame, values: Sequence[str]) -> list[str]:
        """What DuckDB makes of expressions over a frame."""
        typed = frame.computing({name: f"NULL::{kind}" for name, kind in frame.symbolic.items()})
        select = typed.select(f"{sql} AS v{k}" for k, sql in enumerate(values))
        return list(self.catalog.describe(f"({select})").values())

    def listing(self, frame: Frame) -> Listing:
        """Sorted by their gates, the rows come in the same order on every run."""
        order = f" ORDER BY {', '.join(frame.gates)}" if frame.gates else ""
        table = self.store(f"SELECT * FROM ({frame.select()} LIMIT {ROW_LIMIT + 1}){order}")
        columns = self.fetch(f"SELECT {', '.join(frame.gates) or TRUE} FROM {table}")
        if len(columns[0]) > ROW_LIMIT:
            raise LimitError(
                f"the query has more derivations than the limit of {ROW_LIMIT:,}. Narrow it."
            )
        number, gates = self.name(), self.builder.all_of(*map(self.nodes, columns))
        stored = Frame((table,), frame.columns, symbolic=frame.symbolic)
        listing = Listing(table, number, stored.computing({number: "rowid"}), gates)
        return replace(listing, frame=self.gated(listing, gates))

    def gated(self, listing: Listing, gates: Nodes, **columns: Array) -> Frame:
        """The listed rows under new gates, with more columns. Those that never hold are gone."""
        gate, arrays, rows = self.name(), self.scratch(), listing.bare
        self.catalog.register(arrays, {gate: gates, **columns})
        old = [name for name in rows.columns if name not in (*columns, listing.number)]
        items = ", ".join([*old, f"rowid AS {listing.number}"])
        numbered = f"SELECT {items} FROM {listing.table}"
        source = f"(FROM ({numbered}) POSITIONAL JOIN {arrays} WHERE {gate} != {FALSE})"
        return Frame((source,), (*old, listing.number, *columns), (gate,), (), rows.symbolic)

    def repeated(self, listing: Listing, lines: Ints, gates: Nodes, **columns: Array) -> Frame:
        """As `gated`, with a row for each entry of `lines`."""
        line = self.name()
        added = self.arrays(gates, **{line: lines}, **columns).keeping(columns)
        return listing.bare.times(added).where(f"{line} = {listing.number}")

    def arrays(self, gates: Nodes | None, **columns: Array) -> Frame:
        """A row for each entry of some arrays, if its gate can hold."""
        gate, table = self.name(), self.scratch()
        if gates is None:
            self.catalog.register(table, columns)
            return Frame((table,), tuple(columns))
        self.catalog.register(table, {gate: gates, **columns})
        return Frame((table,), tuple(columns), (gate,), (f"{gate} != {FALSE}",))

    def values(self, listing: Listing, values: Sequence[str]) -> list[Array]:
        """Expressions over the listed rows, in their order."""
        items = ", ".join(f"{sql} AS v{k}" for k, sql in enumerate(values))
        return self.fetch(f"SELECT {items} FROM {listing.table}")

    def packed(self, listing: Listing, name: str) -> Ints:
        """A symbolic column of the listed rows, for the algebra to unpack."""
        [packed] = self.values(listing, [packed_sql(name)])
        return packed

    def group(self, listing: Listing, keys: Sequence[str]) -> tuple[Groups, Listing]:
        """The group of each row, and the groups with their keys. Without keys there is one."""
        members = self.name()
        items = ", ".join([*keys, f"list(rowid) AS {members}"])
        table = self.store(f"SELECT {items} FROM {listing.table} GROUP BY ALL ORDER BY min(rowid)")
        [count] = self.fetch(f"SELECT count(*) FROM {table}")[0]
        groups, lines = self.fetch(f"SELECT rowid, unnest({members}) FROM {table}")
        of = np.zeros(len(listing), dtype=np.int64)
        of[lines] = groups
        number = self.name()
        rows = Frame((table,), tuple(keys), symbolic=listing.frame.keeping(keys).symbolic)
        heads = Listing(table, number, rows.computing({number: "rowid"}), np.full(count, TRUE))
        return Groups(of, int(count)), heads

    def nodes(self, gates: Ints) -> Nodes:
        """Gates as nodes. A row gets its leaf when it is first met."""
        nodes = np.array(gates, dtype=np.int64)
        is_row = nodes < 0
        rows, which = np.unique(-1 - nodes[is_row], return_inverse=True)
        places = np.searchsorted(self._rows, rows)
        leaves, new = self._leaves[places], self._rows[places] != rows
        leaves[new] = self.builder.rows(rows[new])
        self._rows = np.insert(self._rows, places[new], rows[new])
        self._leaves = np.insert(self._leaves, places[new], leaves[new])
        nodes[is_row] = leaves[which]
        return nodes
