"""A request for plans."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self

from asp_explain.arrays import Floats
from asp_explain.errors import InputError, require_choice
from asp_explain.models.search.decisions import decision_of
from asp_explain.models.search.problem import Intervention
from asp_explain.models.subject import Subject
from asp_explain.questions.decisions.entities import require_limit

COSTS = ("changes", "distance")
SEMANTICS = ("cardinality", "subset")


@dataclass(frozen=True, eq=False)
class PlanQuestion:
    asked: Intervention
    limit: int | None
    semantics: str
    cost: str
    margin: float
    threshold: float | None
    by: Hashable | None  # The column by which a batch is summarised.

    @classmethod
    def of(
        cls,
        subject: Subject,
        *,
        limit: int | None,
        semantics: str,
        target: Any,
        cost: str,
        margin: float,
        threshold: float | None,
        by: Hashable | None,
        engine: str,
    ) -> Self:
        asked = Intervention(subject, decision_of(subject, target, margin, threshold), engine)
        require_choice("semantics", semantics, SEMANTICS)
        require_choice("cost", cost, COSTS)
        require_limit(limit, "plan")
        if semantics == "subset" and (preferences := subject.knowledge.preferences):
            message = 'weak constraints rank plans by cost. Use semantics="cardinality".'
            raise InputError(message, preferences[0].place)
        return cls(asked, limit, semantics, cost, margin, threshold, by)

    @property
    def arguments(self) -> dict[str, Any]:
        return {
            "limit": self.limit,
            "semantics": self.semantics,
            "target": self.asked.decision.target,
            "margin": self.margin,
            "threshold": self.threshold,
            "cost": self.cost,
            "by": self.by,
            "engine": self.asked.engine,
        }

    @property
    def units(self) -> Floats | None:
        """How far each number moves for its feature's cost, if the cost is a distance."""
        return self.asked.subject.deviations if self.cost == "distance" else None

    def hoped_for(self, own: Any) -> Any:
        """The label that a plan would reach, if only one could."""
        decision = self.asked.decision
        others = [label for label in decision.model.classes if label != own]
        return others[0] if decision.target is None and len(others) == 1 else decision.target
