"""What every result can do."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from asp_explain.budget import Budget
from asp_explain.check.audit import Audit
from asp_explain.files import InputFile
from asp_explain.report.terminal import to_text
from asp_explain.report.view import View
from asp_explain.results.document import to_document
from asp_explain.scores import Status

if TYPE_CHECKING:
    import pandas as pd

TOP = 10  # How many rows a section shows unless asked for more.


@dataclass(frozen=True)
class Call:
    """The question behind a result, as `verify` needs it."""

    subject: Any  # The live catalog or model.
    source: Mapping[str, Any] | None  # How to open the subject again; None if it was in memory.
    arguments: Mapping[str, Any]  # With queries and rules as their text.
    inputs: Sequence[InputFile]
    budget: Budget


class Result(ABC):
    kind: ClassVar[str]  # Names the result in its JSON.

    def __init__(self, call: Call) -> None:
        self._call = call
        #: Whether a limit cut the work short. The command line then exits with 3.
        self.stopped = call.budget.expired and self._status != Status.EXACT

    @property
    @abstractmethod
    def _status(self) -> Status: ...

    @abstractmethod
    def to_frame(self) -> "pd.DataFrame": ...

    @abstractmethod
    def _findings(self) -> dict[str, Any]:
        """The result's own part of the JSON. It may hold fractions, dates and numpy values."""

    @abstractmethod
    def _view(self, top: int) -> View:
        """What to show, with at most `top` rows a section. The cost must follow `top`."""

    @classmethod
    @abstractmethod
    def _audit(cls, document: Mapping[str, Any], subject: Any, audit: Audit) -> None:
        """Check the claims in a JSON document against the subject, using `check/` alone."""

    @property
    def status(self) -> str:
        """The weakest status of the result's numbers: exact, bounded, sampled or unknown."""
        return str(self._status)

    def to_dict(self) -> dict[str, Any]:
        """The result as its JSON has it."""
        call = self._call
        options = {"seed": call.budget.seed, "samples": call.budget.samples}
        return to_document(
            {
                "kind": self.kind,
                "status": self.status,
                "stopped": self.stopped,
                "source": call.source,
                "inputs": [{"path": file.path, "sha256": file.sha256} for file in call.inputs],
                "arguments": call.arguments,
                "options": {**options, "time_limit": call.budget.time_limit},
            },
            self._findings(),
        )

    def verify(self) -> Audit:
        """Check the result without either engine; raises `VerificationError` if it is wrong."""
        audit = Audit()
        self._audit(self.to_dict(), self._call.subject, audit)
        return audit

    def __str__(self) -> str:
        return to_text(self._view(TOP))

    def __repr__(self) -> str:
        return f"<{type(self).__name__}, {self.status}: {self._view(1).sections[0].sentence}>"
