"""How far the change of a measure is concentrated in a few segments, beyond their size and chance.

A segment's part of the change has two terms. Its *rate* term comes from its own mean having moved,
and its *mix* term from its having more or fewer rows. If the change were spread evenly, each
segment would have a part of both in proportion to its size. What it has beyond that is its excess.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from asp_explain.arrays import Floats, Ints
from asp_explain.questions.compare.question import AFTER, BEFORE
from asp_explain.questions.compare.totals import divided, segment_ratios

LEADING = 3  # The excess of so many segments counts, so that a finer split wins only by merit.


class Concentration(NamedTuple):
    excess: float  # Of the leading segments, as a share of the change.
    segments: int
    signal: float = 0  # The largest excess, as a multiple of what chance may give.


@dataclass(frozen=True)
class MeasuredRows:
    """What each row of either side adds to the numerator and the denominator of a measure."""

    sides: Ints
    numerators: Floats
    denominators: Floats
    is_ratio: bool
    change: float
    by_chance: bool  # Whether the sides are like two samples, so that segments differ by chance.

    def concentration(self, segments: Ints, searched: int) -> Concentration:
        """`segments` numbers each row's segment. Chance grows with the columns `searched`."""
        cells = _Cells(self, self._pooling_turnover(segments))
        limit = 1 + np.sqrt(2 * np.log(cells.width * searched))  # In standard errors.
        excess, signal = np.zeros(cells.width), 0.0
        for term, error in cells.rate_excess(limit), cells.mix_excess():
            chance = limit * error if self.by_chance else np.zeros(cells.width)
            along = np.copysign(1, self.change) * term
            excess += np.where(np.abs(along) > chance, along, 0)
            signal = max(signal, divided(along, chance).max())
        return Concentration(leading_share(excess, self.change), cells.width, signal)

    def _pooling_turnover(self, segments: Ints) -> Ints:
        """If some segments vanish and others appear, these replace those and count as one."""
        present = np.zeros((2, int(segments.max(initial=0)) + 1), dtype=bool)
        present[self.sides, segments] = True
        one_sided = present[BEFORE] != present[AFTER]
        if not present[:, one_sided].any(axis=1).all():
            return segments
        return np.where(one_sided[segments], one_sided.argmax(), segments)


def leading_share(excess: Floats, whole: float) -> float:
    leading = np.sort(excess[excess > 0])[-LEADING:].sum()
    return round(float(leading / (abs(whole) or 1)), 9)  # Equal splits tie, whatever the rounding.


class _Cells:
    """The rows added up by side and segment. For a total, a "ratio" is the mean of a row."""

    def __init__(self, rows: MeasuredRows, segments: Ints) -> None:
        self.width = int(segments.max(initial=0)) + 1
        self._rows, self._cell = rows, rows.sides * self.width + segments
        self._sizes = self._added(rows.denominators)
        self._ratios = segment_ratios(self._added(rows.numerators), self._sizes)
        self._wholes = self._sizes.sum(axis=1, keepdims=True) if rows.is_ratio else np.ones((2, 1))
        self._weights = divided(self._sizes, self._wholes)
        self._counts = self._added(None)
        self._residuals = rows.numerators - self._ratios.ravel()[self._cell] * rows.denominators
        self._variances = self._ratio_variances()

    def rate_excess(self, limit: float) -> tuple[Floats, Floats]:
        """With its standard error. Evenly, all ratios move by one amount or by one factor."""
        in_both = (self._sizes != 0).all(axis=0)
        weight = self._weights.mean(axis=0) * in_both
        rate = weight * (self._ratios[AFTER] - self._ratios[BEFORE])
        by_amount, by_factor = weight, weight * np.abs(self._ratios[BEFORE])
        excess = min(
            (beyond_size(rate, size) for size in (by_amount, by_factor)),
            key=lambda excess: np.abs(excess).sum(),
        )
        error = np.abs(weight) * (np.sqrt(self._variances.sum(axis=0)) + self._tails(limit))
        # One row says nothing of how far its like may stray.
        is_unknown = (self._counts < 2).any(axis=0) & (self._counts > 1).any()
        return excess, np.where(is_unknown, np.inf, error)

    def mix_excess(self) -> tuple[Floats, Floats]:
        """With its standard error, which takes the rows to arrive independently."""
        weight, level = self._weights.mean(axis=0), self._ratios.mean(axis=0)
        if self._rows.is_ratio:  # More rows move a mean only as far as they differ from it.
            level = level - weight @ level
        growth = beyond_size(self._weights[AFTER] - self._weights[BEFORE], weight)
        of_growth = divided(self._added(self._rows.denominators**2), self._wholes**2).sum(axis=0)
        of_level = self._variances.sum(axis=0) / np.maximum((self._sizes != 0).sum(axis=0), 1) ** 2
        return level * growth, np.sqrt(level**2 * of_growth + growth**2 * of_level)

    def _tails(self, limit: float) -> Floats:
        """What to add to each segment's standard error, so that `limit` of them stay as rare.

        The mean of a few skewed values strays further than a normal one. This is the first term of
        the Cornish–Fisher expansion, for the side with fewer rows.
        """
        squares = self._residuals**2
        skew = abs(squares @ self._residuals) / (squares.sum() or 1)
        return divided(np.full(self.width, skew * limit / 6), np.abs(self._sizes).min(axis=0))

    def _ratio_variances(self) -> Floats:
        """Of each cell's ratio. No cell's rows count as steadier than the average cell's."""
        freedom, squares = np.maximum(self._counts - 1, 0), self._added(self._residuals**2)
        of_a_row = np.maximum(divided(squares, freedom), squares.sum() / max(freedom.sum(), 1))
        return divided(self._counts * of_a_row, self._sizes**2)

    def _added(self, values: Floats | None) -> Floats:
        return np.bincount(self._cell, values, 2 * self.width).reshape(2, -1).astype(float)


def beyond_size(parts: Floats, sizes: Floats) -> Floats:
    """Each part, less what it would be if their sum were shared out by size."""
    return np.asarray(parts - parts.sum() * divided(sizes, sizes.sum(keepdims=True)))
