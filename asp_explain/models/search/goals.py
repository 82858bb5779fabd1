"""What a search looks for: the cheapest point that will do, and among those the best."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np

from asp_explain.arrays import Array
from asp_explain.models.search.bounds import Boxes
from asp_explain.models.search.problem import SearchProblem

NEVER = -math.inf  # The merit of a point that will not do.
_TIE = 1e-13
_CELLS = 2**21  # Positions held at once when a feature is redrawn.


@dataclass(eq=False)
class Goal(ABC):
    """A question, and what is known of its answer so far. Either engine can carry on from it."""

    problem: SearchProblem
    costs: Array
    floor: float = 0  # No point that will do is cheaper.
    limit: float = math.inf  # Dearer points are of no interest.
    barred: list[Array] = field(default_factory=list)  # Sets of features not to change together.
    cause: int | None = None  # A feature that stays as it is.
    point: Array | None = field(default=None, init=False)
    cost: float = field(default=math.inf, init=False)
    merit: float = field(default=NEVER, init=False)
    ceiling: float = field(default=0, init=False)  # No point of the least cost has more merit.

    @abstractmethod
    def merits(self, points: Array) -> Array: ...

    @abstractmethod
    def _hopeful(self, boxes: Boxes) -> Array:
        """False for a box in which no point will do."""

    def promise(self, boxes: Boxes) -> Array:
        """The most merit that a point of each box can have, if that beats the bar."""
        grid = self.problem.grid
        nearness = -grid.distances(np.clip(grid.own, boxes.low, boxes.high - 1))
        hopeful = np.asarray(nearness > self.bar)
        hopeful[hopeful] = self._hopeful(boxes[hopeful])
        return np.where(hopeful, nearness, NEVER)

    @property
    def proved(self) -> bool:
        """Whether no cheaper point will do; if there is no point, that none will."""
        return self.floor >= self.cost or self.floor > self.limit

    @property
    def settled(self) -> bool:
        """Whether more work would change no number in the result."""
        return self.proved

    @property
    def bar(self) -> float:
        """The merit to beat at the floor's cost."""
        return self.merit + _TIE * max(abs(self.merit), 1) if self.cost <= self.floor else NEVER

    def narrow(self, promise: float) -> None:
        """Take note that no point still to be seen at the floor's cost has more merit."""
        if self.cost <= self.floor:
            self.ceiling = max(self.merit, promise)

    def bars(self, changed: Array) -> Array:
        barred = np.zeros(len(changed), dtype=bool)
        for features in self.barred:
            barred |= changed[:, features].all(axis=1)
        return barred

    def offer(self, points: Array, merits: Array) -> None:
        costs = (points != self.problem.grid.own) @ self.costs
        fit = np.flatnonzero((merits > NEVER) & (costs <= self.limit))
        for best in fit[np.lexsort((-merits[fit], costs[fit]))[:1]]:
            if (costs[best], -merits[best]) < (self.cost, -self.merit):
                self.point, self.cost, self.merit = points[best], int(costs[best]), merits[best]


class Counterfactual(Goal):
    """An admissible point with a wanted label. Nearer is better."""

    def _hopeful(self, boxes: Boxes) -> Array:
        return self.problem.verdict("flips", boxes)[0]

    def merits(self, points: Array) -> Array:
        fit = self.problem.holds("flips", points)
        fit[fit] = self.problem.admits(points[fit])
        return np.where(fit, -self.problem.grid.distances(points), NEVER)


