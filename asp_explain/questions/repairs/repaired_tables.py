"""The tables after a repair: what they lost for good, and their files."""

import shutil
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from asp_explain.errors import InputError, VerificationError
from asp_explain.relational.catalog import ROW, Catalog, literal, quote
from asp_explain.relational.constraints.kinds import Constraints
from asp_explain.relational.constraints.players import Name
from asp_explain.relational.constraints.replay import Removal, violated
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.files import writing

LEAST_GROUP = 5  # A value with fewer rows is more likely a typo than a group.


@dataclass(frozen=True)
class LostGroup:
    """A value that no row has after the repair."""

    table: str
    column: str
    value: str
    rows: int

    def __str__(self) -> str:
        return (
            f"the repair deletes all {self.rows:,} rows of {self.table} with {self.column} "
            f"`{self.value}`. Check whether the constraints are true of them."
        )


def lost_groups(
    constraints: Constraints, removed: Collection[Name], budget: Budget
) -> list[LostGroup]:
    """The largest first. Of values with the same rows, that of the coarsest column stands."""
    catalog, tables = constraints.catalog, {name[0] for name in removed}
    found: dict[tuple[str, int, int], LostGroup] = {}
    with catalog.scratch() as scratch:
        removal = Removal(removed, catalog, scratch)
        lost = [
            (coarseness, rows, first, LostGroup(table, column, value, rows))
            for table, columns in constraints.columns.items()
            if table in tables
            for column in sorted(columns)
            for value, rows, first, coarseness in _lost(catalog, removal, table, column, budget)
        ]
    for _, rows, first, group in sorted(lost, key=lambda line: line[0]):
        found.setdefault((group.table, rows, first), group)
    return sorted(found.values(), key=lambda group: -group.rows)


def _lost(
    catalog: Catalog, removal: Removal, table: str, column: str, budget: Budget
) -> list[tuple[str, int, int, int]]:
    stored, name = catalog.load(table, budget, [column]), quote(column)
    groups = (
        f"SELECT {name}::VARCHAR AS value, count(*) AS size, min({ROW}) AS first, "
        f"count(*) OVER () AS kinds, bool_and({removal.touches(table)}) AS gone "
        f"FROM {stored.sql} WHERE {name} IS NOT NULL GROUP BY {name}"
    )
    sql = f"SELECT * EXCLUDE (gone) FROM ({groups}) WHERE gone AND size >= {LEAST_GROUP}"
    return catalog.run(f"{sql} ORDER BY size DESC, first LIMIT 100", budget).fetchall()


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
                as_csv = "FORMAT csv" + ", DELIMITER ';'" * catalog.table(table).semicolons
                options = as_csv if path.suffix == ".csv" else "FORMAT parquet"
                catalog.run(f"COPY ({select}) TO {literal(str(copy))} ({options})", Budget())
                shutil.move(copy, target)
                paths.append(path)
    return paths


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
