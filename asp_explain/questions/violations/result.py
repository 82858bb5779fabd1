"""The result of `Database.violations`."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from asp_explain.check.audit import Audit
from asp_explain.check.violations import audit_violations
from asp_explain.formulas.ragged import distinct
from asp_explain.questions.repairs.evidence import rival_evidence, row_evidence
from asp_explain.questions.repairs.instance import constraints_of
from asp_explain.questions.result import Call, Result
from asp_explain.questions.violations.examples import examples
from asp_explain.questions.violations.findings import ViolationFindings
from asp_explain.questions.violations.methods import Offenders
from asp_explain.questions.violations.offending_tables import write_offenders
from asp_explain.questions.violations.recount import has_answer_set, recount
from asp_explain.relational.constraints.kinds import Stated
from asp_explain.relational.constraints.players import Name
from asp_explain.report.view import Ranking, Section, View
from asp_explain.scores import Scores, Status
from asp_explain.text import counted

if TYPE_CHECKING:
    import pandas as pd

LISTED_ROWS = 1_000  # For each constraint, in the JSON.
_DEFINITION = "The rows that take part in a violation. Where two rows disagree, both count."


class Violations(Result):
    """What breaks each constraint."""

    kind = "violations"

    def __init__(self, call: Call, findings: ViolationFindings) -> None:
        self._found = findings
        self._each = list(zip(findings.constraints.stated, findings.offenders, strict=True))
        super().__init__(call)
        #: Whether some constraint is violated. The command line then exits with 5.
        self.violated = any(one.violated for one in findings.offenders)

    @cached_property
    def rows(self) -> list[set[Name]]:
        """For each constraint, the set of (table, row) that take part in a violation of it."""
        return [set(_names(one, None)) for one in self._found.offenders]

    def write(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write the offending rows of each table, with the constraints that they violate."""
        return write_offenders(self._found, Path(folder))

    def to_frame(self) -> "pd.DataFrame":
        """A line for each constraint. `rows` is missing if the time ran out before its turn."""
        import pandas as pd

        lines = [(stated.text, one.count if one.settled else None) for stated, one in self._each]
        return pd.DataFrame(lines, columns=["constraint", "rows"])

    @property
    def _status(self) -> Status:
        return Status.EXACT if all(one.settled for _, one in self._each) else Status.UNKNOWN

    @property
    def _methods(self) -> Sequence[str]:
        return self._found.methods

    def _findings(self) -> dict[str, Any]:
        lines = [
            {
                **vars(stated),
                "violated": one.violated if one.settled else None,
                "rows": one.count if one.settled else None,
                "first_rows": _names(one, LISTED_ROWS),
            }
            for stated, one in self._each
        ]
        doubts = list(map(vars, self._found.doubts))
        return {"violated": self.violated, "constraints": lines, "doubts": doubts}

    @classmethod
    def _audit(cls, document: Mapping[str, Any], subject: Any, audit: Audit) -> None:
        constraints = constraints_of(document["arguments"], subject)
        audit_violations(document, recount(constraints), has_answer_set(constraints), audit)

    def _view(self, top: int) -> View:
        broken = [(stated, one) for stated, one in self._each if one.count]
        sections = [self._overview(top), *(self._examples(*pair, top) for pair in broken[:top])]
        warnings = [f"Warning: {doubt}" for doubt in self._found.doubts[:3]]
        return View("Violations", sections, warnings, {"rows": _DEFINITION})

    def _overview(self, top: int) -> Section:
        constraints = self._found.constraints
        ranked = sorted(enumerate(self._each, 1), key=lambda line: not line[1][1].violated)[:top]
        rows = [[str(n), _count(one), constraints.brief(stated)] for n, (stated, one) in ranked]
        counts = Scores.exact(np.array([one.count for _, (_, one) in ranked], dtype=float))
        chart = Ranking("Rows in a violation", [f"{n}  {text}" for n, _, text in rows], counts)
        columns, omitted = ["constraint", "rows", "which says"], len(self._each) - len(rows)
        return Section(self._sentence(), columns, rows, omitted, [chart])

    def _sentence(self) -> str:
        offenders, of_all = self._found.offenders, counted(len(self._each), "constraint")
        if self.violated:
            rows = _distinct_rows(offenders)
            broken = sum(one.violated for one in offenders)
            sentence = f"The tables violate {broken:,} of {of_all}, in {counted(rows, 'row')}."
        elif self._status == Status.EXACT:
            return f"The tables satisfy {of_all}; no row is in a violation."
        else:
            sentence = "No violation was found."
        if unchecked := sum(not one.settled for one in offenders):
            sentence += f" The time ran out with {unchecked:,} unchecked."
        return sentence

    def _examples(self, stated: Stated, offenders: Offenders, top: int) -> Section:
        constraints = self._found.constraints
        found = examples(constraints.only(stated), offenders, top)
        columns = ["table", "row", "has"]
        rows = [[name[0], str(name[1]), row_evidence(constraints, stated, name)] for name in found]
        if any(found.values()):
            columns.append("in conflict with")
            for row, rivals in zip(rows, found.values(), strict=True):
                row.append(rival_evidence(constraints, stated, rivals))
        shown = {*found, *(rival for rivals in found.values() for rival in rivals)}
        sentence = f"{constraints.brief(stated)} is violated in {counted(offenders.count, 'row')}."
        return Section(sentence, columns, rows, offenders.count - len(shown))


def _names(offenders: Offenders, most: int | None) -> list[Name]:
    names = ((table, row) for table, rows in offenders.rows.items() for row in rows[:most].tolist())
    return list(islice(names, most))


def _distinct_rows(offenders: Sequence[Offenders]) -> int:
    by_table = defaultdict(list)
    for one in offenders:
        for table, rows in one.rows.items():
            by_table[table].append(rows)
    return sum(len(distinct(np.concatenate(parts))) for parts in by_table.values())


def _count(offenders: Offenders) -> str:
    if not offenders.settled:
        return "unknown"
    return "a missing one" if offenders.violated and not offenders.count else f"{offenders.count:,}"
