"""How CatBoost, which keeps only hashes of its categories, was given a file's columns."""

from collections.abc import Sequence
from contextlib import suppress
from io import StringIO
from typing import Any

import numpy as np
import pandas as pd

from asp_explain.arrays import WHOLE_FLOATS
from asp_explain.models.importers.catb_splits import NO_CATEGORY
from asp_explain.models.importers.columns import Given, as_numbers

_ROWS = 2000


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
