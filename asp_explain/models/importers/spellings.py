"""How a model that does not list its categories was given the columns of a file.

Such a model usually takes a category in another spelling for a new one, without complaint.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from asp_explain.arrays import WHOLE_FLOATS
from asp_explain.errors import notify
from asp_explain.models.features import Feature
from asp_explain.models.importers.black_boxes import differing_rows
from asp_explain.models.importers.catb_splits import NO_CATEGORY
from asp_explain.models.importers.columns import Given, as_numbers
from asp_explain.models.importers.encoders import Encoded, encoded_columns
from asp_explain.models.importers.structure import PredictMethod
from asp_explain.tables.cell_shapes import MISSING

_ROWS = 2000


def respell_for_black_box(model: Any, columns: dict[str, "pd.Series[Any]"], given: Given) -> None:
    """Go by the encoders inside the model, and give a notice where they leave a column open."""
    encoded = encoded_columns(model)
    for name, column in columns.items():
        categories, direct = encoded.get(name, Encoded([], False))
        own_gaps = column.dtype == "boolean" or (not given.untyped and None in categories)
        if categories and (direct or own_gaps):
            given.respelt(column, categories)
        elif given.untyped and given.written and column.dtype.kind in "OM":
            cells = given.written(str(column.name))
            if cells.isin(categories).any() or as_numbers(column).dropna().isin(categories).any():
                _notify_guess(cells, given.respelt(column, categories))
            else:
                _notify_open(column)


def respell_for_function(function: PredictMethod, given: Given) -> None:
    """Nothing tells how it wants a text file read."""
    names = given.names(None, None)
    respell_parquet(None, function, names, given)
    respell_numerals(function, names, given)
    for column in given.columns(names):
        if given.untyped and column.dtype.kind in "OM":
            _notify_open(column)


def respell_numerals(method: PredictMethod, names: list[str], given: Given) -> None:
    """pandas leaves `1,000` as text. So do we, if the model tells that from an unknown text."""
    if not (given.untyped and given.written):
        return
    for at, column in enumerate(given.columns(names)):
        if column.dtype.kind not in "iuf":
            continue
        cells = given.written(str(column.name)).where(column.notna())
        odd = cells.notna() & pd.to_numeric(cells, errors="coerce").isna()
        if not odd.any():
            continue
        rows = pd.concat(given.columns(names), axis=1)[odd][:_ROWS]
        rows.isetitem(at, cells[rows.index].array)
        if _tells_apart(method, rows, at, cells[rows.index] + NO_CATEGORY):
            notify(f"the model gets `{column.name}` as text, such as `{cells[odd].iloc[0]}`.")
            given.store(column, cells)


def _tells_apart(method: PredictMethod, rows: pd.DataFrame, at: int, other: Any) -> bool:
    """Whether the model takes some rows, and fails or predicts otherwise with another column."""
    changed = rows.copy()
    changed.isetitem(at, other.array)
    try:
        answer = np.asarray(method(rows.copy()))
    except Exception:
        return False
    with suppress(Exception):
        return bool(differing_rows(answer, np.asarray(method(changed))).any())
    return True


def respell_parquet(model: Any, method: PredictMethod, names: list[str], given: Given) -> None:
    """Ask the model about the columns, except those whose values an encoder inside it lists."""
    if not given.parquet:
        return
    columns, encoded = given.columns(names), encoded_columns(model)
    settled = [
        column.name
        for name, column in zip(names, columns, strict=True)
        if name in encoded and set(column.dropna()) <= set(encoded[name].categories)
    ]
    ours = pd.concat(columns, axis=1)
    if (told := given.parquet.as_told(method, ours, settled)) is not ours:
        for _, column in told.items():
            given.store(column, column)


def unrounded_integers(
    method: PredictMethod, columns: Sequence["pd.Series[Any]"]
) -> dict[int, list[Any]]:
    """As categories, by position, the integers whose rounding to floats changes a prediction."""
    found = {}
    for at, column in enumerate(columns):
        if column.dtype.kind in "iu" and (column.abs() >= WHOLE_FLOATS).any():
            rows = pd.concat(columns, axis=1)[:: len(column) // _ROWS + 1]
            ours = Feature.of("", rows.iloc[:, at])
            if _tells_apart(
                method, rows, at, pd.Series(ours.column(ours.encode(rows.iloc[:, at])))
            ):
                found[at] = column.dropna().unique().tolist()
    return found


def _notify_guess(cells: "pd.Series[Any]", column: "pd.Series[Any]") -> None:
    """A step before the encoder may have expected the cells as they are written."""
    if column.dtype.kind in "if":
        reading = f"`{column.name}` is read as numbers"
    elif len(lost := cells[column.isna() & cells.notna() & cells.ne("")]):
        reading = f"`{lost.iloc[0]}` in `{column.name}` is read as a missing value"
    else:
        return
    notify(
        f"{reading}, to match the model's encoder. If the model was fitted on that text, give the "
        "data as Parquet or as a frame."
    )


def _notify_open(column: "pd.Series[Any]") -> None:
    if column.dtype.kind == "M":
        reading = "dates"
    elif as_numbers(column) is not column:
        reading = "text, with its leading zeros"
    elif len(words := column[column.isin(MISSING)]):
        reading = f"text, in which `{words.iloc[0]}` is no missing value"
    else:
        return
    notify(
        f"the model gets `{column.name}` as {reading}. pandas reads such a file differently: if "
        "the model was fitted on that, give the data as Parquet or as a frame."
    )
