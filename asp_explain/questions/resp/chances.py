"""The chance that a fresh value of the cause flips the label, as the merit of a contingency."""

from fractions import Fraction

import numpy as np

from asp_explain.arrays import Bools, Floats
from asp_explain.models.grid import Points
from asp_explain.models.score_bounds import Boxes
from asp_explain.models.search.branch_and_bound import Merits
from asp_explain.models.search.goals import Contingency
from asp_explain.runtime.budget import Budget


class Chances(Merits):
    def __init__(self, goal: Contingency) -> None:
        super().__init__(goal)
        self._weights = goal.problem.grid.axes[goal.cause].weights
        self._chances = np.asarray(self._weights / (self._weights.sum() or 1), dtype=float)
        self._own = float(self._chances[goal.problem.around.own[goal.cause]])
        self._linked = goal.problem.around.linked(goal.cause)

    @property
    def ceiling(self) -> float:
        """The entity's own value never flips the label."""
        return 1 - self._own

    def of(self, points: Points, budget: Budget) -> Floats:
        merits = self.goal.flipping(points, budget) @ self._chances
        poised = merits > 0
        merits[poised] /= self._admitted(points[poised], budget) @ self._chances
        return np.asarray(merits)

    def exactly(self, point: Points, budget: Budget) -> Fraction:
        """A point's merit, as a fraction."""
        [admitted] = self._admitted(point[None], budget)
        variants, weights = self.goal.variants(point[None])[0, admitted], self._weights[admitted]
        flips = self.goal.problem.holds(True, variants, budget)
        return Fraction(sum(weights[flips].tolist())) / sum(weights.tolist())

    def promise(self, boxes: Boxes, budget: Budget) -> Floats:
        promise = super().promise(boxes, budget) * self.ceiling
        if self.goal.problem.bounds is not None:
            decided = (promise > 0) & ~boxes.undecided.any(axis=1)
            promise[decided] = np.minimum(self._most(boxes[decided], budget), self.ceiling)
        return promise

    def _most(self, boxes: Boxes, budget: Budget) -> Floats:
        """The most that can flip anywhere in each box, by halving the cause's range."""
        below = np.append(0, np.cumsum(self._chances))
        chance, rows = np.zeros(len(boxes)), np.arange(len(boxes))
        start, stop = np.zeros_like(rows), np.full_like(rows, len(self._chances))
        while len(rows):
            middle = (start + stop) // 2
            rows, start, stop = np.tile(rows, 2), np.append(start, middle), np.append(middle, stop)
            some = below[stop] > below[start]
            rows, start, stop = rows[some], start[some], stop[some]
            halves = boxes[rows].along(self.goal.cause, start, stop)
            maybe, surely = self.goal.problem.verdict(True, halves, budget)
            whole = surely | (maybe & (stop - start == 1))
            chance += np.bincount(rows[whole], (below[stop] - below[start])[whole], len(boxes))
            rows, start, stop = (one[maybe & ~whole] for one in (rows, start, stop))
        if not self._linked:
            return chance
        # Rules may forbid every other value that keeps the label, but not the entity's own.
        return np.asarray(chance / np.maximum(chance + self._own, np.finfo(float).tiny))

    def _admitted(self, points: Points, budget: Budget) -> Bools:
        """By (point, position of the cause)."""
        admitted = np.tile(self.goal.choices, (len(points), 1))
        if self._linked:
            variants = self.goal.variants(points)[admitted]
            admitted[admitted] = self.goal.problem.admits(variants, budget)
        return admitted
