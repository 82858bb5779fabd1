"""What a model answered when it was read, by which a later refit shows."""

import operator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from asp_explain.arrays import Array, Bools, Entities
from asp_explain.errors import InputError
from asp_explain.models.importers.black_boxes import differing_rows
from asp_explain.models.kinds import BlackBox, FunctionModel, Predictor

_PROBES = 32
_TIES = 3  # Threads may add up the votes of a forest in any order, and so break a tie.
_ROUNDING = 1e-6  # The batch is the same each time.
_REPLACED_BY_FIT = {"_Booster", "estimators_", "tree_"}


@dataclass(frozen=True, eq=False)
class _Answer:
    predictor: Predictor
    probes: Entities
    given: Array
    ties: int  # So many probes may change by chance.

    def changed(self) -> Bools:
        with suppress(InputError):  # A refitted model may take other columns or categories.
            if (now := self.predictor(self.probes)).shape == self.given.shape:
                return differing_rows(self.given, now, _ROUNDING)
        return np.ones(len(self.probes), dtype=bool)


@dataclass(frozen=True, eq=False)
class Fingerprint:
    answers: tuple[_Answer, ...] = ()
    #: The attributes of a bare tree model, and their values then. A `fit` replaces some of them,
    #: so it need not be asked while they stay, which would take longer than a row's SHAP scores.
    attributes: dict[str, Any] = field(default_factory=dict)
    values: tuple[Any, ...] = ()

    @classmethod
    def of(cls, model: BlackBox, rows: Entities, source: Any) -> Self:
        """Labels count beside probabilities, which a wrapper's new threshold leaves as they are."""
        probes = model.space.mixtures(_PROBES, np.random.default_rng(0))
        own = rows[:: 2 * len(rows) // _PROBES + 1]
        probes[: len(own)] = own
        ties = 0 if model.scored and not model.scored.averages else _TIES
        asked = [(model.labels, ties)]
        numbers = model.probabilities or model.scores
        if numbers and model.classes and not isinstance(model, FunctionModel):
            asked.append((numbers, 0 if model.opened else ties))
        with suppress(InputError):
            answers = [_Answer(one, probes, one(probes), ties) for one, ties in asked]
            steady = tuple(one for one in answers if not one.changed().any())
            if model.opened and _REPLACED_BY_FIT & getattr(source, "__dict__", {}).keys():
                return cls(steady, vars(source), tuple(vars(source).values()))
            return cls(steady)
        return cls()

    def require_unchanged(self) -> None:
        if self.values and all(map(operator.is_, self.attributes.values(), self.values)):
            return
        for answer in self.answers:
            changed = answer.changed()
            if changed.sum() > answer.ties and (changed & answer.changed()).sum() > answer.ties:
                raise InputError(
                    "the model predicts otherwise than when this Explainer read it, as it does "
                    "after another `fit`. Make a new Explainer."
                )
