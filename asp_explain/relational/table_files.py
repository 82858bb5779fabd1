"""Writing tables to a folder. A text table keeps each cell's spelling, and any other its types."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from asp_explain.errors import InputError
from asp_explain.relational.catalog import ROW, Catalog, Table, literal, quote
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.files import require_folder, require_writable, writing


@dataclass(frozen=True)
class OutputTable:
    """Rows to write under a table's name. `rows` is a relation with `ROW`, which orders them."""

    folder: Path
    table: Table
    rows: str

    @property
    def path(self) -> Path:
        suffix = "csv" if self.table.written else "parquet"
        return self.folder / f"{_stem(self.table.name)}.{suffix}"

    @property
    def options(self) -> str:
        if not self.table.written:
            return "FORMAT parquet"
        return "FORMAT csv, DELIMITER ';'" if self.table.semicolons else "FORMAT csv"


def require_room(catalog: Catalog, *folders: Path) -> None:
    """Refuse a folder that cannot be written to, or where a table's file would replace an input."""
    for folder in folders:
        require_folder(folder)
        for name, suffix in product(catalog.names, (".csv", ".parquet")):
            if (path := folder / f"{_stem(name)}{suffix}").exists():
                require_writable(path, catalog.files)


def rows_to_write(catalog: Catalog, table: str, scratch: Callable[[], str]) -> str:
    """Every row and column of a table as the source has it, with `ROW`."""
    return _fit_for_parquet(catalog, catalog.as_given(table, scratch))


def write_files(catalog: Catalog, files: Iterable[OutputTable]) -> list[Path]:
    """Either all the files are written, or none."""
    paths = []
    with catalog.scratch() as scratch, ExitStack() as outputs:
        for file in files:
            _make_folder(file.folder)
            target = outputs.enter_context(writing(file.path, catalog.files))
            copy = catalog.folder / scratch()
            rows = _fit_for_csv(catalog, file.rows) if file.table.written else file.rows
            select = f"SELECT * EXCLUDE ({ROW}) FROM {rows} ORDER BY {ROW}"
            with _explaining_negative_durations(file):
                catalog.run(f"COPY ({select}) TO {literal(str(copy))} ({file.options})", Budget())
            shutil.move(copy, target)
            paths.append(file.path)
    return paths


@contextmanager
def _explaining_negative_durations(file: OutputTable) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if "negative intervals" not in str(error):
            raise
        durations = (name for name, kind in file.table.columns.items() if "INTERVAL" in kind)
        raise InputError(
            f"`{file.table.name}` has a negative duration in `{'` or `'.join(durations)}`, and "
            "Parquet's intervals have no sign. Give the column as a number, such as of seconds.",
            str(file.path),
        ) from None


def _stem(table: str) -> str:
    return table.replace("/", "_").replace("\\", "_")


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{error.strerror}. Choose another folder.", str(folder)) from None


def _fit_for_csv(catalog: Catalog, rows: str) -> str:
    """A row of NULLs starts with `""`, since a line of bare delimiters is skipped on reading."""
    columns = [quote(column) for column in catalog.describe(rows) if column != ROW]
    is_empty = " AND ".join(f"{column} IS NULL" for column in columns)
    first = f"CASE WHEN {is_empty} THEN '' ELSE {columns[0]}::VARCHAR END AS {columns[0]}"
    return f"(SELECT * REPLACE ({first}) FROM {rows})"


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
