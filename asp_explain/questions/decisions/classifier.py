"""A subject as the checks see it: the real model, the data, and stock clingo on the rules."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from asp_explain.arrays import Entities
from asp_explain.check.interventions import Classifier, Entity, Penalties
from asp_explain.models.distributions import Marginal
from asp_explain.models.entities import differs
from asp_explain.models.knowledge.judge import judge
from asp_explain.models.search.decisions import ClassDecision
from asp_explain.models.subject import Subject
from asp_explain.questions.document import plain
from asp_explain.runtime.budget import Budget


class SubjectClassifier(Classifier):
    def __init__(self, subject: Subject) -> None:
        self._subject, self._model, self._space = subject, subject.model, subject.model.space
        self.classes = plain(subject.model.classes)
        self.values = {f.name: plain(list(map(f.decode, f.values))) for f in self._space.features}
        self.ruled = subject.knowledge.restricts
        self.weighted = bool(subject.knowledge.preferences)

    def labels(self, entities: Sequence[Entity]) -> list[Any]:
        return list(plain(self._model.predict(self._encode(entities)))) if entities else []

    def probabilities(self, entities: Sequence[Entity], label: Any) -> list[float]:
        assert self._model.probabilities
        if not entities:
            return []
        table = self._model.probabilities(self._encode(entities))
        return list(table[:, self.classes.index(label)].tolist())

    def margins(self, entities: Sequence[Entity]) -> list[float]:
        if not entities:
            return []
        return list(ClassDecision(self._model, None).margins(self._encode(entities)).tolist())

    def column(self, feature: str) -> list[float] | None:
        index = self._space.index(feature)
        if self._space.features[index].categorical:
            return None
        return list(self._subject.distribution.rows[:, index].tolist())

    def chances(
        self, feature: str, entity: Entity, searched: Sequence[Any] | None
    ) -> dict[Any, float]:
        index, [codes] = self._space.index(feature), self._encode([entity])
        column, distribution = self._space.features[index], self._subject.distribution
        if distribution.name == "empirical":
            agree = ~np.delete(differs(distribution.rows, codes), index, axis=1).any(axis=1)
            marginal = Marginal(*np.unique(distribution.rows[agree, index], return_counts=True))
        else:
            values = None if searched is None else column.encode(searched)
            marginal = distribution.marginal(index, codes[index], values)
        drawn = plain(list(map(column.decode, marginal.values)))
        return dict(zip(drawn, marginal.probabilities.tolist(), strict=True))

    def judge(self, entity: Entity, candidates: Sequence[Entity]) -> list[Penalties | None]:
        if not candidates:
            return []
        [own], codes = self._encode([entity]), self._encode(candidates)
        return judge(self._subject.knowledge, own, codes, Budget())

    def _encode(self, entities: Sequence[Entity]) -> Entities:
        features = self._space.features
        return np.column_stack([f.encode([one[f.name] for one in entities]) for f in features])
