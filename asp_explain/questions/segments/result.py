"""Which segments make a query's answers."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from asp_explain.check.audit import Audit
from asp_explain.errors import InputError
from asp_explain.questions.result import Call
from asp_explain.questions.segments.audit import audit_segments
from asp_explain.questions.segments.findings import SegmentScores
from asp_explain.questions.segments.view import SegmentView
from asp_explain.questions.why.result import Why
from asp_explain.report.view import View

if TYPE_CHECKING:
    import pandas as pd


class SegmentWhy(Why):
    """Where a method of `Why` takes or gives a row's position, here it is a segment's values."""

    kind = "segments"

    def __init__(self, call: Call, found: SegmentScores) -> None:
        super().__init__(call, found.explanation)
        self._found = found
        self.stopped |= bool(np.isnan(found.rows).any())

    def to_frame(self) -> "pd.DataFrame":
        """A line for each answer and segment, in the order that `Why` gives to rows."""
        frame = super().to_frame().drop(columns="table").rename(columns={"row": "segment"})
        lines = self._found.lines(self._explanation.ranked())
        frame.insert(2, "rows", self._found.rows[lines])
        frame.insert(3, "without", self._found.without[lines])
        return frame

    def by(self, *_: Any) -> NoReturn:
        raise InputError("these players are segments already. Name other `players` instead.", "by")

    def _findings(self) -> dict[str, Any]:
        findings, lines = super()._findings(), self._found.lines(self._explanation.ranked())
        entries = [entry for answer in findings["answers"] for entry in answer["rows"]]
        for entry, line in zip(entries, lines, strict=True):
            rows, without = self._found.rows[line], self._found.without[line]
            entry.update(segment=entry.pop("row"), rows=rows, without=without)
        return findings

    def _scores_view(self, top: int) -> View:
        return SegmentView(self._found, self._call.arguments).view(top)

    @classmethod
    def _audit(cls, document: Mapping[str, Any], subject: Any, audit: Audit) -> None:
        audit_segments(document, subject, audit)
