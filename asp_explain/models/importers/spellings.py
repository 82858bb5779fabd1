"""How a model that does not list its categories was given the columns of a file.

Such a model usually takes a category in another spelling for a new one, without complaint.
"""

from collections.abc import Sequence
from contextlib import suppress
from io import StringIO
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from asp_explain.arrays import WHOLE_FLOATS
from asp_explain.errors import notify
from asp_explain.models.features import Feature
from asp_explain.models.importers.black_boxes import differing_rows
from asp_explain.models.importers.catb_splits import NO_CATEGORY
from asp_explain.models.importers.columns import Given, as_numbers
from asp_explain.models.importers.pipelines import ColumnTracer, PipelineColumn
from asp_explain.models.importers.structure import Opaque, PredictMethod, parts
from asp_explain.tables.cell_shapes import MISSING

_ROWS = 2000


class _Encoded(NamedTuple):
    categories: list[Any]
    direct: bool  # No code that we cannot read comes between the column and its encoder.


def respell_for_black_box(model: Any, columns: dict[str, "pd.Series[Any]"], given: Given) -> None:
    """Go by the encoders inside the model, and give a notice where they leave a column open."""
    encoded = _encoded_columns(model)
    for name, column in columns.items():
        categories, direct = encoded.get(name, _Encoded([], False))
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
    columns, encoded = given.columns(names), _encoded_columns(model)
    settled = [
        column.name
        for name, column in zip(names, columns, strict=True)
        if name in encoded and set(column.dropna()) <= set(encoded[name].categories)
    ]
    ours = pd.concat(columns, axis=1)
    if (told := given.parquet.as_told(method, ours, settled)) is not ours:
        for _, column in told.items():
            given.store(column, column)


def encoded_numbers(model: Any, columns: dict[str, "pd.Series[Any]"]) -> dict[str, list[Any]]:
    """The categories of the numeric columns that an encoder inside the model takes.

    A step that we cannot read may have put other values under a column's name, such as its bins.
    """
    return {
        name: categories
        for name, (categories, direct) in _encoded_columns(model).items()
        if name in columns
        and columns[name].dtype.kind in "iuf"
        and (direct or columns[name].dropna().isin(categories).all())
    }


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


def _encoded_columns(model: Any) -> dict[str, _Encoded]:
    found: dict[str, _Encoded] = {}
    for part, direct in parts(model, True, set()):
        names, wiring = list(getattr(part, "feature_names_in_", ())), ColumnTracer()
        with suppress(Opaque, AttributeError):  # Ensembles also keep their parts unfitted.
            wiring.follow([part] if names else [], list(map(PipelineColumn, range(len(names)))))
        for at, categories in wiring.categories.items():
            if categories and not (names[at] in found and found[names[at]].direct):
                found[names[at]] = _Encoded(categories, direct)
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


def respell_for_catboost(model: Any, columns: Sequence["pd.Series[Any]"], given: Given) -> None:
    """It keeps only hashes, so take the spelling that it tells from an unknown category most."""
    from catboost import CatBoost, CatBoostError

    assert given.written is not None
    cells = {at: given.written(str(columns[at].name)) for at in model.get_cat_feature_indices()}
    columns = [  # It takes no `pd.NA` for a number.
        given.store(one, one.astype(float)) if one.dtype == "boolean" and at not in cells else one
        for at, one in enumerate(columns)
    ]
    step = len(columns[0]) // _ROWS + 1

    def scores(at: int, values: "pd.Series[Any]") -> Any:
        table = {index: as_numbers(column[::step]) for index, column in enumerate(columns)}
        table |= {index: one[::step].fillna("") for index, one in (cells | {at: values}).items()}
        frame = pd.DataFrame(table).set_axis(model.feature_names_, axis=1)
        return CatBoost.predict(model, frame, "RawFormulaVal").reshape(len(frame), -1)

    for at, written in cells.items():
        column = columns[at]
        if isinstance(column.dtype, pd.CategoricalDtype):
            continue
        ways, gaps = _spellings(column, written), written.isna()
        with suppress(CatBoostError):  # The model's refusal is reported where it is first asked.
            if len(ways) > 1 or gaps.any():
                unknown = scores(at, pd.Series(NO_CATEGORY, written.index))
                told = [(scores(at, way) != unknown).any(axis=1) for way in ways]
                best = np.argmax(np.sum(told, axis=1))
                if gaps.any() and not told[best][gaps[::step]].any():
                    continue  # They were filled with something else.
                ways = [ways[best]]
            if ways[0] is not column:
                given.store(column, ways[0])


def _spellings(column: "pd.Series[Any]", written: "pd.Series[Any]") -> list["pd.Series[Any]"]:
    """The readings of a column that CatBoost takes and hashes differently, our own first."""
    ways = [column] if column.dtype.kind in "iubO" and column.notna().all() else []
    if written.notna().all():
        ways.append(written)
    numbers = as_numbers(column)
    if numbers.dtype.kind in "if" and ((numbers % 1 == 0) & (numbers.abs() < WHOLE_FLOATS)).all():
        ways.append(numbers.astype(int))
    in_pandas = pd.read_csv(StringIO(written.to_csv(index=False)), skip_blank_lines=False)
    ways.append(in_pandas.iloc[:, 0].astype(object).map(str))
    distinct: dict[tuple[str, ...], pd.Series[Any]] = {}
    for way in ways:
        hashed = way.astype(int) if way.dtype == bool else way
        distinct.setdefault(tuple(map(str, hashed.unique())), way)
    return list(distinct.values())
