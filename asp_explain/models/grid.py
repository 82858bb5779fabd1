"""The values that each feature takes, merged where neither the model nor the rules tell them apart.

A point of a grid holds one position along each feature's axis.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from asp_explain.arrays import Bools, Entities, Floats, Ints, Numbers
from asp_explain.models.kinds import BlackBox

Points = Ints  # A row of positions for each point.


@dataclass(frozen=True, eq=False)
class Axis:
    values: Floats  # The feature's codes, ascending, a missing value last.
    positions: Ints  # Of each value. Neighbours that are merged share one.
    codes: Floats  # The value that stands for each position.
    weights: Numbers  # The relative chance of each position, where the feature is drawn.

    @classmethod
    def of(cls, drawn: Floats, weights: Numbers, besides: Floats | Sequence[float] = ()) -> Self:
        """A position for each value that is drawn with some weight, and for others that are not."""
        values = np.union1d(drawn, besides)
        spread = np.zeros(len(values), dtype=weights.dtype)
        spread[values.searchsorted(drawn)] = weights
        return cls(values, np.arange(len(values)), values, spread)

    def __len__(self) -> int:
        return len(self.codes)

    def merged(self, begins: Bools, near: int = 0) -> Self:
        """One position for each run, given whether each of the present positions begins one.

        Of a run's values, the one nearest to the position `near` stands for it.
        """
        starts = np.flatnonzero(begins)
        standing = np.clip(near, starts, np.append(starts[1:], len(self)) - 1)
        positions = (np.cumsum(begins) - 1)[self.positions]
        weights = np.add.reduceat(self.weights, starts)
        return type(self)(self.values, positions, self.codes[standing], weights)


@dataclass(frozen=True, eq=False)
class Grid:
    axes: tuple[Axis, ...]

    def merged(self, model: BlackBox, apart: Collection[int] = ()) -> Self:
        """One position for all neighbours that the model treats alike, but in features `apart`."""
        pairs = enumerate(zip(self.axes, model.runs(self.codes), strict=True))
        axes = (axis if at in apart else axis.merged(beginnings(run)) for at, (axis, run) in pairs)
        return type(self)(tuple(axes))

    @property
    def codes(self) -> list[Floats]:
        return [axis.codes for axis in self.axes]

    @cached_property
    def sizes(self) -> Ints:
        return np.array([len(axis) for axis in self.axes], dtype=np.intp)

    @property
    def count(self) -> int:
        """How many points there are."""
        return math.prod(self.sizes.tolist())

    @property
    def varying(self) -> Ints:
        """The features with more than one position."""
        return np.flatnonzero(self.sizes > 1)

    @cached_property
    def offsets(self) -> Ints:
        """Where each axis starts in a flat array, which has the axes laid end to end."""
        return np.asarray(np.cumsum(self.sizes) - self.sizes)

    def span(self, feature: int) -> slice:
        """One axis's part of a flat array."""
        return slice(self.offsets[feature], self.offsets[feature] + self.sizes[feature])

    def covers(self, entity: Floats) -> bool:
        pairs = zip(self.axes, entity[:, None], strict=True)
        return all(among(code, axis.values)[0] for axis, code in pairs)

    def locate(self, entities: Entities) -> Points:
        """The points of entities that the grid covers."""
        pairs = zip(self.axes, entities.T, strict=True)
        columns = [axis.positions[axis.values.searchsorted(codes)] for axis, codes in pairs]
        return np.stack(columns, axis=-1)

    def entities(self, points: Points) -> Entities:
        return np.asarray(self._flat_codes[points + self.offsets])

    def numbered(self, numbers: Ints) -> Entities:
        """The entities at some places in the list of all points, the last feature moving first."""
        points = np.zeros((len(numbers), len(self.axes)), dtype=np.intp)
        for feature in self.varying[::-1]:
            numbers, points[:, feature] = np.divmod(numbers, self.sizes[feature])
        return self.entities(points)

    @cached_property
    def _flat_codes(self) -> Floats:
        return np.concatenate(self.codes)


def beginnings(items: Numbers) -> Bools:
    """Whether each item begins a run of equal ones."""
    return np.append(True, items[1:] != items[:-1])


def cheapest_position(prices: Floats, own: int) -> int:
    """Along one axis. Of several, the nearest to the entity's own."""
    cheapest = np.flatnonzero(prices == prices.min())
    return int(cheapest[abs(cheapest - own).argmin()])


def among(codes: Floats, values: Floats) -> Bools:
    """Whether each code is one of some ascending values. NaN equals NaN."""
    nearest = values[np.minimum(np.searchsorted(values, codes), len(values) - 1)]
    return np.asarray((codes == nearest) | (np.isnan(codes) & np.isnan(nearest)))
