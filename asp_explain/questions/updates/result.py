"""The result of `Database.repairs(update=True)`."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from asp_explain.asp.program import Program
from asp_explain.check.audit import Audit
from asp_explain.check.updates import audit_updates
from asp_explain.errors import InputError
from asp_explain.questions.result import Call, Result
from asp_explain.questions.updates.audit import update_instance_of
from asp_explain.questions.updates.export import exported_program
from asp_explain.questions.updates.findings import UpdateFindings
from asp_explain.questions.updates.mended_tables import edits_of, write_mended
from asp_explain.questions.updates.suggestions import Suggestion
from asp_explain.questions.updates.view import updates_view
from asp_explain.relational.constraints.edits import NO_SOURCE
from asp_explain.report.view import View
from asp_explain.scores import Status
from asp_explain.text import counted

if TYPE_CHECKING:
    import pandas as pd


class Updates(Result):
    """New values for as few cells as possible, with which the tables are consistent."""

    kind = "updates"

    def __init__(self, call: Call, findings: UpdateFindings) -> None:
        self._found = findings
        super().__init__(call)

    @cached_property
    def updates(self) -> list[dict[tuple[str, int, str], Any]]:
        """For each repair, the new value by (table, row, column). None stands for NULL."""
        return [
            {(one.table, row, one.column): one.new for one in changes for row in one.rows.tolist()}
            for changes in self._found.repairs
        ]

    @property
    def bounds(self) -> tuple[float, float]:
        """What is proved of the least cost, and the first repair's cost: its count or weight."""
        return self._found.bounds

    @cached_property
    def program(self) -> Program:
        """The program whose optimal models show the repairs as `updated(Table,Row,Column,New)`."""
        return self._call.with_constants(exported_program(self._found))

    def write(self, folder: str | os.PathLike[str], repair: int = 0) -> list[Path]:
        """Write the mended tables to the folder and their changes to `changes/` in it."""
        if not 0 <= repair < len(self._found.repairs):
            listed = counted(len(self._found.repairs), "repair")
            raise InputError(f"there is no repair {repair} to write: the result has {listed}.")
        edits = edits_of(
            (change.table, row, change.column, change.source)
            for change in self._found.repairs[repair]
            for row in change.rows.tolist()
        )
        return write_mended(self._found.question.constraints, edits, Path(folder))

    def to_frame(self) -> "pd.DataFrame":
        """A line for each repair and changed cell."""
        import pandas as pd

        lines = [
            (index, one.table, row, one.column, one.old, one.new, one.support, one.tie)
            for index, changes in enumerate(self._found.repairs)
            for one in changes
            for row in one.rows.tolist()
        ]
        lines.sort(key=lambda line: line[:4])
        columns = ["repair", "table", "row", "column", "old", "new", "support", "tie"]
        types = {"repair": int, "row": int, "support": int, "tie": bool}
        return pd.DataFrame(lines, columns=columns, dtype=object).astype(types)

    @property
    def _status(self) -> Status:
        return Status.EXACT if self._found.complete else Status.BOUNDED

    @property
    def _methods(self) -> Sequence[str]:
        return self._found.methods

    def _findings(self) -> dict[str, Any]:
        found = self._found
        return {
            "updates": [list(map(_recorded, changes)) for changes in found.repairs],
            "proved": found.proved,
            "complete": found.complete,
            "cost": found.bounds[1],
            "cost_low": found.bounds[0],
            "doubts": [vars(doubt) for doubt in found.doubts],
        }

    @classmethod
    def _audit(cls, document: Mapping[str, Any], subject: Any, audit: Audit) -> None:
        audit_updates(document, update_instance_of(document["arguments"], subject), audit)

    def _view(self, top: int) -> View:
        return updates_view(self._found, top)


def _recorded(change: Suggestion) -> dict[str, Any]:
    return {**vars(change), "source": None if change.source == NO_SOURCE else change.source}
