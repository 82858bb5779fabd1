"""The values of some rows in the columns that a constraint reads."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from asp_explain.arrays import Ints
from asp_explain.relational.catalog import ROW, Catalog, quote
from asp_explain.relational.labels import LabelColumns
from asp_explain.runtime.budget import Budget


def cell_values(
    catalog: Catalog, table: str, rows: Sequence[int] | Ints, columns: Sequence[str]
) -> list[tuple[Any, ...]]:
    """A tuple for each position, in the same order."""
    stored = catalog.load(table, Budget(), ())
    if not set(columns) <= set(stored.columns):
        stored = catalog.load(table, Budget(), columns)
    with catalog.scratch() as scratch:
        lines = {"line": np.arange(len(rows)), ROW: np.asarray(rows, dtype=np.int64)}
        catalog.register(wanted := scratch(), lines)
        values = ", ".join([f"{wanted}.line", *(f"own.{quote(name)}" for name in columns)])
        select = f"SELECT {values} FROM {stored.sql} AS own JOIN {wanted} USING ({ROW}) ORDER BY 1"
        return [row[1:] for row in catalog.run(select, Budget()).fetchall()]


def cell_texts(
    catalog: Catalog, table: str, rows: Sequence[int], columns: Sequence[str]
) -> list[str]:
    """As in `zip=10115 city=Bern`."""
    if not columns:
        return [""] * len(rows)
    naming = LabelColumns(columns, True)
    return list(map(naming.label, rows, cell_values(catalog, table, rows, columns)))
