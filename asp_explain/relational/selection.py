"""Which answers a user means."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time
from decimal import Decimal
from math import isinf
from typing import Any

import numpy as np

from asp_explain.errors import InputError, suggest
from asp_explain.tables.table import find

Key = tuple[Any, ...]
#: Values by column, or all of them in order. Text matches the value that it spells.
Selection = Mapping[str, Any] | Sequence[Any] | Any

_NULLS = ("null", "", "none", "nan", "nat", "<na>")


def select(names: Sequence[str], keys: Sequence[Key], selection: Selection) -> list[int]:
    """The positions of the keys that a selection names."""
    if selection is None:
        return list(range(len(keys)))
    wanted = by_position(names, selection).items()
    for same in _equal, _spells:
        found = [k for k, key in enumerate(keys) if all(same(key[at], one) for at, one in wanted)]
        if found:
            return found
    return []


def by_position(names: Sequence[str], selection: Selection) -> dict[int, Any]:
    if hasattr(selection, "items"):
        return {_position(names, name): _plain(value) for name, value in selection.items()}
    values = selection if isinstance(selection, tuple | list | np.ndarray) else [selection]
    places = list(range(len(names)))
    if len(values) < len(names) and "grouping" in names:  # A ROLLUP may have gained that column.
        places.remove(names.index("grouping"))
    if len(values) != len(places):
        listed = ", ".join(names) or "none"
        message = f"give one value for each of the answer's columns ({listed}), and no aggregate."
        raise InputError(message, "answer")
    return dict(zip(places, map(_plain, values), strict=True))


def recorded(selection: Selection) -> Any:
    """A selection as the JSON holds it."""
    if hasattr(selection, "items"):
        return {name: _for_json(value) for name, value in selection.items()}
    many = isinstance(selection, tuple | list | np.ndarray)
    return None if selection is None else list(map(_for_json, selection if many else [selection]))


def describe(key: Key) -> str:
    shown = ["NULL" if value is None else str(value) for value in key]
    return shown[0] if len(shown) == 1 else f"({', '.join(shown)})"


def not_returned(names: Sequence[str], keys: Sequence[Key], selection: Selection) -> InputError:
    wanted = by_position(names, selection)
    given = describe(tuple(wanted.values()))
    known = list(dict.fromkeys(describe(tuple(key[at] for at in wanted)) for key in keys[:10_000]))
    advice = suggest(given, known) if known else "It returns nothing."
    message = f"the query does not return {given}. {advice} To learn why, ask why-not."
    return InputError(message, "answer")


def _position(names: Sequence[str], name: str) -> int:
    if (own := find(name, dict.fromkeys(names))) is None:
        message = f"`{name}` is no column of the answers, which leave aggregates out."
        raise InputError(f"{message} {suggest(str(name), names)}", "answer")
    return names.index(own)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.tolist()
    return None if not isinstance(value, str) and str(value).lower() in _NULLS else value


def _for_json(value: Any) -> Any:
    """JSON would have null for an infinite float, which names another answer."""
    return str(value) if isinstance(value, float) and isinf(value) else _plain(value)


def _equal(value: Any, given: Any) -> bool:
    return bool(value == given)


def _spells(value: Any, given: Any) -> bool:
    """Whether something given, perhaps as text, is another way to write the value."""
    text = str(given).strip()
    if value is None or isinstance(value, bool):
        return text.lower() in (_NULLS if value is None else (str(value).lower(),))
    with suppress(ArithmeticError, ValueError):
        if isinstance(value, int | float | Decimal):
            return Decimal(str(value)) == Decimal(text) or _spells_single(value, text)
        if isinstance(value, date):
            moments = (datetime.fromisoformat(one) for one in (str(value), text))
            return len({moment.replace(tzinfo=moment.tzinfo or UTC) for moment in moments}) == 1
        if isinstance(value, time):
            return value == time.fromisoformat(text)
    return str(value) == text


def _spells_single(value: Any, text: str) -> bool:
    """A FLOAT arrives widened to a double, so that 0.1 no longer prints as 0.1."""
    return isinstance(value, float) and abs(value) < 1e38 and float(np.float32(text)) == value
