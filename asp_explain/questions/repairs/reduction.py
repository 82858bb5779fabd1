"""What shrinks a repair problem before a solver sees it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from asp_explain.arrays import Array
from asp_explain.relational.constraints.conflicts import (
    DENIED,
    NEEDS,
    OFFERS,
    PROTECTED,
    RULED,
    Conflicts,
    dense,
    totals,
)
from asp_explain.runtime.budget import Budget


@dataclass(frozen=True)
class Twins:
    """Players with the very same conflicts, which every repair keeps or deletes together."""

    players: Array  # Sorted.
    leaders: Array  # For each player, the first of its twins, which stands for them all.

    def expand(self, leaders: Array) -> Array:
        return self.players[np.isin(self.leaders, leaders)]

    def leaders_of(self, players: Array) -> Array:
        return self.leaders[np.searchsorted(self.players, players)]


def at_risk(conflicts: Conflicts, budget: Budget, seeds: Array | None = None) -> Conflicts:
    """Without the groups that stay satisfied, whatever violations or deleting `seeds` bring on."""
    if conflicts.only_denials:
        return conflicts
    player, group = dense(conflicts.player), dense(conflicts.group)
    needs, offers, ruled = (conflicts.side == side for side in (NEEDS, OFFERS, RULED))
    free = conflicts.weight != PROTECTED
    doubtful = np.zeros(player.max() + 1, dtype=bool)
    endangered = ~(needs | offers | ruled) | np.isin(
        conflicts.player, () if seeds is None else seeds
    )
    while True:
        budget.check("following the constraints")
        doubtful[player[endangered]] = True
        sure = conflicts.per_claim(doubtful[player] & free) == 0
        shaky = np.where(ruled, totals(group, ~sure) > 0, totals(group, offers & sure) == 0)
        endangered = shaky & (needs | ruled)
        if doubtful[player[endangered]].all():
            return conflicts[shaky]


def merge_twins(conflicts: Conflicts) -> tuple[Conflicts, Twins]:
    players, player = np.unique(conflicts.player, return_inverse=True)
    alone = (conflicts.side == DENIED) | (conflicts.side <= RULED) | (conflicts.weight == PROTECTED)
    alone |= conflicts.per_claim(np.ones(len(conflicts))) > 1
    kind = np.where(np.bincount(player, alone) > 0, np.arange(len(players)) + 1, 0)
    # Tell players apart by their first entry, then by their second, and so on.
    entries = np.flatnonzero(kind[player] == 0)
    place = dense(conflicts.group, conflicts.side)
    entries = entries[np.lexsort((place[entries], player[entries]))]
    while len(entries):
        first = np.diff(player[entries], prepend=-1) != 0
        owners = player[entries[first]]
        finer = dense(kind[owners], place[entries[first]])
        kind[owners] = kind.max() + 1 + finer
        entries = entries[~first & (np.bincount(finer)[finer] > 1)[np.cumsum(first) - 1]]
    _, leader, kind = np.unique(kind, return_index=True, return_inverse=True)
    weight = np.zeros(len(players), dtype=np.int64)
    weight[player] = conflicts.weight
    merged = replace(conflicts, weight=totals(kind, weight).astype(np.int64)[player])
    return merged[leader[kind][player] == player], Twins(players, players[leader[kind]])


def least_cost(conflicts: Conflicts) -> int:
    """A lower bound: each player's weight is split among its groups, which then pay alone."""
    denials = conflicts[conflicts.side >= DENIED]
    shares = denials.weight / totals(dense(denials.player), np.ones(len(denials)))
    heads = denials.heads
    lightest, group = np.minimum.reduceat(shares, heads), dense(denials.group[heads])
    worth = totals(dense(group, denials.side[heads]), lightest) * (denials.side[heads] >= 0)
    kept = np.zeros(len(heads))
    np.maximum.at(kept, group, worth)
    return math.ceil(float(lightest.sum() - kept.sum()) * (1 - 1e-9) - 1e-6)


def settle(conflicts: Conflicts, ties: bool) -> tuple[Array, Conflicts]:
    """Least deletions for each group that shares no player: keep its heaviest class.

    Returns them and the conflicts that remain. Without `ties`, so do groups with several optima.
    """
    group = dense(conflicts.group)
    awkward = totals(dense(conflicts.player), np.ones(len(conflicts))) > 1
    awkward |= (conflicts.side < DENIED) | (conflicts.weight == PROTECTED)
    if not ties:
        awkward |= conflicts.per_claim(np.ones(len(conflicts))) > 1
    lone = conflicts[totals(group, awkward) == 0]
    # A claim falls with its lightest player; among equals the last, a dependency's right side.
    order = np.lexsort((-np.arange(len(lone)), lone.weight, lone.claim))
    claims = lone[order[np.diff(lone.claim[order], prepend=-1) != 0]]
    own, classes = dense(claims.group), dense(claims.group, claims.side)
    worth = np.where(claims.side == DENIED, -1, totals(classes, claims.weight))
    best = np.zeros(own.max(initial=-1) + 1)
    np.maximum.at(best, own, worth)
    heaviest = worth == best[own]
    winner = np.full(len(best), len(claims))
    np.minimum.at(winner, own[heaviest], classes[heaviest])
    kept = classes == winner[own]
    decided = (totals(own, heaviest & ~kept) == 0) | ties
    rest = conflicts[~np.isin(conflicts.group, claims.group[decided])]
    return claims.player[decided & ~kept], rest
