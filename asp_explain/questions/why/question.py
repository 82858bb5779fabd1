"""What a `why` asks."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

from asp_explain.arrays import Floats
from asp_explain.asp.parser import Constants
from asp_explain.circuits.semivalues import Semivalue
from asp_explain.errors import InputError, require_choice
from asp_explain.formulas.contingency.causes import RESPONSIBILITY
from asp_explain.formulas.counting.problem import (
    BANZHAF,
    CAUSAL_EFFECT,
    SEMIVALUE,
    SHAPLEY,
    Accuracy,
    ScoreRequest,
)
from asp_explain.questions.why.witnesses import SUPPORT
from asp_explain.relational.answers import AnswerShape, unrounded_shape
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.constraints.kinds import Constraints
from asp_explain.relational.exogenous import Exogenous
from asp_explain.relational.queries import Query
from asp_explain.relational.selection import Selection, recorded
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import ENGINES
from asp_explain.text import Text

SCORES = (RESPONSIBILITY, SHAPLEY, BANZHAF, CAUSAL_EFFECT, SEMIVALUE, SUPPORT)
#: These are about whether an answer is there. The others, the counting scores, are about its Q.
PRESENCE_SCORES = (RESPONSIBILITY, SUPPORT)


@dataclass(frozen=True)
class Scoring:
    """Which scores are wanted, and how. This much of the question also applies to a `Lineage`."""

    names: tuple[str, ...]
    fractions: bool
    weights: tuple[Any, ...] | None  # Of the semivalue, as the user wrote them.
    accuracy: Accuracy | None
    engine: str

    @classmethod
    def of(
        cls,
        scores: str | Iterable[str] | None,
        *,
        aggregate: bool = False,
        by_chance: bool = False,
        fractions: bool = False,
        weights: Sequence[Any] | None = None,
        epsilon: float | None = None,
        delta: float = 0.05,
        engine: str = "auto",
    ) -> Self:
        """Check the user's arguments. Weights imply a semivalue, and chances the causal effect."""
        require_choice("engine", engine, ENGINES)
        if scores is None:
            scores = [SHAPLEY] if aggregate else [RESPONSIBILITY, SHAPLEY]
        names = _score_names([scores] if isinstance(scores, str) else scores)
        if weights is not None:
            if not isinstance(weights, Iterable) or isinstance(weights, Mapping | Set):
                raise InputError("the weights must be finite numbers, one per size, as a list.")
            names.append(SEMIVALUE)
        elif SEMIVALUE in names:
            raise InputError("a semivalue needs `weights`: one for each size of coalition.")
        if by_chance:
            names.append(CAUSAL_EFFECT)
        listed = None if weights is None else tuple(weights)
        return cls(
            tuple(dict.fromkeys(names)), fractions, listed, _accuracy(epsilon, delta), engine
        )

    def request(self, count_players: Callable[[], int], chances: Floats | None) -> ScoreRequest:
        """The same in the engines' terms. Only a semivalue needs the number of players."""
        semivalue = None if self.weights is None else Semivalue.of(self.weights, count_players())
        return ScoreRequest(self.names, self.fractions, chances, semivalue, self.accuracy)

    @property
    def arguments(self) -> dict[str, Any]:
        weights = self.weights and Semivalue.of(self.weights, len(self.weights)).weights
        return {"scores": self.names, "weights": weights, "engine": self.engine}


@dataclass(frozen=True, kw_only=True)
class WhyQuestion:
    catalog: Catalog
    query: Query
    shape: AnswerShape
    answer: Selection
    scoring: Scoring
    exogenous: Exogenous
    constraints: Constraints | None = None
    cells: bool = False
    cascade: bool = False
    possible: bool = False
    probability: Mapping[str, str] | None = None
    constants: Constants | None = None

    def __post_init__(self) -> None:
        if self.constraints:
            self.constraints.require_tables()

    @property
    def arguments(self) -> dict[str, Any]:
        """The question as the JSON records it."""
        return {
            **self.query.arguments,
            "answer": recorded(self.answer),
            **self.scoring.arguments,
            "column": self.shape.aggregate.name if self.shape.aggregate else None,
            "exogenous": self.exogenous.written,
            **(self.constraints.arguments if self.constraints else {}),
            "cells": self.cells,
            "cascade": self.cascade,
            "possible": self.possible,
            "probability": self.probability,
            "constants": self.constants,
        }

    def unrounded(self, budget: Budget) -> Self | None:
        """The same question without the rounding around its whole value; None if there is none."""
        aggregate = self.shape.aggregate if self.shape.numeric else None
        if aggregate and (shaped := unrounded_shape(self.query, aggregate, budget)):
            return replace(self, query=shaped[0], shape=shaped[1])
        return None

    @property
    def texts(self) -> list[Text]:
        """Everything that the user wrote."""
        return [self.query.text, *(self.constraints.texts if self.constraints else ())]


def _score_names(given: Iterable[str]) -> list[str]:
    names = [str(name).lower().replace("-", "_") for name in given]
    for name in names:
        require_choice("score", name, SCORES)
    if not names:
        raise InputError(f"no score was asked for. Choose from {', '.join(SCORES)}.")
    return names


def _accuracy(epsilon: Any, delta: Any) -> Accuracy | None:
    if epsilon is None:
        return None
    for name, value in {"epsilon": epsilon, "delta": delta}.items():
        if not isinstance(value, Real) or not 0 < float(value) < 1:
            raise InputError(f"{name} is {value!r}. Give a number between 0 and 1.")
    return Accuracy(float(epsilon), float(delta))
