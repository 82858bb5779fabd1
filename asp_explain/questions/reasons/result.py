"""The features that are enough to guarantee a classifier's decision."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from asp_explain.arrays import Floats
from asp_explain.asp.program import Program
from asp_explain.check.audit import Audit
from asp_explain.questions.decisions.entities import AskedEntities
from asp_explain.questions.decisions.result import DecisionResult
from asp_explain.questions.decisions.turns import EntityOutcome, search_each
from asp_explain.questions.decisions.wording import abridged, condition, written, written_range
from asp_explain.questions.reasons.question import ReasonQuestion
from asp_explain.questions.reasons.search import FoundReasons, Reason, find_reasons
from asp_explain.questions.result import Call
from asp_explain.report.view import Ranking, Section, View
from asp_explain.runtime.budget import Budget
from asp_explain.scores import Scores, Status

_COLUMNS = ("reason", "feature", "value", "range", "status")
_DEFINITIONS = {
    "sufficient reason": "A set of features such that every admissible entity with the same values "
    "of them gets the same label, whatever its other features are. None of them can be left out.",
    "range": "The label stays while each of these features is at a searched value in its range.",
}


class Reasons(DecisionResult[FoundReasons]):
    """Sufficient reasons, each with the range over which its features may move."""

    kind = "reasons"

    @property
    def features(self) -> list[set[str]]:
        """The features of each reason."""
        return [set(reason.features) for reason in self._reasons]

    @property
    def ranges(self) -> list[dict[str, tuple[Any, Any] | set[Any]]]:
        """For each reason and feature: (low, high), or a set of categories, with that label."""
        return [{name: one.plain for name, one in each.ranges.items()} for each in self._reasons]

    def to_frame(self) -> pd.DataFrame:
        """A line for each reason and feature."""
        return self._frame(_COLUMNS, map(_lines, self._outcomes))

    @property
    def _reasons(self) -> list[Reason]:
        return [reason for outcome in self._outcomes for reason in outcome.found.reasons]

    @property
    def _status(self) -> Status:
        return Status.weakest(outcome.found.status for outcome in self._outcomes)

    def _program(self, entity: Floats, label: Any, budget: Budget) -> Program:
        from asp_explain.questions.reasons.program import ReasonExport

        return ReasonExport(self._asked, entity, label).program(budget)

    def _entity_findings(self, found: FoundReasons) -> dict[str, Any]:
        reasons = [
            {
                **asdict(reason),
                "ranges": {name: one.document for name, one in reason.ranges.items()},
                "minimal": reason.minimal,
            }
            for reason in found.reasons
        ]
        claims = {"complete": found.complete, "smallest": found.smallest}
        return {"reasons": reasons, "status": str(found.status), **claims}

    @classmethod
    def _audit(cls, document: Mapping[str, Any], subject: Any, audit: Audit) -> None:
        from asp_explain.check.reasons import audit_reasons
        from asp_explain.questions.decisions.classifier import SubjectClassifier

        audit_reasons(document, SubjectClassifier(subject), audit)

    def _view(self, top: int) -> View:
        sections = [self._section(index, top) for index in range(min(len(self), top))]
        notes = list(self._notes(top))
        if not all(one.widest for shown in self._outcomes[:top] for one in shown.found.reasons):
            notes.insert(0, "Every range holds, but some may be wider than shown.")
        return View("Sufficient reasons", sections, notes, _DEFINITIONS)

    def _section(self, index: int, top: int) -> Section:
        outcome = self._outcomes[index]
        reasons, entity = outcome.found.reasons, outcome.setting.entity
        rows = [
            (str(place), name, written(entity[name]), written_range(reason.ranges[name]))
            for place, reason in enumerate(reasons[:top], 1)
            for name in reason.features
        ]
        omitted = sum(len(reason.features) for reason in reasons[top:])
        charts = [_appearances(reasons, top)] if len(reasons) > 1 else []
        return Section(
            self._who(index) + _claim(outcome.found), _COLUMNS[:4], rows, omitted, charts
        )


def ask_reasons(call: Call, question: ReasonQuestion, entities: AskedEntities) -> Reasons:
    find = partial(find_reasons, question)
    outcomes = search_each(question.asked, entities.codes, find, FoundReasons(), call.budget)
    return Reasons(call, question.asked, entities, outcomes)._announced()


def _claim(found: FoundReasons) -> str:
    if not found.reasons:
        return ": the time ran out before any reason was found."
    first = found.reasons[0]
    if not first.features:
        return ", as does every admissible entity (proved)."
    parts = [condition(name, first.ranges[name]) for name in first.features]
    sure = "proved; some of these may not be needed"
    if first.minimal:
        sure = "proved smallest" if found.smallest else "proved, and each is needed"
    sentence = f"; having {abridged(parts)} guarantees that ({sure})."
    if found.complete and len(found.reasons) > 1:
        kind = "smallest reasons" if found.smallest else "reasons"
        return f"{sentence} There are {len(found.reasons):,} {kind} in all."
    if first.minimal and found.status != Status.EXACT:
        return f"{sentence} The search for other reasons was stopped."
    return sentence


def _appearances(reasons: list[Reason], top: int) -> Ranking:
    counts = Counter(name for reason in reasons for name in reason.features).most_common(top)
    values = np.array([float(count) for _, count in counts])
    return Ranking(
        "Reasons that hold each feature", [name for name, _ in counts], Scores.exact(values)
    )


def _lines(outcome: EntityOutcome[FoundReasons]) -> Iterator[tuple[Any, ...]]:
    for number, reason in enumerate(outcome.found.reasons, 1):
        for name in reason.features:
            value, holds = outcome.setting.entity[name], written_range(reason.ranges[name])
            yield number, name, value, holds, str(outcome.found.status)
