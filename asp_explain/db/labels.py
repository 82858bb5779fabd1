"""Rows by their own values."""

from collections.abc import Sequence

from asp_explain.budget import Budget
from asp_explain.tables.store import Store, quote
from asp_explain.tables.table import ROW, Table


def row_labels(store: Store, table: Table, copy: str, positions: Sequence[int]) -> list[str]:
    columns = [column for column in store.describe(copy) if column != ROW][:3]
    values = ", ".join([ROW, *(f"{quote(column)}::VARCHAR" for column in columns)])
    sql = f"SELECT {values} FROM {copy} WHERE {ROW} IN ({', '.join(map(str, positions))})"
    found = {row: cells for row, *cells in store.run(sql, Budget()).fetchall()}
    return [
        " ".join(f"{name}={cell}" for name, cell in zip(columns, found[row], strict=True))
        for row in positions
    ]
