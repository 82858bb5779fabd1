"""The account of a verification."""

from dataclasses import dataclass, field

from asp_explain.errors import VerificationError


@dataclass
class Audit:
    """What was checked, and what still rests on the solver. A failed check raises."""

    checked: list[str] = field(default_factory=list)
    trusted: list[str] = field(default_factory=list)

    def require(self, holds: object, failure: str) -> None:
        if not holds:
            raise VerificationError(failure)

    def __str__(self) -> str:
        lines = [f"Checked: {claim}" for claim in self.checked]
        return "\n".join(lines + [f"Not checked: {claim}" for claim in self.trusted])
