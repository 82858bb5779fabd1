"""The cooperative game behind the scores."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from asp_explain.arrays import Bools, Entities, Floats, Ints, Numbers
from asp_explain.errors import InputError
from asp_explain.models.batches import paced
from asp_explain.models.distributions import Distribution, Marginal, exact_numbers
from asp_explain.models.grid import Axis, Grid
from asp_explain.models.kinds import BlackBox
from asp_explain.models.tree_layout import TreeLayout
from asp_explain.questions.shap.weights import CoalitionWeights
from asp_explain.runtime.budget import Budget

if TYPE_CHECKING:
    from asp_explain.models.knowledge import Knowledge

_ASKED_AT_ONCE = 2**14


@dataclass(frozen=True, eq=False)
class ShapGame:
    model: BlackBox
    distribution: Distribution
    knowledge: "Knowledge | None"  # If G conditions on admissibility.
    output: str  # raw, probability or label
    target: Any
    weights: CoalitionWeights
    fractions: bool
    interactions: bool

    @cached_property
    def layout(self) -> TreeLayout:
        """The output as a sum over trees. Raises `Declined` if it is none."""
        return TreeLayout.of(self.model.tree_sum(self.output, self.target))

    @cached_property
    def grid(self) -> Grid:
        """The values that can be drawn, weighted by their chances."""
        return self.grid_with(np.zeros((0, len(self.model.space))))

    def grid_with(self, entities: Entities) -> Grid:
        """The grid that also covers some entities."""
        pairs = zip(self.distribution.marginals, entities.T, strict=True)
        axes = (Axis.of(drawn.values, self.chances(drawn), own) for drawn, own in pairs)
        read_by_rules = self.knowledge.read if self.knowledge else ()
        return Grid(tuple(axes)).merged(self.model, apart=read_by_rules)

    def outputs(self, entities: Entities, budget: Budget) -> Floats:
        """What the real model gives."""
        parts: list[Floats] = [np.zeros(0)]
        for part in paced(entities, _ASKED_AT_ONCE, budget):
            parts.append(self.model.output(self.output, self.target, part, budget))
        outputs = np.concatenate(parts)
        if not np.isfinite(outputs).all():
            entity = self.model.space.decode(entities[np.isfinite(outputs).argmin()])
            raise InputError(f"the model gives no finite number for {entity}. Mend it or the data.")
        return outputs

    def admits(self, entity: Floats, candidates: Entities, budget: Budget) -> Bools:
        if self.knowledge is None:
            return np.ones(len(candidates), dtype=bool)
        return self.knowledge.admissible(entity, candidates, budget)

    def require_defined(self, entity: Floats, budget: Budget) -> None:
        """Refuse an entity for which G of all features would average over nothing."""
        if self.distribution.name == "empirical":
            self.distribution.require_among(entity, self.model.space)
        if self.knowledge is None:
            return
        [broken] = self.knowledge.about(entity, budget).broken(entity[None], budget)
        if broken:
            raise InputError(
                "the entity itself breaks this rule, so conditioned SHAP is undefined. "
                "Mend the rule or the entity, or do not condition.",
                broken[0].place,
            )

    def nothing_admissible(self, coalition: Ints) -> InputError:
        names = ", ".join(f"`{self.model.space.names[player]}`" for player in coalition)
        agreeing = f" that has this entity's {names}" if names else ""
        return InputError(
            f"the distribution gives no admissible entity{agreeing}, so conditioned SHAP is "
            "undefined. Loosen the rules, widen the data, or do not condition."
        )

    def numbers(self, floats: Floats) -> Numbers:
        """In the arithmetic that was asked for."""
        return exact_numbers(floats) if self.fractions else floats

    def zeros(self, *shape: int) -> Numbers:
        return np.full(shape, self.numbers(np.zeros(1))[0])

    def chances(self, marginal: Marginal) -> Numbers:
        return marginal.fractions if self.fractions else marginal.probabilities
