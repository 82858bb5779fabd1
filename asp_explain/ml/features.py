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

from asp_explain.errors import InputError, suggest
from asp_explain.scores import Array


@dataclass(frozen=True, eq=False)
class Feature:
    name: str
    categories: tuple[Any, ...] | None  # Those of the data and the model, sorted; None if numeric.
    dtype: Any  # Of the column that the model is given.
    values: Array  # The distinct codes in the data, ascending, NaN last.
    counts: Array  # How often each occurs.
    blank: Any = np.nan  # How the data writes a missing category; encoders tell None from NaN.

    @classmethod
    def of(cls, name: str, column: "pd.Series[Any]", known: Sequence[Any] | None = None) -> Self:
        """A column of data. `known` are its categories, if the model treats it as categorical."""
        nothing = np.zeros(0)
        if known is None and column.dtype.kind in "iuf":
            dtype = column.dtype if isinstance(column.dtype, np.dtype) else np.dtype(float)
            feature = cls(name, None, dtype, nothing, nothing)
        else:
            feature = cls(name, _categories(column, known), column.dtype, nothing, nothing)
            if column.dtype == object and any(value is None for value in column):
                feature = replace(feature, blank=None)
            if any(feature.categories[feature._code(v)] != v for v in column.dropna().unique()):  # type: ignore[index]
                feature = replace(feature, dtype=np.dtype(object))
        values, counts = np.unique(feature.encode(column.array), return_counts=True)
        return replace(feature, values=values, counts=counts)

    @property
    def categorical(self) -> bool:
        return self.categories is not None

    @cached_property
    def whole(self) -> bool:
        """Whether this is a numeric feature with only whole numbers in the data."""
        return not self.categorical and not np.any(self.values % 1 > 0)

    def encode(self, values: Any) -> Array:
        """The codes of a sequence of the user's values."""
        if self.categorical:
            positions, distinct = pd.factorize(_array(values))
            return np.array([*map(self._code, distinct), np.nan], dtype=float)[positions]
        numbers = _array(values)
        if not (isinstance(numbers.dtype, np.dtype) and numbers.dtype.kind in "iuf"):
            numbers = np.array([self._number(value) for value in numbers])
        return numbers.astype(self.dtype if self.dtype.kind == "f" else float).astype(float)

    def decode(self, code: float) -> Any:
        """The user's value for one code; None if it is missing."""
        if np.isnan(code):
            return None
        if self.categories is not None:
            return self.categories[int(code)]
        return int(code) if self.whole and code % 1 == 0 and abs(code) < 2**53 else float(code)

    def column(self, codes: Array) -> Any:
        """Codes as a column for the model, of the data's type where that can hold them."""
        if self.categories is None:
            with np.errstate(invalid="ignore", over="ignore"):
                cast = codes.astype(self.dtype)
            return cast if self.dtype.kind == "f" or np.array_equal(cast, codes) else codes
        missing = np.isnan(codes)
        positions = np.where(missing, -1, codes).astype(np.intp)
        return (self._with_blank if missing.any() else self._listed).take(positions)

    @cached_property
    def _listed(self) -> Any:
        return pd.Series(self.categories, dtype=self.dtype).array

    @cached_property
    def _with_blank(self) -> Any:
        plain = isinstance(self.dtype, np.dtype) and self.dtype.kind in "iub"
        dtype = float if plain else self.dtype
        return pd.Series([*(self.categories or ()), self.blank], dtype=dtype).array

    @cached_property
    def _codes(self) -> dict[Any, int]:
        codes = {category: code for code, category in enumerate(self.categories or ())}
        return {_text(category): code for category, code in codes.items()} | codes

    def _code(self, value: Any) -> int:
        code = self._codes.get(value, self._codes.get(_text(value)))
        if code is None:
            raise InputError(
                f"`{self.name}` has no category `{value}` in the data or the model. "
                + suggest(str(value), map(str, self.categories or ()))
            )
        return code

    def _number(self, value: Any) -> float:
        try:
            return np.nan if pd.isna(value) else float(value)
        except (TypeError, ValueError):
            raise InputError(f"`{self.name}` is numeric, but `{value}` is no number.") from None


def ordered(values: Iterable[Any]) -> tuple[Any, ...]:
    """Distinct values as Python's own types, numbers first, without the missing one."""
    plain = {value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
             for value in values if not pd.isna(value)}  # fmt: skip
    return tuple(sorted(plain, key=lambda v: (0, v) if isinstance(v, Number) else (1, str(v))))


def _categories(column: "pd.Series[Any]", known: Sequence[Any] | None) -> tuple[Any, ...]:
    model = ordered(() if known is None else known)
    spelt = set(map(_text, model))
    declared = isinstance(column.dtype, pd.CategoricalDtype) and known is None
    found = column.cat.categories if declared else column.unique()
    return ordered([*model, *(value for value in found if _text(value) not in spelt)])


def _text(value: Any) -> str:
    """A file does not say whether `1` is a number or a name, so categories also match as text."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _array(values: Any) -> Any:
    if isinstance(values, pd.arrays.NumpyExtensionArray | pd.Series):
        return np.asarray(values)
    return values if hasattr(values, "dtype") else np.fromiter(values, dtype=object)
