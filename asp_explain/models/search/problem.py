"""One entity, its model and its rules, as the searches see them."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Real
from typing import Any, Literal, Self

import numpy as np

from asp_explain.arrays import Array
from asp_explain.errors import InputError, UnsupportedError, require_choice
from asp_explain.models.distributions import Distribution
from asp_explain.models.kinds import CircuitModel, FunctionModel, NetworkModel, Predictor
from asp_explain.models.knowledge.classifier import RuleModel
from asp_explain.models.knowledge.rules import Case
from asp_explain.models.search.bounds import Bounds, Boxes, bounds_of
from asp_explain.models.search.neighbourhood import Grid
from asp_explain.models.subject import Subject
from asp_explain.questions.shap.game import paced
from asp_explain.runtime.budget import Budget

Side = Literal["keeps", "flips"]

# Effort is counted in nominal seconds, not read off a clock, so that results repeat.
_MODEL_ROW, _RULES_CALL, _RULES_ROW, _BOX = 1e-5, 5e-3, 2e-4, 2e-6
_MODEL_BATCH = 8192
_GROUND = 500_000  # Instances of a rule that clingo grounds in about a second.
_REMEMBERED = 10_000_000  # Positions in the points whose labels are kept.


@dataclass(frozen=True, eq=False)
class Intervention:
    """What is asked of every entity."""

    subject: Subject
    engine: str = "auto"
    target: Any = None  # Any other label will do, if None.
    margin: float = 0

    def __post_init__(self) -> None:
        require_choice("engine", self.engine, ("auto", "clingo"))
        model = self.subject.model
        if not model.classes:
            raise UnsupportedError(
                "a regressor has no label to change. Explain it with `shap`, or pass a function "
                "that compares its prediction with a threshold."
            )
        if not isinstance(self.margin, Real) or not 0 <= self.margin < math.inf:
            raise InputError(f"margin is {self.margin!r}. Give a number, 0 or more.")
        if self.margin and (isinstance(model, FunctionModel) or not model.scorer):
            raise UnsupportedError("this model has labels but no scores. Leave out the margin.")
        if self.margin and not self.subject.decides_by_scores:
            raise UnsupportedError(
                "this model's label is not the class with the best score, so a margin has no "
                "boundary to start from. Leave it out, and move the model's threshold instead."
            )

    @property
    def lead(self) -> float:
        """By how much the new class must outscore the rest. Two classes meet halfway."""
        return self.margin * (2 if len(self.subject.model.classes) == 2 else 1)

    def leads(self, entities: Array) -> Array:
        """How far the real model's best class is ahead of the next."""
        scorer = self.subject.model.scorer
        assert scorer
        scores = np.sort(scorer(entities).astype(float), axis=1)
        return np.asarray(scores[:, -1] - scores[:, -2])


class Overtime(Budget):
    """A budget that not even Ctrl-C ends."""

    @property
    def remaining(self) -> float:
        return math.inf

    def check(self, doing: str) -> None:
        pass


