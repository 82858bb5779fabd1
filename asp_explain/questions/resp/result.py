"""How responsible each feature is for a classifier's decision."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from asp_explain.check.audit import Audit
from asp_explain.check.interventions import audit_responsibilities
from asp_explain.errors import require_choice
from asp_explain.questions.intervention_result import (
    AskedEntities,
    InterventionResult,
    assignments,
    classifier_of,
    enumerated,
    written,
)
from asp_explain.questions.resp.contingencies import (
    Responsibility,
    RespRequest,
    find_responsibilities,
)
from asp_explain.questions.result import Call
from asp_explain.report.view import Ranking, Section, View, score
from asp_explain.runtime.executors import spread
from asp_explain.scores import Scores, Status

_DEFINITIONS = {
    "contingency": "New values for other features that keep the label, after which some value of "
    "this feature changes it.",
    "x_resp": "1/(1 + the size of a smallest contingency), or 0 if there is none.",
    "resp": "The largest chance that a fresh value of the feature changes the label, over the "
    "smallest contingencies that give it any, divided by 1 + their size.",
}


class Resp(InterventionResult):
    """x-Resp and Resp of every feature, each with a contingency that attains it."""

    kind = "resp"
    _template = "contingency"

    def __init__(self, call: Call, asked: AskedEntities) -> None:
        request, entities = (
            RespRequest(asked.question, call.arguments["scores"]),
            list(asked.entities),
        )
        found = list(
            spread(
                find_responsibilities, request, entities, call.budget, "searching", compiled=True
            )
        )
        self._found, self._names = found, asked.question.subject.model.space.names
        self._scores = [{name: _scores(s) for name, s in one.scores.items()} for one in found]
        super().__init__(call, asked, [one.setting for one in found])

    @property
    def most_responsible(self) -> list[str]:
        """The features whose first score is the highest known, if that is above 0."""
        return self._leaders(0)

    def contingency(self, feature: str, score: str | None = None) -> dict[str, Any] | None:
        """The other features' new values behind a score (the first); None if none is known."""
        scores = self._found[0].scores
        require_choice("score", score := score or next(iter(scores)), scores)
        changes = scores[score][self._asked.question.subject.model.space.index(feature)].contingency
        return None if changes is None else dict(changes)

    @property
    def _status(self) -> Status:
        return Status.weakest(one.weakest for scores in self._scores for one in scores.values())

    def _leaders(self, index: int) -> list[str]:
        low = next(iter(self._scores[index].values())).low
        return [self._names[at] for at in np.flatnonzero((low == low.max()) & (low > 0))]

    def _columns(self, index: int) -> dict[str, Any]:
        columns: dict[str, Any] = {"feature": self._names}
        for name, scores in self._scores[index].items():
            exact = self._call.arguments["fractions"]
            columns |= (scores if exact else _floats(scores)).columns(name)
        return columns

    def to_frame(self) -> pd.DataFrame:
        """A line for each feature: its scores, each with its status and bounds."""
        tables = list(map(self._columns, range(len(self._found))))
        return self._frame(list(tables[0]), (zip(*one.values(), strict=True) for one in tables))

    def _findings(self) -> dict[str, Any]:
        entities = []
        for index, found in enumerate(self._found):
            columns = self._columns(index)
            for name, scores in found.scores.items():
                columns[f"{name}_contingency"] = [one.contingency for one in scores]
            if "x_resp" in found.scores:
                columns["flipping_value"] = [one.value for one in found.scores["x_resp"]]
            lines = zip(*columns.values(), strict=True)
            features = [dict(zip(columns, line, strict=True)) for line in lines]
            scored = {"most_responsible": self._leaders(index), "features": features}
            entities.append({"row": self._row(index), **asdict(found.setting), **scored})
        return {"entities": entities}

    @classmethod
    def _audit(cls, document: Mapping[str, Any], subject: Any, audit: Audit) -> None:
        audit_responsibilities(document, classifier_of(subject), audit)

    def _view(self, top: int) -> View:
        sections = [self._section(index, top) for index in range(min(len(self._found), top))]
        notes = list(self._notes(top))
        if "resp" in self._scores[0]:
            notes.append(
                f"Resp draws from the {self._call.arguments['distribution']} distribution."
            )
        return View("Responsibility", sections, notes, _DEFINITIONS)

    def _section(self, index: int, top: int) -> Section:
        found, scores = self._found[index], self._scores[index]
        order = np.lexsort([-one.low.astype(float) for one in reversed(scores.values())])[:top]
        first, exact = next(iter(found.scores.values())), self._call.arguments["fractions"]
        shown = [s if exact or name == "x_resp" else _floats(s) for name, s in scores.items()]
        labels = [f"{name} = {written(value)}" for name, value in found.setting.entity.items()]
        rows = [(labels[at], *(score(one, at) for one in shown), _how(first[at])) for at in order]
        charts = [
            Ranking(name, [labels[at] for at in order], _floats(one)[order])
            for name, one in scores.items()
        ]
        columns = ("feature", *scores, "changes the label")
        return Section(self._sentence(index), columns, rows, len(labels) - len(rows), charts)

    def _sentence(self, index: int) -> str:
        leaders, (name, scores) = self._leaders(index), next(iter(self._scores[index].items()))
        if not leaders:
            if scores.weakest == Status.EXACT:
                return f"{self._who(index)}; no feature is responsible for it (proved)."
            return f"{self._who(index)}: no responsible feature was found within the limits."
        rivals = scores.high[scores.status != Status.EXACT]
        sure = "proved" if (rivals < scores.low.max()).all() else "as far as is known"
        named = enumerated(leaders[:8] + [f"{len(leaders) - 8:,} more"] * (len(leaders) > 8))
        verb = "is" if len(leaders) == 1 else "are"
        value = score(scores, int(scores.low.argmax()))
        return f"{self._who(index)}; {named} {verb} most responsible, with {name} {value} ({sure})."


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
