"""The result of `Database.consistent_answers(ranges=True)`."""

from collections.abc import Mapping, Sequence, Set
from decimal import Decimal
from functools import cached_property, partial
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from asp_explain.asp.program import Program
from asp_explain.check.audit import Audit
from asp_explain.check.claims import Name, spelling
from asp_explain.check.ranges import audit_ranges
from asp_explain.questions.document import plain
from asp_explain.questions.ranges.findings import RangeFindings, range_shape
from asp_explain.questions.ranges.group_ranges import GroupRange
from asp_explain.questions.repairs.evidence import C_REPAIR, S_REPAIR
from asp_explain.questions.repairs.export import exported_program
from asp_explain.questions.repairs.instance import instance_of
from asp_explain.questions.result import Call, Result
from asp_explain.relational.exogenous import Exogenous
from asp_explain.relational.queries import reread_query
from asp_explain.relational.replay import Replay
from asp_explain.report.view import Ranking, Section, View, amount
from asp_explain.runtime.budget import Budget
from asp_explain.scores import Scores, Status
from asp_explain.text import counted

if TYPE_CHECKING:
    import pandas as pd

_RANGE = "The least and the greatest value over the repairs that return the group, NULL aside."


class Ranges(Result):
    """How far an aggregate can vary with the choice of a repair."""

    kind = "ranges"

    def __init__(self, call: Call, findings: RangeFindings) -> None:
        self._found, ranges = findings, findings.ranges
        super().__init__(call)
        #: By group's key, the least and the greatest value. If `bounded`, they may be too wide.
        self.ranges = {one.answer: (one.low, one.high) for one in ranges}
        #: The keys of the groups that every repair returns.
        self.certain = {one.answer for one in ranges if one.certain}
        #: The keys of the groups that some repair returns, the certain ones among them.
        self.possible = {one.answer for one in ranges if one.certain or one.exact}
        #: The keys of the groups whose range or presence is only bounded.
        self.undecided = {one.answer for one in ranges if not one.exact}

    @cached_property
    def program(self) -> Program:
        """The program of the repairs that the ranges are over."""
        return self._call.with_constants(exported_program(self._found.problem))

    def to_frame(self) -> "pd.DataFrame":
        """A line for each group that some repair returns, or may return."""
        import pandas as pd

        lines = [
            (one.answer, one.low, one.high, "exact" if one.exact else "bounded", one.certain)
            for one in self._found.ranges
        ]
        return pd.DataFrame(lines, columns=["answer", "low", "high", "status", "certain"])

    @property
    def _status(self) -> Status:
        return Status.EXACT if all(one.exact for one in self._found.ranges) else Status.BOUNDED

    @property
    def _methods(self) -> Sequence[str]:
        return self._found.methods

    def _findings(self) -> dict[str, Any]:
        found = self._found
        return {
            "columns": [output.name for output in found.shape.shown],
            "ranges": list(map(vars, found.ranges)),
            "repair": None if found.repair is None else found.problem.players.names(found.repair),
            "notes": found.notes,
        }

    @classmethod
    def _audit(cls, document: Mapping[str, Any], subject: Any, audit: Audit) -> None:
        query = reread_query(subject, document["arguments"], Budget())
        replay = Replay(subject, query, range_shape(query), Exogenous())
        instance = instance_of(document["arguments"], subject)

        def check(replay: Replay) -> None:
            def values(deleted: Set[Name]) -> dict[str, Any]:
                return {spelling(plain(key)): value for key, value in replay(deleted)}

            audit_ranges(document, instance, values, audit)

        in_decimals = partial(check, decimal) if (decimal := replay.in_decimals()) else None
        audit.in_either_reading("ranges", partial(check, replay), in_decimals)

    def _view(self, top: int) -> View:
        found = self._found
        kind, meaning = ("C-repair", C_REPAIR) if found.problem.smallest else ("S-repair", S_REPAIR)
        shown = sorted(found.ranges, key=lambda one: one.low == one.high)[:top]
        rows = [[*map(_shown, (*one.answer, one.low, one.high)), _verdict(one)] for one in shown]
        keys = [output.name for output in found.shape.keys]
        columns = [*keys, "least", "greatest", "returned by"]
        omitted = len(found.ranges) - len(rows)
        section = Section(self._sentence(kind), columns, rows, omitted, self._charts(shown))
        return View("Ranges", [section], found.notes, {kind: meaning, "range": _RANGE})

    def _sentence(self, kind: str) -> str:
        ranges, (*keys, aggregate) = self._found.ranges, self._found.shape.shown
        proof = "proved" if self._status == Status.EXACT else "bounds, which may be too wide"
        if keys:
            varying = sum(one.low != one.high for one in ranges)
            claim = f"varies in {varying:,} of {counted(len(ranges), 'group')}"
        elif ranges[0].low == ranges[0].high:
            claim = f"is always {_shown(ranges[0].low)}"
        else:
            claim = f"lies between {_shown(ranges[0].low)} and {_shown(ranges[0].high)}"
        return f"Over all {kind}s, {aggregate.name} {claim} ({proof})."

    def _charts(self, shown: Sequence[GroupRange]) -> list[Ranking]:
        drawn = [one for one in shown if isinstance(one.low, Real | Decimal)]
        if not drawn:
            return []
        labels = [", ".join(map(_shown, one.answer)) or "all rows" for one in drawn]
        low, high = np.array([(one.low, one.high) for one in drawn], dtype=float).T
        return [Ranking(self._found.shape.shown[-1].name, labels, Scores.bounded(low, high))]


def _verdict(one: GroupRange) -> str:
    if one.certain:
        return "every repair"
    return "some repairs" if one.exact else "undecided"


def _shown(value: Any) -> str:
    if value is None:
        return "NULL"
    return amount(value) if isinstance(value, float) else str(value)
