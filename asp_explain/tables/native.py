"""What DuckDB reads by itself: its own files, and frames in memory."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property, partial
from numbers import Real
from pathlib import Path
from typing import Any

from asp_explain.errors import InputError
from asp_explain.runtime.budget import Budget
from asp_explain.tables.declared import Declarations, in_duckdb
from asp_explain.tables.duckdb_views import DuckDBView
from asp_explain.tables.store import Store, literal, quote
from asp_explain.tables.table import (
    SAMPLE_ROWS,
    OfferedTable,
    Reader,
    Table,
    require_distinct,
    scanned,
)
from asp_explain.tables.views import TableNames, table_names


@dataclass(eq=False)
class _Macros:
    """Those of a file. Listing functions is slow, so it is done once."""

    store: Store
    alias: str

    def in_default_schema(self) -> set[str]:
        return {name for name, is_in_main, _ in self._listed if is_in_main}

    def bodies(self, _budget: Budget) -> dict[str, str]:
        return {name: body for name, _, body in self._listed}

    @cached_property
    def _listed(self) -> list[tuple[str, bool, str]]:
        select = (
            "SELECT lower(function_name), bool_or(schema_name = 'main'), "
            "string_agg(coalesce(macro_definition, ''), ';') "
            f"FROM duckdb_functions() WHERE database_name = '{self.alias}' GROUP BY 1"
        )
        return self.store.run(select, Budget()).fetchall()


def duckdb_entries(store: Store, path: Path) -> list[OfferedTable]:
    try:
        alias = store.attach(path)
    except InputError as error:
        advice = "If a program has it open for writing, close that first."
        raise InputError(f"DuckDB cannot open this file. {advice} ({error})", str(path)) from None
    found = store.run(
        f"SELECT schema_name, table_name, NULL FROM duckdb_tables() WHERE database_name = '{alias}'"
        f"UNION ALL SELECT schema_name, view_name, sql FROM duckdb_views() "
        f"WHERE database_name = '{alias}' ORDER BY ALL",
        Budget(),
    ).fetchall()
    names = table_names([(schema, table) for schema, table, _ in found], "main")
    entries, macros = [], _Macros(store, alias)
    for schema, table, definition in found:
        relation = f"{alias}.{quote(schema)}.{quote(table)}"
        declared = partial(in_duckdb, store, alias, (schema, table), names)
        generated = partial(_generated, store, alias, schema, table)
        opener = partial(
            _open_attached, store, relation, schema, definition, names, declared, generated, macros
        )
        entries.append(OfferedTable(names[schema, table], str(path), opener, [path]))
    return entries


def _generated(
    store: Store, database: str, schema: str, table: str, budget: Budget
) -> list[tuple[Any, ...]]:
    own = (
        f"database_name = {literal(database)} AND schema_name = {literal(schema)} "
        f"AND table_name = {literal(table)}"
    )
    query = f"SELECT column_name FROM duckdb_columns() WHERE {own} AND is_generated"
    return store.run(query, budget).fetchall()


def _open_attached(
    store: Store,
    relation: str,
    schema: str,
    definition: str | None,
    names: TableNames,
    declared: Declarations,
    generated: Callable[[Budget], list[tuple[Any, ...]]],
    macros: _Macros,
    name: str,
    _budget: Budget,
) -> Table:
    table = scanned(store, name, relation)
    table = replace(table, macros=macros.in_default_schema, routines=macros.bodies)
    if definition is None:
        return replace(table, declared=declared, generated=generated)
    view = DuckDBView(store, name, schema, definition, list(table.columns), names)
    return replace(table, view=view)


def frame_entry(store: Store, name: str, frame: Any) -> OfferedTable:
    """A pandas, polars or Arrow frame, as it is now."""
    place, zoned, remarks = f"table `{name}`", [], {}
    if _is_pandas(frame):
        frame = frame.set_axis(list(map(str, frame.columns)), axis=1)
        require_distinct(list(frame.columns), place)
        ordered = [c for c, kind in frame.dtypes.items() if _is_ordered_text(kind)]
        frame = frame.astype({c: "string" for c, kind in frame.dtypes.items() if _is_exotic(kind)})
        for column in [c for c, kind in frame.dtypes.items() if kind == "object"]:
            frame[column], remark = _of_objects(frame[column])
            if remark:
                remarks[column] = f"{place}: `{column}` {remark}"
        zoned = [column for column, values in frame.items() if _has_zoned_nanoseconds(values)]
        for column in zoned:  # DuckDB reads nanoseconds from pandas only if they have no zone.
            frame[column] = frame[column].dt.tz_convert(None)
    elif hasattr(frame, "collect") or hasattr(frame, "__arrow_c_stream__"):
        frame = _arrow_table(frame.collect() if hasattr(frame, "collect") else frame, place)
        require_distinct(frame.column_names, place)
        ordered = ordered_fields(frame.schema)
    else:
        kind = type(frame).__name__
        raise InputError(f"expected a path, or a pandas, polars or Arrow frame, not {kind}.", place)
    return OfferedTable(name, place, partial(_open_frame, store, frame, ordered, zoned, remarks))


def _of_objects(values: Any) -> tuple[Any, str | None]:
    """A pandas column of objects as DuckDB reads it best, and a clause on what is still lost."""
    import pandas as pd

    held = pd.api.types.infer_dtype(values)
    if held == "datetime":  # DuckDB would drop the nanoseconds of an object.
        return values.infer_objects(), None
    if held in ("mixed", "mixed-integer") and any(isinstance(one, str) for one in values):
        if all(isinstance(one, str) for one in values.dropna()):
            return values, None
        return values, "mixes text with other values, so all are read as text. Convert it first."
    if held in ("decimal", "mixed", "mixed-integer") and _are_decimals(values.dropna()):
        return pd.Series(list(map(_beside_decimals, values)), values.index, object), None
    if held not in ("integer", "floating", "mixed-integer-float", "integer-na", "boolean"):
        return values, None
    # It reads numpy's truth values, and a mix of its numbers, as text.
    plain = [one.item() if hasattr(one, "item") else one for one in values]
    wholes = (one for one in plain if isinstance(one, int) and held == "mixed-integer-float")
    rounded = next((one for one in wholes if one != float(one)), None)
    remark = f"mixes integers with floats, which round {rounded}." if rounded else None
    return pd.Series(plain, values.index, object), remark


def _are_decimals(values: Any) -> bool:
    """Whether they are `Decimal`s, perhaps among other numbers."""
    kinds = set(map(type, values))
    return all(issubclass(kind, Decimal | Real) for kind in kinds) and Decimal in kinds


def _beside_decimals(value: Any) -> Any:
    """One `Decimal` that is NaN or infinite would have DuckDB read all as 32-bit floats."""
    if isinstance(value, Decimal) and not value.is_finite():
        return None if value.is_nan() else float(value)
    return value.item() if hasattr(value, "item") else value


def _open_frame(
    store: Store,
    frame: Any,
    ordered: list[str],
    zoned: list[str],
    remarks: dict[str, str],
    name: str,
    _budget: Budget,
) -> Table:
    store.register(relation := store.fresh_name(), frame)
    if zoned:
        casts = ", ".join(f"{column}::TIMESTAMPTZ_NS AS {column}" for column in map(quote, zoned))
        relation = f"(SELECT * REPLACE ({casts}) FROM {relation})"
    table = replace(scanned(store, name, relation, ordered), remarks=remarks)
    if _is_pandas(frame) and not zoned and list(frame.columns) == list(table.columns):
        read = _PandasColumns(store, frame, table.read)
        return replace(table, read=read, read_sample=replace(read, frame=frame.head(SAMPLE_ROWS)))
    return table


@dataclass(frozen=True, eq=False)
class _PandasColumns:
    """Shows DuckDB only the wanted columns, as it converts all of a frame's text on every query."""

    store: Store
    frame: Any
    whole: Reader

    def __call__(self, columns: Sequence[str], scratch: str, budget: Budget) -> str:
        if not columns:
            return self.whole(columns, scratch, budget)
        self.store.register(scratch, self.frame[list(columns)])
        return scanned(self.store, scratch, scratch).read(columns, scratch, budget)


def _is_pandas(frame: Any) -> bool:
    return "pandas" in sys.modules and isinstance(frame, sys.modules["pandas"].DataFrame)


def _has_zoned_nanoseconds(values: Any) -> bool:
    return getattr(values.dtype, "tz", None) is not None and bool(values.dt.nanosecond.any())


def ordered_fields(schema: Any) -> list[str]:
    """The ordered categories of an Arrow schema. Older polars marks its enums in the metadata."""
    return [
        field.name
        for field in schema
        if getattr(field.type, "ordered", False)
        or any(key.startswith(b"_PL_ENUM_VALUES") for key in field.metadata or ())
    ]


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
