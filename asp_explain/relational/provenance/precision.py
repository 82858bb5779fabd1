"""Whether floats hold a column's exact numbers, and their sums."""

import math
from dataclasses import dataclass

import numpy as np

from asp_explain.arrays import Floats
from asp_explain.errors import UnsupportedError
from asp_explain.formulas.rationals import MOST_DIGITS
from asp_explain.relational.datalog.values import kind_of
from asp_explain.relational.provenance.algebra import Algebra
from asp_explain.relational.provenance.frames import Listing, Workspace

_WHOLE_FLOATS = 2**52  # Below this, rounding to a whole number undoes a float's error.


def decimal_scale(sql_type: str) -> int | None:
    """The digits after the point of an exact type; None for any other."""
    if sql_type.startswith("DECIMAL"):
        return int(sql_type.rstrip(")").split(",")[1])
    return 0 if kind_of(sql_type) == "whole number" else None


def require_all_digits(algebra: Algebra, *sql_types: str) -> None:
    """Before exact numbers are compared or rounded, where the last digit can decide."""
    if algebra.drops_digits and all(decimal_scale(one) is not None for one in sql_types):
        raise UnsupportedError(
            "this compares or rounds aggregates of exact numbers that have more digits than a "
            "float. Round the numbers to 15 digits, or cast them to DOUBLE."
        )


@dataclass(frozen=True)
class ExactColumn:
    """An expression of the type `sql_type` over listed rows."""

    space: Workspace
    rows: Listing
    sql: str
    sql_type: str

    def checked(self, algebra: Algebra, values: Floats, largest: float) -> Floats:
        """Its values as floats. The algebra learns whether sums up to `largest` lose digits."""
        scale = decimal_scale(self.sql_type)
        if scale is None or not largest:
            return values
        room = min(math.floor(math.log10(_WHOLE_FLOATS / largest)), MOST_DIGITS)
        if scale <= room:
            return values
        if room < 0 or self._has_more_digits(room):
            algebra.drops_digits = True
            return values
        return np.round(values, room)

    def _has_more_digits(self, digits: int) -> bool:
        longer = f"({self.sql}) != round({self.sql}, {digits})"
        [[count]] = self.space.fetch(f"SELECT count(*) FROM {self.rows.table} WHERE {longer}")
        return bool(count)
