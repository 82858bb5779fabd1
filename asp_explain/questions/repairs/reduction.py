"""What shrinks a repair problem before a solver sees it."""

from dataclasses import dataclass, replace

import numpy as np

from asp_explain.arrays import Ints, Rows
from asp_explain.formulas.partitions import dense, totals
from asp_explain.relational.constraints.conflicts import (
    DENIED,
    NEEDS,
    OFFERS,
    PROTECTED,
    RULED,
    Conflicts,
)
from asp_explain.runtime.budget import Budget


@dataclass(frozen=True)
class Equivalence:
    """Players with the very same conflicts, which every repair keeps or deletes together."""

    players: Rows  # Sorted.
    representatives: Rows  # For each player, the first of its equivalents.

    def expand(self, representatives: Rows) -> Rows:
        return self.players[np.isin(self.representatives, representatives)]

    def represent(self, players: Rows) -> Rows:
        """Each player's representative. One that is in no conflict stands for itself."""
        found, involved = players.copy(), np.isin(players, self.players)
        found[involved] = self.representatives[np.searchsorted(self.players, players[involved])]
        return found


def at_risk(conflicts: Conflicts, budget: Budget, seeds: Rows | None = None) -> Conflicts:
    """Without the groups that stay satisfied, whatever violations or deleting `seeds` bring on."""
    if conflicts.only_denials:
        return conflicts
    player, group = dense(conflicts.player), dense(conflicts.group)
    needs, offers, ruled = (conflicts.side == side for side in (NEEDS, OFFERS, RULED))
    deletable = conflicts.weight != PROTECTED
    may_go = np.zeros(player.max() + 1, dtype=bool)
    endangered = ~(needs | offers | ruled)
    if seeds is not None:
        endangered |= np.isin(conflicts.player, seeds)
    while True:
        budget.check("following the constraints")
        may_go[player[endangered]] = True
        always_stands = conflicts.per_claim(may_go[player] & deletable) == 0
        reads_a_deletion = totals(group, ~always_stands) > 0
        may_lack_offers = totals(group, offers & always_stands) == 0
        may_break = np.where(ruled, reads_a_deletion, may_lack_offers)
        endangered = may_break & (needs | ruled)
        if may_go[player[endangered]].all():
            return conflicts[may_break]


def merge_equivalent(conflicts: Conflicts) -> tuple[Conflicts, Equivalence]:
    """The conflicts of the representatives, each with the weight of all that it stands for."""
    players, player = np.unique(conflicts.player, return_inverse=True)
    _, first, label = np.unique(_labels(conflicts, player), return_index=True, return_inverse=True)
    weight = np.zeros(len(players), dtype=np.int64)
    weight[player] = conflicts.weight
    merged = replace(conflicts, weight=totals(label, weight).astype(np.int64)[player])
    return merged[first[label][player] == player], Equivalence(players, players[first[label]])


def _labels(conflicts: Conflicts, player: Ints) -> Ints:
    """For the players 0, 1, …, a label that is the same for those in the same classes."""
    apart = (conflicts.side == DENIED) | (conflicts.side <= RULED)
    apart |= (conflicts.weight == PROTECTED) | (conflicts.claim_sizes > 1)
    is_apart = np.bincount(player, apart) > 0
    label = np.where(is_apart, np.arange(len(is_apart)) + 1, 0)
    # Tell the others apart by their first entry, then by their second, and so on.
    entries = np.flatnonzero(label[player] == 0)
    classes = dense(conflicts.group, conflicts.side)
    entries = entries[np.lexsort((classes[entries], player[entries]))]
    while len(entries):
        first = np.diff(player[entries], prepend=-1) != 0
        owners = player[entries[first]]
        finer = dense(label[owners], classes[entries[first]])
        label[owners] = label.max() + 1 + finer
        still_shared = np.bincount(finer)[finer] > 1
        entries = entries[~first & still_shared[np.cumsum(first) - 1]]
    return label
