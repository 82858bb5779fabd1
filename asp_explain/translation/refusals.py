"""Refusing a construct when it is translated, or a rare value when DuckDB meets it."""

import re

from asp_explain.errors import UnsupportedError

#: How the text starts that a guard fails on.
GUARD = "refused: "
_OPENING = "this cannot be translated faithfully"
_ADVICE = "Write that part otherwise, or give the query in DuckDB's SQL."


def untranslatable(reason: str, place: str | None = None) -> UnsupportedError:
    return UnsupportedError(f"{_OPENING}: {reason}. {_ADVICE}", place)


def guarded(sql: str, condition: str, reason: str) -> str:
    """An expression that ends the call on any row, of any sub-instance, where `condition` holds.

    It does so by a cast that fails, as DuckDB allows no `error()` in the order of a window.
    """
    alarm = f"CAST(CASE WHEN {condition} THEN {string(f'{GUARD}{reason}.')} END AS BOOLEAN)"
    return f"CASE WHEN {alarm} THEN NULL ELSE {sql} END"


def refusal_in(error: str) -> UnsupportedError | None:
    """What a guard has to say, if DuckDB's error comes from one."""
    found = re.match(rf"Could not convert string '{GUARD}(.*?)\.' to BOOL", error)
    return untranslatable(found[1]) if found else None


def string(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
