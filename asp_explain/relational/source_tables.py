"""The catalog's tables, as the translation of another system's SQL sees them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

from asp_explain.runtime.budget import Budget
from asp_explain.tables.origin import Origin
from asp_explain.tables.store import ResultRows, quote
from asp_explain.tables.table import Table, find
from asp_explain.tables.views import ForeignView, tables_read
from asp_explain.translation.values import Value

#: Texts that every locale sorts otherwise than their code points.
_TELLTALES = ["B", "a", "a b", "aa", "z", "é"]


class _Catalog(Protocol):
    names: list[str]

    def table(self, name: str, place: str | None = None, budget: Budget | None = None) -> Table: ...
    def view(self, name: str, budget: Budget) -> str | None: ...
    def written_out(self, name: str, budget: Budget) -> dict[str, str] | None: ...
    def rows_for_translation(self, name: str, columns: Iterable[str], budget: Budget) -> str: ...
    def run(self, sql: str, budget: Budget) -> ResultRows: ...


@dataclass(frozen=True)
class CatalogTables:
    catalog: _Catalog
    dialect: str
    budget: Budget
    _origins: list[Origin] = field(default_factory=list)  # Of this dialect, among those read.
    _blurred: dict[tuple[str, str], bool] = field(default_factory=dict)
    _outputs: dict[str, Sequence[Value]] = field(default_factory=dict)
    _extents: dict[tuple[str, str], tuple[float, int]] = field(default_factory=dict)

    def types(self, table: str, place: str | None) -> Mapping[str, str]:
        found = self.catalog.table(self._own(table), place, self.budget)
        if found.origin is None or found.origin.dialect != self.dialect:
            return found.columns
        self._origins.append(found.origin)
        return {**found.columns, **found.kinds}

    def view_outputs(self, table: str) -> Sequence[Value] | None:
        found = self._table(table)
        is_own = found.origin is not None and found.origin.dialect == self.dialect
        if not (is_own and isinstance(found.view, ForeignView) and self.is_view(table)):
            return None
        if found.name not in self._outputs:
            self._outputs[found.name] = found.view.outputs(self)
        return self._outputs[found.name]

    def is_view(self, table: str) -> bool:
        return self.catalog.written_out(self._own(table), self.budget) is not None

    def column(self, name: str, known: Iterable[str]) -> str | None:
        return find(name, known)

    def rows(self, table: str, columns: Sequence[str]) -> str:
        return self.catalog.rows_for_translation(self._own(table), columns, self.budget)

    def fetch(self, select: str) -> list[tuple[Any, ...]]:
        return self.catalog.run(select, self.budget).fetchall()

    def text_order(self) -> Callable[[Sequence[str]], list[str]] | None:
        for origin in self._origins[:1]:
            if origin.sorted_texts(_TELLTALES, self.budget) != _TELLTALES:
                return partial(origin.sorted_texts, budget=self.budget)
        return None

    def knows_case(self) -> bool:
        return all(origin.knows_case(self.budget) for origin in self._origins[:1])

    def time_zone(self) -> str | None:
        return self._origins[0].time_zone(self.budget) if self._origins else None

    def extent(self, table: str, column: str) -> tuple[float, int]:
        if (table, column) not in self._extents:
            rows = self.rows(table, [column])
            largest = f"max(abs(try_cast({quote(column)} AS DOUBLE)))"
            [(size, count)] = self.fetch(f"SELECT nullif({largest}, 'NaN'), count(*) FROM {rows}")
            self._extents[table, column] = size or 0.0, max(count, 1)
        return self._extents[table, column]

    def has_affinity(self, table: str, column: str) -> bool:
        found = self._table(table)
        if found.has_affinity is None:
            return found.columns[column] != "VARCHAR"
        return found.has_affinity(column, self.budget)

    def has_infinity(self, table: str, column: str) -> bool:
        if not self._table(table).columns[column].startswith(("DATE", "TIMESTAMP")):
            return False
        if any(self.has_infinity(*one) for one in self._behind(table)):
            return True
        rows = self.rows(table, [column])
        is_outside = f"isinf({quote(column)}) OR {quote(column)} < DATE '0001-01-01'"
        return bool(self.fetch(f"SELECT 1 FROM {rows} WHERE {is_outside} LIMIT 1"))

    def is_blurred(self, table: str, column: str) -> bool:
        found = self._table(table)
        if found.is_blurred is None or found.kinds.get(column) != "numeric":
            return False
        if (table, column) not in self._blurred:
            self._blurred[table, column] = found.is_blurred(column, self.budget)
        return self._blurred[table, column]

    def _behind(self, table: str) -> list[tuple[str, str]]:
        """The columns that a view reads. A sub-instance may bring out any of their values."""
        if (query := self.catalog.view(self._table(table).name, self.budget)) is None:
            return []
        names, words = tables_read(query)
        every = ((name, column) for name in names for column in self._table(name).columns)
        return [(name, own) for name, own in every if words is None or own.lower() in words]

    def _table(self, name: str) -> Table:
        return self.catalog.table(self._own(name), budget=self.budget)

    def _own(self, table: str) -> str:
        """A schema is part of a table's name only where two schemas have such a table."""
        return table if find(table, self.catalog.names) else table.rpartition(".")[2]
