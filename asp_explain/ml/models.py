"""The few kinds of model that every importer feeds, all over the user's own columns."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from asp_explain.circuits.gates import Gates
from asp_explain.errors import InputError, suggest
from asp_explain.ml.space import Space
from asp_explain.ml.trees import Trees
from asp_explain.scores import Array

#: From entities to a number or a label for each, or to a row of numbers.
Function = Callable[[Array], Array]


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

    labels: Function
    probabilities: Function | None  # A column for each class.
    scores: Function | None  # The raw output: a column for each class, or one for a regressor.

    def predict(self, entities: Array) -> Array:
        return self.labels(entities)


@dataclass(frozen=True, eq=False)
class TreeModel(BlackBox):
    """The label is the class with the highest score; the real model settles ties and rounding."""

    trees: Trees


@dataclass(frozen=True, eq=False)
class AdditiveModel(BlackBox):
    """Linear or naive Bayes: `base` plus a term for each feature. The highest score wins."""

    base: Array
    terms: Function  # Of shape (entities, features, scores).

    def term(self, feature: int, codes: Array, entity: Array) -> Array:
        """One feature's terms, of shape (codes, scores). Any valid entity fills the other columns."""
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

    network: Any  # The user's `BinaryNetwork`.
