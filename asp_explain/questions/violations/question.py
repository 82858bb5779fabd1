"""What `Database.violations` was asked."""

from dataclasses import dataclass
from typing import Any

from asp_explain.asp.parser import Constants
from asp_explain.relational.constraints.kinds import Constraints
from asp_explain.text import Text


@dataclass(frozen=True)
class ViolationsQuestion:
    constraints: Constraints
    constants: Constants | None = None

    @property
    def texts(self) -> tuple[Text, ...]:
        return self.constraints.texts

    @property
    def arguments(self) -> dict[str, Any]:
        """As a result records them."""
        return {**self.constraints.arguments, "constants": self.constants}
