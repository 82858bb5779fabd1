"""How a model's output becomes a label, and which labels a counterfactual may have.

Each kind of decision says this twice: by asking the real model, and as inequalities on its scores.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np

from asp_explain.arrays import Array, Bools, Entities, Floats
from asp_explain.errors import InputError, UnsupportedError
from asp_explain.models.kinds import BlackBox, FunctionModel
from asp_explain.models.links import RegressionLink, log_odds, regression_link
from asp_explain.models.subject import Subject
from asp_explain.runtime.budget import Budget

_PROBES = 64
_OUR_ROUNDING = 1e-12
_PROBABILITY_ROUNDING = 2e-7  # Of a float32.


@dataclass(frozen=True, eq=False)
class Inequality:
    """A condition that fails where `weights` · scores is below `enough`, and holds above `safe`."""

    weights: Floats
    enough: float
    safe: float
    tie: bool | None = None  # If the two bounds are one and this is known: whether it holds there.

    def negated(self) -> Self:
        tie = None if self.tie is None else not self.tie
        return type(self)(-self.weights, -self.safe, -self.enough, tie)

    @property
    def unrounded_need(self) -> float:
        """The least sum that will do where the model does not round, given that `tie` is known."""
        return self.enough - _OUR_ROUNDING if self.tie else self.enough + _OUR_ROUNDING


#: Holds where all the inequalities of some alternative do.
Alternatives = tuple[tuple[Inequality, ...], ...]


def negated(alternatives: Alternatives) -> Alternatives | None:
    """None if the negation would have to be multiplied out."""
    if len(alternatives) == 1:
        return tuple((inequality.negated(),) for inequality in alternatives[0])
    if all(len(alternative) == 1 for alternative in alternatives):
        return (tuple(inequality.negated() for (inequality,) in alternatives),)
    return None


@dataclass(frozen=True, eq=False)
class Decision(ABC):
    """`own` is always the label of the entity that is explained."""

    model: BlackBox
    target: Any  # Any other label will do, if None.

    #: Whether success depends on the model's own label alone, as a program can derive it.
    by_label: ClassVar[bool] = False

    @abstractmethod
    def labels(self, entities: Entities, budget: Budget) -> Array: ...

    def accepts(self, own: Any, labels: Array) -> Bools:
        return np.asarray(labels != own if self.target is None else labels == self.target)

    def succeeds(self, own: Any, entities: Entities, budget: Budget) -> Bools:
        """Whether the real model gives each entity the outcome that is asked for."""
        return self.accepts(own, self.labels(entities, budget))

    @abstractmethod
    def alternatives(self, own: Any) -> Alternatives | None:
        """Success as inequalities; None if the scores do not tell."""

    @abstractmethod
    def scores(self, entities: Entities, reached: list[Any]) -> list[float | None]:
        """The number to show beside each entity, for a plan that reaches some label."""


@dataclass(frozen=True, eq=False)
class ClassDecision(Decision):
    """The label is the model's own."""

    margin: float = 0

    by_label = True

    def labels(self, entities: Entities, budget: Budget) -> Array:
        return self.model.predict_within(entities, budget).astype(object)

    def succeeds(self, own: Any, entities: Entities, budget: Budget) -> Bools:
        succeeds = super().succeeds(own, entities, budget)
        if self.margin and succeeds.any():
            succeeds[succeeds] = self.margins(entities[succeeds]) >= self.margin
        return succeeds

    def margins(self, entities: Entities) -> Floats:
        """How far the real model's best class is past the boundary."""
        assert self.model.scorer
        scores = np.sort(self.model.scorer(entities).astype(float), axis=1)
        return np.asarray((scores[:, -1] - scores[:, -2]) / self._lead_per_margin)

    def alternatives(self, own: Any) -> Alternatives | None:
        classes = self.model.classes
        if self.model.scored is None or len(classes) < 2:
            return None
        others = [label for label in classes if label != own]
        if self.target is None and not self.margin:
            return tuple((self._beats(rival, own),) for rival in others)
        return tuple(
            tuple(self._beats(winner, rival) for rival in classes if rival != winner)
            for winner in (others if self.target is None else [self.target])
        )

    def scores(self, entities: Entities, reached: list[Any]) -> list[float | None]:
        classes = self.model.classes
        if self.model.probabilities is None:
            return [None] * len(entities)
        pairs = zip(self.model.probabilities(entities).tolist(), reached, strict=True)
        return [row[classes.index(label)] if label in classes else None for row, label in pairs]

    def _beats(self, winner: Any, rival: Any) -> Inequality:
        scored = self.model.scored
        assert scored
        first, second = scored.column(winner), scored.column(rival)
        weights = _difference(len(scored.classes), first, second)
        offsets = scored.extreme_offsets
        needs = self.margin * self._lead_per_margin - offsets[:, first] + offsets[:, second]
        # A forest gives a tie to the earlier class.
        plain_forest = scored.averages and scored.cut is None and not self.margin
        tie = first < second if plain_forest else None
        return Inequality(weights, min(needs), max(needs), tie)

    @property
    def _lead_per_margin(self) -> int:
        """Two classes meet halfway."""
        return 2 if len(self.model.classes) == 2 else 1


