"""A consistent subset without a solver, by keeping one player after another."""

import numpy as np

from asp_explain.arrays import Array
from asp_explain.formulas.ragged import starts_of
from asp_explain.relational.constraints.conflicts import (
    DENIED,
    NEEDS,
    OFFERS,
    PROTECTED,
    Conflicts,
    dense,
    totals,
)
from asp_explain.runtime.kernels import Kernel


def keep_greedily(conflicts: Conflicts, last: Array | None = None) -> Array | None:
    """What to delete so that no single player can return, with `last` the last to be kept.

    None if that loses a protected player, or if there are rules that only clingo can judge.
    """
    if conflicts.rules:
        return None
    players, first, player = np.unique(conflicts.player, return_index=True, return_inverse=True)
    protected = conflicts.weight[first] == PROTECTED
    late = np.isin(players, () if last is None else last)
    order = np.lexsort((np.bincount(player, _pressure(conflicts)), late, ~protected))
    entries = np.column_stack([dense(conflicts.claim), conflicts.side, dense(conflicts.group)])
    by_player = starts_of(np.bincount(player)), entries[np.argsort(player, kind="stable")]
    kept = _keep.sized(4 * len(conflicts))(order, *by_player, np.bincount(entries[:, 0]))
    return None if (protected & ~kept).any() else players[~kept]


def _pressure(conflicts: Conflicts) -> Array:
    """For each entry, the weight against it in its group over the weight on its side."""
    weight = conflicts.weight
    allies = totals(dense(conflicts.group, conflicts.side), weight)
    allies = np.where(conflicts.side == DENIED, weight, allies)
    rivals = (totals(dense(conflicts.group), weight) - allies) * (conflicts.side >= DENIED)
    return np.asarray(rivals / np.maximum(allies, 1))


@Kernel
def _keep(order: Array, starts: Array, entries: Array, missing: Array) -> Array:
    """`entries` are claim, side and group; `missing` counts the players that each claim lacks."""
    kept = np.zeros(len(order), dtype=np.bool_)
    standing = np.full(len(entries), NEEDS)  # By group: the class or offer that stands, if any.
    grown = True
    while grown:  # A need may be met by a player that comes later.
        grown = False
        for player in order[~kept[order]]:
            own, fits = entries[starts[player] : starts[player + 1]], True
            for claim, side, group in own:
                if missing[claim] > 1 or side == OFFERS:
                    continue
                if side != NEEDS:
                    fits &= side >= 0 and (standing[group] == NEEDS or standing[group] == side)
                elif standing[group] == NEEDS:  # Then only the player itself can offer the key.
                    offers = (own[:, 1] == OFFERS) & (own[:, 2] == group)
                    fits &= (missing[own[offers, 0]] == 1).any()
            if fits:
                kept[player] = grown = True
                for claim, side, group in own:
                    missing[claim] -= 1
                    if missing[claim] == 0 and side != NEEDS:
                        standing[group] = side
    return kept
