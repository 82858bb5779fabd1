"""What `Database.blame` was asked."""

from dataclasses import dataclass
from typing import Any

from asp_explain.asp.parser import Constants
from asp_explain.errors import InputError, UnsupportedError, require_choice
from asp_explain.relational.constraints.kinds import Constraints
from asp_explain.text import Text

MEASURES = {
    "violations": "the number of minimal violating sets",
    "rows": "the number of rows in a minimal violating set",
    "drastic": "whether anything is violated",
    "deletions": "the number of rows that a smallest repair deletes",
}


@dataclass(frozen=True, kw_only=True)
class BlameQuestion:
    constraints: Constraints
    measure: str = "violations"
    scores: tuple[str, ...] = ("shapley",)
    fractions: bool = False
    constants: Constants | None = None

    def __post_init__(self) -> None:
        self.constraints.require_tables()
        require_choice("measure", self.measure, MEASURES)
        for name in self.scores:
            require_choice("score of blame", name, ("shapley", "responsibility"))
        if not self.scores:
            raise InputError("no score is asked for. Choose `shapley` or `responsibility`.")
        counts = "shapley" in self.scores and self.measure != "drastic"
        if counts and (undefined := self.constraints.beyond_denials):
            raise UnsupportedError(
                f"by the measure `{self.measure}`, blame is defined for functional dependencies, "
                "checks and plain denials, which no deletion can violate. Leave this constraint "
                'out, or take measure="drastic" (--measure drastic).',
                undefined[0].place,
            )

    @property
    def texts(self) -> tuple[Text, ...]:
        return self.constraints.texts

    @property
    def arguments(self) -> dict[str, Any]:
        """As a result records them."""
        return {
            **self.constraints.arguments,
            "measure": self.measure,
            "scores": list(dict.fromkeys(self.scores)),
            "constants": self.constants,
        }
