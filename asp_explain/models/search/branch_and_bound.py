"""Branch and bound over boxes of the grid, one cost at a time.

Each feature of a box is at the entity's value, within a range on one side of it, or undecided.
Boxes that the model's bounds rule out are dropped, a batch at a time; for a black box none are,
and this is plain enumeration.
"""

import math
from collections.abc import Iterator

import numpy as np

from asp_explain.arrays import Array
from asp_explain.models.search.bounds import Boxes
from asp_explain.models.search.goals import NEVER, Goal

_BATCH = 256
_BLIND_BATCH = 4096  # Without bounds nothing is gained by reaching a point early.


def enumerate_points(goal: Goal) -> Iterator[None]:
    """Advance the goal, pausing after each batch, until its best point is found."""
    grid = goal.problem.grid
    low, high = np.zeros_like(grid.own), grid.sizes.copy()
    if goal.cause is not None:
        low[goal.cause], high[goal.cause] = grid.own[goal.cause], grid.own[goal.cause] + 1
    free = high - low > 1
    whole = Boxes(low[None], high[None], free[None], free.sum()[None])
    hopeful = grid.offers(low, high).all() and (
        goal.point is not None or goal.promise(whole)[0] > NEVER
    )
    order = _strongest_first(goal)
    for cost in _sums(goal.costs[free]) if hopeful else ():
        if cost >= goal.floor:
            goal.floor = cost
            if cost > goal.limit:
                return
            for _ in _CostLevel(goal, order).search(whole):
                yield
                if goal.floor > cost:  # The solver has got further meanwhile.
                    break
            if goal.cost == cost:
                return
    goal.floor = math.inf


def _sums(costs: Array) -> Iterator[int]:
    """What sets of features can cost, ascending."""
    reachable = 1
    for cost in costs.tolist():
        reachable |= reachable << cost
    while reachable:
        yield (reachable & -reachable).bit_length() - 1
        reachable &= reachable - 1


def _strongest_first(goal: Goal) -> Array:
    """Deciding the features that move the scores most lets the bounds cut early."""
    grid, bounds = goal.problem.grid, goal.problem.bounds
    if bounds is None:
        return np.arange(len(grid.own))
    alone = np.eye(len(grid.own), dtype=bool)
    ranges = np.where(alone, 0, grid.own), np.where(alone, grid.sizes, grid.own + 1)
    low, high, _ = bounds(Boxes(*ranges, alone, np.ones(len(alone), dtype=int)))
    return np.argsort((low - high).sum(axis=1), kind="stable")


class _CostLevel:
    """A depth-first search of the points that cost exactly the goal's floor."""

    def __init__(self, goal: Goal, order: Array) -> None:
        self._goal, self._grid, self._order = goal, goal.problem.grid, order
        self._batch = _BATCH if goal.problem.bounds else _BLIND_BATCH
        self._pending: list[tuple[Array, Array, Array]] = []  # Ranges, with their promise.

    def search(self, whole: Boxes) -> Iterator[None]:
        goal = self._goal
        self._push(whole.low, whole.high)
        while self._pending:
            goal.narrow(max(promise[-1] for _, _, promise in self._pending))
            low, high, promise = self._pop()
            single = (high - low == 1).all(axis=1)
            self._judge(low[single], promise[single])
            wide = ~single & (promise > goal.bar)
            self._push(*self._split(low[wide], high[wide]))
            yield
        goal.narrow(NEVER)

    def _push(self, low: Array, high: Array) -> None:
        goal, own = self._goal, self._grid.own
        changed = (low > own) | (high <= own)
        left = goal.floor - changed @ goal.costs
        undecided = ~changed & (high - low > 1) & (goal.costs <= left[:, None])
        stays = ~changed & ~undecided
        low, high = np.where(stays, own, low), np.where(stays, own + 1, high)
        cheapest = np.where(undecided, goal.costs, np.inf).min(axis=1)
        spare = np.where(cheapest > 0, left // np.maximum(cheapest, 1), len(own))
        viable = (undecided @ goal.costs >= left) & ~goal.bars(changed)
        viable &= self._grid.offers(low, high).all(axis=1)
        boxes = Boxes(low, high, undecided, spare)[viable]
        promise = goal.promise(boxes)
        rising = np.argsort(promise, kind="stable")
        if len(rising := rising[promise[rising] > goal.bar]):
            self._pending.append((boxes.low[rising], boxes.high[rising], promise[rising]))

    def _pop(self) -> tuple[Array, Array, Array]:
        taken, room = [], self._batch
        while self._pending and room:
            low, high, promise = self._pending.pop()
            if len(low) > room:
                self._pending.append((low[:-room], high[:-room], promise[:-room]))
            taken.append((low[-room:], high[-room:], promise[-room:]))
            room -= len(taken[-1][0])
        low, high, promise = map(np.concatenate, zip(*taken, strict=True))
        return low, high, promise

    def _judge(self, points: Array, promise: Array) -> None:
        """The most promising first, since each success rules out many of the rest."""
        waiting, size = np.argsort(-promise, kind="stable"), self._batch // 8
        while len(waiting := waiting[promise[waiting] > self._goal.bar]):
            batch, waiting = points[waiting[:size]], waiting[size:]
            self._goal.offer(batch, self._goal.merits(batch))
            size *= 8

    def _split(self, low: Array, high: Array) -> tuple[Array, Array]:
        """Decide a feature (below, at or above its own value), or else halve the widest range."""
        own, rows = self._grid.own, np.arange(len(low))
        undecided = ((low <= own) & (own < high) & (high - low > 1))[:, self._order]
        decides = undecided.any(axis=1)
        feature = np.where(
            decides, self._order[undecided.argmax(axis=1)], (high - low).argmax(axis=1)
        )
        start, stop = low[rows, feature], high[rows, feature]
        middle = np.where(decides, own[feature], (start + stop) // 2)
        cuts = np.stack([start, middle, middle + decides, stop])
        piece, row = np.nonzero(cuts[:-1] < cuts[1:])
        low, high, at = low[row], high[row], (np.arange(len(row)), feature[row])
        low[at], high[at] = cuts[piece, row], cuts[piece + 1, row]
        return low, high
