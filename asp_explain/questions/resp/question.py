"""A request for the features' responsibilities."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

from asp_explain.errors import require_choice
from asp_explain.models.distributions import Distribution
from asp_explain.models.search.decisions import decision_of
from asp_explain.models.search.problem import Intervention
from asp_explain.models.subject import Subject

SCORES = ("x_resp", "resp")


@dataclass(frozen=True, eq=False)
class RespQuestion:
    asked: Intervention
    scores: tuple[str, ...]
    fractions: bool

    @classmethod
    def of(
        cls, subject: Subject, scores: str | Iterable[str], fractions: bool, engine: str
    ) -> Self:
        names = (scores,) if isinstance(scores, str) else tuple(dict.fromkeys(scores))
        for name in names or [""]:
            require_choice("score", name, SCORES)
        return cls(Intervention(subject, decision_of(subject), engine), names, fractions)

    @property
    def arguments(self) -> dict[str, Any]:
        return {
            "scores": list(self.scores),
            "fractions": self.fractions,
            "engine": self.asked.engine,
        }

    @property
    def by_rows(self) -> bool:
        """Whether Resp redraws a feature from the rows that agree on all the others."""
        return "resp" in self.scores and self.asked.subject.distribution.name == "empirical"

    @property
    def drawn(self) -> Distribution | None:
        """The distribution from whose marginals Resp redraws, if it does."""
        redraws = "resp" in self.scores and not self.by_rows
        return self.asked.subject.distribution if redraws else None
