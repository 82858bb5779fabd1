"""What every result can do."""

import os
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from asp_explain.asp.constants import CallConstants
from asp_explain.check.audit import Audit
from asp_explain.errors import Error
from asp_explain.questions.document import plain, to_document
from asp_explain.report.safe_text import printable
from asp_explain.report.terminal import to_text
from asp_explain.report.view import View
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.files import InputFile, writing
from asp_explain.scores import Status
from asp_explain.version import __version__

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from asp_explain.asp.program import Program

TOP = 10  # How many rows a section shows unless asked for more.
REPORT_TOP = 15


@dataclass(frozen=True)
class Call:
    """The question behind a result, as `verify` needs it."""

    subject: Any  # The live catalog or model.
    source: Mapping[str, Any] | None  # How to open the subject again; None if it was in memory.
    arguments: Mapping[str, Any]  # With queries and rules as their text.
    inputs: Sequence[InputFile]
    budget: Budget
    constants: CallConstants = field(default_factory=CallConstants)

    def with_constants(self, program: "Program") -> "Program":
        """The program, such that rules that are added to it see the call's constants."""
        return replace(program, _constants=self.constants)


class Result(ABC):
    kind: ClassVar[str]  # Names the result in its JSON.

    def __init__(self, call: Call) -> None:
        self._call = call
        #: Whether a limit cut the work short. The command line then exits with 3.
        self.stopped = call.budget.expired and self._status != Status.EXACT

    @property
    @abstractmethod
    def _status(self) -> Status: ...

    @property
    @abstractmethod
    def _methods(self) -> Sequence[str]: ...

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

    @property
    def methods(self) -> list[str]:
        """The names of the methods behind the result's numbers."""
        return list(self._methods)

    def to_dict(self) -> dict[str, Any]:
        """The result as its JSON has it."""
        call = self._call
        options = {"seed": call.budget.seed, "samples": call.budget.samples}
        return to_document(
            {
                "kind": self.kind,
                "status": self.status,
                "methods": self.methods,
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
        audit.unchanged([file for file in self._call.inputs if file.path.exists()])
        self._audit(self.to_dict(), self._call.subject, audit)
        return audit

    def plot(self, top: int = TOP) -> "Figure":
        """The result's charts, with at most `top` rows each. This needs matplotlib."""
        from asp_explain.report.plots import to_figure

        return to_figure(self._view(top))

    def to_html(
        self,
        path: str | os.PathLike[str] | None = None,
        top: int | None = REPORT_TOP,
        title: str | None = None,
    ) -> str | None:
        """Write the report, one file that needs no network. Without a path, return its text."""
        from asp_explain.report.page import to_page

        view, provenance = self._view(top or REPORT_TOP), self._provenance()
        page = to_page(view, title, self._status, provenance, self._program_text())
        if path is None:
            return page
        self._write(path, page)
        return None

    def _write(self, path: str | os.PathLike[str], text: str) -> None:
        unread: Sequence[Path] = getattr(self._call.subject, "files", ())
        with writing(path, [*(file.path for file in self._call.inputs), *unread]) as scratch:
            scratch.write_text(text, encoding="utf-8", errors="backslashreplace")

    def _provenance(self) -> list[tuple[str, str]]:
        call = self._call
        facts = [
            (name.replace("_", " "), _written(value))
            for name, value in plain(call.arguments).items()
            if value not in (None, False, [], {}, "")
        ]
        facts += [("input", f"{one.path.name} (SHA-256 {one.sha256[:12]}…)") for one in call.inputs]
        facts.append(("methods", ", ".join(self.methods)))
        if self.stopped:
            facts.append(("stopped", "A limit cut the work short. This is what was known by then."))
        return [*facts, ("seed", str(call.budget.seed)), ("version", f"asp-explain {__version__}")]

    def _program_text(self) -> str | None:
        try:
            program = getattr(self, "program", None)
        except Error as error:
            return f"% There is no program: {error}"
        return None if program is None else str(program.text)

    def _repr_html_(self) -> str:
        from asp_explain.report.page import to_fragment

        return to_fragment(self._view(TOP))

    def __str__(self) -> str:
        return to_text(self._view(TOP))

    def __repr__(self) -> str:
        sentence = textwrap.shorten(self._view(1).sections[0].sentence, 200, placeholder=" …")
        return f"<{type(self).__name__}, {self.status}: {printable(sentence)}>"


def _written(value: Any) -> str:
    """An argument of a call, as the report shows it."""
    if isinstance(value, dict):
        return ", ".join(f"{key}: {_written(entry)}" for key, entry in value.items())
    return ", ".join(map(_written, value)) if isinstance(value, list) else str(value).strip()