@dataclass(frozen=True, eq=False)
class ThresholdDecision(Decision):
    """The label is the `favoured` class where its probability is at least the `threshold`."""

    favoured: Any
    threshold: float

    def labels(self, entities: Entities, budget: Budget) -> Array:
        others = [label for label in self.model.classes if label != self.favoured]
        otherwise = others[0] if len(others) == 1 else f"not {self.favoured}"
        reaches = self._probabilities(entities) >= self.threshold
        return np.asarray(np.array([otherwise, self.favoured], dtype=object)[reaches.astype(int)])

    def alternatives(self, own: Any) -> Alternatives | None:
        if (reaches := self._reaches()) is None:
            return None
        return negated((reaches,)) if self.target is None and own == self.favoured else (reaches,)

    def scores(self, entities: Entities, reached: list[Any]) -> list[float | None]:
        return list(self._probabilities(entities).tolist())

    def _probabilities(self, entities: Entities) -> Floats:
        assert self.model.probabilities
        return self.model.probabilities(entities)[:, self.model.column(self.favoured)].astype(float)

    def _reaches(self) -> tuple[Inequality, ...] | None:
        if (scored := self.model.scored) is None:
            return None
        count, column = len(scored.classes), scored.column(self.favoured)
        if scored.averages and scored.calibration is None:
            # A share of whole votes that equals a short decimal is also the same float.
            tie = True if self.threshold == round(self.threshold, 6) else None
            return (Inequality(np.eye(count)[column], self.threshold, self.threshold, tie),)
        band = self.threshold - _PROBABILITY_ROUNDING, self.threshold + _PROBABILITY_ROUNDING
        if count == 2:
            low = scored.offsets_at(self.favoured, band[0], way=1)
            high = scored.offsets_at(self.favoured, band[1], way=-1)
            if low is None or high is None:
                return None
            weights = _difference(count, column, 1 - column)
            enough, safe = (offsets[1 - column] - offsets[column] for offsets in (low, high))
            return (Inequality(weights, enough, safe),)
        if not scored.softmax:
            return None
        # The odds against all rivals are at most those against each, and at least a share of them.
        enough, safe = log_odds(band[0]), log_odds(band[1]) + math.log(count - 1)
        rivals = (rival for rival in range(count) if rival != column)
        return tuple(Inequality(_difference(count, column, at), enough, safe) for at in rivals)


