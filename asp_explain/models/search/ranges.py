"""How far each feature of a point may move without changing the outcome.

The box grows one direction at a time, as far as the nearest admissible point with the other
outcome allows (Izza, Ignatiev, Stuckey and Marques-Silva, "Delivering inflated explanations").
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from asp_explain.arrays import Bools, Floats, Ints
from asp_explain.errors import OutOfTime
from asp_explain.models.grid import Points
from asp_explain.models.search.goals import Goal, SearchProgress
from asp_explain.models.search.methods import search
from asp_explain.models.search.problem import SearchProblem
from asp_explain.runtime.budget import Budget

# Nominal seconds for one direction. The ranges hold in any case, but may then be too narrow.
_PATIENCE, _PATIENCE_IF_OPAQUE = 1, 0.2
_PATIENCE_IF_OTHERS_MOVE = 0.01  # For trees, where the last values take by far the longest.


@dataclass(frozen=True)
class Range:
    """Numbers from `low` to `high`, or else some `categories`, where None is the missing value."""

    low: Any = None
    high: Any = None
    categories: list[Any] | None = None
    open_below: bool = False  # Whether no lower value was searched.
    open_above: bool = False

    @property
    def plain(self) -> tuple[Any, Any] | set[Any]:
        return (self.low, self.high) if self.categories is None else set(self.categories)

    @property
    def document(self) -> dict[str, Any]:
        if self.categories is None:
            return {"low": self.low, "high": self.high}
        return {"categories": self.categories}


class GrowingBox:
    """Ranges of some features around a point, in which every admissible point has its outcome.

    The other features keep the point's values, unless `others_move` over all of theirs.
    """

    def __init__(
        self,
        problem: SearchProblem,
        point: Points,
        features: Sequence[int],
        budget: Budget,
        *,
        succeeds: bool,
        others_move: bool,
    ) -> None:
        self._problem, self._point, self._features = problem, point, features
        self._succeeds, self._budget = succeeds, budget
        around = problem.around
        self._inside = around.offered & others_move & ~np.isin(around.feature, features)
        pinned = features if others_move else range(len(point))
        self._inside[(point + problem.grid.offsets)[list(pinned)]] = True
        self._blocked = np.zeros_like(self._inside)  # Positions known to admit the other outcome.
        self._is_widest = True
        self._patience = _PATIENCE if problem.is_transparent else _PATIENCE_IF_OPAQUE
        if others_move and problem.searches_trees:
            self._patience = _PATIENCE_IF_OTHERS_MOVE

    def widen(self) -> tuple[dict[str, Range], bool]:
        """The ranges by the features' names, and whether they are proved not to grow."""
        with suppress(OutOfTime):
            self._try_neighbours()
        # Under links, a feature that has grown can make further values of another admissible.
        while self._grow() and self._problem.around.links:
            pass
        names = self._problem.model.space.names
        return {names[at]: self._range_of(at) for at in self._features}, self._is_widest

    def _try_neighbours(self) -> None:
        """Many directions end at their first step, which takes no search to find out."""
        problem, tried = self._problem, []
        for feature in self._features:
            outside = self._outside(feature)
            here = self._point[feature] + problem.grid.offsets[feature]
            tried += [*outside[outside < here][-1:], *outside[outside > here][:1]]
        flat = np.array(tried, dtype=np.intp)
        features, points = problem.around.feature[flat], np.tile(self._point, (len(flat), 1))
        points[np.arange(len(flat)), features] = flat - problem.grid.offsets[features]
        other = Goal(problem, np.zeros(len(self._inside)), not self._succeeds)
        self._blocked[flat] = other.fits(points, self._budget)

    def _grow(self) -> bool:
        """One pass over all directions; says whether the box grew."""
        before, own = self._inside.sum(), self._problem.around.own
        ordered = list(filter(self._is_ordered, self._features))
        # A plan lies at the boundary, so its room is on the side away from the entity.
        for away in (True, False):
            for feature in ordered:
                self._extend(feature, upward=(self._point[feature] >= own[feature]) == away)
        for feature in self._features:
            if feature not in ordered and not self._is_missing(feature):
                self._add_categories(feature)
        return bool(self._inside.sum() > before)

    def _range_of(self, feature: int) -> Range:
        problem = self._problem
        axis, decode = problem.grid.axes[feature], problem.model.space.features[feature].decode
        values = axis.values[self._inside[problem.grid.span(feature)][axis.positions]]
        if not self._is_ordered(feature):
            return Range(categories=list(map(decode, values)))
        searched = problem.around.searched[feature]
        open_below, open_above = values[0] <= searched[0], values[-1] >= np.nanmax(searched)
        return Range(
            decode(values[0]), decode(values[-1]), None, bool(open_below), bool(open_above)
        )

    def _extend(self, feature: int, upward: bool) -> None:
        span, outside = self._problem.grid.span(feature), self._outside(feature)
        inside = span.start + np.flatnonzero(self._inside[span])
        ahead = outside[outside > inside[-1]] if upward else outside[outside < inside[0]][::-1]
        ahead = ahead[~np.logical_or.accumulate(self._blocked[ahead])]
        if not len(ahead):
            return
        other = self._search(feature, ahead, np.arange(len(ahead)), not self._succeeds)
        safe = ahead[: int(min(np.ceil(other.floor), len(ahead)))]
        self._blocked[ahead[len(safe) :][:1]] = True
        if len(safe) and self._problem.around.linked(feature):  # End at an admissible value.
            farthest = self._search(feature, safe, np.arange(len(safe))[::-1], self._succeeds)
            safe = safe[: 0 if farthest.point is None else len(safe) - round(farthest.cost.amount)]
        self._inside[safe] = True

    def _add_categories(self, feature: int) -> None:
        offset = self._problem.grid.offsets[feature]
        while len(rest := self._outside(feature)[~self._blocked[self._outside(feature)]]):
            other = self._search(feature, rest, np.zeros(len(rest)), not self._succeeds)
            if other.point is not None:
                self._blocked[offset + other.point[feature]] = True
            elif other.settled:
                self._inside[rest] = self._admitted(feature, rest)
                return
            else:
                return

    def _admitted(self, feature: int, positions: Ints) -> Bools:
        """Whether the box has an admissible point at each of some positions of a feature."""
        if not self._problem.around.linked(feature):
            return np.ones(len(positions), dtype=bool)
        found = (
            self._search(feature, at, np.zeros(1), self._succeeds) for at in positions[:, None]
        )
        return np.array([progress.point is not None for progress in found])

    def _search(
        self, feature: int, positions: Ints, prices: Floats | Ints, succeeds: bool
    ) -> SearchProgress:
        """In the box, with one feature moved to some flat positions."""
        problem = self._problem
        flat = np.where(self._inside, 0.0, np.inf)
        flat[problem.grid.span(feature)] = np.inf
        flat[positions] = prices
        progress = search(Goal(problem, flat, succeeds).within(self._patience), self._budget)
        self._is_widest &= progress.settled
        return progress

    def _outside(self, feature: int) -> Ints:
        """The flat positions that a feature could still gain. Nothing is changed to missing."""
        span, codes = self._problem.grid.span(feature), self._problem.grid.axes[feature].codes
        gainable = self._problem.around.offered[span] & ~self._inside[span] & ~np.isnan(codes)
        return np.asarray(span.start + np.flatnonzero(gainable))

    def _is_missing(self, feature: int) -> bool:
        return bool(np.isnan(self._problem.grid.axes[feature].codes[self._point[feature]]))

    def _is_ordered(self, feature: int) -> bool:
        categorical = self._problem.model.space.features[feature].categorical
        return not categorical and not self._is_missing(feature)
