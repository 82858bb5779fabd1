"""The result of `Database.blame`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from asp_explain.arrays import Array
from asp_explain.check.audit import Audit
from asp_explain.check.blame import audit_blame
from asp_explain.questions.blame.findings import BlameFindings
from asp_explain.questions.blame.question import MEASURES
from asp_explain.questions.document import records
from asp_explain.questions.repairs.evidence import hypergraph, label_and_position, row_evidence
from asp_explain.questions.repairs.instance import instance_of
from asp_explain.questions.result import Call, Result
from asp_explain.relational.constraints.players import Name
from asp_explain.report.view import Ranking, Section, View, number, score
from asp_explain.scores import Status
from asp_explain.text import counted

if TYPE_CHECKING:
    import pandas as pd

_RESPONSIBILITY = (
    "1/(1+k), where k is the fewest other rows to delete so that this row alone keeps the tables "
    "inconsistent."
)


class Blame(Result):
    """Each row's share in the inconsistency, the largest first. Rows in no violation have none."""

    kind = "blame"

    def __init__(self, call: Call, blamed: BlameFindings) -> None:
        self._blamed, self._rows, self._scores = blamed, blamed.rows, blamed.scores
        super().__init__(call)
        self.stopped |= self._status in (Status.BOUNDED, Status.UNKNOWN)

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self._columns())

    def _columns(self) -> dict[str, Array]:
        tables, rows = self._blamed.players.catalog.locate(self._rows)
        columns = {"table": tables, "row": rows}
        for name, scores in self._scores.items():
            columns |= scores.columns(name)
        return columns

    @property
    def _status(self) -> Status:
        return Status.weakest(scores.weakest for scores in self._scores.values())

    @property
    def _methods(self) -> Sequence[str]:
        return self._blamed.methods

    def _findings(self) -> dict[str, Any]:
        columns = self._columns()
        return {
            "total": self._blamed.total,
            "samples": max(scores.samples for scores in self._scores.values()),
            "rows": records(columns),
        }

    @classmethod
    def _audit(cls, document: Mapping[str, Any], subject: Any, audit: Audit) -> None:
        audit_blame(document, instance_of(document["arguments"], subject), audit)

    def _view(self, top: int) -> View:
        measure = self._blamed.question.measure
        meanings = {
            "shapley": f"The row's Shapley value for {MEASURES[measure]}.",
            "responsibility": _RESPONSIBILITY,
        }
        definitions = {name: meanings[name] for name in self._scores}
        notes = []
        if drawn := max(scores.samples for scores in self._scores.values()):
            notes.append(f"~ marks an estimate from {drawn:,} samples, with its 95% interval.")
        return View("Blame", [self._section(top)], notes, definitions)

    def _section(self, top: int) -> Section:
        if not len(self._rows):
            return Section("The tables satisfy the constraints; no row is to blame.")
        blamed, shown = self._blamed, self._rows[:top]
        labels, names = blamed.players.labels(shown), blamed.players.names(shown)
        rows = [
            [
                *label_and_position(label, name),
                *(score(scores, index) for scores in self._scores.values()),
                self._values(int(shown[index]), name),
            ]
            for index, (label, name) in enumerate(zip(labels, names, strict=True))
        ]
        charts = [Ranking(name, labels, scores[:top]) for name, scores in self._scores.items()]
        graph = hypergraph(blamed.conflicts, blamed.players, shown[:8], shown[:8], "most to blame")
        return Section(
            self._sentence(f"row {names[0][1]} of {names[0][0]}"),
            ["row", "position", *self._scores, "has"],
            rows,
            len(self._rows) - len(rows),
            [*charts, *graph],
        )

    def _values(self, player: int, name: Name) -> str:
        """The row in the columns of its conflicts, which its label may leave out."""
        conflicts, constraints = self._blamed.conflicts, self._blamed.question.constraints
        numbers = np.unique(conflicts.constraint[conflicts.player == player]).tolist()
        values = (row_evidence(constraints, constraints.stated[at], name) for at in numbers)
        return "; ".join(filter(None, dict.fromkeys(values)))

    def _sentence(self, leader: str) -> str:
        name, scores = next(iter(self._scores.items()))
        sentence = f"Violations involve {counted(len(self._rows), 'row')}"
        if not self._blamed.conflicts.only_denials:
            sentence = f"Consistency depends on {counted(len(self._rows), 'row')}"
        elif self._blamed.total is not None:
            measure = MEASURES[self._blamed.question.measure]
            sentence += f", and {measure} is {number(self._blamed.total)}"
        if scores.status[0] == Status.UNKNOWN:
            return f"{sentence}. The time ran out before any was scored."
        verb = "has" if scores.weakest == Status.EXACT else "seems to have"
        share = "blame" if name == "shapley" else name
        return f"{sentence}; {leader} {verb} the most {share}, {score(scores, 0)}."
