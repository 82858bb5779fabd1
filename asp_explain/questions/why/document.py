"""A `why` as JSON."""

from contextlib import suppress
from typing import Any

import numpy as np

from asp_explain.check.why import BRUTE_FORCE_ROWS
from asp_explain.errors import OutOfTime
from asp_explain.questions.why.explanation import Explanation
from asp_explain.relational.row_names import Naming, names
from asp_explain.runtime.budget import Budget

# All contingency sets would take quadratic space, and tracing them back must not hold up output.
_LEADING = 25  # Answers, and rows of each, that get their sets.
_ROWS_IN_SETS = 200_000
_SECONDS_FOR_SETS = 5.0


def findings(explanation: Explanation, naming: Naming) -> dict[str, Any]:
    tally, answers = explanation.ranked(), explanation.answers
    columns = naming.columns(tally.rows)
    for name, scores in tally.scores.items():
        columns |= scores.columns(name)
    lines = zip(*(column.tolist() for column in columns.values()), strict=True)
    rows = [dict(zip(columns, line, strict=True)) for line in lines]
    entries, room, budget = [], _ROWS_IN_SETS, Budget().share(at_most=_SECONDS_FOR_SETS)
    for answer in range(len(answers.keys)):
        own = explanation.lines(answer)
        entries.append({**_facts(explanation, answer), "rows": rows[own]})
        if answer < _LEADING:
            entries[-1] |= _evidence(explanation, naming, answer, budget)
            sets = explanation.contingencies(answer, tally.rows[own][:_LEADING], budget)
            for row, found in zip(rows[own], sets, strict=False):
                if found is not None and (room := room - len(found)) > 0:
                    row["contingency"] = names(naming, found)
    return {
        "columns": answers.columns,
        "aggregate": answers.aggregate,
        "samples": {name: one.samples for name, one in tally.scores.items() if one.samples},
        "samples_needed": explanation.samples_needed,
        "unreached": tally.unreached,
        "answers": entries,
    }


def _facts(explanation: Explanation, answer: int) -> dict[str, Any]:
    answers = explanation.answers
    facts: dict[str, Any] = {"answer": answers.keys[answer]}
    facts["derivations"] = explanation.derivations(answer)
    if answers.values is not None:
        value = answers.values[answer]
        facts["value"] = None if value is None else float(value)
    if explanation.has_causes:
        least, most = explanation.resilience(answer)
        facts |= {"resilience": most, "resilience_low": least, "resilience_high": most}
    return facts


def _evidence(
    explanation: Explanation, naming: Naming, answer: int, budget: Budget
) -> dict[str, Any]:
    """What `verify` needs beyond the scores."""
    answers, evidence = explanation.answers, {}
    if len(explanation.tally.rows[explanation.lines(answer)]) <= BRUTE_FORCE_ROWS:
        part, _ = answers.formula.part(np.array([answers.presence[answer], answers.games[answer]]))
        if len(part.leaves) <= BRUTE_FORCE_ROWS:
            evidence["players"] = names(naming, part.rows[part.leaves])
    with suppress(OutOfTime):
        budget.check("tracing sets back")
        removal = explanation.causes.removal(answer, budget) if explanation.has_causes else None
        if removal is not None:
            evidence["removal"] = names(naming, removal)
    return evidence
