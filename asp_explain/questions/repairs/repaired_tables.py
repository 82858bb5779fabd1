"""The files of the tables after a repair."""

import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack
from itertools import product
from pathlib import Path

from asp_explain.errors import InputError, VerificationError
from asp_explain.relational.catalog import ROW, Catalog, Table, literal, quote
from asp_explain.relational.constraints.kinds import Constraints
from asp_explain.relational.constraints.players import Name
from asp_explain.relational.constraints.replay import Removal, violated
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.files import require_folder, require_writable, writing


def require_room(catalog: Catalog, folder: Path) -> None:
    """Refuse a folder that cannot be written to, or where a table's file would replace an input."""
    for place in folder, folder / "deleted":
        require_folder(place)
        for name, suffix in product(catalog.names, (".csv", ".parquet")):
            if (path := place / f"{_stem(name)}{suffix}").exists():
                require_writable(path, catalog.files)


def write_tables(constraints: Constraints, removed: Collection[Name], folder: Path) -> list[Path]:
    """The kept rows into the folder, and the rows that the repair touched into `deleted/`."""
    catalog = constraints.catalog
    if stated := violated(constraints, removed, Budget()):
        raise VerificationError(f"the repaired tables still violate {stated}, so none is written.")
    paths = []
    with catalog.scratch() as scratch, ExitStack() as outputs:
        removal = Removal(removed, catalog, scratch)
        for table in sorted({*constraints.columns, *(name[0] for name in removed)}):
            for path, rows in _parts(catalog, removal, table, folder, scratch):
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


def _stem(table: str) -> str:
    return table.replace("/", "_").replace("\\", "_")


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{error.strerror}. Choose another folder.", str(folder)) from None


def _parts(
    catalog: Catalog, removal: Removal, name: str, folder: Path, scratch: Callable[[], str]
) -> Iterator[tuple[Path, str]]:
    """A text table keeps each cell's spelling in CSV, and any other its types in Parquet."""
    table = catalog.table(name)
    rows = _fit_for_parquet(catalog, catalog.as_given(name, scratch))
    file = f"{_stem(name)}.{'csv' if table.written else 'parquet'}"
    yield folder / file, removal.kept(name, rows, table.columns)
    yield folder / "deleted" / file, f"(FROM {rows} WHERE {removal.touches(name)})"


def _fit_for_parquet(catalog: Catalog, rows: str) -> str:
    """DuckDB would round integers of 128 bits to floats. Decimals hold 38 digits, and text all."""
    casts = []
    for column, kind in catalog.describe(rows).items():
        if kind.endswith("HUGEINT"):
            value = quote(column)
            too_long = f"try_cast({value} AS DECIMAL(38, 0)) IS NULL AND {value} IS NOT NULL"
            needs_text = catalog.run(f"FROM {rows} WHERE {too_long} LIMIT 1", Budget()).fetchall()
            casts.append(f"{value}::{'VARCHAR' if needs_text else 'DECIMAL(38, 0)'} AS {value}")
    return f"(SELECT * REPLACE ({', '.join(casts)}) FROM {rows})" if casts else rows
