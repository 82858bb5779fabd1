"""Why a value changed."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from asp_explain.arrays import Array
from asp_explain.asp.program import Program
from asp_explain.check.audit import Audit
from asp_explain.errors import UnsupportedError
from asp_explain.formulas.counting.problem import SHAPLEY
from asp_explain.questions.compare.audit import audit_compare
from asp_explain.questions.compare.findings import Breakdown, Change
from asp_explain.questions.compare.reversal import reversal_program
from asp_explain.questions.compare.search import Search
from asp_explain.questions.compare.view import CompareView
from asp_explain.questions.document import records
from asp_explain.questions.result import Call, Result
from asp_explain.relational.selection import Key, describe
from asp_explain.report.view import View
from asp_explain.scores import Status

if TYPE_CHECKING:
    import pandas as pd


class Compare(Result):
    """After a search, `rate`, `mix`, `reversal` and `program` are those of the best `by`."""

    kind = "compare"

    def __init__(self, call: Call, change: Change) -> None:
        self._change, best = change, change.breakdowns[0]
        self.before, self.after = best.ends
        self.change = best.change
        #: For a mean or a ratio, the change within the segments and that between them; else None.
        self.rate = change.rate_and_mix[0] if change.rate_and_mix else None
        self.mix = change.rate_and_mix[1] if change.rate_and_mix else None
        super().__init__(call)
        self.stopped = change.cut_short

    @property
    def _status(self) -> Status:
        return Status.weakest(one.scores.weakest for one in self._change.breakdowns)

    @property
    def _methods(self) -> tuple[str, ...]:
        return self._change.methods

    @property
    def reversal(self) -> list[Key] | None:
        """The fewest segments whose reversal undoes the share; None if time ran out before any."""
        players, names = self._change.fewest.reversal.players, self._change.breakdowns[0].names
        return None if players is None else [names[player] for player in players]

    @cached_property
    def program(self) -> Program:
        """Its optimal models are the smallest sets of segments that undo the share."""
        if self._change.fewest.program is None:
            raise UnsupportedError(
                "a program needs a value that changed, and that is a sum or a ratio of sums or "
                "has at most 12 segments."
            )
        names = [describe(name) for name in self._change.breakdowns[0].names]
        return self._call.with_constants(reversal_program(self._change.fewest.program, names))

    def to_frame(self) -> "pd.DataFrame":
        """A line for each `by` and segment. The best `by` comes first, and its largest share."""
        import pandas as pd

        frames = [
            pd.DataFrame({"by": str(one.by), **_columns(one)}) for one in self._change.breakdowns
        ]
        return pd.concat(frames, ignore_index=True)

    def _findings(self) -> dict[str, Any]:
        change = self._change
        return {
            "columns": change.answer.columns,
            "answer": change.answer.keys[0],
            "aggregate": change.answer.aggregate,
            "unrounded": change.unrounded,
            "before": self.before,
            "after": self.after,
            "change": self.change,
            "rate": self.rate,
            "mix": self.mix,
            "reversal": self.reversal,
            "reversal_low": change.fewest.reversal.least,
            "breakdowns": list(map(_entry, change.breakdowns)),
            "search": _search_entry(change.search) if change.search else None,
        }

    def _view(self, top: int) -> View:
        return CompareView(self._change, self._call.arguments).view(top)

    @classmethod
    def _audit(cls, document: Mapping[str, Any], subject: Any, audit: Audit) -> None:
        audit_compare(document, subject, audit)


def _columns(breakdown: Breakdown) -> dict[str, Array]:
    return {
        "segment": np.fromiter(breakdown.segments, object, len(breakdown.players)),
        "before": breakdown.alone[0],
        "after": breakdown.alone[1],
        **breakdown.scores.columns(SHAPLEY),
    }


def _entry(breakdown: Breakdown) -> dict[str, Any]:
    return {
        "by": breakdown.by.written,
        "samples": breakdown.scores.samples,
        "notes": breakdown.notes,
        "segments": records(_columns(breakdown)),
    }


def _search_entry(search: Search) -> dict[str, Any]:
    tried = [{"columns": one, "excess": search.tried[one].excess} for one in search.ranked]
    return {"even": search.is_even, "tried": tried, "skipped": search.skipped}
