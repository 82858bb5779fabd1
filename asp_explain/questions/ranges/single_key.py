"""Blocks in which a repair keeps exactly one of some rows, as under a key, for all at once."""

import numpy as np

from asp_explain.arrays import Bools, Ints
from asp_explain.formulas.partitions import dense, reduce_by, totals
from asp_explain.questions.ranges.blocks import Blocks, RangeProblem
from asp_explain.relational.constraints.conflicts import PROTECTED, Conflicts


def single_key_blocks(problem: RangeProblem, terms: Ints) -> tuple[Blocks, Ints]:
    """The blocks whose terms each need one such row, and the terms that they cover."""
    conflicts = problem.lineage.conflicts
    players, first = np.unique(conflicts.player, return_index=True)
    labels = dense(conflicts.components())
    component, is_choice = labels[first], _is_one_choice(conflicts, labels)[first]
    weight = conflicts.weight[first]
    may_stay = np.ones(len(players), dtype=bool)
    if problem.repairs.smallest:
        may_stay = weight == reduce_by(np.maximum, component, weight)[component]

    needed = problem.lineage.sole_players(terms)
    player = np.searchsorted(players, needed)
    fits = (needed >= 0) & is_choice[player]
    if not fits.all():  # One term that needs more ties its group's other terms to it.
        linked, _ = problem.lineage.components(terms)
        fits = totals(dense(problem.group[terms], linked), ~fits) == 0
    covered, kept = terms[fits], fits & may_stay[player]
    terms, player = terms[kept], player[kept]

    outcome = dense(problem.group[terms], player)
    one_each = np.unique(outcome, return_index=True)[1]
    group, own = problem.group[terms[one_each]], component[player[one_each]]
    block = dense(group, own)
    choices = np.bincount(component, may_stay)[reduce_by(np.minimum, block, own)]
    return Blocks.of_outcomes(block, group, problem.aggregate(outcome, terms), choices), covered


def _is_one_choice(conflicts: Conflicts, component: Ints) -> Bools:
    """For each entry, whether every two players of its component conflict.

    They do if all are in all its groups, since equivalent players have been merged.
    """
    ones = np.ones(len(conflicts))
    players = totals(component, 1 / totals(dense(conflicts.player), ones)).round()
    plain = (conflicts.side >= 0) & (conflicts.claim_sizes == 1) & (conflicts.weight != PROTECTED)
    has_all = totals(dense(conflicts.group), ones) == players
    return np.asarray(totals(component, ~(plain & has_all)) == 0)
