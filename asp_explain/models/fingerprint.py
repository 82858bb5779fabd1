"""What a model held and answered when it was read, by which a later refit shows."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from asp_explain.arrays import Array, Bools, Entities
from asp_explain.errors import InputError
from asp_explain.models.fitted_state import FittedState, fitted_states
from asp_explain.models.importers.black_boxes import differing_rows, has_own_code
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

    def differs(self) -> bool:
        changed = self.changed()
        return bool(changed.sum() > self.ties and (changed & self.changed()).sum() > self.ties)


@dataclass(frozen=True, eq=False)
class Fingerprint:
    states: tuple[FittedState, ...] = ()
    answers: tuple[_Answer, ...] = ()  # For a change that no attribute shows.
    #: Whether every refit shows. It need not in the user's own code, which can read anything.
    conclusive: bool = True

    @classmethod
    def of(cls, model: BlackBox, rows: Entities, source: Any) -> Self:
        """Labels count beside probabilities, which a wrapper's new threshold leaves as they are."""
        states = tuple(fitted_states(source))
        if model.opened and _REPLACED_BY_FIT & getattr(source, "__dict__", {}).keys():
            return cls(states)  # Asking a bare tree model takes longer than a row's SHAP scores.
        probes = model.space.mixtures(_PROBES, np.random.default_rng(0))
        own = rows[:: 2 * len(rows) // _PROBES + 1]
        probes[: len(own)] = own
        ties = 0 if model.scored and not model.scored.averages else _TIES
        asked = [(model.labels, ties)]
        numbers = model.probabilities or model.scores
        if numbers and model.classes and not isinstance(model, FunctionModel):
            asked.append((numbers, 0 if model.opened else ties))
        steady: tuple[_Answer, ...] = ()
        with suppress(InputError):
            answers = [_Answer(one, probes, one(probes), ties) for one, ties in asked]
            steady = tuple(one for one in answers if not one.changed().any())
        return cls(states, steady, conclusive=model.opened or not has_own_code(source))

    def require_unchanged(self) -> None:
        if any(one.changed() for one in self.states) or any(one.differs() for one in self.answers):
            raise InputError(
                "the model has changed since this Explainer read it, as it does in another "
                "`fit`. Make a new Explainer."
            )
