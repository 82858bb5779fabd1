"""A consistent subset without a solver, by keeping one player after another."""

from collections import Counter, defaultdict

import numpy as np

from asp_explain.db.constraints.conflicts import (
    DENIED,
    NEEDS,
    OFFERS,
    PROTECTED,
    Conflicts,
    dense,
    totals,
)
from asp_explain.scores import Array


def keep_greedily(conflicts: Conflicts, last: Array | None = None) -> Array | None:
    """What to delete so that no single player can return, with `last` the last to be kept.

    None if that loses a protected player, or if there are rules that only clingo can judge.
    """
    if conflicts.rules:
        return None
    subset = _Subset(conflicts)
    waiting, before = _order(conflicts, last), None
    while waiting != before:
        before, waiting = waiting, [player for player in waiting if not subset.keep(player)]
    deleted = np.array(sorted(waiting), dtype=np.int64)
    return (
        None if np.isin(conflicts.player[conflicts.weight == PROTECTED], deleted).any() else deleted
    )


def _order(conflicts: Conflicts, last: Array | None) -> list[int]:
    """The protected first, then those with the least weight against them."""
    players, first, player = np.unique(conflicts.player, return_index=True, return_inverse=True)
    weight = conflicts.weight
    allies = totals(dense(conflicts.group, conflicts.side), weight)
    allies = np.where(conflicts.side == DENIED, weight, allies)
    rivals = (totals(dense(conflicts.group), weight) - allies) * (conflicts.side >= DENIED)
    against = np.bincount(player, rivals / np.maximum(allies, 1))
    late = np.isin(players, () if last is None else last)
    return list(players[np.lexsort((against, late, weight[first] != PROTECTED))].tolist())


class _Subset:
    def __init__(self, conflicts: Conflicts) -> None:
        self._missing = Counter(conflicts.claim.tolist())  # Players that each claim still lacks.
        self._value: dict[int, int] = {}  # The side that stands in each group.
        self._claims: dict[int, list[tuple[int, int, int]]] = defaultdict(list)
        columns = conflicts.player, conflicts.claim, conflicts.side, conflicts.group
        for player, claim, side, group in zip(*(one.tolist() for one in columns), strict=True):
            self._claims[player].append((claim, side, group))

    def keep(self, player: int) -> bool:
        """Keep the player, unless that violates a constraint."""
        claims = self._claims[player]
        completed = [(side, group) for claim, side, group in claims if self._missing[claim] == 1]
        for side, group in completed:
            if side == DENIED or (side >= 0 and self._value.get(group, side) != side):
                return False
            if side == NEEDS and group not in self._value and (OFFERS, group) not in completed:
                return False
        self._value.update((group, side) for side, group in completed if side != NEEDS)
        for claim, _, _ in claims:
            self._missing[claim] -= 1
        return True
