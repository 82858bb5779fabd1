"""One of the user's columns, and its values as floats.

A number stands for itself, a category for its position among the feature's categories, and a
missing value is NaN. These floats are called codes.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Number
from typing import Any, Self

import numpy as np
import pandas as pd

from asp_explain.arrays import WHOLE_FLOATS, Bools, Floats, Ints
from asp_explain.errors import InputError, UnsupportedError, suggest
from asp_explain.scores import Infinite


@dataclass(frozen=True, eq=False)
class Feature:
    name: str
    categories: tuple[Any, ...] | None  # Those of the data and the model, sorted; None if numeric.
    dtype: Any  # Of the column that the model is given.
    values: Floats  # The distinct codes in the data, ascending, NaN last.
    counts: Ints  # How often each occurs.
    blank: Any = np.nan  # How the data writes a missing category; encoders tell None from NaN.
    dropped: bool = False  # The model never reads it, so an unknown category may pass as missing.
    sets_precision: bool = False  # Thresholds hold only while the column keeps its `narrow` type.

    @classmethod
    def of(cls, name: str, column: "pd.Series[Any]", known: Sequence[Any] | None = None) -> Self:
        """A column of data. `known` are its categories, if the model treats it as categorical."""
        no_values, no_counts = np.zeros(0), np.zeros(0, dtype=int)
        dtype: Any
        if known is None and column.dtype == object:
            numbers = column.infer_objects()
            column = numbers if numbers.dtype.kind in "iuf" else column
        if known is None and column.dtype.kind in "iuf":
            dtype = column.dtype if isinstance(column.dtype, np.dtype) else np.dtype(float)
            feature = cls(name, None, dtype, no_values, no_counts)
        else:
            categories, blank = _categories(column, known), _blank(name, column, known)
            dtype = column.dtype if _holds(column.dtype, categories) else np.dtype(object)
            feature = cls(name, categories, dtype, no_values, no_counts, blank)
        values, counts = np.unique(feature.encode(column), return_counts=True)
        return replace(feature, values=values, counts=counts)

    @property
    def categorical(self) -> bool:
        return self.categories is not None

    @cached_property
    def whole(self) -> bool:
        """Whether this is a numeric feature with only whole numbers in the data."""
        return not self.categorical and not np.any(np.floor(self.values) < self.values)

    @property
    def narrow(self) -> bool:
        """Whether its type is one, such as int16 or bool, that numpy computes with in float32.

        A value that the type cannot hold makes the column float64, and then a step that takes
        several columns rounds all of them differently.
        """
        plain = isinstance(self.dtype, np.dtype)
        return plain and self.dtype.kind in "iub" and self.dtype.itemsize <= 2

    def holds(self, numbers: Floats) -> Bools:
        """Whether each of some numbers keeps the type of a column of integers."""
        limits = np.iinfo(self.dtype)
        return np.asarray(np.floor(numbers).clip(limits.min, limits.max) == numbers)

    def encode(self, values: Any) -> Floats:
        """The codes of a sequence of the user's values."""
        values = values if hasattr(values, "dtype") else np.fromiter(values, dtype=object)
        if self.categorical:
            positions, distinct = pd.factorize(values)
            return np.take([*map(self.code, distinct), np.nan], np.asarray(positions))
        if not (isinstance(values.dtype, np.dtype) and values.dtype.kind in "iuf"):
            return np.array([self.code(value) for value in values], dtype=float)
        numbers = values.to_numpy() if isinstance(values, pd.Series) else values
        if self.sets_precision:
            self._require_held(np.asarray(numbers, float))
        return np.array(np.asarray(numbers, self.dtype if self.dtype.kind == "f" else float), float)

    def code(self, value: Any) -> float:
        """The code of one of the user's values."""
        try:
            if self.sets_precision:
                self._require_held(np.array(np.nan if pd.isna(value) else float(value)))
            if pd.isna(value):
                return np.nan
            if self.categorical:
                return self._codes[value if value in self._codes else as_text(value)]
            return float(self.dtype.type(value) if self.dtype.kind == "f" else value)
        except KeyError:
            if self.dropped:
                return np.nan
            raise InputError(
                f"`{self.name}` has no category `{as_text(value)}` in the data or the model. "
                + suggest(str(value), map(str, self.categories or ()))
            ) from None
        except (TypeError, ValueError):
            wanted = "category" if self.categorical else "number"
            raise InputError(f"`{self.name}` is `{value}`. Give a {wanted}.") from None

    def _require_held(self, numbers: Floats) -> None:
        if not self.holds(numbers).all():
            raise UnsupportedError(
                f"`{self.name}` has a value that {self.dtype} cannot hold. The model's steps then "
                "round differently, which moves its thresholds. Give `data` with that column as "
                "float64."
            )

    def decode(self, code: float) -> Any:
        """The user's value for one code; None if it is missing."""
        if np.isnan(code):
            return None
        if self.categories is not None:
            return self.categories[int(code)]
        if np.isinf(code):
            return Infinite(code)
        return (
            int(code) if self.whole and code % 1 == 0 and abs(code) < WHOLE_FLOATS else float(code)
        )

    def column(self, codes: Floats) -> Any:
        """Codes as a column for the model, of the data's type where that can hold them."""
        if self.categories is None:
            with np.errstate(invalid="ignore", over="ignore"):
                cast = codes.astype(self.dtype)
            return cast if self.dtype.kind == "f" or np.array_equal(cast, codes) else codes
        missing = np.isnan(codes)
        positions = np.where(missing, -1, codes).astype(np.intp)
        column = (self._with_blank if missing.any() else self._listed).take(positions)
        return pd.Series(column, dtype=object) if self.dtype == object else column

    @cached_property
    def _listed(self) -> Any:
        return pd.Series(self.categories, dtype=self.dtype).array

    @cached_property
    def _with_blank(self) -> Any:
        """The categories, then the missing value, in a type that can hold it."""
        holds_no_gap = isinstance(self.dtype, np.dtype) and self.dtype.kind in "iub"
        dtype = float if holds_no_gap else self.dtype
        blank = self.blank if self.dtype == object else None
        return pd.Series([*(self.categories or ()), blank], dtype=dtype).array

    @cached_property
    def _codes(self) -> dict[Any, int]:
        codes = {category: code for code, category in enumerate(self.categories or ())}
        spelt = {as_text(category): code for category, code in codes.items()}
        in_json = {
            str(one).lower(): code for one, code in codes.items() if isinstance(one, bool | float)
        }
        return in_json | spelt | codes


