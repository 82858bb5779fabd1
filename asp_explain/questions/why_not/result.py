"""Why a query does not return an answer."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from asp_explain.asp.program import Program
from asp_explain.check.audit import Audit
from asp_explain.errors import InputError
from asp_explain.formulas.contingency.programs import appearance
from asp_explain.questions.result import Call, Result
from asp_explain.questions.why_not.question import Missing
from asp_explain.questions.why_not.stops import Stop
from asp_explain.relational.answers import shape_of
from asp_explain.relational.constraints.players import Name, Players
from asp_explain.relational.exogenous import Exogenous
from asp_explain.relational.queries import reread_query
from asp_explain.relational.replay import Replay
from asp_explain.relational.row_names import TableNaming, name_facts, names
from asp_explain.relational.selection import describe, select
from asp_explain.report.view import Ranking, Section, View
from asp_explain.runtime.budget import Budget
from asp_explain.scores import Scores, Status
from asp_explain.text import counted

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = ["reason", "kind", "condition", "table", "count", "rows"]
_DEFINITIONS = {
    "reason": "A set of joins and filters such that some rows would give the answer but for them.",
    "join": "It stops a row that has no partner.",
    "filter": "It stops a row for which it is false or NULL.",
}


class WhyNot(Result):
    kind = "why_not"

    def __init__(self, call: Call, missing: Missing) -> None:
        self._missing, self._naming = missing, TableNaming(Players(call.subject))
        super().__init__(call)

    @property
    def _status(self) -> Status:
        deletions = self._missing.deletions
        if deletions is None or deletions.proved:
            return Status.EXACT
        return Status.UNKNOWN if deletions.rows is None else Status.BOUNDED

    @property
    def deletions(self) -> set[Name] | None:
        """The fewest (table, row) pairs whose deletion brings the answer in; None if none do."""
        deletions = self._missing.deletions
        if deletions is None or deletions.rows is None:
            return None
        return set(names(self._naming, deletions.rows))

    @cached_property
    def program(self) -> Program:
        """Its optimal models are the smallest sets of rows whose deletion brings the answer in."""
        if self._missing.deletions is None or self._missing.deletions.lineage is None:
            raise InputError("no deletion can bring an answer in here, so no program was solved.")
        formula, roots = self._missing.deletions.lineage
        facts = name_facts(self._naming, formula.rows[formula.leaves])
        return Program(appearance(formula, roots, Budget(), facts))

    def _lines(self) -> Iterator[dict[str, Any]]:
        for number, reason in enumerate(self._missing.reasons):
            for stop in reason:
                rows = stop.rows.tolist() if stop.stored else []
                line = number, stop.kind, stop.condition, stop.table, len(stop.rows), rows
                yield dict(zip(_COLUMNS, line, strict=True))

    def to_frame(self) -> "pd.DataFrame":
        """A line for each join or filter of each reason, with the rows that it stops."""
        import pandas as pd

        return pd.DataFrame(list(self._lines()), columns=_COLUMNS)

    def _findings(self) -> dict[str, Any]:
        lines, deletions = list(self._lines()), self._missing.deletions
        for number, pattern in self._missing.patterns.items():
            lines[number]["mostly"] = dict(zip(("column", "value", "count"), pattern, strict=True))
        least = deletions.least if deletions else None
        return {"stops": lines, "deletions": self.deletions, "deletions_low": least}

    def _view(self, top: int) -> View:
        if self._missing.answer is None:
            return View("What the query drops", [self._drops(top)], (), _DEFINITIONS)
        return View(
            "Why the answer is missing",
            [self._reasons(top), *self._deleting(top)],
            (),
            _DEFINITIONS,
        )

    def _drops(self, top: int) -> Section:
        stops = sorted(
            enumerate(stop for (stop,) in self._missing.reasons), key=lambda one: -len(one[1].rows)
        )
        if not stops or not len(stops[0][1].rows):
            return Section("No join or filter drops a row.")
        rows = [
            (
                stop.condition,
                stop.table,
                f"{len(stop.rows):,} of {stop.reached:,}",
                self._mostly(k) or self._example(stop),
            )
            for k, stop in stops[:top]
        ]
        number, most = stops[0]
        among = f", {mostly}" if (mostly := self._mostly(number)) else ""
        sentence = f"{most.condition} drops the most: {_rows_of(most)}{among}."
        columns = ["join or filter", "table", "drops", "such as"]
        return Section(
            sentence,
            columns,
            rows,
            len(stops) - len(rows),
            [_chart([stop for _, stop in stops[:top]])],
        )

    def _mostly(self, number: int) -> str:
        if number not in self._missing.patterns:
            return ""
        column, value, count = self._missing.patterns[number]
        return f"{count:,} of them {column} {describe((value,))}"

    def _reasons(self, top: int) -> Section:
        answer, reasons = self._missing.answer, self._missing.reasons
        if not reasons:
            return Section(f"{answer} is missing, though no single row is stopped on its way.")
        if all(stop.kind == "value" for reason in reasons for stop in reason):
            stop = reasons[0][0]
            return Section(f"{answer} is missing: no row of {stop.table} has {stop.condition}.")
        reasons = [reason for reason in reasons if reason[0].kind != "value"]
        rows = [
            (
                str(number),
                stop.condition,
                _rows_of(stop),
                self._example(stop),
            )
            for number, reason in enumerate(reasons[:top], 1)
            for stop in reason
        ]
        conditions = " and ".join(stop.condition for stop in reasons[0])
        others = (
            f" Each of these {len(reasons)} sets stops rows on the way to it."
            if reasons[1:]
            else ""
        )
        sentence = f"{answer} is missing because of {conditions}.{others}"
        omitted = sum(map(len, reasons[top:]))
        chart = _chart([stop for reason in reasons[:top] for stop in reason])
        return Section(
            sentence, ["set", "join or filter", "stops", "such as"], rows, omitted, [chart]
        )

    def _example(self, stop: Stop) -> str:
        labels = self._naming.labels(stop.rows[:1] + stop.stored.offset) if stop.stored else []
        return "".join(labels).removeprefix(f"{stop.table}  ")

    def _deleting(self, top: int) -> list[Section]:
        if (found := self._missing.deletions) is None:
            return []
        if found.rows is None:
            known = (
                "No deletion brings it in (proved)."
                if found.proved
                else "No deletion that brings it in was found in time."
            )
            return [Section(known)]
        proof = "proved" if found.proved else f"at least {found.least:g} must go"
        rows = [(label,) for label in self._naming.labels(found.rows[:top])]
        sentence = f"Deleting {counted(len(found.rows), 'row')} brings it in ({proof})."
        return [Section(sentence, ["row"], rows, len(found.rows) - len(rows))]

    @classmethod
    def _audit(cls, document: Mapping[str, Any], subject: Any, audit: Audit) -> None:
        arguments, budget = document["arguments"], Budget()
        query = reread_query(subject, arguments, budget)
        shape = shape_of(query, subject, None, budget)
        replay = Replay(
            subject, query, shape, Exogenous.of(arguments["exogenous"], subject, budget)
        )

        def returned(deleted: list[Name]) -> bool:
            keys = [key for key, _ in replay(deleted)]
            return bool(select([output.name for output in shape.keys], keys, arguments["answer"]))

        for stop in document["stops"]:
            audit.require(
                len(stop["rows"]) in (0, stop["count"]),
                f"{stop['condition']}: the count is not that of its rows.",
            )
        audit.checked.append("each count is that of the rows listed.")
        if arguments["answer"] is not None and [
            stop["condition"] for stop in document["stops"]
        ] != ["LIMIT"]:
            audit.require(not returned([]), "the query does return the answer.")
            audit.checked.append("the query does not return the answer.")
        if document["deletions"] is not None:
            audit.require(
                returned(list(map(tuple, document["deletions"]))),
                "the deletions do not bring the answer in.",
            )
            audit.checked.append("the deletions bring the answer in.")
            audit.trusted.append("that no fewer deletions do, which rests on the solver.")
        audit.trusted.append("which rows each join and filter stops, which DuckDB found.")


def _rows_of(stop: Stop) -> str:
    return f"{counted(len(stop.rows), 'row')} of {stop.table}"


def _chart(stops: list[Stop]) -> Ranking:
    labels = [f"{stop.condition} ({stop.table})" for stop in stops]
    return Ranking(
        "rows stopped", labels, Scores.exact(np.array([float(len(stop.rows)) for stop in stops]))
    )
