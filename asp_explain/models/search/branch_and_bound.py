"""The best contingency of one size, by branch and bound over batches of boxes.

Each feature of a box is at the entity's value, within a range on one side of it, or undecided.
Boxes that the model's bounds rule out are dropped; for a black box none are.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from asp_explain.arrays import Bools, Floats, Ints
from asp_explain.models.grid import Points
from asp_explain.models.score_bounds import Boxes
from asp_explain.models.search.goals import Contingency, Goal, SearchProgress
from asp_explain.runtime.budget import Budget

_BATCH = 256
_BLIND_BATCH = 4096  # Without bounds nothing is gained by reaching a point early.
_TIE = 1e-13


class Merits:
    """What a contingency is worth, from 0 for a point that is none to 1. Here all are worth 1."""

    def __init__(self, goal: Contingency) -> None:
        self.goal = goal

    def of(self, points: Points, budget: Budget) -> Floats:
        return self.goal.fits(points, budget).astype(float)

    def promise(self, boxes: Boxes, budget: Budget) -> Floats:
        """The most that a point of each box can be worth."""
        goal = self.goal
        start, last = np.flatnonzero(goal.choices)[[0, -1]]
        poised, _ = goal.problem.verdict(True, boxes.along(goal.cause, start, last + 1), budget)
        poised[poised], _ = goal.problem.verdict(False, boxes[poised], budget)
        return poised.astype(float)


class _OpenBoxes(NamedTuple):
    low: Ints
    high: Ints
    promise: Floats  # Ascending.

    def rows(self, rows: slice) -> "_OpenBoxes":
        return _OpenBoxes(self.low[rows], self.high[rows], self.promise[rows])


@dataclass(eq=False)
class BestOfSize:
    """The best contingency that is known among those of one size."""

    size: int
    point: Points | None = None
    merit: float = 0
    ceiling: float = 1  # None is worth more.
    pending: list[_OpenBoxes] | None = field(default=None, repr=False)  # Where the search stands.

    @property
    def settled(self) -> bool:
        return self.ceiling <= self.bar

    @property
    def bar(self) -> float:
        """The merit to beat."""
        return self.merit * (1 + _TIE)

    def offer(self, points: Points, merits: Floats) -> None:
        if len(points) and merits.max() > self.merit:
            self.point, self.merit = points[merits.argmax()], float(merits.max())


def smallest_contingency(goal: Goal, progress: SearchProgress, budget: Budget) -> None:
    assert isinstance(goal, Contingency)
    while not progress.settled and not goal.given_up:
        best = BestOfSize(math.ceil(progress.floor))
        improve(Merits(goal), best, budget)
        if best.point is not None:
            progress.offer(goal, best.point[None], budget)
        elif best.settled:
            others = len(goal.problem.grid.varying)
            progress.raise_floor(goal, best.size + 1 if best.size < others else math.inf)


def improve(merits: Merits, best: BestOfSize, budget: Budget) -> None:
    """Search depth first, the most promising boxes first. A later call goes on from here."""
    search = _BoxSearch(merits, best, budget)
    if best.pending is None:
        best.pending = search.viable(*search.whole())
    while not best.settled:
        promise = max((ranges.promise[-1] for ranges in best.pending), default=0)
        best.ceiling = min(best.ceiling, max(best.merit, promise))
        if best.settled or merits.goal.given_up:
            return
        batch, rest = search.take(best.pending)
        best.pending = rest + search.expand(batch)


class _BoxSearch:
    def __init__(self, merits: Merits, best: BestOfSize, budget: Budget) -> None:
        self._merits, self._best, self._budget = merits, best, budget
        self._goal, self._problem = merits.goal, merits.goal.problem
        self._own = self._problem.around.own
        self._batch = _BATCH if self._problem.bounds else _BLIND_BATCH
        self._allowed_below = np.append(0, np.cumsum(np.isfinite(self._goal.prices)))
        self._order = self._strongest_first()

    def whole(self) -> tuple[Ints, Ints]:
        low, high = np.zeros_like(self._own), self._problem.grid.sizes.copy()
        low[self._goal.cause] = self._own[self._goal.cause]
        high[self._goal.cause] = self._own[self._goal.cause] + 1
        return low[None], high[None]

    def viable(self, low: Ints, high: Ints) -> list[_OpenBoxes]:
        """The boxes that may hold a better contingency of the size."""
        own = self._own
        changed = (low > own) | (high <= own)
        spare = self._best.size - changed.sum(axis=1)
        undecided = ~changed & (high - low > 1) & (spare > 0)[:, None]
        stays = ~changed & ~undecided
        low, high = np.where(stays, own, low), np.where(stays, own + 1, high)
        possible = (undecided.sum(axis=1) >= spare) & self._allows_some(low, high)
        boxes = Boxes(low, high, undecided, spare)[possible]
        promise = self._merits.promise(boxes, self._budget)
        rising = np.argsort(promise, kind="stable")
        rising = rising[promise[rising] > self._best.bar]
        if not len(rising):
            return []
        return [_OpenBoxes(boxes.low[rising], boxes.high[rising], promise[rising])]

    def take(self, pending: list[_OpenBoxes]) -> tuple[_OpenBoxes, list[_OpenBoxes]]:
        """A batch from the top of the stack, and the rest."""
        rest, taken, room = pending.copy(), [], self._batch
        while rest and room:
            ranges = rest.pop()
            if len(ranges.low) > room:
                rest.append(ranges.rows(slice(None, -room)))
            taken.append(ranges.rows(slice(-room, None)))
            room -= len(taken[-1].low)
        return _OpenBoxes(*map(np.concatenate, zip(*taken, strict=True))), rest

    def expand(self, batch: _OpenBoxes) -> list[_OpenBoxes]:
        """Rate the single points, and split the other boxes."""
        low, high, promise = batch
        single = (high - low == 1).all(axis=1)
        self._rate(low[single], promise[single])
        wide = ~single & (promise > self._best.bar)
        return self.viable(*self._split(low[wide], high[wide]))

    def _allows_some(self, low: Ints, high: Ints) -> Bools:
        below, offsets = self._allowed_below, self._problem.grid.offsets
        return np.asarray((below[high + offsets] > below[low + offsets]).all(axis=1))

    def _rate(self, points: Points, promise: Floats) -> None:
        """The most promising first, since each success rules out many of the rest."""
        waiting, size = np.argsort(-promise, kind="stable"), self._batch // 8
        while len(waiting := waiting[promise[waiting] > self._best.bar]):
            batch, waiting = points[waiting[:size]], waiting[size:]
            self._best.offer(batch, self._merits.of(batch, self._budget))
            size *= 8

    def _split(self, low: Ints, high: Ints) -> tuple[Ints, Ints]:
        """Decide a feature (below, at or above its own value), or else halve the widest range."""
        own, rows = self._own, np.arange(len(low))
        undecided = ((low <= own) & (own < high) & (high - low > 1))[:, self._order]
        decides = undecided.any(axis=1)
        widest = (high - low).argmax(axis=1)
        feature = np.where(decides, self._order[undecided.argmax(axis=1)], widest)
        start, stop = low[rows, feature], high[rows, feature]
        middle = np.where(decides, own[feature], (start + stop) // 2)
        cuts = np.stack([start, middle, middle + decides, stop])
        piece, row = np.nonzero(cuts[:-1] < cuts[1:])
        low, high, at = low[row], high[row], (np.arange(len(row)), feature[row])
        low[at], high[at] = cuts[piece, row], cuts[piece + 1, row]
        return low, high

    def _strongest_first(self) -> Ints:
        """Deciding the features that move the scores most lets the bounds cut early."""
        own, bounds = self._own, self._problem.bounds
        if bounds is None:
            return np.arange(len(own))
        alone = np.eye(len(own), dtype=bool)
        ranges = np.where(alone, 0, own), np.where(alone, self._problem.grid.sizes, own + 1)
        low, high, _ = bounds(Boxes(*ranges, alone, np.ones(len(alone), dtype=int)))
        return np.argsort((low - high).sum(axis=1), kind="stable")
