"""Parquet files, and folders of them that make one table."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from asp_explain.errors import InputError, notify
from asp_explain.runtime.budget import Budget
from asp_explain.tables.native import ordered_fields
from asp_explain.tables.store import Store, file_literal, literal, quote
from asp_explain.tables.table import Table, scanned

SUFFIXES = (".parquet", ".pq")

_DELTA_REMOVAL = re.compile(r'"remove"\s*:\s*\{.*?"path"\s*:\s*"([^"]*)"')
_NUMBERED = re.compile(r"part[-.]\d.*\.parquet")
_NULL_PARTITIONS = ("__HIVE_DEFAULT_PARTITION__", "NULL")
_PARTITION_TYPES = {"BIGINT": r"0|-?[1-9]\d{0,17}", "DATE": r"\d{4}-\d\d-\d\d"}


def dataset_files(folder: Path) -> list[Path]:
    """The parts of a table that was written as a folder, in the order of their paths.

    They lie in subfolders such as `year=2024`, or directly in a folder such as `sales.parquet`.
    """
    return sorted(_parts(folder, folder.name.lower().endswith(SUFFIXES)))


def numbered_parts(folder: Path) -> list[Path]:
    """The files of a folder that holds nothing but `part-0.parquet` and its like."""
    files = sorted(folder.glob("[!._]*"))
    return files if all(_NUMBERED.fullmatch(file.name) and file.is_file() for file in files) else []


def _parts(folder: Path, holds_parts: bool) -> Iterator[Path]:
    for path in folder.glob("[!._]*"):
        if path.is_dir():
            if "=" in path.name:
                yield from _parts(path, holds_parts=True)
        elif holds_parts and path.name.lower().endswith(SUFFIXES):
            yield path


def open_parquet(
    store: Store, root: Path, files: Sequence[Path], name: str, budget: Budget
) -> Table:
    """`root` is the one file, or the folder below which subfolders name columns."""
    _require_current(root, files)
    # DuckDB's own partitioning also reads the folders above: `a=7/` would overwrite the column `a`.
    settings = "hive_partitioning = false, union_by_name = true, can_have_nan = true"
    relation = f"read_parquet([{', '.join(map(file_literal, files))}], {settings})"
    try:
        own = {column.lower() for column in store.describe(relation)}
        partitions = [
            f"{_partition_value(values)} AS {quote(column)}"
            for column, values in _partitions(root, files).items()
            if column.lower() not in own
        ]
        if partitions:
            relation = f"(SELECT *, {', '.join(partitions)} FROM {relation})"
        select = f"SELECT decode(key), value FROM parquet_kv_metadata({file_literal(files[0])})"
        metadata = dict(store.run(select, budget).fetchall())
        schema = _arrow_schema(files[0], metadata)
        table = scanned(store, name, relation, _ordered_categories(metadata, schema))
        remarks = _counted_times(root, schema) | _wide_decimals(store, root, files[0], budget)
        return replace(table, remarks=remarks)
    except InputError as error:
        raise InputError(f"this is no readable Parquet file. {error}", str(root)) from None


def _require_current(root: Path, files: Sequence[Path]) -> None:
    """Delta Lake and Hudi leave the files of earlier versions beside the current ones."""
    advice = "Load the table with its own library, and give the frame."
    paths = {file.relative_to(root).as_posix() for file in files}
    for log in root.glob("_delta_log/*.json"):
        for path in _DELTA_REMOVAL.findall(log.read_text("utf-8", errors="replace")):
            if unquote(path) in paths:
                message = f"this Delta table still holds `{unquote(path)}`, which its log replaced."
                raise InputError(f"{message} {advice}", str(root))
    for name in ("_delta_log", ".hoodie"):
        if (root / name).is_dir():
            notify(
                f"{root}: `{name}` is not applied, so rows of earlier versions may count. {advice}"
            )


def _partitions(root: Path, files: Sequence[Path]) -> dict[str, list[str | None]]:
    """By column, the value that each file's path gives it."""
    columns: dict[str, list[str | None]] = {}
    for index, file in enumerate(files):
        for folder in file.relative_to(root).parts[:-1]:
            column, _, value = map(unquote, folder.partition("="))
            values = columns.setdefault(column, [None] * len(files))
            values[index] = None if value in _NULL_PARTITIONS else value
    return columns


def _partition_value(values: Sequence[str | None]) -> str:
    known = [value for value in values if value is not None]
    fitting = (
        kind
        for kind, pattern in _PARTITION_TYPES.items()
        if all(re.fullmatch(pattern, value) for value in known)
    )
    listed = ", ".join("NULL" if value is None else literal(value) for value in values)
    return f"([{listed}]::{next(fitting, 'VARCHAR')}[])[file_index::BIGINT + 1]"


def _ordered_categories(metadata: Mapping[str, bytes], schema: Any) -> list[str]:
    """Parquet has no ordered text. Writers note it in metadata that DuckDB does not apply."""
    if "pandas" in metadata:
        columns = json.loads(metadata["pandas"])["columns"]
        return [one["field_name"] for one in columns if (one["metadata"] or {}).get("ordered")]
    return ordered_fields(schema)


def _counted_times(root: Path, schema: Any) -> dict[str, str]:
    """The remarks on durations and pandas' periods, which Parquet keeps as bare integers."""
    remarks = {}
    for field in schema:
        extension = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
        if str(field.type).startswith("duration"):
            what = f"durations, which are read as whole numbers of `{field.type.unit}`"
        elif "pandas.period" in f"{extension}{field.type}":
            what = "periods, which are read as their numbers from 1970. Save them as dates"
        else:
            continue
        remarks[field.name] = f"{root}: `{field.name}` holds {what}."
    return remarks


def _wide_decimals(store: Store, root: Path, file: Path, budget: Budget) -> dict[str, str]:
    """The remarks on decimals that no type of DuckDB holds, such as BigQuery's BIGNUMERIC."""
    select = f"SELECT name, precision FROM parquet_schema({file_literal(file)})"
    return {
        name: f"{root}: `{name}` holds decimals of {digits} digits, which are read as doubles of "
        "about 16. To keep every digit, save it with at most 38, or as text."
        for name, digits in store.run(f"{select} WHERE precision > 38", budget).fetchall()
    }


def _arrow_schema(file: Path, metadata: Mapping[str, bytes]) -> Any:
    """The fields as their writer had them, if it was Arrow and pyarrow is here."""
    if "ARROW:schema" not in metadata:
        return []
    try:
        from pyarrow.parquet import read_schema
    except ImportError:
        return []
    return read_schema(file)
