"""The tables after an update repair: whether they are consistent, and their files."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from asp_explain.errors import VerificationError
from asp_explain.relational.catalog import ROW, literal
from asp_explain.relational.constraints.edits import ColumnEdits, ColumnName, EditedTables, Edits
from asp_explain.relational.constraints.kinds import Constraints, Stated
from asp_explain.relational.constraints.replay import violated_in
from asp_explain.relational.table_files import OutputTable, rows_to_write, write_files
from asp_explain.runtime.budget import Budget

#: A table, a row and a column, and the row whose value the cell takes.
CellEdit = tuple[str, int, str, int]


def edits_of(cells: Iterable[CellEdit]) -> Edits:
    pairs = defaultdict(list)
    for table, row, column, source in cells:
        pairs[ColumnName(table, column)].append((row, source))
    return {
        name: ColumnEdits(*np.array(own, dtype=np.int64).T.copy()) for name, own in pairs.items()
    }


def violated_after(constraints: Constraints, edits: Edits) -> Stated | None:
    catalog = constraints.catalog
    with catalog.scratch() as scratch:
        copies = EditedTables(edits, catalog, scratch).copies(constraints.load(Budget()))
        return violated_in(constraints, {name: one.sql for name, one in copies.items()}, Budget())


def write_mended(constraints: Constraints, edits: Edits, folder: Path) -> list[Path]:
    """The mended tables into the folder, and a list of each table's changes into `changes/`."""
    catalog, files = constraints.catalog, []
    if stated := violated_after(constraints, edits):
        raise VerificationError(f"the mended tables still violate {stated}, so none is written.")
    with catalog.scratch() as scratch:
        edited = EditedTables(edits, catalog, scratch)
        for name in sorted(constraints.columns):
            table, rows = catalog.table(name), rows_to_write(catalog, name, scratch)
            changes = _changes(edited, [one for one in edits if one.table == name], rows)
            files.append(OutputTable(folder, table, edited.of(name, rows)))
            files.append(OutputTable(folder / "changes", table, changes))
        return write_files(catalog, files)


def _changes(edited: EditedTables, columns: Sequence[ColumnName], rows: str) -> str:
    """A line for each changed cell, with its values as text."""
    lines = ["SELECT 0 AS row, '' AS column, '' AS old, '' AS new WHERE false"]
    lines += (
        f"SELECT position, {literal(name.column)}, old::VARCHAR, new::VARCHAR "
        f"FROM {edited.changes(name, rows)}"
        for name in columns
    )
    order = f'row_number() OVER (ORDER BY "row", "column") AS {ROW}'
    return f"(SELECT *, {order} FROM ({' UNION ALL '.join(lines)}))"
