"""What the checks share: the parts of a saved result, and the subsets that brute force tries."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

Claim = Mapping[str, Any]  # A result's JSON, or a part of it.
Name = tuple[Any, ...]  # (table, row), or (table, row, column).


def all_subsets(players: Sequence[Name]) -> list[frozenset[Name]]:
    """The smallest first."""
    sizes = range(len(players) + 1)
    return [frozenset(one) for size in sizes for one in combinations(players, size)]


def spelling(answer: Sequence[Any]) -> str:
    """An answer's values, given as JSON has them. As in SQL, −0 is the same as 0."""
    return repr([value + 0.0 if isinstance(value, float) else value for value in answer])
