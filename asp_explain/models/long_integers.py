"""Arithmetic on integers that floats would round, for the expressions of derived columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from asp_explain.arrays import WHOLE_FLOATS, Array


@dataclass(frozen=True, eq=False)
class LongIntegers:
    """Python's integers, and floats for what is none: a gap, an infinity or a fraction."""

    values: Array

    @classmethod
    def of(cls, numbers: Any) -> Self:
        listed = np.array(numbers, dtype=object, ndmin=1)
        return cls(np.fromiter(map(_number, listed), dtype=object))

    @classmethod
    def computed(cls, function: Callable[..., Any], inputs: Sequence[Any], floats: Any) -> Self:
        """With every digit, wherever the same computation in `floats` has a finite result."""
        operands = (one if isinstance(one, cls) else cls.of(one) for one in (floats, *inputs))
        values, *columns = np.broadcast_arrays(*(one.values for one in operands))
        values = values.copy()
        finite = np.isfinite(values.astype(float))
        values[finite] = function(*(column[finite] for column in columns))
        return cls.of(values)


def is_long(value: Any) -> bool:
    if isinstance(value, LongIntegers):
        return True
    numbers = np.asarray(value)
    if numbers.dtype.kind not in "iuf":
        return False
    return bool(np.any((abs(numbers.astype(float)) >= WHOLE_FLOATS) & np.isfinite(numbers)))


def rounded(value: Any) -> Any:
    return value.values.astype(float) if isinstance(value, LongIntegers) else value


def _number(value: Any) -> int | float:
    if pd.isna(value):
        return np.nan
    return int(value) if float(value).is_integer() else float(value)
