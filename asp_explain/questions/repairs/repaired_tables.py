"""The files of the tables after a repair."""

import shutil
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from pathlib import Path

from asp_explain.errors import InputError, VerificationError
from asp_explain.relational.catalog import ROW, Catalog, Table, literal, quote
from asp_explain.relational.constraints.kinds import Constraints
from asp_explain.relational.constraints.players import Name
from asp_explain.relational.constraints.replay import Removal, violated
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.files import writing


def write_tables(constraints: Constraints, removed: Collection[Name], folder: Path) -> list[Path]:
    """The kept rows into the folder, and the rows that the repair touched into `deleted/`."""
    catalog = constraints.catalog
    if stated := violated(constraints, removed, Budget()):
        raise VerificationError(f"the repaired tables still violate {stated}, so none is written.")
    paths = []
    with catalog.scratch() as scratch, ExitStack() as outputs:
        removal = Removal(removed, catalog, scratch)
        for table in sorted({*constraints.columns, *(name[0] for name in removed)}):
            for path, rows in _parts(catalog, removal, table, folder):
                _make_folder(path.parent)
                target = outputs.enter_context(writing(path, catalog.files))
                copy = catalog.folder / scratch()
                select = f"SELECT * EXCLUDE ({ROW}) FROM {rows} ORDER BY {ROW}"
                options = _format(catalog.table(table))
                catalog.run(f"COPY ({select}) TO {literal(str(copy))} ({options})", Budget())
                shutil.move(copy, target)
                paths.append(path)
    return paths


def _format(table: Table) -> str:
    if not table.written:
        return "FORMAT parquet"
    return "FORMAT csv, DELIMITER ';'" if table.semicolons else "FORMAT csv"


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{error.strerror}. Choose another folder.", str(folder)) from None


def _parts(
    catalog: Catalog, removal: Removal, name: str, folder: Path
) -> Iterator[tuple[Path, str]]:
    """A text table keeps each cell's spelling in CSV, and any other its types in Parquet."""
    table = catalog.table(name)
    if table.written:
        rows = f"(SELECT *, row_number() OVER () - 1 AS {ROW} FROM ({table.written}))"
    else:
        # Parquet has no integer of 128 bits, and DuckDB would round one to a float.
        huge = [quote(column) for column, kind in table.columns.items() if kind.endswith("HUGEINT")]
        texts = ", ".join([f"{ROW} AS {ROW}", *(f"{one}::VARCHAR AS {one}" for one in huge)])
        rows = f"(SELECT * REPLACE ({texts}) FROM {catalog.load(name, Budget()).sql})"
    stem = name.replace("/", "_").replace("\\", "_")
    file = f"{stem}.{'csv' if table.written else 'parquet'}"
    yield folder / file, removal.kept(name, rows, table.columns)
    yield folder / "deleted" / file, f"(FROM {rows} WHERE {removal.touches(name)})"