class Contingency(Goal):
    """An admissible point that keeps the label until the cause changes too. Nearer is better."""

    cause: int

    @property
    def choices(self) -> Array:
        """Whether the cause may take each of its values."""
        return self.problem.grid.axes[self.cause].offered

    def _hopeful(self, boxes: Boxes) -> Array:
        start, stop = np.flatnonzero(self.choices)[[0, -1]]
        poised = self.problem.verdict("flips", boxes.along(self.cause, start, stop + 1))[0]
        poised[poised] = self.problem.verdict("keeps", boxes[poised])[0]
        return poised

    def merits(self, points: Array) -> Array:
        merits = np.full(len(points), NEVER)
        kept = np.flatnonzero(self.problem.holds("keeps", points))
        size = max(_CELLS // (len(self.choices) * points.shape[1]), 1)
        for rows in (kept[at : at + size] for at in range(0, len(kept), size)):
            flipping = self.flipping(points[rows])
            fit = np.asarray(flipping.any(axis=1))
            fit[fit] = self.problem.admits(points[rows[fit]])
            merits[rows[fit]] = self._rate(points[rows[fit]], flipping[fit])
        return merits

    def _rate(self, points: Array, flipping: Array) -> Array:
        return -self.problem.grid.distances(points)

    def variants(self, points: Array) -> Array:
        """Each point with each value of the cause, of shape (points, values, features)."""
        variants = np.repeat(points[:, None], len(self.choices), axis=1)
        variants[..., self.cause] = np.arange(len(self.choices))
        return variants

    def flipping(self, points: Array) -> Array:
        """Which of the cause's choices give each point an admissible change of label."""
        variants = self.variants(points)
        flips: Array = np.tile(self.choices, (len(points), 1))
        flips[flips] = self.problem.holds("flips", variants[flips])
        flips[flips] = self.problem.admits(variants[flips])
        return flips


@dataclass(eq=False)
class Redraw(Contingency):
    """A contingency whose merit is the chance that a fresh value of the cause flips the label."""

    def __post_init__(self) -> None:
        axis = self.problem.grid.axes[self.cause]
        self._chances = np.asarray(axis.weights / (axis.weights.sum() or 1), dtype=float)
        self._linked = self.problem.grid.linked(self.cause)
        self.ceiling = 1 - self._chances[axis.own]

    @property
    def choices(self) -> Array:
        return np.asarray(self.problem.grid.axes[self.cause].weights > 0, dtype=bool)

    @property
    def settled(self) -> bool:
        return self.proved and (self.point is None or self.ceiling <= self.bar)

    def promise(self, boxes: Boxes) -> Array:
        promise = np.where(self._hopeful(boxes), self.ceiling, NEVER)
        if self.problem.bounds is not None:
            decided = (promise > NEVER) & ~boxes.undecided.any(axis=1)
            promise[decided] = np.minimum(self._chance(boxes[decided]), self.ceiling)
        return np.where(promise > 0, promise, NEVER)

    def _chance(self, boxes: Boxes) -> Array:
        """The most that can flip anywhere in each box, by halving the cause's range."""
        below = np.append(0, np.cumsum(self._chances))
        chance, rows = np.zeros(len(boxes)), np.arange(len(boxes))
        start, stop = np.zeros_like(rows), np.full_like(rows, len(self._chances))
        while len(rows):
            middle = (start + stop) // 2
            rows, start, stop = np.tile(rows, 2), np.append(start, middle), np.append(middle, stop)
            some = below[stop] > below[start]
            rows, start, stop = rows[some], start[some], stop[some]
            maybe, surely = self.problem.verdict(
                "flips", boxes[rows].along(self.cause, start, stop)
            )
            whole = surely | (maybe & (stop - start == 1))
            chance += np.bincount(rows[whole], (below[stop] - below[start])[whole], len(boxes))
            rows, start, stop = (one[maybe & ~whole] for one in (rows, start, stop))
        if not self._linked:
            return chance
        # Rules may forbid every other value that keeps the label, but not the entity's own.
        own = self._chances[self.problem.grid.own[self.cause]]
        return np.asarray(chance / np.maximum(chance + own, np.finfo(float).tiny))

    def _admitted(self, points: Array) -> Array:
        admitted = np.tile(self.choices, (len(points), 1))
        if self._linked:
            admitted[admitted] = self.problem.admits(self.variants(points)[admitted])
        return admitted

    def _rate(self, points: Array, flipping: Array) -> Array:
        return np.asarray((flipping @ self._chances) / (self._admitted(points) @ self._chances))

    def exactly(self, point: Array) -> Fraction:
        """A point's merit, by the real model."""
        weights, admitted = (
            self.problem.grid.axes[self.cause].weights,
            self._admitted(point[None])[0],
        )
        flips = self.problem.confirms("flips", self.variants(point[None])[0, admitted])
        return Fraction(sum(weights[admitted][flips].tolist())) / sum(weights[admitted].tolist())
