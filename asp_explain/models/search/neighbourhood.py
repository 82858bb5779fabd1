"""The values that a search ranges over. A point holds one position along each feature's axis."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from asp_explain.arrays import Array
from asp_explain.models.distributions import Distribution
from asp_explain.models.kinds import Model
from asp_explain.models.knowledge.rules import Case, differs
from asp_explain.runtime.budget import Budget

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
    links: tuple[Case, ...]  # The parts of the rules that the axes alone do not enforce.

    @classmethod
    def full(cls, case: Case, distribution: Distribution | None = None) -> Self:
        axes = (Axis.of(case, at, distribution) for at in range(len(case.entity)))
        return cls(tuple(axes), tuple(case.parts))

    def restricted(self, budget: Budget) -> Self:
        """With the rules that treat each feature on its own settled, by dropping values.

        A feature that is left with one value is fixed, which can unlink the others of a rule.
        """
        axes, links = list(self.axes), []
        for part in sorted(self.links, key=lambda part: not part.knowledge.separable):
            free = [at for at in sorted(part.knowledge.read) if len(axes[at]) > 1] or [0]
            apart = part.knowledge.separable and len(free) > 1
            if len(free) > 1 and not (apart and part.allows(part.entity[None], budget)[0]):
                links.append(part)
                continue
            candidates = np.concatenate([_varied(part.entity, at, axes[at].codes) for at in free])
            ends = np.cumsum([len(axes[at]) for at in free])
            verdicts = np.split(part.allows(candidates, budget), ends[:-1])
            for at, allowed in zip(free, verdicts, strict=True):
                axes[at] = axes[at].restricted(allowed)
        return type(self)(tuple(axes), tuple(links))

    def merged(self, model: Model, entity: Array) -> Self:
        """One value for all that neither the model nor the rules can tell apart.

        A feature whose value a link reads keeps all its values. One whose change it reads keeps
        a value that the model takes for the entity's own.
        """
        axes = []
        alike = model.runs([axis.codes for axis in self.axes])
        for at, (axis, run) in enumerate(zip(self.axes, alike, strict=True)):
            classes = 2 * run + axis.offered
            if any(at in part.knowledge.valued for part in self.links):
                classes = np.arange(len(axis))
            elif axis.offered[axis.own] and not self.linked(at):
                classes[run == run[axis.own]] = -1
            classes[axis.own] = -1
            axes.append(replace(axis.merged(classes), matters=bool(run[0] != run[-1])))
        return replace(self, axes=tuple(axes))

    def linked(self, feature: int) -> bool:
        return any(feature in part.knowledge.read for part in self.links)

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


def _varied(entity: Array, feature: int, codes: Array) -> Array:
    candidates = np.tile(entity, (len(codes), 1))
    candidates[:, feature] = codes
    return candidates


def among(codes: Array, values: Array) -> Array:
    """Whether each code is one of some ascending values. NaN equals NaN."""
    return ~differs(codes, values[np.minimum(np.searchsorted(values, codes), len(values) - 1)])
