"""The cooperative game behind the scores, and what a method of solving it returns."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from asp_explain.arrays import Array
from asp_explain.errors import InputError
from asp_explain.models.distributions import Distribution, Marginal, as_fractions
from asp_explain.models.kinds import BlackBox
from asp_explain.models.knowledge import Knowledge
from asp_explain.models.knowledge.classifier import RuleModel
from asp_explain.questions.shap.weights import CoalitionWeights
from asp_explain.runtime.budget import Budget
from asp_explain.scores import Scores

_ASKED_AT_ONCE = 2**14


@dataclass(frozen=True, eq=False)
class ShapGame:
    model: BlackBox
    distribution: Distribution
    output: str  # raw, probability or label
    weights: CoalitionWeights
    fractions: bool
    knowledge: Knowledge | None  # If G conditions on admissibility.
    target: Any = None

    @property
    def column(self) -> int:
        """Of the target, among the model's scores."""
        return self.model.classes.index(self.target) if self.target in self.model.classes else 0

    @property
    def explains_scores(self) -> bool:
        """Whether the output is the model's raw score, as a forest's probability is."""
        same = self.model.scores is self.model.probabilities
        return self.output == "raw" or (self.output == "probability" and same)

    def outputs(self, entities: Array, budget: Budget) -> Array:
        """What the real model gives, as floats."""
        parts = [np.zeros(0)]
        for part in paced(entities, _ASKED_AT_ONCE, budget):
            parts.append(self._outputs(part, budget))
        outputs = np.concatenate(parts)
        if not np.isfinite(outputs).all():
            entity = self.model.space.decode(entities[np.isfinite(outputs).argmin()])
            raise InputError(f"the model gives no finite number for {entity}. Mend it or the data.")
        return outputs

    def _outputs(self, entities: Array, budget: Budget) -> Array:
        if isinstance(self.model, RuleModel):
            return np.asarray(self.model.labels(entities, budget) == self.target, dtype=float)
        if self.output == "label":
            return np.asarray(self.model.predict(entities) == self.target, dtype=float)
        function = self.model.scores if self.output == "raw" else self.model.probabilities
        assert function
        numbers = function(entities)
        return numbers[:, self.column if numbers.shape[1] > 1 else 0]

    def admits(self, entity: Array, candidates: Array, budget: Budget) -> Array:
        if self.knowledge is None:
            return np.ones(len(candidates), dtype=bool)
        return self.knowledge.admissible(entity, candidates, budget)

    def numbers(self, floats: Array) -> Array:
        """In the arithmetic that was asked for."""
        return as_fractions(floats) if self.fractions else floats

    def chances(self, marginal: Marginal) -> Array:
        return marginal.fractions if self.fractions else marginal.probabilities


def paced(entities: Array, most: int, budget: Budget) -> Iterator[Array]:
    """Slices that take a fraction of a second each, as far as the earlier ones tell."""
    start, size = 0, most if budget.time_limit is None else 64
    while start < len(entities):
        budget.check("asking the model")
        began = time.monotonic()
        yield entities[start : start + size]
        start += size
        size = int(np.clip(size * 0.25 / max(time.monotonic() - began, 1e-3), 1, most))


@dataclass(frozen=True)
class Attribution:
    values: Scores  # (entities, features)
    base: Scores  # G(∅) of each entity.

    @classmethod
    def exact(cls, values: Array, base: Any) -> Self:
        return cls(Scores.exact(values), Scores.exact(np.full(len(values), base, values.dtype)))

    @classmethod
    def unknown(cls, entities: Array) -> Self:
        shapes = (len(entities), entities.shape[1]), len(entities)
        return cls(*(Scores.unknown(shape, -np.inf, np.inf) for shape in shapes))

    @classmethod
    def concatenate(cls, parts: list[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        values, bases = zip(*((part.values, part.base) for part in parts), strict=True)
        return cls(Scores.concatenate(values), Scores.concatenate(bases))


class Attributor(Protocol):
    @property
    def batch(self) -> int | None:
        """How many entities make a unit of work; None for an equal share for each job."""

    def __call__(self, entities: Array, budget: Budget) -> Attribution:
        """May raise `OutOfTime`."""
