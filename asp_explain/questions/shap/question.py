"""The arguments of a SHAP call, checked against the model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from asp_explain.arrays import Entities, Floats
from asp_explain.errors import InputError, UnsupportedError, require_choice
from asp_explain.models.kinds import BlackBox
from asp_explain.models.subject import Subject
from asp_explain.questions.shap.game import ShapGame
from asp_explain.questions.shap.weights import CoalitionWeights
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined


@dataclass(frozen=True)
class ShapQuestion:
    output: str
    target: Any  # None leaves it to each entity.
    weights: CoalitionWeights
    conditioned: bool
    interactions: bool
    fractions: bool

    @classmethod
    def of(
        cls,
        subject: Subject,
        output: str | None,
        target: Any,
        weights: Any,
        *,
        conditioned: bool,
        interactions: bool,
        fractions: bool,
    ) -> Self:
        model = subject.model
        if output is None:
            output = "raw" if model.opened or not model.classes else "label"
        require_choice("output", output, ("raw", "probability", "label"))
        if output != "raw" and not model.classes:
            raise InputError(f"a regressor has no {output}. Ask for the output `raw`.")
        predictors = {"raw": model.scores, "probability": model.probabilities}
        if output in predictors and predictors[output] is None:
            raise UnsupportedError(f"this model has no {output} output. Ask for `label`.")
        if target is not None and not model.classes:
            raise InputError("a regressor has no classes. Leave out the target.")
        target = None if target is None else subject.class_called(target)
        weights = CoalitionWeights.of(weights, len(model.space))
        return cls(output, target, weights, bool(conditioned), bool(interactions), bool(fractions))

    @classmethod
    def recorded(cls, subject: Subject, arguments: Mapping[str, Any]) -> Self:
        """As a document states it. Each of its entities names its own target."""
        return cls.of(
            subject,
            arguments["output"],
            None,
            arguments["weights"],
            conditioned=arguments["conditioned"],
            interactions=arguments.get("interactions", False),
            fractions=False,
        )

    @property
    def arguments(self) -> dict[str, Any]:
        own = self.weights.own
        return {
            "output": self.output,
            "weights": self.weights.name if own is None else list(map(str, own.weights)),
            "conditioned": self.conditioned,
            "target": self.target,
            "interactions": self.interactions,
        }

    def targets(self, model: BlackBox, entities: Entities) -> list[Any]:
        """The class whose output is explained, for each entity."""
        if self.target is not None or not model.classes:
            return [self.target] * len(entities)
        if len(model.classes) == 2:
            return [model.classes[1]] * len(entities)
        return list(model.predict(entities).tolist())

    def outputs(self, subject: Subject, entities: Entities, targets: list[Any]) -> Floats:
        """What the real model gives for each entity's own target."""
        outputs = np.empty(len(entities))
        for target in set(targets):
            chosen = np.array([own == target for own in targets])
            game = replace(self, target=target).game(subject)
            outputs[chosen] = game.outputs(entities[chosen], Budget())
        return outputs

    def game(self, subject: Subject) -> ShapGame:
        ruled = self.conditioned and subject.rules is not None and subject.rules.lines
        game = ShapGame(
            model=subject.model,
            distribution=subject.distribution,
            knowledge=subject.rules if ruled else None,
            output=self.output,
            target=self.target,
            weights=self.weights,
            fractions=self.fractions,
            interactions=self.interactions,
        )
        if subject.distribution.name == "path" and not _has_paths(game):
            raise UnsupportedError(
                "the `path` distribution is defined only for the raw output of trees, without "
                "conditioning or derived columns. Choose `marginal` or `background`."
            )
        if subject.distribution.name == "path" and np.isnan(game.layout.trees.cover).any():
            raise UnsupportedError(
                "these trees split on combinations of features, for whose parts they keep no "
                "weights, so `path` is undefined. Choose `marginal` or `background`."
            )
        return game


def _has_paths(game: ShapGame) -> bool:
    try:
        game.model.tree_sum(game.output, game.target)
    except Declined:
        return False
    return game.knowledge is None
