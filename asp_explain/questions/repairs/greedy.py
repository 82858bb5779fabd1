"""A consistent subset without a solver, by keeping one player after another."""

import math
from dataclasses import replace

import numpy as np

from asp_explain.arrays import Bools, Floats, Ints, Rows
from asp_explain.formulas.partitions import dense, totals
from asp_explain.formulas.ragged import starts_of
from asp_explain.questions.repairs.found import Found, Part, Wanted
from asp_explain.relational.constraints.conflicts import DENIED, NEEDS, OFFERS, PROTECTED, Conflicts
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.kernels import Kernel


def greedy_repair(wanted: Wanted, part: Part, _: Budget) -> Part:
    """The best of a fresh attempt and of what is known, once all that can return have done so."""
    conflicts, before = part.conflicts, part.found
    if conflicts.knowledge:  # Only clingo can tell what is admissible, and what is best.
        return part
    attempts = [_keep_greedily(conflicts, last) for last in (*before.deletions, None)]
    known = [deleted for deleted in (*attempts, *before.deletions) if deleted is not None]
    if not known and conflicts.only_denials:  # The protected players conflict.
        return replace(part, found=Found([], proved=True, complete=True))
    if not known:
        return part
    best = min(known, key=conflicts.cost)
    lower, proved = 0, conflicts.only_denials
    if wanted.smallest:
        lower = max(before.lower, _lower_bound(conflicts))
        proved = conflicts.cost(best) <= lower
    return replace(part, found=Found([best], proved, proved and wanted.limit == 1, lower))


def _lower_bound(conflicts: Conflicts) -> int:
    """Each player's weight is split among its groups, and then each group pays for itself."""
    denials = conflicts[conflicts.side >= DENIED]
    shares = denials.weight / totals(dense(denials.player), np.ones(len(denials)))
    heads = denials.heads
    lightest, group = np.minimum.reduceat(shares, heads), dense(denials.group[heads])
    side = denials.side[heads]
    class_worth = np.where(side == DENIED, 0, totals(dense(group, side), lightest))
    kept = np.zeros(len(heads))
    np.maximum.at(kept, group, class_worth)
    return math.ceil(float(lightest.sum() - kept.sum()) * (1 - 1e-9) - 1e-6)


def _keep_greedily(conflicts: Conflicts, last: Rows | None) -> Rows | None:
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
    starts, by_player = starts_of(np.bincount(player)), entries[np.argsort(player, kind="stable")]
    kept = _keep.sized(4 * len(conflicts))(order, starts, by_player, np.bincount(entries[:, 0]))
    return None if (protected & ~kept).any() else players[~kept]


def _pressure(conflicts: Conflicts) -> Floats:
    """For each entry, the weight against it in its group over the weight on its side."""
    weight = conflicts.weight
    allies = totals(dense(conflicts.group, conflicts.side), weight)
    allies = np.where(conflicts.side == DENIED, weight, allies)
    rivals = totals(dense(conflicts.group), weight) - allies
    return np.where(conflicts.side >= DENIED, rivals / np.maximum(allies, 1), 0.0)


@Kernel
def _keep(order: Ints, starts: Ints, entries: Ints, missing: Ints) -> Bools:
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
