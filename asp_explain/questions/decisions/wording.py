"""Values and ranges in sentences."""

from collections.abc import Mapping, Sequence
from typing import Any

from asp_explain.models.search.ranges import Range
from asp_explain.report.wording import enumerated, listing

_LISTED = 8


def written(value: Any) -> str:
    """A value in full, since a rounded one might get another label."""
    if value is None:
        return "missing"
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return f"{value:,}".removesuffix(".0") if is_number else str(value)


def written_range(values: Range) -> str:
    if values.categories is not None:
        return enumerated(list(map(written, values.categories)), "or")
    low, high = written(values.low), written(values.high)
    if values.low == values.high:
        return low
    if values.open_below:
        return "any value" if values.open_above else f"at most {high}"
    return f"at least {low}" if values.open_above else f"between {low} and {high}"


def condition(feature: str, values: Range) -> str:
    """`amount at most 1,380`, or `job = fixed or freelance`."""
    listed = values.categories is not None or values.low == values.high
    return f"{feature} {'= ' if listed else ''}{written_range(values)}"


def assignments(changes: Mapping[str, Any]) -> str:
    return ", ".join(f"{feature} = {written(value)}" for feature, value in changes.items())


def abridged(names: Sequence[str]) -> str:
    return listing(names, _LISTED)
