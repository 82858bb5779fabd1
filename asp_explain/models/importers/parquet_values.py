"""A Parquet file's columns as `pandas.read_parquet` gives them, where a model can tell.

The tables' reader turns dates into timestamps, and decimals, durations and periods into numbers.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from asp_explain.errors import InputError
from asp_explain.models.features import as_text, ordered
from asp_explain.models.importers.structure import PredictMethod

_ROWS = 2000


@dataclass(frozen=True, eq=False)
class ParquetValues:
    path: Path

    def as_listed(self, column: "pd.Series[Any]", known: Sequence[Any]) -> "pd.Series[Any]":
        """Of the two readings of a column, the one with more of the model's categories."""
        categories = ordered(known)
        spelt = {*categories, *map(as_text, categories)}

        def listed(values: "pd.Series[Any]") -> int:
            return sum(one in spelt or as_text(one) in spelt for one in values.dropna().unique())

        if (ours := listed(column)) == column.nunique():
            return column
        if self._frame is None and not all(
            isinstance(one, str | int | float) for one in categories
        ):
            raise InputError(
                f"the model's categories of `{column.name}`, such as {categories[0]!r}, need "
                "pandas.read_parquet, which fails here. Install pyarrow, or give a frame.",
                str(self.path),
            )
        theirs = self._other(column)
        return theirs if listed(theirs) > ours else column

    def as_told(
        self, method: PredictMethod, data: pd.DataFrame, settled: Sequence[Any]
    ) -> pd.DataFrame:
        """pandas' reading, unless the model fails on it or gives the same for ours."""
        theirs = pd.DataFrame(
            {name: one if name in settled else self._other(one) for name, one in data.items()}
        )
        if theirs.dtypes.equals(data.dtypes) or (wanted := _answers(method, theirs)) is None:
            return data
        found = _answers(method, data)
        if found is None or found.shape != wanted.shape:
            return theirs
        with suppress(TypeError, ValueError):  # Labels need not be numbers.
            same = np.allclose(found.astype(float), wanted.astype(float), 1e-6, 0, equal_nan=True)
            return data if same else theirs
        return data if found.equals(wanted) else theirs

    def _other(self, column: "pd.Series[Any]") -> "pd.Series[Any]":
        """Plain numbers are read alike, and categories that the user has listed stay."""
        if self._frame is None or column.name not in self._frame or column.dtype == "category":
            return column
        theirs = self._frame[column.name]
        plain = isinstance(theirs.dtype, np.dtype) and theirs.dtype.kind in "iufb"
        return column if plain else theirs

    @cached_property
    def _frame(self) -> pd.DataFrame | None:
        try:
            return pd.read_parquet(self.path).reset_index(drop=True)
        except (ImportError, NotImplementedError, OSError, TypeError, ValueError):
            return None


def with_bytes(data: pd.DataFrame) -> pd.DataFrame:
    """The reader gives binary cells as bytearrays, which cannot be categories."""
    for name, column in data.items():
        if column.dtype == object and any(
            isinstance(one, bytearray) for one in column.dropna()[:1]
        ):
            data[name] = column.map(bytes, na_action="ignore").where(column.notna(), None)
    return data


def _answers(method: PredictMethod, data: pd.DataFrame) -> pd.DataFrame | None:
    try:
        return pd.DataFrame(np.asarray(method(data[:: len(data) // _ROWS + 1].copy())))
    except Exception:  # The user's code may raise anything on a type that it does not expect.
        return None
