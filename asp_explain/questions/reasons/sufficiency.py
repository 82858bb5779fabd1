"""Whether some features are enough to guarantee the label, and the counterexamples met so far."""

import math

import numpy as np

from asp_explain.arrays import Bools
from asp_explain.models.grid import Points
from asp_explain.models.search.goals import Goal
from asp_explain.models.search.methods import search
from asp_explain.models.search.problem import SearchProblem
from asp_explain.questions.decisions.turns import patiences
from asp_explain.runtime.budget import Budget

_BLIND_PATIENCE = 2  # Nominal seconds for one test of a black box, without a time limit.


class Sufficiency:
    """A counterexample is an admissible point with another label."""

    def __init__(self, problem: SearchProblem) -> None:
        self.problem = problem
        self.counterexamples: list[Points] = []
        self._patience = math.inf if problem.is_transparent else _BLIND_PATIENCE

    def changed(self, counterexample: Points) -> Bools:
        return np.asarray(counterexample != self.problem.around.own)

    def holds(self, kept: Bools, budget: Budget) -> bool | None:
        """None if that is not known in time. A new counterexample changes as little as it can."""
        if not all((self.changed(one) & kept).any() for one in self.counterexamples):
            return False
        patience = self._patience if budget.time_limit is None else math.inf
        return self._excludes(self._goal(kept).within(patience), budget)

    def witness(self, kept: Bools, feature: int) -> Points | None:
        """A known counterexample that agrees with the entity on all kept features but this one."""
        for one in self.counterexamples:
            if np.flatnonzero(self.changed(one) & kept).tolist() == [feature]:
                return one
        return None

    def doubtful(self, kept: Bools) -> list[int]:
        """The kept features that are not yet proved to be needed."""
        return [at for at in np.flatnonzero(kept).tolist() if self.witness(kept, at) is None]

    def cut_down(self, kept: Bools, budget: Budget) -> Bools:
        """Drop each feature of a sufficient set that is proved not to be needed."""
        kept, around = kept.copy(), self.problem.around
        for patience in patiences(budget, self._patience):
            doubtful = self.doubtful(kept)
            for feature in doubtful:
                kept[feature] = False
                goal = self._goal(kept).unpriced()
                # The rest were sufficient with this feature, so a counterexample must change it.
                goal.prices[around.own[feature] + self.problem.grid.offsets[feature]] = np.inf
                kept[feature] = not self._excludes(goal.within(patience), budget)
            if not doubtful:
                break
        return kept

    def _goal(self, kept: Bools) -> Goal:
        around = self.problem.around
        prices = around.prices(np.ones(len(kept)))
        return Goal(self.problem, np.where(kept[around.feature] & around.changed, np.inf, prices))

    def _excludes(self, goal: Goal, budget: Budget) -> bool | None:
        progress = search(goal, budget)
        if progress.point is not None:
            self.counterexamples.append(progress.point)
            return False
        return True if progress.settled else None
