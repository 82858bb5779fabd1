"""The few kinds of model that every importer feeds, all over the user's own columns."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from asp_explain.arrays import Array
from asp_explain.circuits.gates import Gates
from asp_explain.circuits.layers import Layers
from asp_explain.errors import InputError, notify, suggest
from asp_explain.models.space import Space
from asp_explain.models.trees import Trees

#: From entities to a number or a label for each, or to a row of numbers.
Predictor = Callable[[Array], Array]


@dataclass(frozen=True, eq=False)
class Model(ABC):
    space: Space
    classes: tuple[Any, ...]  # Empty for a regressor. A function may return others besides.

    @abstractmethod
    def predict(self, entities: Array) -> Array:
        """The labels that the user's real model gives."""

    def label(self, target: Any) -> Any:
        """The class that a user's `target` names; on the command line it comes as text."""
        for label in self.classes:
            if label == target or str(label) == str(target):
                return label
        hint = suggest(str(target), map(str, self.classes))
        raise InputError(f"the model has no class `{target}`. {hint}")


@dataclass(frozen=True, eq=False)
class BlackBox(Model):
    """A model that can only be asked. Its subclasses can be looked into as well."""

    labels: Predictor
    probabilities: Predictor | None  # A column for each class.
    scores: Predictor | None  # The raw output: a column for each class, or one for a regressor.

    def predict(self, entities: Array) -> Array:
        return self.labels(entities)

    @property
    def scorer(self) -> Predictor | None:
        """What a margin is measured on."""
        return self.scores or self.probabilities


@dataclass(frozen=True, eq=False)
class FunctionModel(BlackBox):
    """A user's function. Its classes are the labels seen so far, its score its own value."""

    def label(self, target: Any) -> Any:
        try:
            return super().label(target)
        except InputError:
            notify(f"the function was not seen to give the label `{target}`.")
            return target


@dataclass(frozen=True, eq=False)
class ScoredModel(BlackBox):
    """The label is the class with the highest score; the real model settles ties and rounding."""

    @abstractmethod
    def replay(self, entities: Array) -> Array:
        """The scores, from what was read of the model."""


@dataclass(frozen=True, eq=False)
class TreeModel(ScoredModel):
    trees: Trees

    @property
    def averages(self) -> bool:
        """Whether the scores are probabilities, as those of a tree or a forest are."""
        return self.scores is self.probabilities

    def replay(self, entities: Array) -> Array:
        return self.trees.scores(entities)


@dataclass(frozen=True, eq=False)
class AdditiveModel(ScoredModel):
    """Linear or naive Bayes: `base` plus a term for each feature."""

    base: Array
    terms: Predictor  # Of shape (entities, features, scores).

    def replay(self, entities: Array) -> Array:
        return np.asarray(self.base + self.terms(entities).sum(axis=1))

    def term(self, feature: int, codes: Array, entity: Array) -> Array:
        """One feature's terms, of shape (codes, scores). `entity` fills the other columns."""
        entities = np.tile(entity, (len(codes), 1))
        entities[:, feature] = codes
        return self.terms(entities)[:, feature]


@dataclass(frozen=True, eq=False)
class CircuitModel(BlackBox):
    """Feature i is variable i, with the codes 0 and 1. The label is the circuit's value."""

    gates: Gates


@dataclass(frozen=True, eq=False)
class NetworkModel(BlackBox):
    """Layers of signs. The codes 0 and 1 enter as −1 and +1; the label is 1 for the output +1."""

    layers: Layers
