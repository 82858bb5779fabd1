"""How an update repair is shown."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from asp_explain.questions.repairs.view import PREFERRED, how_many
from asp_explain.questions.updates.findings import UpdateFindings
from asp_explain.questions.updates.suggestions import Suggestion
from asp_explain.report.view import Ranking, Section, View, number
from asp_explain.scores import Scores
from asp_explain.text import counted

_DEFINITIONS = {
    "update repair": "The fewest dependent cells that must get another value of their column. "
    "Other constraints are mended by NULL.",
    "support": "The rows that a dependency compares with the changed ones, and that have the new "
    "value already.",
    "tie": "Another value has as much support, so the one that is commoner in the column won.",
}
_EXAMPLES = 3  # Positions shown for each change.


def updates_view(findings: UpdateFindings, top: int) -> View:
    sections = [
        _section(findings, index, changes, top)
        for index, changes in enumerate(findings.repairs[:top])
    ]
    warnings = [f"Warning: {one}" for one in (*findings.doubts[:1], *findings.generated)]
    return View("Update repair", sections, warnings, _DEFINITIONS)


def _section(
    findings: UpdateFindings, index: int, changes: Sequence[Suggestion], top: int
) -> Section:
    if not changes:
        return Section("The tables satisfy the constraints; nothing needs to change.")
    cells = counted(sum(len(change.rows) for change in changes), "cell")
    sentence = f"Repair {index}: changing {cells}." if index else _headline(findings, cells)
    if tied := sum(len(change.rows) for change in changes if change.tie):
        decider = "The knowledge or a tie" if findings.question.knowledge else "A tie"
        sentence += f" {decider} decided {tied:,} of the changes."
    shown = changes[:top]
    described = [f"{one.column}: {_shown(one.old)} → {_shown(one.new)}" for one in shown]
    rows = [
        [
            change.table,
            f"{text} in {counted(len(change.rows), 'row')}",
            _support(change),
            _at(change),
        ]
        for change, text in zip(shown, described, strict=True)
    ]
    sizes = Scores.exact(np.array([len(change.rows) for change in shown], dtype=float))
    columns = ["table", "change", "support", "at"]
    chart = Ranking("Changed cells", described, sizes)
    return Section(sentence, columns, rows, len(changes) - len(shown), [chart])


def _headline(findings: UpdateFindings, cells: str) -> str:
    question, (low, high) = findings.question, findings.bounds
    weighted = f" of weight {number(high)}" if question.weights else ""
    claim = f"Changing {cells}{weighted} satisfies the constraints"
    if question.prefers:
        return f"{claim}; {PREFERRED if findings.proved else 'the knowledge may prefer another'}."
    if not findings.proved:
        return f"{claim}; the least lies between {number(low)} and {number(high)}."
    sentence = f"{claim}; no {'less' if weighted else 'fewer'} will do (proved)."
    if question.limit == 1:
        return sentence
    return f"{sentence} {how_many(len(findings.repairs), question.limit, findings.complete)}"


def _support(change: Suggestion) -> str:
    if change.new is None:
        return "no value is known"
    agree = "1 other agrees" if change.support == 1 else f"{change.support:,} others agree"
    return f"{agree}; a tie" if change.tie else agree


def _at(change: Suggestion) -> str:
    positions = ", ".join(map(str, change.rows[:_EXAMPLES]))
    return f"{positions}, …" if len(change.rows) > _EXAMPLES else positions


def _shown(value: Any) -> str:
    return "NULL" if value is None else str(value)
