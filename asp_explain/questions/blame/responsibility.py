"""Responsibility for inconsistency: 1/k for the smallest S-repair, of k rows, that deletes the row.

See Bertossi and Salimi (2017).
"""

from contextlib import suppress
from fractions import Fraction

import numpy as np

from asp_explain.arrays import Floats, Ints, Numbers
from asp_explain.asp.program import render
from asp_explain.asp.solver import Solver
from asp_explain.asp.terms import Atom
from asp_explain.errors import OutOfTime
from asp_explain.questions.repairs.methods import find_repairs
from asp_explain.questions.repairs.programs import repair_program, require_time
from asp_explain.questions.repairs.question import RepairKind
from asp_explain.relational.constraints.conflicts import Conflicts
from asp_explain.runtime.budget import Budget
from asp_explain.scores import Scores


def smallest_repair_bounds(component: Conflicts, budget: Budget) -> tuple[Scores, tuple[str, ...]]:
    """The players that a C-repair deletes are the most responsible, and no other has a smaller."""
    found = find_repairs(component, RepairKind(smallest=True), 1, budget)
    weights = np.array([weight for _, weight in sorted(component.weights.items())], dtype=float)
    low, high = np.maximum(weights, found.lower), np.full(len(weights), weights.sum())
    if found.proved:
        high[found.deletions[0]] = found.lower
    return Scores.bounded(low, high), found.methods


def smallest_repairs_deleting(component: Conflicts, known: Scores, budget: Budget) -> Scores:
    """Better bounds on the size of the smallest repair that deletes each player.

    The least set of deletions with a reason to keep one player out needs all its others too.
    """
    low, high = known.low.copy(), known.high.copy()
    with suppress(OutOfTime):
        require_time(component, budget)
        program = repair_program(component, True, render("repairs/kept_out", conflicts=component))
        with Solver(program, budget) as solver:
            for player in range(len(low)):
                if low[player] < high[player]:
                    budget.check("solving")
                    outcome = solver.optimum({Atom("blocked", (player,)): True})
                    low[player] = max(low[player], sum(outcome.lower))
                    if outcome.optimal and outcome.best:
                        deleted = outcome.best.values("deleted")
                        high[deleted] = np.minimum(high[deleted], sum(outcome.lower))
    return Scores.bounded(low, high)


def responsibility_of(sizes: Scores, component: Ints, fractions: bool) -> Scores:
    """From each row's size in its own component. Every other one adds its smallest repair."""

    def inverse(own: Floats) -> Numbers:
        least = np.full(component.max() + 1, own.max())
        np.minimum.at(least, component, own)
        whole = own - least[component] + least.sum()
        return np.array([Fraction(1, int(size)) for size in whole]) if fractions else 1 / whole

    return Scores.bounded(inverse(sizes.high), inverse(sizes.low))
