"""The grid around one entity: the values that it may be given, and how far away each is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from asp_explain.arrays import Bools, Floats, Ints
from asp_explain.models.distributions import Distribution
from asp_explain.models.grid import Axis, Grid, Points, among, beginnings
from asp_explain.models.kinds import BlackBox
from asp_explain.models.knowledge.lines import RuleLine
from asp_explain.models.knowledge.rules import Case
from asp_explain.models.search.restrictions import RuleTest, restrictions_of
from asp_explain.runtime.budget import Budget

_UPWARD = 0.25  # Of two values as many ranks away, the lower counts as nearer.


class _AxisOptions(NamedTuple):
    """One feature's axis."""

    axis: Axis
    own: int  # The entity's position.
    offered: Bools  # Whether an intervention may set each position. The rest are only redrawn.


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """Its flat arrays have an entry for each position of each axis."""

    case: Case
    grid: Grid
    own: Points
    offered: Bools  # Flat: whether an intervention may set the position.
    searched: Sequence[Floats]  # Each feature's values before any rule removed some.
    matters: Bools  # False for a feature whose values the model is known to treat alike.
    links: tuple[RuleTest, ...] = ()  # The rules that the axes alone do not enforce.
    broken: Sequence[RuleLine] = ()  # By the entity itself.

    @classmethod
    def full(cls, case: Case) -> Self:
        """Every value, for a program that holds the rules itself."""
        searched = [case.offered(feature) for feature in range(len(case.entity))]
        options = [_options(case, at, values, None) for at, values in enumerate(searched)]
        return cls._of(case, options, searched, [True] * len(options))

    @classmethod
    def reduced(
        cls, case: Case, model: BlackBox, drawn: Distribution | None, budget: Budget
    ) -> Self:
        """Only the values that the rules allow, and the nearest of all that are treated alike.

        With a distribution, the values that can be `drawn` from it have positions too.
        """
        searched = [case.offered(feature) for feature in range(len(case.entity))]
        options = [_options(case, at, values, drawn) for at, values in enumerate(searched)]
        codes = [one.axis.codes for one in options]
        restrictions, broken = restrictions_of(case, codes, budget)
        links = _restrict(options, restrictions, budget)
        read = case.knowledge.weighed.union(*(link.read for link in links))
        valued = case.knowledge.weighed_values.union(*(link.valued for link in links))
        runs = model.runs([one.axis.codes for one in options])
        for at, run in enumerate(runs):
            if at not in valued:
                options[at] = _merged(options[at], run, sees_change=at in read)
        matters = [run[0] != run[-1] for run in runs]
        return replace(cls._of(case, options, searched, matters), links=links, broken=broken)

    @classmethod
    def _of(
        cls, case: Case, options: list[_AxisOptions], searched: list[Floats], matters: list[bool]
    ) -> Self:
        axes, own, offered = zip(*options, strict=True)
        flat = np.concatenate(offered)
        return cls(case, Grid(axes), np.array(own), flat, searched, np.array(matters))

    def linked(self, feature: int) -> bool:
        return any(feature in link.read for link in self.links)

    def is_ordered(self, feature: int) -> bool:
        """Whether a feature's values lie at distances from the entity's, as numbers do."""
        categorical = self.case.knowledge.vocabulary.space.features[feature].categorical
        return not categorical and bool(np.isfinite(self.case.entity[feature]))

    @cached_property
    def feature(self) -> Ints:
        """Flat: the feature of each position."""
        return np.repeat(np.arange(len(self.own)), self.grid.sizes)

    @cached_property
    def changed(self) -> Bools:
        """Flat: whether the position is not the entity's."""
        changed = np.ones(len(self.offered), dtype=bool)
        changed[self.own + self.grid.offsets] = False
        return changed

    @cached_property
    def nearness(self) -> Floats:
        """Flat: the distance from the entity in ranks, where a feature's whole range is about 1."""
        nearness = self.changed.astype(float)
        for feature in filter(self.is_ordered, self.grid.varying):
            values = self.searched[feature]
            ranks = values.searchsorted(self.grid.axes[feature].codes)
            steps = ranks - ranks[self.own[feature]]
            nearness[self.grid.span(feature)] = (abs(steps) + _UPWARD * (steps > 0)) / len(values)
        return nearness

    def prices(self, costs: Floats | Ints, units: Floats | None = None) -> Floats:
        """Flat: what each position costs, and infinity where it is not offered.

        A change costs its feature's cost. With `units`, a number costs that for each unit it moves.
        """
        sizes = self.changed.astype(float)
        if units is not None:
            for feature in filter(self.is_ordered, self.grid.varying):
                moves = abs(self.grid.axes[feature].codes - self.case.entity[feature])
                sizes[self.grid.span(feature)] = moves / units[feature]
        possible = self.offered & np.isfinite(sizes)
        return np.where(possible, np.where(possible, sizes, 0) * costs[self.feature], np.inf)


def _options(case: Case, feature: int, values: Floats, drawn: Distribution | None) -> _AxisOptions:
    own = case.entity[feature]
    if drawn is None:
        axis = Axis(values, np.arange(len(values)), values, np.zeros(len(values), dtype=int))
        offered = np.ones(len(values), dtype=bool)
    else:
        marginal = drawn.marginal(feature, own, case.values.get(feature))
        possible = among(marginal.values, values) | (feature not in case.declared.domain)
        axis = Axis.of(marginal.values[possible], marginal.weights[possible], besides=values)
        offered = among(axis.codes, values)
    return _AxisOptions(axis, int(axis.codes.searchsorted(own)), offered)


def _restrict(
    options: list[_AxisOptions], restrictions: Sequence[RuleTest], budget: Budget
) -> tuple[RuleTest, ...]:
    """Drop the values that are forbidden whatever the other features are; return the links.

    A feature that is left with one value is fixed, which can unlink the others of a rule.
    """
    links = []
    for restriction in sorted(restrictions, key=lambda one: len(one.read)):
        free = [at for at in restriction.read if len(options[at].axis) > 1]
        if len(free) > 1:
            links.append(restriction)
            continue
        forbidden = restriction.forbids(
            {at: options[at].axis.codes for at in restriction.read}, budget
        )
        feature = free[0] if free else 0
        axis, own, offered = options[feature]
        allowed = np.broadcast_to(~forbidden, len(axis))
        kept = allowed | (np.arange(len(axis)) == own)  # The entity keeps a position in any case.
        codes, weights = axis.codes[kept], (axis.weights * allowed)[kept]
        axis = Axis(codes, np.arange(len(codes)), codes, weights)
        options[feature] = _AxisOptions(axis, int(kept[:own].sum()), (offered & allowed)[kept])
    return tuple(links)


def _merged(options: _AxisOptions, runs: Ints, sees_change: bool) -> _AxisOptions:
    """If a rule `sees_change`, the entity's value stays apart from those that the model equates."""
    axis, own, offered = options
    if len(axis) == 1:
        return options
    begins = beginnings(runs) | beginnings(offered) | np.isnan(axis.codes)
    if sees_change or not offered[own]:
        begins[own : own + 2] = True
    merged = axis.merged(begins, near=own)
    return _AxisOptions(merged, int(merged.positions[own]), offered[begins])
