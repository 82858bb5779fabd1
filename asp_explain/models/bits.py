"""What users give a circuit or a network, as arrays over its 0/1 features.

pandas is imported late, so that loading and counting a circuit do not wait for it.
"""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from asp_explain.arrays import Array, Ints, Numbers
from asp_explain.errors import InputError, suggest
from asp_explain.text import counted


def entities(table: Any, features: Sequence[str]) -> Ints:
    """A frame, a 2-D array or one entity as a 0/1 matrix. Named columns are matched by name."""
    from asp_explain.models.space import as_frame, select

    frame = as_frame(table)
    cells = frame.iloc[:, select(frame, features, "the entity")]
    if cells.isna().any(axis=None):  # pandas' own NA cannot be compared with 0 and 1.
        cells = cells.astype(object).where(cells.notna(), np.nan)
    return _bits(cells.to_numpy(), features)


def entity(one: Any, features: Sequence[str]) -> Ints:
    rows = entities(one, features)
    if len(rows) != 1:
        raise InputError(f"expected one entity, not {len(rows):,}. Pass one row.")
    return np.asarray(rows[0])


def assignment(values: Mapping[str, int], features: Sequence[str]) -> dict[int, int]:
    """Some features' values, by position."""
    if not hasattr(values, "items"):
        raise InputError('give the values as a mapping, such as {"x1": 0}.')
    given = _by_position(values, features)
    [bits] = _bits(np.fromiter(given.values(), dtype=object)[None], [features[i] for i in given])
    return dict(zip(given, bits.tolist(), strict=True))


def chances(given: Any, features: Sequence[str]) -> Numbers:
    """Each feature's probability of 1, as a fraction."""
    from asp_explain.models.distributions import exact_numbers

    if hasattr(given, "items"):
        named = _by_position(given, features)
        listed = [named.get(index, 0.5) for index in range(len(features))]
    else:
        listed = list(given) if np.iterable(given) else [given] * len(features)
    if len(listed) != len(features):
        found = f"{counted(len(features), 'feature')} but {counted(len(listed), 'chance')}"
        raise InputError(f"there are {found}. Give one for each, or a mapping.")
    for name, chance in zip(features, listed, strict=True):
        if not (isinstance(chance, Real) and 0 <= float(chance) <= 1):
            raise InputError(f"the chance of `{name}` is {chance!r}. Give a number from 0 to 1.")
    return exact_numbers(np.array(listed, dtype=object))


def _by_position(values: Mapping[str, Any], features: Sequence[str]) -> dict[int, Any]:
    positions = {name: position for position, name in enumerate(features)}
    for name, _ in values.items():
        if name not in positions:
            raise InputError(f"no feature is called `{name}`. {suggest(str(name), features)}")
    return {positions[name]: value for name, value in values.items()}


def _bits(cells: Array, features: Sequence[str]) -> Ints:
    ones = cells == 1
    if (others := ~ones & (cells != 0)).any():
        row, column = np.argwhere(others)[0]
        value = cells[row, column : column + 1].tolist()[0]
        raise InputError(f"`{features[column]}` is {value!r}, but features are 0 or 1. Recode it.")
    return np.asarray(ones, dtype=np.int8)
