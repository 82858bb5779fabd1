"""What an intervention removes: whole rows, or single cells, which become NULL."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from asp_explain.arrays import Ints, Rows
from asp_explain.formulas.ragged import distinct
from asp_explain.relational.catalog import ROW, Catalog, Stored, Table

#: (table, row), or (table, row, column).
Name = tuple[Any, ...]


@dataclass(frozen=True)
class Players:
    """Numbers rows as the catalog does, and cells by `row * width + column`."""

    catalog: Catalog
    width: int = 0  # 0 if the players are rows.

    @classmethod
    def cells_of(cls, catalog: Catalog, tables: Iterable[Table]) -> Self:
        return cls(catalog, max((len(table.columns) for table in tables), default=1))

    def of(self, stored: Stored, positions: Ints, columns: Sequence[str]) -> Rows:
        """A line for each row, with the players that it needs to show these columns."""
        rows = positions.astype(np.int64)[:, None] + stored.offset
        if not self.width:
            return rows
        order = list(stored.table.columns)
        indices = [order.index(column) for column in dict.fromkeys(columns) if column != ROW]
        return rows * self.width + np.array(indices, dtype=np.int64)

    def rows(self, players: Rows) -> Rows:
        return players // (self.width or 1)

    def names(self, players: Rows) -> list[Name]:
        tables, positions = self.catalog.locate(self.rows(players))
        if not self.width:
            return list(zip(tables, positions.tolist(), strict=True))
        columns = {name: list(self.catalog.table(name).columns) for name in set(tables)}
        cells = zip(tables, positions.tolist(), (players % self.width).tolist(), strict=True)
        return [(table, row, columns[table][index]) for table, row, index in cells]

    def by_table(self, players: Rows) -> dict[str, Ints]:
        """The sorted positions of the players' rows."""
        tables, positions = self.catalog.locate(distinct(self.rows(players)))
        return {name: positions[tables == name] for name in dict.fromkeys(tables)}

    def labels(self, players: Rows) -> list[str]:
        """A few players by their rows' own values."""
        labels = self.catalog.labels(self.rows(players))
        if not self.width:
            return labels
        pairs = zip(labels, self.names(players), strict=True)
        return [f"{label}  [{name[2]}]" for label, name in pairs]
