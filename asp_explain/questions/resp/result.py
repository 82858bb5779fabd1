"""How responsible each feature is for a classifier's decision."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from asp_explain.arrays import Floats
from asp_explain.asp.program import Program
from asp_explain.check.audit import Audit
from asp_explain.errors import InputError, require_choice
from asp_explain.questions.decisions.entities import AskedEntities
from asp_explain.questions.decisions.result import DecisionResult
from asp_explain.questions.decisions.turns import EntityOutcome
from asp_explain.questions.decisions.wording import abridged, assignments, written
from asp_explain.questions.document import records
from asp_explain.questions.resp.contingencies import (
    Responsibilities,
    Responsibility,
    responsibilities_for,
)
from asp_explain.questions.resp.question import RespQuestion
from asp_explain.questions.result import Call
from asp_explain.report.view import Ranking, Section, View, score
from asp_explain.runtime.budget import Budget
from asp_explain.scores import Scores, Status

_DEFINITIONS = {
    "contingency": "New values for other features that keep the label, after which some value of "
    "this feature changes it.",
    "x_resp": "1/(1 + the size of a smallest contingency), or 0 if there is none.",
    "resp": "The largest chance that a fresh value of the feature changes the label, over the "
    "smallest contingencies that give it any, divided by 1 + their size.",
}


class Resp(DecisionResult[Responsibilities]):
    """x-Resp and Resp of every feature, each with a contingency that attains it."""

    kind = "resp"

    def __init__(
        self,
        call: Call,
        question: RespQuestion,
        entities: AskedEntities,
        outcomes: list[EntityOutcome[Responsibilities]],
    ) -> None:
        self._question, self._space = question, question.asked.subject.model.space
        super().__init__(call, question.asked, entities, outcomes)

    @property
    def most_responsible(self) -> list[str]:
        """The features whose first score is the highest known, if that is above 0."""
        return self._leaders(self._only)

    def contingency(self, feature: str, score: str | None = None) -> dict[str, Any] | None:
        """The other features' new values behind a score (the first); None if none is known."""
        scores, name = self._only.scores, score or self._question.scores[0]
        require_choice("score", name, scores)
        changes = scores[name][self._space.index(feature)].contingency
        return None if changes is None else dict(changes)

    def to_frame(self) -> pd.DataFrame:
        """A line for each feature: its scores, each with its status and bounds."""
        tables = [self._columns(outcome.found) for outcome in self._outcomes]
        return self._frame(list(tables[0]), (zip(*one.values(), strict=True) for one in tables))

    @property
    def _only(self) -> Responsibilities:
        if len(self) > 1:
            raise InputError("this result is about several entities. Pick one, as in `result[0]`.")
        return self._outcomes[0].found

    @property
    def _status(self) -> Status:
        found = (some for outcome in self._outcomes for some in outcome.found.scores.values())
        return Status.weakest(_scores(some).weakest for some in found)

    def _program(self, entity: Floats, label: Any, budget: Budget) -> Program:
        from asp_explain.models.search.export import Export

        return Export(self._asked, entity, label, "contingency").program(budget)

    def _leaders(self, found: Responsibilities) -> list[str]:
        low = _scores(found.scores[self._question.scores[0]]).low
        return [self._space.names[at] for at in np.flatnonzero((low == low.max()) & (low > 0))]

    def _columns(self, found: Responsibilities) -> dict[str, Any]:
        columns: dict[str, Any] = {"feature": self._space.names}
        for name, some in found.scores.items():
            scores = _scores(some)
            columns |= (scores if self._question.fractions else _floats(scores)).columns(name)
        return columns

    def _entity_findings(self, found: Responsibilities) -> dict[str, Any]:
        columns = self._columns(found)
        for name, some in found.scores.items():
            columns[f"{name}_contingency"] = [one.contingency for one in some]
        if "x_resp" in found.scores:
            columns["flipping_value"] = [one.value for one in found.scores["x_resp"]]
        features = records(columns)
        return {"most_responsible": self._leaders(found), "features": features}

    @classmethod
    def _audit(cls, document: Mapping[str, Any], subject: Any, audit: Audit) -> None:
        from asp_explain.check.resp import audit_responsibilities
        from asp_explain.questions.decisions.classifier import SubjectClassifier

        audit_responsibilities(document, SubjectClassifier(subject), audit)

    def _view(self, top: int) -> View:
        sections = [self._section(index, top) for index in range(min(len(self), top))]
        notes = list(self._notes(top))
        if "resp" in self._question.scores:
            notes.append(
                f"Resp draws from the {self._asked.subject.distribution.name} distribution."
            )
        return View("Responsibility", sections, notes, _DEFINITIONS)

    def _section(self, index: int, top: int) -> Section:
        outcome, exact = self._outcomes[index], self._question.fractions
        scores = {name: _scores(some) for name, some in outcome.found.scores.items()}
        order = np.lexsort([-one.low.astype(float) for one in reversed(scores.values())])[:top]
        first = outcome.found.scores[self._question.scores[0]]
        shown = [one if exact or name == "x_resp" else _floats(one) for name, one in scores.items()]
        labels = [f"{name} = {written(value)}" for name, value in outcome.setting.entity.items()]
        rows = [(labels[at], *(score(one, at) for one in shown), _how(first[at])) for at in order]
        charts = [
            Ranking(name, [labels[at] for at in order], _floats(one)[order])
            for name, one in scores.items()
        ]
        columns = ("feature", *scores, "changes the label")
        return Section(self._sentence(index), columns, rows, len(labels) - len(rows), charts)

    def _sentence(self, index: int) -> str:
        found, name, who = self._outcomes[index].found, self._question.scores[0], self._who(index)
        leaders, scores = self._leaders(found), _scores(found.scores[name])
        if not leaders:
            if scores.weakest == Status.EXACT:
                return f"{who}; no feature is responsible for it (proved)."
            return f"{who}: no responsible feature was found within the limits."
        rivals = scores.high[scores.status != Status.EXACT]
        sure = "proved" if (rivals < scores.low.max()).all() else "as far as is known"
        verb = "is" if len(leaders) == 1 else "are"
        value = score(scores, int(scores.low.argmax()))
        return f"{who}; {abridged(leaders)} {verb} most responsible, with {name} {value} ({sure})."


def ask_resp(call: Call, question: RespQuestion, entities: AskedEntities) -> Resp:
    outcomes = responsibilities_for(question, entities, call.budget)
    return Resp(call, question, entities, outcomes)._announced()


def _scores(found: Sequence[Responsibility]) -> Scores:
    low, high = np.array([(one.low, one.high) for one in found], dtype=object).T
    scores, unknown = Scores.bounded(low, high), (low == 0) & (high == 1)
    scores.value[unknown], scores.status[unknown] = np.nan, Status.UNKNOWN
    return scores


def _floats(scores: Scores) -> Scores:
    value, low, high = (one.astype(float) for one in (scores.value, scores.low, scores.high))
    return replace(scores, value=value, low=low, high=high)


def _how(found: Responsibility) -> str:
    if found.contingency is None:
        return ""
    value = "" if found.value is None else f"at {written(found.value)}, "
    return value + (f"once {assignments(found.contingency)}" if found.contingency else "alone")
