"""Why a query does not return an answer."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from asp_explain.asp.program import Program
from asp_explain.check.audit import Audit
from asp_explain.errors import InputError
from asp_explain.formulas.contingency.programs import appearance
from asp_explain.questions.result import Call, Result
from asp_explain.questions.why_not.findings import ANSWERS, Missing, Shortfall
from asp_explain.questions.why_not.matching import WantedAnswer
from asp_explain.questions.why_not.view import WhyNotView
from asp_explain.relational.constraints.players import Name, Players
from asp_explain.relational.constraints.replay import Removal
from asp_explain.relational.exogenous import Exogenous
from asp_explain.relational.programs.vocabulary import TableVocabulary
from asp_explain.relational.queries import reread_query
from asp_explain.relational.replay import all_but
from asp_explain.relational.row_names import TableNaming, name_facts, names
from asp_explain.report.view import View
from asp_explain.runtime.budget import Budget
from asp_explain.scores import Status

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = ["reason", "kind", "condition", "table", "count", "rows"]
#: Columns that the frame has if some line does.
_DETAILS = [
    "rank",
    "value",
    "cutoff",
    "gap",
    "winner",
    "aggregate",
    "total",
    "adds",
    "extra_rows",
    "keys",
]


class WhyNot(Result):
    kind = "why_not"

    def __init__(self, call: Call, missing: Missing) -> None:
        self._missing, self._naming = missing, TableNaming(Players(call.subject))
        super().__init__(call)

    @property
    def _methods(self) -> Sequence[str]:
        return self._missing.methods

    @property
    def _status(self) -> Status:
        deletions = self._missing.deletions
        if deletions is None or deletions.proved:
            return Status.EXACT
        return Status.UNKNOWN if deletions.rows is None else Status.BOUNDED

    @property
    def deletions(self) -> set[Name] | None:
        """The fewest (table, row) pairs whose deletion brings the answer in.

        None if none do, or if that is not known, in which case the status is `unknown`.
        """
        deletions = self._missing.deletions
        if deletions is None or deletions.rows is None:
            return None
        return set(names(self._naming, deletions.rows))

    @cached_property
    def program(self) -> Program:
        """Its optimal models are the smallest sets of rows whose deletion brings the answer in."""
        if self._missing.deletions is None or self._missing.deletions.lineage is None:
            raise InputError(
                "no program was solved here: no deletion can help, or clingo cannot look for one."
            )
        formula, roots = self._missing.deletions.lineage
        rows, answer = formula.rows[formula.leaves], self._missing.answer or ""
        facts, labels = name_facts(self._naming, rows), self._naming.labels(rows)
        text = appearance(formula, roots, Budget(), facts, answer, labels)
        return self._call.with_constants(
            Program(text, vocabulary=TableVocabulary(self._call.subject))
        )

    def _lines(self) -> Iterator[dict[str, Any]]:
        for number, reason in enumerate(self._missing.reasons or ()):
            for stop in reason:
                rows = stop.rows.tolist() if stop.stored else []
                values = number, stop.kind, stop.condition, stop.table, len(stop.rows), rows
                line = dict(zip(_COLUMNS, values, strict=True))
                if stop.shortfall:
                    line |= self._details(stop.shortfall)
                if stop.fan_out:
                    line |= asdict(stop.fan_out)
                if stop.mostly:
                    line["mostly"] = asdict(stop.mostly)
                yield line

    def _details(self, found: Shortfall) -> dict[str, Any]:
        details = {
            "rank": found.rank,
            "value": found.value,
            "cutoff": found.cutoff,
            "gap": found.gap,
        }
        if found.winner is not None:
            [details["winner"]] = names(self._naming, np.array([found.winner]))
        return {
            key: float(one) if isinstance(one, Decimal) else one for key, one in details.items()
        }

    def to_frame(self) -> "pd.DataFrame":
        """A line for each join or filter of each reason, with the rows that it stops or repeats."""
        import pandas as pd

        lines = list(self._lines())
        details = [name for name in _DETAILS if any(line.get(name) is not None for line in lines)]
        return pd.DataFrame(lines, columns=_COLUMNS + details)

    def _findings(self) -> dict[str, Any]:
        deletions = self._missing.deletions
        least = deletions.least if deletions else None
        return {"stops": list(self._lines()), "deletions": self.deletions, "deletions_low": least}

    def _view(self, top: int) -> View:
        return WhyNotView(self._missing, self._naming, top).view()

    @classmethod
    def _audit(cls, document: Mapping[str, Any], subject: Any, audit: Audit) -> None:
        arguments, budget = document["arguments"], Budget()
        query = reread_query(subject, arguments, budget)
        exogenous = Exogenous.of(arguments["exogenous"], subject, budget)
        wanted = WantedAnswer.of(subject, query, arguments["answer"], budget)

        def returned(deleted: list[Name]) -> bool:
            with subject.scratch() as scratch:
                left = all_but(Removal(deleted, subject, scratch), exogenous)
                return wanted.is_returned(budget, left)

        stops = document["stops"]
        for stop in stops:
            failure = f"{stop['condition']}: the count is not that of its rows."
            audit.require(len(stop["rows"]) in (0, stop["count"]), failure)
        audit.checked.append("each count is that of the rows listed.")
        if [(stop["condition"], stop["table"]) for stop in stops] == [("LIMIT", ANSWERS)]:
            audit.require(returned([]), "the answer is missing without the LIMIT too.")
            audit.checked.append("the query returns the answer without its LIMIT.")
        elif arguments["answer"] is not None:
            audit.require(not returned([]), "the query does return the answer.")
            audit.checked.append("the query does not return the answer.")
        if document["deletions"] is not None:
            deleted = list(map(tuple, document["deletions"]))
            audit.require(returned(deleted), "the deletions do not bring the answer in.")
            audit.checked.append("the deletions bring the answer in.")
            audit.trusted.append("that no fewer deletions do, which rests on the solver.")
        audit.trusted.append("what each join and filter stops or repeats, which DuckDB found.")
