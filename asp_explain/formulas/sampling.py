"""The one loop behind every estimate: draw batches until there are enough, or the time is up."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from asp_explain.arrays import Floats, Ints
from asp_explain.errors import OutOfTime
from asp_explain.runtime.budget import Budget
from asp_explain.scores import Scores


@dataclass(frozen=True)
class Samples:
    """A summary of `count` independent draws of a vector. Two summaries can be added."""

    count: int
    total: Floats
    scatter: Floats  # The summed squares of the distances from the mean.
    lowest: float = np.inf  # Of all the numbers drawn.
    highest: float = -np.inf

    @classmethod
    def none(cls, width: int) -> Self:
        return cls(0, np.zeros(width), np.zeros(width))

    @classmethod
    def of(cls, draws: Floats) -> Self:
        """From a line for each draw."""
        total = draws.sum(axis=0, dtype=float)
        scatter = ((draws - total / len(draws)) ** 2).sum(axis=0)
        return cls(len(draws), total, scatter, float(draws.min()), float(draws.max()))

    @classmethod
    def of_hits(cls, hits: Floats | Ints, count: int) -> Self:
        """From how often each number was 1 rather than 0."""
        return cls(count, hits.astype(float), hits * (1 - hits / count), 0, 1)

    def __add__(self, other: Self) -> Self:
        """The pairwise update of Chan, Golub and LeVeque (1979), which does not cancel."""
        if not self.count:
            return other
        count = self.count + other.count
        gap = other.total / other.count - self.total / self.count
        scatter = self.scatter + other.scatter + gap**2 * (self.count * other.count / count)
        extremes = min(self.lowest, other.lowest), max(self.highest, other.highest)
        return type(self)(count, self.total + other.total, scatter, *extremes)

    def frequencies(self) -> Scores:
        """Estimates from draws that are all 0 or 1."""
        if not self.count:
            return Scores.unknown(len(self.total), 0, 1)
        return Scores.from_hits(self.total, self.count)

    def means(self, spread: ArrayLike) -> Scores:
        """Estimates from draws that lie within a range of width `spread`."""
        if not self.count:
            return Scores.unknown(len(self.total), -np.inf, np.inf)
        variance = self.scatter / max(self.count - 1, 1)
        return Scores.from_means(self.total / self.count, variance, self.count, spread)


#: Makes a batch of at least one draw, and of at most as many as it is asked for.
Draw = Callable[[int], Samples]


def sample(draw: Draw, samples: Samples, wanted: int, budget: Budget) -> Samples:
    """Add to the samples so far until there are `wanted`. Fewer mean that the time ran out."""
    with suppress(OutOfTime):
        while samples.count < wanted:
            budget.check("sampling")
            samples += draw(wanted - samples.count)
    return samples
