"""The categories of pandas columns, where a booster's file keeps them only in part.

A booster sees a category's position in its column's list. Where the file and the data together
leave that list open, the user is asked for it.
"""

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

import pandas as pd

from asp_explain.errors import InputError, notify
from asp_explain.models.features import Feature, ordered

_IMPOSSIBLE = 10**6
_WEAK = 2**-10  # Breaks ties: most categorical inputs come from pandas columns.


def unknown_categories(name: object, reason: str) -> InputError:
    return InputError(
        f"{reason}. List the categories of `{name}` in the order that it was fitted with, as in "
        f"--categories '{name}=a,b,c' (in Python, categories={{{str(name)!r}: [...]}}, or make "
        "the column a pandas category). If it was fitted on codes, list them all from 0."
    )


def listed_feature(name: str, column: Any, known: Sequence[Any] | None) -> Feature:
    """Without data, a categorical feature takes the model's categories."""
    feature = Feature.of(
        name, pd.Series(ordered(known)) if known and column.empty else column, known
    )
    if known and (unseen := ordered(set(feature.categories or ()) - set(known))):
        listed = ", ".join(f"`{category}`" for category in unseen[:5])
        notify(f"the model was fitted without these categories of `{name}`: {listed}.")
    return feature


def is_declared(column: "pd.Series[Any] | None") -> bool:
    return column is not None and isinstance(column.dtype, pd.CategoricalDtype)


def stored_names(text: bytes, offsets: Sequence[int], column: "pd.Series[Any] | None") -> list[str]:
    """The names in an XGBoost model, which are cut out of one text."""
    with suppress(UnicodeDecodeError):
        names = [text[start:end].decode() for start, end in pairwise(offsets)]
        if column is None or _spells(column, names, text):
            return names
    return _completed_names(text, offsets, column)


def _spells(column: "pd.Series[Any]", names: list[str], text: bytes) -> bool:
    """Whether the names are whole, as far as the data tells."""
    given = set(map(str, column.dropna().unique()))
    shares_foreign = any(name in given and not name.isascii() for name in names)
    return text.isascii() or shares_foreign or given <= set(names)


def _completed_names(
    text: bytes, offsets: Sequence[int], column: "pd.Series[Any] | None"
) -> list[str]:
    """Some versions count characters as bytes, and so lose the end of a text that is not ASCII.

    The data supplies what is lost: its own order if that fits, or else the one name that does.
    """
    kept = text.decode(errors="ignore")
    lengths = [end - start for start, end in pairwise(offsets)]
    beginnings = [kept[start:end] for start, end in pairwise(offsets)]
    given = [] if column is None else list(map(str, column.astype("category").cat.categories))
    if list(map(len, given)) == lengths and "".join(given).encode().startswith(text):
        return given
    names = []
    for beginning, length in zip(beginnings, lengths, strict=True):
        fitting = [name for name in given if len(name) == length and name.startswith(beginning)]
        fitting = [name for name in fitting if name not in names]
        if len(beginning) < length and len(fitting) != 1:
            name = "the column" if column is None else column.name
            raise unknown_categories(name, "XGBoost has cut off names that are not ASCII")
        names.append(beginning if len(beginning) == length else fitting[0])
    return names


class SeenRange(NamedTuple):
    """What LightGBM saw of one input while it was fitted."""

    name: str
    low: float
    high: float
    categorical: bool

    @property
    def used(self) -> bool:
        return self.low <= self.high


class _Ways(NamedTuple):
    """Up to two choices of columns that have the fewest contradictions."""

    contradictions: float
    columns: list[tuple[int, ...]]

    def then(self, contradictions: float, *column: int) -> "_Ways":
        return _Ways(self.contradictions + contradictions, [way + column for way in self.columns])

    def or_better(self, other: "_Ways | None") -> "_Ways":
        if other is None or other.contradictions > self.contradictions:
            return self
        if other.contradictions < self.contradictions:
            return other
        return _Ways(self.contradictions, (self.columns + other.columns)[:2])


def assign_lists(
    lists: Sequence[Sequence[Any]], ranges: Sequence[SeenRange], data: Sequence["pd.Series[Any]"]
) -> dict[int, Sequence[Any]]:
    """LightGBM keeps the lists of its pandas columns in order, but not which columns those were.

    Of all ways to assign them, the one with the fewest contradictions counts, if it is alone.
    """
    declared = [position for position, column in enumerate(data) if is_declared(column)]
    if not lists or len(declared) == len(lists):
        return dict(zip(declared, lists, strict=False))
    best = {0: _Ways(0, [()])}  # By how many lists are given out so far.
    for position, seen in enumerate(ranges):
        column = data[position] if data else None
        following = {used: ways.then(_against_numbers(seen, column)) for used, ways in best.items()}
        for used, ways in best.items():
            if used < len(lists):
                taken = ways.then(_against_list(seen, column, lists[used]), position)
                following[used + 1] = taken.or_better(following.get(used + 1))
        best = following
    contradictions, found = best.get(len(lists), _Ways(_IMPOSSIBLE, [(0,)]))
    if contradictions >= _IMPOSSIBLE or len(found) > 1:
        doubtful = min(set(found[0]) ^ set(found[-1]) or found[0])
        reason = "the LightGBM model does not say which columns its categories belong to"
        raise unknown_categories(ranges[doubtful].name, reason)
    return dict(zip(found[0], lists, strict=True))


def _against_numbers(seen: SeenRange, column: "pd.Series[Any] | None") -> float:
    """How much speaks against the column having reached the model as it is."""
    if column is None or column.empty:
        return _WEAK if seen.categorical else 0
    if is_declared(column) or column.dtype.kind in "OM":
        return _IMPOSSIBLE
    outside = seen.used and ((column < seen.low) | (column > seen.high)).any()
    return (1 if outside else 0) + (_WEAK if seen.categorical else 0)


def _against_list(seen: SeenRange, column: "pd.Series[Any] | None", listed: Sequence[Any]) -> float:
    """How much speaks against the model having seen the column's positions in a list."""
    whole = seen.low % 1 == 0 and seen.high % 1 == 0
    if seen.used and not (whole and seen.low >= 0 and seen.high < len(listed)):
        return _IMPOSSIBLE
    if column is None or column.isna().all():
        return 0
    values = column.dropna().drop_duplicates()
    known = values.isin(listed) | values.astype(str).isin(list(map(str, listed)))
    return 0 if known.all() else 1 if known.any() else 2
