"""Shapley values for the number of rows that a smallest repair deletes, in one component.

A subset of the rows is a count for each player, and the most that a repair of it keeps is the
most that it shares with a repair of the whole.
"""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from asp_explain.arrays import Bools, Ints
from asp_explain.asp.program import render
from asp_explain.asp.solver import Solver
from asp_explain.asp.terms import Atom
from asp_explain.errors import OutOfTime
from asp_explain.formulas.sampling import Samples, sample
from asp_explain.formulas.truth_table import TruthTable
from asp_explain.questions.blame.game import InconsistencyGame
from asp_explain.questions.repairs.consequences import RepairGoals, bravely
from asp_explain.questions.repairs.programs import require_time
from asp_explain.relational.constraints.conflicts import Conflicts
from asp_explain.runtime.budget import Budget
from asp_explain.scores import Scores

_BLOCK = 500  # Subsets that are drawn and weighed at once.

#: For each subset: whether some smallest repair of it keeps each player, and whether some loses it.
BestRepairs = Callable[[Ints], tuple[Bools, Bools]]


def row_counts(component: Conflicts) -> Ints:
    """How many rows each player stands for."""
    return np.array([count for _, count in sorted(component.weights.items())])


def over_all_subsets(game: InconsistencyGame, repairs: Bools, budget: Budget) -> Scores:
    axes = np.ix_(*(np.arange(count + 1, dtype=np.int32) for count in row_counts(game.conflicts)))
    shared = (sum(axes[player] for player in np.flatnonzero(kept)) for kept in repairs)
    deletions = reduce(np.add, axes) - reduce(np.maximum, shared)
    table = TruthTable(deletions.astype(object if game.fractions else float))
    return Scores.exact(table.shapley(budget))


def sampled_from_list(component: Conflicts, repairs: Bools, wanted: int, budget: Budget) -> Scores:
    return _sampled(component, partial(_best_listed, repairs), _BLOCK, wanted, budget)


def sampled_with_clingo(component: Conflicts, wanted: int, budget: Budget) -> Scores:
    require_time(component, budget)
    with Solver(_subset_program(component), budget) as solver:
        best = partial(_best_solved, solver, row_counts(component))
        return _sampled(component, best, 1, wanted, budget)


def _sampled(
    component: Conflicts, best: BestRepairs, block: int, wanted: int, budget: Budget
) -> Scores:
    counts = row_counts(component)
    random = np.random.default_rng([budget.seed, len(counts), len(component)])

    def draw(at_most: int) -> Samples:
        # With a uniform chance, the others that are present are those before a row in a random
        # order. Of each player's rows, one is the row in question.
        chance = random.random((min(block, at_most), 1))
        present = random.random((len(chance), len(counts))) < chance
        kept, lost = best(present + random.binomial(counts - 1, chance))
        return Samples.of_hits(np.where(present, lost, ~kept).sum(axis=0), len(chance))

    return sample(draw, Samples.none(len(counts)), wanted, budget).frequencies()


def _best_listed(repairs: Bools, subsets: Ints) -> tuple[Bools, Bools]:
    sizes = subsets.astype(float) @ repairs.T
    best = (sizes == sizes.max(axis=1, keepdims=True)).astype(float)
    keeping = best @ repairs
    return keeping > 0, keeping < best.sum(axis=1, keepdims=True)


def _subset_program(component: Conflicts) -> str:
    counts = component.weights
    goals = RepairGoals(component, [(player, player) for player in counts]).ending()
    return render(
        "repairs/repairs",
        conflicts=component,
        weights=[(player, 0) for player in counts],
        smallest=True,
        names="",
        ending=render("repairs/subsets", counts=counts.items()) + goals,
    )


def _best_solved(solver: Solver, counts: Ints, subsets: Ints) -> tuple[Bools, Bools]:
    """For one subset, by brave reasoning. A player's goal holds where it is deleted."""
    assume = {
        Atom("present", (player, row + 1)): row < size
        for player, size in enumerate(subsets[0].tolist())
        for row in range(counts[player])
    }
    seen, players = bravely(solver, assume), np.arange(len(counts))[None]
    if not seen.finished:
        raise OutOfTime("the time ran out while sampling.")
    return np.isin(players, list(seen.lost)), np.isin(players, list(seen.returned))
