"""A request for sufficient reasons."""

from dataclasses import dataclass
from typing import Any, Self

from asp_explain.models.search.decisions import decision_of
from asp_explain.models.search.problem import Intervention
from asp_explain.models.subject import Subject
from asp_explain.questions.decisions.entities import require_limit


@dataclass(frozen=True, eq=False)
class ReasonQuestion:
    asked: Intervention
    limit: int | None
    smallest: bool

    @classmethod
    def of(cls, subject: Subject, limit: int | None, smallest: bool, engine: str) -> Self:
        require_limit(limit, "reason")
        return cls(Intervention(subject, decision_of(subject), engine), limit, bool(smallest))

    @property
    def arguments(self) -> dict[str, Any]:
        return {"limit": self.limit, "smallest": self.smallest, "engine": self.asked.engine}
