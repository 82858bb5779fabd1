"""The least that must change for a classifier to decide otherwise."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

import pandas as pd

from asp_explain.check.audit import Audit
from asp_explain.check.interventions import audit_counterfactuals
from asp_explain.questions.counterfactuals.plans import PlanRequest, Plans, find_plans
from asp_explain.questions.intervention_result import (
    AskedEntities,
    InterventionResult,
    classifier_of,
    enumerated,
    written,
)
from asp_explain.questions.result import Call
from asp_explain.report.view import BeforeAfter, Section, View
from asp_explain.runtime.executors import spread
from asp_explain.scores import Status

_COLUMNS = ("plan", "feature", "old", "new", "label", "cost", "cost_low", "status")
_DEFINITIONS = {
    "counterfactual": "An entity that the knowledge admits, and that gets another label.",
    "minimum": "Of the least cost. Changing a feature costs 1 unless the knowledge says otherwise.",
    "minimal": "No smaller part of its set of changed features would do.",
    "plan": "A set of features to change, shown with the nearest values that were found.",
}


class Counterfactuals(InterventionResult):
    """Plans that change different sets of features, each confirmed by the real model."""

    kind = "counterfactuals"
    _template = "counterfactual"

    def __init__(self, call: Call, asked: AskedEntities) -> None:
        request = PlanRequest(asked.question, call.arguments["semantics"], call.arguments["limit"])
        entities = list(asked.entities)
        self._found = list(
            spread(find_plans, request, entities, call.budget, "searching", compiled=True)
        )
        super().__init__(call, asked, [one.setting for one in self._found])

    @property
    def changes(self) -> list[dict[str, Any]]:
        """Each plan's new values. Empty with the status `exact`, it proves that none exists."""
        return [dict(plan.changes) for found in self._found for plan in found.plans]

    @property
    def blocking(self) -> list[str]:
        """If none exists: the lines of the knowledge, as `file:line`, that together block all."""
        return [quote.place for found in self._found for quote in found.blocking or ()]

    @property
    def _status(self) -> Status:
        return Status.weakest(found.status for found in self._found)

    def to_frame(self) -> pd.DataFrame:
        """A line for each plan and changed feature."""
        return self._frame(_COLUMNS, map(_lines, self._found))

    def _findings(self) -> dict[str, Any]:
        entities = []
        for index, found in enumerate(self._found):
            fields: dict[str, Any] = asdict(found) | {"status": str(found.status)}
            entities.append({"row": self._row(index), **fields.pop("setting"), **fields})
        return {"entities": entities}

    @classmethod
    def _audit(cls, document: Mapping[str, Any], subject: Any, audit: Audit) -> None:
        audit_counterfactuals(document, classifier_of(subject), audit)

    def _view(self, top: int) -> View:
        shown = self._found[:top]
        sections = [self._section(index, found, top) for index, found in enumerate(shown)]
        notes = [note for found in shown for note in self._consequences(found)]
        return View("Counterfactuals", sections, [*notes, *self._notes(top)], _DEFINITIONS)

    def _section(self, index: int, found: Plans, top: int) -> Section:
        if not found.plans:
            sentence = f"{self._who(index)}{self._nothing(found)}"
            rules = [(quote.place, quote.rule) for quote in found.blocking or ()]
            return Section(sentence, ("line", "rule"), rules)
        before, rows, charts = found.setting.entity, [], []
        for number, plan in enumerate(found.plans[:top], 1):
            changes = [(f, written(before[f]), written(new)) for f, new in plan.changes.items()]
            if changes:
                title = f"Plan {number}: the label becomes {written(plan.label)}"
                charts.append(BeforeAfter(title, changes))
            rows += [(str(number), *one, written(plan.label), str(plan.cost)) for one in changes]
        omitted = sum(len(plan.changes) for plan in found.plans[top:])
        sentence = f"{self._who(index)}{self._something(found)}"
        return Section(sentence, _COLUMNS[:6], rows, omitted, charts)

    def _something(self, found: Plans) -> str:
        plan, minimum = found.plans[0], self._call.arguments["semantics"] == "cardinality"
        if not plan.changes:
            return " already; nothing needs to change."
        what = f"; changing {enumerated(list(plan.changes))} makes it {written(plan.label)}"
        if plan.cost_low < plan.cost:
            return (
                f"{what} (not proved smallest: the least cost is {plan.cost_low} to {plan.cost})."
            )
        unfinished = "" if found.status == Status.EXACT else " There may be further plans."
        return f"{what} (proved {'smallest' if minimum else 'minimal'}).{unfinished}"

    def _nothing(self, found: Plans) -> str:
        if found.status == Status.UNKNOWN:
            return ": the time ran out before any counterfactual was found."
        if found.cost_low < math.inf:
            return (
                f". No counterfactual was found; if one exists, it costs {found.cost_low} or more."
            )
        if found.blocking:
            lines = enumerated([quote.place for quote in found.blocking])
            return f", and no counterfactual exists (proved): every one is blocked by {lines}."
        return ", and no counterfactual exists (proved), with or without rules, among these values."

    def _consequences(self, found: Plans) -> list[str]:
        """With every plan known, the brave and cautious questions answer themselves."""
        if not found.complete or len(found.plans) < 2:
            return []
        names = list(found.setting.entity)
        always = [name for name in names if all(name in plan.changes for plan in found.plans)]
        some = [name for name in names if any(name in plan.changes for plan in found.plans)]
        return [
            f"These are all {len(found.plans):,} plans. Changed in every one: "
            f"{enumerated(always) or 'nothing'}. Changed in some: {enumerated(some)}."
        ]


def _lines(found: Plans) -> Iterator[tuple[Any, ...]]:
    for number, plan in enumerate(found.plans, 1):
        outcome = plan.label, plan.cost, plan.cost_low, str(found.status)
        for feature, new in plan.changes.items():
            yield number, feature, found.setting.entity[feature], new, *outcome
