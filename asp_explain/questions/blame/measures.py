"""Closed forms of the Shapley values of two counting measures (Livshits and Kimelfeld 2022)."""

import numpy as np

from asp_explain.arrays import Numbers
from asp_explain.questions.blame.game import InconsistencyGame
from asp_explain.questions.blame.neighbours import rival_sums
from asp_explain.relational.constraints.conflicts import DENIED
from asp_explain.runtime.budget import Budget


def violations_shapley(game: InconsistencyGame, budget: Budget) -> Numbers:
    """Each violating set is shared equally among its rows."""
    conflicts, ones = game.conflicts, game.ones
    shares = rival_sums(conflicts[conflicts.side >= 0], ones, budget) / 2
    sets = conflicts[conflicts.side == DENIED]
    np.add.at(shares, sets.player, ones[sets.player] / sets.claim_sizes)
    return shares


def rows_shapley(game: InconsistencyGame, budget: Budget) -> Numbers:
    """For single rows and pairs. A row with d rivals counts once it and one of them are there.

    It comes last of the two with probability d/(d+1), and the rivals share the rest.
    """
    conflicts, ones = game.conflicts, game.ones
    pairs = conflicts[conflicts.side >= 0]
    degree = rival_sums(pairs, ones, budget)
    owed_to_each_rival = ones / np.maximum(degree * (degree + 1), 1)
    shares: Numbers = degree / (degree + 1) + rival_sums(pairs, owed_to_each_rival, budget)
    alone = conflicts.player[conflicts.side == DENIED]
    shares[alone] = ones[alone]
    return shares
