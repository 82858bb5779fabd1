"""Least deletions in the groups that share no player with another, without a solver."""

import numpy as np

from asp_explain.arrays import Bools, Rows
from asp_explain.formulas.partitions import dense, totals
from asp_explain.relational.constraints.conflicts import DENIED, PROTECTED, Conflicts


def keep_heaviest_classes(conflicts: Conflicts, break_ties: bool) -> tuple[Rows, Conflicts]:
    """The deletions in those groups, and the conflicts that remain.

    Unless `break_ties`, a group with several optima remains too.
    """
    claims = _cheapest_players(conflicts[_stands_alone(conflicts, break_ties)])
    group, classes = dense(claims.group), dense(claims.group, claims.side)
    worth = np.where(claims.side == DENIED, -1, totals(classes, claims.weight))
    best = np.zeros(group.max(initial=-1) + 1)
    np.maximum.at(best, group, worth)
    heaviest = worth == best[group]
    winner = np.full(len(best), len(claims))
    np.minimum.at(winner, group[heaviest], classes[heaviest])
    kept = classes == winner[group]
    decided = (totals(group, heaviest & ~kept) == 0) | break_ties
    rest = conflicts[~np.isin(conflicts.group, claims.group[decided])]
    return claims.player[decided & ~kept], rest


def _stands_alone(conflicts: Conflicts, break_ties: bool) -> Bools:
    """For each entry, whether its group can be decided by weighing its classes."""
    shared = totals(dense(conflicts.player), np.ones(len(conflicts))) > 1
    unfit = shared | (conflicts.side < DENIED) | (conflicts.weight == PROTECTED)
    if not break_ties:  # Which player of a claim goes is a tie too.
        unfit |= conflicts.claim_sizes > 1
    return np.asarray(totals(dense(conflicts.group), unfit) == 0)


def _cheapest_players(conflicts: Conflicts) -> Conflicts:
    """One entry for each claim: its lightest player, and among equals the dependent cell."""
    order = np.lexsort((-np.arange(len(conflicts)), conflicts.weight, conflicts.claim))
    return conflicts[order[np.diff(conflicts.claim[order], prepend=-1) != 0]]