def ordered(values: Iterable[Any]) -> tuple[Any, ...]:
    """Distinct values as Python's own types, numbers first, without the missing one."""
    scalars = np.number, np.bool_, np.str_
    plain = {v.item() if isinstance(v, scalars) else v for v in set(values) if not pd.isna(v)}
    return tuple(sorted(plain, key=lambda v: (0, v) if isinstance(v, Number) else (1, str(v))))


def _categories(column: "pd.Series[Any]", known: Sequence[Any] | None) -> tuple[Any, ...]:
    """The model's categories, and those of the data that are no other spelling of one."""
    listed = column.cat.categories.tolist() if column.dtype == "category" else []
    own = dict(zip(listed, listed, strict=True))  # An encoder may keep True as 1.0.
    model = [own.get(category, category) for category in ordered(() if known is None else known)]
    spelt = {*model, *map(as_text, model)}
    found = listed if listed and known is None else column.unique()
    return ordered([*model, *(v for v in found if v not in spelt and as_text(v) not in spelt)])


def _blank(name: str, column: "pd.Series[Any]", known: Sequence[Any] | None) -> Any:
    nones = {value is None for value in column[column.isna()]} if column.dtype == object else set()
    if len(nones) > 1 and known is not None:
        raise InputError(
            f"`{name}` has both None and NaN, which an encoder takes for two categories. "
            "Write missing values one way, and fit the model again if it has seen both."
        )
    return None if True in nones else np.nan


def _holds(dtype: Any, categories: tuple[Any, ...]) -> bool:
    """Whether a column of the data's type can hold the model's categories too."""
    if isinstance(dtype, pd.CategoricalDtype) and not set(categories) <= set(dtype.categories):
        return False
    try:
        return tuple(pd.Series(categories, dtype=dtype)) == categories
    except (TypeError, ValueError, OverflowError):
        return False


def as_text(value: Any) -> str:
    """A file does not say whether `1` is a number or a name, so categories also match as text."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
