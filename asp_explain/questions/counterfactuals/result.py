"""The least that must change for a model to decide otherwise."""

import math
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from asp_explain.arrays import Floats
from asp_explain.asp.program import Program
from asp_explain.check.audit import Audit
from asp_explain.questions.counterfactuals import view
from asp_explain.questions.counterfactuals.batch import plans_for
from asp_explain.questions.counterfactuals.plans import CounterfactualPlan, Plans
from asp_explain.questions.counterfactuals.question import PlanQuestion
from asp_explain.questions.counterfactuals.summary import PlanSummary, summaries_by
from asp_explain.questions.decisions.entities import AskedEntities
from asp_explain.questions.decisions.result import DecisionResult
from asp_explain.questions.decisions.turns import EntityOutcome
from asp_explain.questions.decisions.wording import written_range
from asp_explain.questions.result import TOP, Call
from asp_explain.report.view import View
from asp_explain.runtime.budget import Budget
from asp_explain.scores import Status

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLUMNS = (
    "plan",
    "feature",
    "old",
    "new",
    "label",
    "cost",
    "cost_low",
    "status",
    "range",
    "score_before",
    "score_after",
)


class Counterfactuals(DecisionResult[Plans]):
    """Plans that change different sets of features, each confirmed by the real model."""

    kind = "counterfactuals"

    def __init__(
        self,
        call: Call,
        question: PlanQuestion,
        entities: AskedEntities,
        outcomes: list[EntityOutcome[Plans]],
    ) -> None:
        self._question = question
        super().__init__(call, question.asked, entities, outcomes)

    @property
    def changes(self) -> list[dict[str, Any]]:
        """Each plan's new values. Empty with the status `exact`, it proves that none exists."""
        return [dict(plan.changes) for plan in self._plans]

    @property
    def ranges(self) -> list[dict[str, tuple[Any, Any] | set[Any]]]:
        """For each plan and changed feature: (low, high), or a set of categories, that will do."""
        return [{name: one.plain for name, one in plan.ranges.items()} for plan in self._plans]

    @property
    def blocking(self) -> list[str]:
        """If none exists: the lines of the knowledge, as `file:line`, that together block all."""
        return [quote.place for found in self._found for quote in found.blocking or ()]

    def summary(self, by: Hashable | None = None) -> pd.DataFrame:
        """How many entities have a plan or provably none, in all or for each value of a column."""
        if by is None:
            return pd.DataFrame([asdict(PlanSummary.of(self._found))])
        groups = summaries_by(self._entities.column(by), self._found)
        index = pd.Index([value for value, _ in groups], name=by)
        return pd.DataFrame([asdict(summary) for _, summary in groups], index=index)

    def to_frame(self) -> pd.DataFrame:
        """A line for each plan and changed feature."""
        return self._frame(_COLUMNS, map(_lines, self._outcomes))

    def plot(self, top: int = TOP) -> "Figure":
        """The commonest changes of a batch, or one entity's plans. This needs matplotlib."""
        from asp_explain.report.plots import to_figure

        shown = self._view(top)
        if len(self) == 1:  # A report leaves these charts out, as they repeat its table.
            charts = view.plan_charts(self._question, self._outcomes[0], top)
            shown = replace(shown, sections=[replace(shown.sections[0], charts=charts)])
        return to_figure(shown)

    @property
    def _found(self) -> list[Plans]:
        return [outcome.found for outcome in self._outcomes]

    @property
    def _plans(self) -> list[CounterfactualPlan]:
        return [plan for found in self._found for plan in found.plans]

    @property
    def _groups(self) -> list[tuple[Any, PlanSummary]]:
        by = self._question.by
        return [] if by is None else summaries_by(self._entities.column(by), self._found)

    @property
    def _status(self) -> Status:
        return Status.weakest(found.status for found in self._found)

    def _program(self, entity: Floats, label: Any, budget: Budget) -> Program:
        from asp_explain.models.search.export import Export

        export = Export(self._asked, entity, label, "counterfactual", self._question.units)
        return export.program(budget)

    def _findings(self) -> dict[str, Any]:
        groups = [{"value": value, **asdict(summary)} for value, summary in self._groups]
        summary = {**asdict(PlanSummary.of(self._found)), "groups": groups}
        return {"summary": summary, **super()._findings()}

    def _entity_findings(self, found: Plans) -> dict[str, Any]:
        plans = [
            {**asdict(plan), "ranges": {name: one.document for name, one in plan.ranges.items()}}
            for plan in found.plans
        ]
        for plan in plans:
            del plan["entity"]
        return {**asdict(replace(found, plans=[])), "plans": plans, "status": str(found.status)}

    @classmethod
    def _audit(cls, document: Mapping[str, Any], subject: Any, audit: Audit) -> None:
        from asp_explain.check.counterfactuals import audit_counterfactuals
        from asp_explain.questions.decisions.classifier import SubjectClassifier

        audit_counterfactuals(document, SubjectClassifier(subject), audit)

    def _view(self, top: int) -> View:
        question, shown = self._question, self._outcomes[:top]
        sections = [
            view.entity_section(question, self._name(index), self._who(index), outcome, top)
            for index, outcome in enumerate(shown)
        ]
        if len(self) > 1:
            whole = PlanSummary.of(self._found)
            sections.insert(0, view.summary_section(question, whole, self._groups, top))
        notes = [*view.notes(shown), *self._notes(top)]
        return View("Counterfactuals", sections, notes, view.definitions(question))


def ask_counterfactuals(
    call: Call, question: PlanQuestion, entities: AskedEntities
) -> Counterfactuals:
    outcomes = plans_for(question, entities, call.budget)
    return Counterfactuals(call, question, entities, outcomes)._announced()


def _lines(outcome: EntityOutcome[Plans]) -> Iterator[tuple[Any, ...]]:
    for number, plan in enumerate(outcome.found.plans, 1):
        costs = plan.label, plan.cost, plan.cost_low, str(outcome.found.status)
        scores = [math.nan if one is None else one for one in (plan.score_before, plan.score_after)]
        for feature, new in plan.changes.items():
            old, holds = outcome.setting.entity[feature], written_range(plan.ranges[feature])
            yield number, feature, old, new, *costs, holds, *scores
