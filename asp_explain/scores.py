"""Numbers that say how sure they are."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from asp_explain.arrays import Array, Floats, Numbers

_Z = 1.959963984540054  # The normal quantile of a two-sided 95% interval.


class Infinite(float):
    """An infinity in the user's data. JSON keeps it as text, where an infinite score is null."""


class Status(IntEnum):
    """From strongest to weakest. Users see the names in lower case, as `str` gives them."""

    EXACT = 0
    BOUNDED = 1
    SAMPLED = 2
    UNKNOWN = 3

    def __str__(self) -> str:
        return self.name.lower()

    @classmethod
    def weakest(cls, statuses: Iterable[int]) -> Self:
        return cls(max(statuses, default=0))


@dataclass(frozen=True)
class Scores:
    """Arrays of one shape: floats, or `Fraction`s in object arrays, each with bounds and status."""

    value: Numbers
    low: Numbers
    high: Numbers
    status: NDArray[np.int8]
    samples: int = 0  # The fewest behind any sampled number.

    @classmethod
    def exact(cls, value: Numbers) -> Self:
        return cls(value, value.copy(), value.copy(), _all(value, Status.EXACT))

    @classmethod
    def bounded(cls, low: Numbers, high: Numbers) -> Self:
        """Certain bounds, exact where they meet. The value is the low one, which is attained."""
        status = np.where(low == high, Status.EXACT, Status.BOUNDED).astype(np.int8)
        return cls(low.copy(), low, high, status)

    @classmethod
    def unknown(cls, shape: int | tuple[int, ...], low: float, high: float) -> Self:
        """Nothing is known beyond the score's range."""
        value = np.full(shape, np.nan)
        bounds = np.full(shape, low, dtype=float), np.full(shape, high, dtype=float)
        return cls(value, *bounds, _all(value, Status.UNKNOWN))

    @classmethod
    def from_hits(cls, hits: Floats, samples: int) -> Self:
        """Estimated probabilities, with Wilson's interval and its continuity correction."""

        def limit(count: Floats, sign: int) -> Floats:
            count = np.clip(count + sign / 2, 0, samples)
            radius = _Z * np.sqrt(count * (1 - count / samples) + _Z**2 / 4)
            bound: Floats = (count + _Z**2 / 2 + sign * radius) / (samples + _Z**2)
            return np.clip(bound, 0, 1)

        low = np.where(hits > 0, limit(hits, -1), 0.0)
        high = np.where(hits < samples, limit(hits, 1), 1.0)
        return cls(hits / samples, low, high, _all(hits, Status.SAMPLED), samples)

    @classmethod
    def from_means(cls, mean: Floats, variance: Floats, samples: int, spread: ArrayLike) -> Self:
        """Estimated means of draws that lie within a range of width `spread`.

        The normal interval alone has no width where no sample met a rare, large draw. An event of
        probability ln(40)/n goes unseen one time in 40, so its largest effect is added.
        """
        radius = _Z * np.sqrt(variance / samples) + np.log(40) * np.asarray(spread) / samples
        return cls(mean, mean - radius, mean + radius, _all(mean, Status.SAMPLED), samples)

    @classmethod
    def concatenate(cls, parts: Iterable[Self]) -> Self:
        parts = list(parts) or [cls.exact(np.zeros(0))]
        arrays = zip(*((p.value, p.low, p.high, p.status) for p in parts), strict=True)
        value, low, high, status = map(np.concatenate, arrays)
        samples = min((part.samples for part in parts if part.samples), default=0)
        return cls(value, low, high, status, samples)

    def __getitem__(self, index: Any) -> Self:
        arrays = self.value[index], self.low[index], self.high[index], self.status[index]
        return type(self)(*arrays, self.samples)

    @property
    def weakest(self) -> Status:
        return Status(int(self.status.max(initial=0)))

    def columns(self, name: str) -> dict[str, Array]:
        """The four columns that stand for this score in a result's frame."""
        names = np.array([str(status) for status in Status], dtype=object)
        return {
            name: self.value,
            f"{name}_status": names[self.status],
            f"{name}_low": self.low,
            f"{name}_high": self.high,
        }


def _all(like: Array, status: Status) -> NDArray[np.int8]:
    return np.full(like.shape, status, dtype=np.int8)