class SearchProblem:
    def __init__(self, question: Intervention, case: Case, grid: Grid, budget: Budget) -> None:
        self.question, self.case, self.grid, self.budget = question, case, grid, budget
        self.model = question.subject.model
        self.effort = 0.0
        self._labels: dict[bytes, Any] = {}  # Goals meet the same points again and again.
        self.label = self.predict(case.entity[None]).tolist()[0]

    @classmethod
    def reduced(
        cls, question: Intervention, case: Case, budget: Budget, drawn: Distribution | None = None
    ) -> Self:
        grid = Grid.full(case, drawn).restricted(budget)
        return cls(question, case, grid.merged(question.subject.model, case.entity), budget)

    @contextmanager
    def overtime(self) -> Iterator[None]:
        """For the short work of confirming what was found, which the time limit does not cut."""
        budget, self.budget = self.budget, Overtime()
        try:
            yield
        finally:
            self.budget = budget

    @cached_property
    def bounds(self) -> Bounds | None:
        return bounds_of(self.model, self.grid, self.case.entity, self.label)

    @property
    def transparent(self) -> bool:
        """Whether a program can say what the model does."""
        return bool(self.bounds) or isinstance(self.model, RuleModel | CircuitModel | NetworkModel)

    @cached_property
    def grounds_slowly(self) -> bool:
        """Whether one of the classifier's rules reads too many combinations of values."""
        if not isinstance(self.model, RuleModel):
            return False
        joined = self.model.labels.case.knowledge.joined
        return any(math.prod(len(self.grid.axes[at]) for at in one) > _GROUND for one in joined)

    def wanted(self, side: Side, labels: Any) -> Array:
        """Which labels keep the entity's own, or else are a change that was asked for."""
        labels, target = np.asarray(labels, dtype=object), self.question.target
        if side == "flips" and target is not None:
            return np.asarray(labels == target)
        return np.asarray((labels == self.label) == (side == "keeps"))

    def predict(self, entities: Array) -> Array:
        if isinstance(self.model, RuleModel):
            self.effort += _RULES_ROW * len(entities)
            return self._ask(partial(self.model.labels, budget=self.budget), entities)
        return self._ask(self.model.predict, entities)

    def _ask(self, function: Predictor, entities: Array) -> Array:
        self.effort += _MODEL_ROW * len(entities)
        batches = paced(entities, _MODEL_BATCH, self.budget)
        return np.concatenate([np.zeros(0, object), *map(function, batches)])

    def confirms(self, side: Side, points: Array) -> Array:
        """What the real model says."""
        keys, question = [row.tobytes() for row in points.astype(np.int32)], self.question
        if len(self._labels) * points.shape[1] > _REMEMBERED:
            self._labels.clear()
        new = [at for at, key in enumerate(keys) if key not in self._labels]
        labels = self.predict(self.grid.entities(points[new]))
        self._labels.update(zip((keys[at] for at in new), labels, strict=True))
        holds = self.wanted(side, [self._labels[key] for key in keys])
        if question.margin:
            leads = self._ask(question.leads, self.grid.entities(points[holds]))
            holds[holds] = leads >= question.lead
        return holds

    def holds(self, side: Side, points: Array) -> Array:
        """The same, but the real model is asked only about close calls."""
        maybe, surely = self.verdict(side, Boxes.around(points))
        surely[maybe & ~surely] = self.confirms(side, points[maybe & ~surely])
        return surely

    def verdict(self, side: Side, boxes: Boxes) -> tuple[Array, Array]:
        """Whether some point of each box may be on this side, and whether all surely are."""
        self.budget.check("searching")
        self.effort += _BOX * len(boxes)
        maybe, surely = np.zeros((2, len(boxes)), dtype=bool)
        if self.bounds is None:
            return ~maybe, surely
        low, high, seconds = self.bounds(boxes)
        self.effort += seconds
        lead, tolerance = self.question.lead, self.bounds.tolerance
        for winner in np.flatnonzero(self.wanted(side, self.model.classes)):
            rivals = np.arange(low.shape[1]) != winner
            maybe |= high[:, winner] - low[:, rivals].max(axis=1) >= lead - tolerance
            surely |= low[:, winner] - high[:, rivals].max(axis=1) > lead + tolerance
        return maybe, surely

    def admits(self, points: Array) -> Array:
        """Whether the rules that link features allow each point; the grid obeys the others."""
        admitted = np.ones(len(points), dtype=bool)
        for part in self.grid.links:
            known = len(part.verdicts)
            admitted[admitted] = part.allows(self.grid.entities(points[admitted]), self.budget)
            if new := len(part.verdicts) - known:
                self.effort += _RULES_CALL + _RULES_ROW * new
        return admitted

    def changes(self, point: Array) -> dict[str, Any]:
        """The new values at a point, in the user's own terms."""
        values = self.model.space.decode(self.grid.entities(point)).items()
        return dict(pair for pair, new in zip(values, point != self.grid.own, strict=True) if new)
