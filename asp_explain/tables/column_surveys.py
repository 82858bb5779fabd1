"""The shapes of all cells in each column of a text table, found for many columns at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from asp_explain.runtime.budget import Budget
from asp_explain.tables.cell_shapes import CellShape, Survey
from asp_explain.tables.store import Store, literal

_SAMPLE = 500  # Most columns of text show it within so many rows.
_COLUMNS_PER_QUERY = 100  # Planning a query cannot be interrupted.
_ROWS_PER_QUERY = 500_000  # So many are read again when a column shows a new shape.


@dataclass(frozen=True)
class RawText:
    """A table of text in the store, with the SQL that cleans the cells of each column."""

    store: Store
    table: str
    cleaned: Mapping[str, str]
    budget: Budget
    doing: str

    def rows(self, columns: Sequence[str]) -> str:
        """A relation with these columns and `rowid`. Each further one would slow its planning."""
        cells = ", ".join(f"{self.cleaned[column]} AS {column}" for column in columns)
        return f"(SELECT rowid, {cells} FROM {self.table})"

    def fetch(self, sql: str) -> list[tuple[Any, ...]]:
        return self.store.run(sql, self.budget, doing=self.doing).fetchall()


def survey(text: RawText) -> dict[str, Survey]:
    columns, found = list(text.cleaned), dict[str, Survey]()
    [(last,)] = text.fetch(f"SELECT max(rowid) FROM {text.table}")
    for first in range(0, len(columns), _COLUMNS_PER_QUERY):
        batch = columns[first : first + _COLUMNS_PER_QUERY]
        sample = text.fetch(f"SELECT {', '.join(batch)} FROM {text.rows(batch)} LIMIT {_SAMPLE}")
        surveys = {column: Survey.of(row[i] for row in sample) for i, column in enumerate(batch)}
        if len(sample) == _SAMPLE:
            for start in range(_SAMPLE, last + 1, _ROWS_PER_QUERY):
                surveys |= _extended(text, surveys, start)
        found |= surveys
    return found


def _extended(text: RawText, surveys: Mapping[str, Survey], start: int) -> dict[str, Survey]:
    """The surveys after the stretch of rows from `start`. Each round finds something new."""
    found, changed = dict(surveys), list(surveys)
    while columns := [column for column in changed if CellShape.TEXT not in found[column].shape]:
        firsts = ", ".join(_first_new_cell(column, found[column]) for column in columns)
        stretch = f"rowid >= {start} AND rowid < {start + _ROWS_PER_QUERY}"
        [cells] = text.fetch(f"SELECT {firsts} FROM {text.rows(columns)} WHERE {stretch}")
        new = {name: cell for name, cell in zip(columns, cells, strict=True) if cell is not None}
        found |= {column: found[column].extended(cell.strip(" ")) for column, cell in new.items()}
        changed = list(new)
    return found


def _first_new_cell(column: str, found: Survey) -> str:
    is_known = f"regexp_full_match({column}, {literal(f' *({found.pattern}) *')})"
    return f"arg_min(CASE WHEN NOT {is_known} THEN {column} END, rowid)"
