"""The arguments of a SHAP call, checked against the model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from asp_explain.arrays import Array
from asp_explain.errors import InputError, UnsupportedError, require_choice
from asp_explain.models.kinds import BlackBox, ScoredModel
from asp_explain.models.subject import Subject
from asp_explain.questions.shap.game import ShapGame
from asp_explain.questions.shap.weights import CoalitionWeights


@dataclass(frozen=True)
class ShapQuestion:
    output: str
    weights: CoalitionWeights
    conditioned: bool
    fractions: bool

    @classmethod
    def of(
        cls, model: BlackBox, output: str | None, weights: Any, conditioned: bool, fractions: bool
    ) -> Self:
        if output is None:
            additive = isinstance(getattr(model, "inner", model), ScoredModel)
            output = "raw" if additive or not model.classes else "label"
        require_choice("output", output, ("raw", "probability", "label"))
        if output != "raw" and not model.classes:
            raise InputError(f"a regressor has no {output}. Ask for the output `raw`.")
        if {"raw": model.scores, "probability": model.probabilities}.get(output, True) is None:
            raise UnsupportedError(f"this model has no {output} output. Ask for `label`.")
        return cls(output, CoalitionWeights.of(weights, len(model.space)), conditioned, fractions)

    @classmethod
    def recorded(cls, model: BlackBox, arguments: Mapping[str, Any]) -> Self:
        asked = arguments["output"], arguments["weights"], arguments["conditioned"]
        return cls.of(model, *asked, fractions=False)

    @property
    def arguments(self) -> dict[str, Any]:
        own = self.weights.own
        weights = self.weights.name if own is None else list(map(str, own.weights))
        return {"output": self.output, "weights": weights, "conditioned": self.conditioned}

    def targets(self, model: BlackBox, entities: Array, target: Any) -> list[Any]:
        """The class whose output is explained, for each entity."""
        if target is not None and not model.classes:
            raise InputError("a regressor has no classes. Leave out the target.")
        if target is not None:
            return [model.label(target)] * len(entities)
        if len(model.classes) in (0, 2):
            return [model.classes[1] if model.classes else None] * len(entities)
        return list(model.predict(entities).tolist())

    def game(self, subject: Subject) -> ShapGame:
        ruled = self.conditioned and subject.knowledge.lines
        knowledge = subject.knowledge if ruled else None
        model, distribution = subject.model, subject.distribution
        return ShapGame(model, distribution, self.output, self.weights, self.fractions, knowledge)
