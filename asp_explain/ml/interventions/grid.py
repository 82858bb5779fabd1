"""The values that a search ranges over. A point holds one position along each feature's axis."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from asp_explain.budget import Budget
from asp_explain.ml.distributions import Distribution
from asp_explain.ml.interventions.splits import runs
from asp_explain.ml.knowledge.rules import Case, differs
from asp_explain.ml.models import Model
from asp_explain.scores import Array

_FAR = 10_000  # The distance between two categories, and across all of a number's ranks.


@dataclass(frozen=True, eq=False)
class Axis:
    codes: Array  # Ascending, a missing value last.
    own: int  # The entity's position.
    offered: Array  # Whether an intervention may set each value. The rest are only redrawn.
    weights: Array  # Their relative chances when Resp redraws the feature, as exact numbers.
    distance: Array  # From the entity's value, in ranks.
    matters: bool = True  # False if the model is known to treat all the values alike.

    @classmethod
    def of(cls, case: Case, index: int, distribution: Distribution | None) -> Self:
        feature, own = case.knowledge.vocabulary.space.features[index], case.entity[index]
        values = case.offered(index)
        drawn, chances = values[:0], np.zeros(0, dtype=int)
        if distribution is not None:
            marginal = distribution.marginal(index, own, case.values.get(index))
            possible = among(marginal.values, values) | (index not in case.declared.domain)
            drawn, chances = marginal.values[possible], marginal.weights[possible]
        codes = np.unique(np.append(values, drawn))
        weights = np.zeros(len(codes), dtype=chances.dtype)
        weights[np.searchsorted(codes, drawn)] = chances
        position, offered = int(np.searchsorted(codes, own)), among(codes, values)
        if feature.categorical or np.isnan(own):
            distance = _FAR * (np.arange(len(codes)) != position)
        else:
            ranks = np.cumsum(offered)
            distance = abs(ranks - ranks[position]) * max(_FAR // max(len(values) - 1, 1), 1)
        return cls(codes, position, offered, weights, distance)

    def __len__(self) -> int:
        return len(self.codes)

    def restricted(self, allowed: Array) -> Self:
        """Without some values. The entity's own keeps a position, but nothing may take it."""
        axis = replace(self, offered=self.offered & allowed, weights=self.weights * allowed)
        return axis._take(np.flatnonzero(allowed | (np.arange(len(self)) == self.own)))

    def merged(self, classes: Array) -> Self:
        """Only the nearest value of each class, with the weight of them all."""
        by_distance = np.lexsort((np.arange(len(self)) != self.own, self.distance))
        _, first, same = np.unique(classes[by_distance], return_index=True, return_inverse=True)
        weights = np.zeros_like(self.weights)
        np.add.at(weights, by_distance[first[same]], self.weights[by_distance])
        return replace(self, weights=weights)._take(np.sort(by_distance[first]))

    def _take(self, kept: Array) -> Self:
        own = int(np.searchsorted(kept, self.own))
        arrays = self.offered[kept], self.weights[kept], self.distance[kept]
        return type(self)(self.codes[kept], own, *arrays, self.matters)


@dataclass(frozen=True, eq=False)
class Grid:
    axes: tuple[Axis, ...]

    @classmethod
    def full(cls, case: Case, distribution: Distribution | None = None) -> Self:
        return cls(tuple(Axis.of(case, at, distribution) for at in range(len(case.entity))))

    def reduced(self, model: Model, case: Case, budget: Budget) -> Self:
        """Without the values that rules forbid outright, or that no one can tell from others.

        Rules about one feature are settled here. A feature whose value any other rule reads keeps
        all its values, and one whose change it reads keeps a value that differs in name only.
        """
        axes = list(self.axes)
        for part in (part for part in case.parts if part not in linking(case)):
            index = min(part.knowledge.read, default=0)
            candidates = np.tile(case.entity, (len(axes[index]), 1))
            candidates[:, index] = axes[index].codes
            axes[index] = axes[index].restricted(part.allows(candidates, budget))
        alike = runs(model, [axis.codes for axis in axes], case.entity)
        for index, (axis, run) in enumerate(zip(axes, alike, strict=True)):
            axes[index] = axis = replace(axis, matters=bool(run[0] != run[-1]))
            if any(index in part.knowledge.valued for part in linking(case)):
                continue
            classes = 2 * run + axis.offered
            if axis.offered[axis.own] and all(index not in p.knowledge.read for p in linking(case)):
                classes[run == run[axis.own]] = -1
            classes[axis.own] = -1
            axes[index] = axis.merged(classes)
        return type(self)(tuple(axes))

    @cached_property
    def own(self) -> Array:
        return np.array([axis.own for axis in self.axes], dtype=np.int32)

    @cached_property
    def sizes(self) -> Array:
        return np.array([len(axis) for axis in self.axes], dtype=np.int32)

    @cached_property
    def offsets(self) -> Array:
        """Where each axis starts when they are laid end to end."""
        return np.asarray(np.cumsum(self.sizes) - self.sizes)

    def entities(self, points: Array) -> Array:
        return np.asarray(self._codes[points + self.offsets])

    def distances(self, points: Array) -> Array:
        return np.asarray(self._distance[points + self.offsets].sum(axis=-1))

    def offers(self, low: Array, high: Array) -> Array:
        """Whether each range of positions holds a value that may be set."""
        return np.asarray(self._offered[high + self.offsets] > self._offered[low + self.offsets])

    @cached_property
    def _codes(self) -> Array:
        return np.concatenate([axis.codes for axis in self.axes])

    @cached_property
    def _distance(self) -> Array:
        return np.concatenate([axis.distance for axis in self.axes])

    @cached_property
    def _offered(self) -> Array:
        return np.cumsum(np.concatenate([[False], *(axis.offered for axis in self.axes)]))


def linking(case: Case) -> Sequence[Case]:
    """The parts of the rules that read several features."""
    return [part for part in case.parts if len(part.knowledge.read) > 1]


def among(codes: Array, values: Array) -> Array:
    """Whether each code is one of some ascending values. NaN equals NaN."""
    return ~differs(codes, values[np.minimum(np.searchsorted(values, codes), len(values) - 1)])
