"""What DuckDB reads by itself: Parquet files, its own files, and frames in memory."""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from asp_explain.errors import InputError
from asp_explain.runtime.budget import Budget
from asp_explain.tables.store import Store, file_literal, literal, quote
from asp_explain.tables.table import OfferedTable, Table, require_distinct, scanned
from asp_explain.tables.views import table_names, view_query


def open_parquet(store: Store, path: Path, name: str, _budget: Budget) -> Table:
    # With partitioning on, a folder called `a=7` would overwrite the column `a`.
    settings = "hive_partitioning = false, can_have_nan = true"
    try:
        return scanned(store, name, f"read_parquet({file_literal(path)}, {settings})")
    except InputError as error:
        raise InputError(f"this is no readable Parquet file. {error}", str(path)) from None


def duckdb_entries(store: Store, path: Path) -> list[OfferedTable]:
    alias = store.fresh_name()
    try:
        attach = f"ATTACH {literal(str(path.resolve()))} AS {alias} (TYPE duckdb, READ_ONLY)"
        store.run(attach, Budget())
    except InputError as error:
        advice = "If a program has it open for writing, close that first."
        raise InputError(f"DuckDB cannot open this file. {advice} ({error})", str(path)) from None
    found = store.run(
        f"SELECT schema_name, table_name, NULL FROM duckdb_tables() WHERE database_name = '{alias}'"
        f"UNION ALL SELECT schema_name, view_name, sql FROM duckdb_views() "
        f"WHERE database_name = '{alias}' ORDER BY ALL",
        Budget(),
    ).fetchall()
    names = table_names(((schema, table) for schema, table, _ in found), "main")

    def open_one(relation: str, definition: str | None, name: str, _budget: Budget) -> Table:
        table = scanned(store, name, relation)
        view = partial(view_query, name, definition or "", "duckdb", list(table.columns), names)
        return replace(table, view=view) if definition else table

    return [
        OfferedTable(
            names[schema, table],
            str(path),
            partial(open_one, f"{alias}.{quote(schema)}.{quote(table)}", definition),
            [path],
        )
        for schema, table, definition in found
    ]


def frame_entry(store: Store, name: str, frame: Any) -> OfferedTable:
    """A pandas, polars or Arrow frame, as it is now."""
    place = f"table `{name}`"
    if "pandas" in sys.modules and isinstance(frame, sys.modules["pandas"].DataFrame):
        frame = frame.set_axis(list(map(str, frame.columns)), axis=1)
        require_distinct(list(frame.columns), place)
        ordered = [c for c, kind in frame.dtypes.items() if _is_ordered_text(kind)]
        frame = frame.astype({c: "string" for c, kind in frame.dtypes.items() if _is_exotic(kind)})
    elif hasattr(frame, "collect") or hasattr(frame, "__arrow_c_stream__"):
        frame = _arrow_table(frame.collect() if hasattr(frame, "collect") else frame, place)
        require_distinct(frame.column_names, place)
        ordered = [field.name for field in frame.schema if getattr(field.type, "ordered", False)]
    else:
        kind = type(frame).__name__
        raise InputError(f"expected a path, or a pandas, polars or Arrow frame, not {kind}.", place)

    def open_frame(name: str, _budget: Budget) -> Table:
        store.register(relation := store.fresh_name(), frame)
        return scanned(store, name, relation, ordered)

    return OfferedTable(name, place, open_frame)


def _is_ordered_text(dtype: Any) -> bool:
    return bool(getattr(dtype, "ordered", False)) and dtype.categories.dtype.kind == "O"


def _is_exotic(dtype: Any) -> bool:
    """Whether DuckDB refuses a whole frame for this type, such as the bins of `pandas.cut`."""
    values = dtype.categories.dtype if dtype == "category" else dtype
    return str(values).startswith(("interval", "period", "complex"))


def _arrow_table(frame: Any, place: str) -> Any:
    try:
        import pyarrow
    except ImportError:
        raise InputError("this frame needs pyarrow: pip install pyarrow", place) from None
    try:
        return pyarrow.table(frame)
    except (TypeError, ValueError) as error:
        raise InputError(f"this is no table ({error}). Give a frame.", place) from None
