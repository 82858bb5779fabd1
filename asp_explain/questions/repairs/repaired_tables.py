"""The files of the tables after a repair."""

from collections.abc import Collection
from pathlib import Path

from asp_explain.errors import VerificationError
from asp_explain.relational.constraints.kinds import Constraints
from asp_explain.relational.constraints.players import Name
from asp_explain.relational.constraints.replay import Removal, violated
from asp_explain.relational.table_files import OutputTable, rows_to_write, write_files
from asp_explain.runtime.budget import Budget


def write_tables(constraints: Constraints, removed: Collection[Name], folder: Path) -> list[Path]:
    """The kept rows into the folder, and the rows that the repair touched into `deleted/`."""
    catalog = constraints.catalog
    if stated := violated(constraints, removed, Budget()):
        raise VerificationError(f"the repaired tables still violate {stated}, so none is written.")
    files = []
    with catalog.scratch() as scratch:
        removal = Removal(removed, catalog, scratch)
        for name in sorted({*constraints.columns, *(name[0] for name in removed)}):
            table, rows = catalog.table(name), rows_to_write(catalog, name, scratch)
            touched = f"(FROM {rows} WHERE {removal.touches(name)})"
            files.append(OutputTable(folder, table, removal.kept(name, rows, table.columns)))
            files.append(OutputTable(folder / "deleted", table, touched))
        return write_files(catalog, files)
