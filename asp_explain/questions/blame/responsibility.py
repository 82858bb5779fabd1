"""Responsibility for inconsistency: 1/k for the smallest S-repair, of k rows, that deletes the row.

See Bertossi and Salimi (2017).
"""

from contextlib import suppress
from fractions import Fraction

import numpy as np

from asp_explain.arrays import Floats, Ints, Numbers
from asp_explain.asp.solver import Outcome, Solver
from asp_explain.asp.terms import Atom
from asp_explain.errors import OutOfTime
from asp_explain.questions.repairs.programs import repair_program, require_time
from asp_explain.relational.constraints.conflicts import Conflicts
from asp_explain.runtime.budget import Budget
from asp_explain.scores import Scores


def smallest_repairs_deleting(component: Conflicts, budget: Budget) -> Scores:
    """Bounds on the size of the smallest repair of a component that deletes each player."""
    weights = component.weights
    low, high = np.ones(len(weights)), np.full(len(weights), float(sum(weights.values())))
    with suppress(OutOfTime):
        require_time(component, budget)
        with Solver(repair_program(component, smallest=True, maximal=True), budget) as solver:
            _tighten(solver.optimum(), slice(None), low, high)
            for player in weights:
                if low[player] < high[player]:
                    budget.check("solving")
                    _tighten(solver.optimum({Atom("deleted", (player,)): True}), player, low, high)
    return Scores.bounded(low, high)


def _tighten(outcome: Outcome, asked: int | slice, low: Floats, high: Floats) -> None:
    low[asked] = np.maximum(low[asked], sum(outcome.lower))
    if outcome.best:
        deleted = outcome.best.values("deleted")
        high[deleted] = np.minimum(high[deleted], sum(outcome.best.cost))


def responsibility_of(sizes: Scores, component: Ints, fractions: bool) -> Scores:
    """From each row's size in its own component. Every other one adds its smallest repair."""

    def inverse(own: Floats) -> Numbers:
        least = np.full(component.max() + 1, own.max())
        np.minimum.at(least, component, own)
        whole = own - least[component] + least.sum()
        return np.array([Fraction(1, int(size)) for size in whole]) if fractions else 1 / whole

    return Scores.bounded(inverse(sizes.high), inverse(sizes.low))
