"""Cells that take the value of another row's cell, or NULL, and the tables that result."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from asp_explain.arrays import Ints
from asp_explain.relational.catalog import ROW, Catalog, Stored, quote

#: The source of a cell that becomes NULL.
NO_SOURCE = -1


class ColumnName(NamedTuple):
    table: str
    column: str


@dataclass(frozen=True)
class ColumnEdits:
    """Each of `rows` gets the value that the row in `sources` had. So its spelling is known too."""

    rows: Ints
    sources: Ints


Edits = Mapping[ColumnName, ColumnEdits]


class EditedTables:
    """The edits as SQL."""

    def __init__(self, edits: Edits, catalog: Catalog, scratch: Callable[[], str]) -> None:
        self._lists: dict[ColumnName, str] = {}
        for name, own in edits.items():
            self._lists[name] = scratch()
            catalog.register(self._lists[name], {"position": own.rows, "source": own.sources})

    def copies(self, tables: Mapping[str, Stored]) -> dict[str, Stored]:
        return {
            predicate: replace(stored, sql=self.of(stored.table.name, stored.sql))
            for predicate, stored in tables.items()
        }

    def of(self, table: str, relation: str) -> str:
        """A relation that has `ROW` and the edited columns, after the edits."""
        values, joins = [f"own.{ROW} AS {ROW}"], list[str]()
        for name in self._lists:
            if name.table == table:
                column, new = quote(name.column), f"new{len(joins)}"
                values.append(f"if({new}.position IS NULL, own.{column}, {new}.new) AS {column}")
                joins.append(
                    f"LEFT JOIN {self.changes(name, relation)} AS {new} "
                    f"ON {new}.position = own.{ROW}"
                )
        replaced = ", ".join(values)
        return f"(SELECT own.* REPLACE ({replaced}) FROM {relation} AS own {' '.join(joins)})"

    def changes(self, name: ColumnName, relation: str) -> str:
        """The `position` of each edited cell of a column, with its `old` and `new` value."""
        column = quote(name.column)
        return (
            f"(SELECT edit.position, target.{column} AS old, origin.{column} AS new "
            f"FROM {self._lists[name]} AS edit "
            f"JOIN {relation} AS target ON target.{ROW} = edit.position "
            f"LEFT JOIN {relation} AS origin ON origin.{ROW} = edit.source)"
        )