@dataclass(frozen=True, eq=False)
class RangeDecision(Decision):
    """The label is a regressor's prediction, and the target is (low, high), with None for open."""

    def labels(self, entities: Entities, budget: Budget) -> Array:
        predictions = self.model.predict_within(entities, budget)
        try:
            return predictions.astype(float).astype(object)
        except ValueError:
            message = "the model's labels are no numbers, so give one of them as the target."
            raise InputError(message) from None

    def accepts(self, own: Any, labels: Array) -> Bools:
        low, high = self._ends
        return np.asarray((low <= labels) & (labels <= high), dtype=bool)

    def alternatives(self, own: Any) -> Alternatives | None:
        if self.model.scored is None or self._link is None:
            return None
        low, high = (Inequality(np.ones(1), *self._link.scores_around(end)) for end in self._ends)
        sides = low, high.negated()
        if any(side.enough == math.inf for side in sides):  # Only rounding could get there.
            return None
        return (tuple(side for side in sides if side.safe > -math.inf),)

    def scores(self, entities: Entities, reached: list[Any]) -> list[float | None]:
        return list(self.labels(entities, Budget()).tolist())

    @property
    def _ends(self) -> tuple[float, float]:
        low, high = self.target
        return -math.inf if low is None else low, math.inf if high is None else high

    @cached_property
    def _link(self) -> RegressionLink | None:
        assert self.model.scores
        probes = self.model.space.mixtures(_PROBES, np.random.default_rng(0))
        return regression_link(self.model.scores(probes)[:, 0], self.model.predict(probes))


def decision_of(
    subject: Subject, target: Any = None, margin: float = 0, threshold: float | None = None
) -> Decision:
    """Check what a user asks for."""
    model = subject.model
    if not isinstance(margin, Real) or not 0 <= margin < math.inf:
        raise InputError(f"margin is {margin!r}. Give a number, 0 or more.")
    if isinstance(target, tuple | list) and tuple(target) not in model.classes:
        if margin or threshold is not None:
            raise InputError("a wanted range takes no margin or threshold. Move its ends instead.")
        return RangeDecision(model, _range(model, target))
    if not model.classes:
        raise UnsupportedError(
            "a regressor has no label. Ask for counterfactuals with a range of its prediction, as "
            "in --target 200000.. (in Python, target=(200_000, None)), or explain it with `shap`."
        )
    target = None if target is None else subject.class_called(target)
    if threshold is None:
        if margin:
            _require_boundary(subject)
        return ClassDecision(model, target, margin)
    if margin:
        raise InputError("a margin and a threshold both move the boundary. Give one of them.")
    if not isinstance(threshold, Real) or not 0 <= threshold <= 1:
        raise InputError(f"threshold is {threshold!r}. Give a probability from 0 to 1.")
    if model.probabilities is None:
        raise UnsupportedError("this model gives no probabilities. Leave out the threshold.")
    if target is None and len(model.classes) != 2:
        raise InputError("with more than two classes, a threshold needs a `target`. Name one.")
    favoured = model.classes[1] if target is None else target
    return ThresholdDecision(model, target, favoured, float(threshold))


def _range(model: BlackBox, target: Any) -> tuple[float | None, float | None]:
    if model.classes and not isinstance(model, FunctionModel):
        raise InputError("a range is the target of a regressor. Give one of the model's classes.")
    ends = [end for end in target if end is not None]
    numbers = all(isinstance(end, Real) and not math.isnan(end) for end in ends)
    if len(target) != 2 or not ends or not numbers or ends != sorted(ends):
        raise InputError(f"target is {target!r}. Give (low, high), with None for an open end.")
    low, high = target
    return low, high


def _require_boundary(subject: Subject) -> None:
    if isinstance(subject.model, FunctionModel) or not subject.model.scorer:
        raise UnsupportedError("this model has labels but no scores. Leave out the margin.")
    if not subject.decides_by_scores:
        raise UnsupportedError(
            "this model's label is not the class with the best score, so a margin has no "
            "boundary to start from. Ask for a probability with `threshold` instead."
        )


def _difference(count: int, first: int, second: int) -> Floats:
    weights = np.zeros(count)
    weights[[first, second]] = 1, -1
    return weights
