"""What the data at hand says of a number: how large it can be.

A guard can keep an aggregate from being traced, so these decide where one is needed.
"""

import re
from dataclasses import replace

from asp_explain.arrays import WHOLE_FLOATS
from asp_explain.errors import InputError, UnsupportedError
from asp_explain.translation.refusals import guarded, untranslatable
from asp_explain.translation.values import INEXACT, Source, Value, listed

_NEAR_INFINITY = 1e100  # A few products or quotients of smaller numbers stay finite.


def reach(source: Source, value: Value) -> float:
    """How large a value may be. An aggregate is taken to add up all rows of its longest table."""
    columns = value.columns if value.aggregated else ()
    return value.size() * max((source.tables.extent(*one)[1] for one in columns), default=1)


def outgrows_floats(source: Source, value: Value, scale: int = 0) -> bool:
    """Whether a float may lack some of its digits, with `scale` more after the point."""
    return bool(reach(source, value) * 10.0**scale >= WHOLE_FLOATS)


def with_whole_digits(source: Source, value: Value) -> Value:
    """A decimal there and a float here, refused where it is too large to have every whole digit."""
    if value.kind not in INEXACT or not outgrows_floats(source, value):
        return value
    reason = "a quotient or a mean is past 2^53; cast its operands to a float"
    return replace(value, sql=guarded(value.sql, f"abs({value.sql}) >= {WHOLE_FLOATS}", reason))


def as_in_sqlite(source: Source, value: Value) -> Value:
    """SQLite has NULL for NaN, and keeps the integers among floats in 64 bits."""
    if value.kind not in ("float", "mixed") or value.constant is not None:
        return value
    if not value.stored and value.size() > _NEAR_INFINITY:
        if re.match(r"(coalesce\(CAST\()?(sum|avg)\(.* OVER \(.* BETWEEN ", value.sql):
            raise untranslatable("SQLite's moving sums do not recover from an infinite number")
        value = replace(value, sql=f"nullif({value.sql}, CAST('NaN' AS DOUBLE))")
    if value.kind == "mixed" and outgrows_floats(source, value):
        is_long = f"abs({value.sql}) BETWEEN {WHOLE_FLOATS} AND 9.3e18"
        reason = "a number past 2^53 may be an integer among floats"
        value = replace(value, sql=guarded(value.sql, is_long, reason))
    return value


def with_measured_size(source: Source, power: Value, exponent: int) -> Value:
    """A power is far larger than its arguments. If its values are unknown, `exponent` must do."""
    if power.kind not in INEXACT:
        return power
    try:
        if relation := listed(power.domain):
            [(size,)] = source.tables.fetch(f"SELECT coalesce(max(abs(v)), 1) FROM {relation}")
        else:
            size = power.size() ** exponent
    except (InputError, UnsupportedError, OverflowError):
        size = _NEAR_INFINITY
    return replace(power, kind="rough" if size >= WHOLE_FLOATS else power.kind, size=lambda: size)


def may_meet(source: Source, value: Value, condition: str) -> bool:
    """Whether to guard against a rare value `v`. What is computed from aggregates is let be."""
    if (relation := listed(value.domain)) is None:
        return not value.aggregated
    return not has_none(source, f"{relation} WHERE {condition}")


def has_none(source: Source, rows: str) -> bool:
    """Whether a relation is known to be empty."""
    try:
        return not source.tables.fetch(f"FROM {rows} LIMIT 1")
    except (InputError, UnsupportedError):  # It fails on a row that the query may never meet.
        return False
