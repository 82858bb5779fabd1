"""A `why` as JSON."""

from contextlib import suppress
from typing import Any

from asp_explain.check.why import BRUTE_FORCE_ROWS
from asp_explain.errors import OutOfTime
from asp_explain.questions.why.explanation import Explanation
from asp_explain.relational.row_names import names
from asp_explain.runtime.budget import Budget

# All contingency sets would take quadratic space, and listing them must not hold up output.
_LEADING = 25  # Answers, and rows of each, that get their sets.
_ROWS_IN_SETS = 200_000
_SECONDS_FOR_SETS = 5.0


def findings(explanation: Explanation) -> dict[str, Any]:
    tally, answers, naming = explanation.ranked(), explanation.answers, explanation.naming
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
            entries[-1] |= _evidence(explanation, answer, budget)
            sets = explanation.contingencies(answer, tally.rows[own][:_LEADING], budget)
            for row, found in zip(rows[own], sets, strict=False):
                if found is not None and (room := room - len(found)) > 0:
                    row["contingency"] = names(naming, found)
    return {
        "hierarchical": explanation.hierarchical,
        "columns": answers.columns,
        "aggregate": answers.aggregate,
        "samples": {name: one.samples for name, one in tally.scores.items() if one.samples},
        "samples_needed": explanation.samples_needed,
        "unreached": tally.unreached,
        "unrounded": explanation.unrounded,
        "notes": explanation.notes,
        "answers": entries,
    }


def _facts(explanation: Explanation, answer: int) -> dict[str, Any]:
    answers = explanation.answers
    facts: dict[str, Any] = {"answer": answers.keys[answer]}
    facts["derivations"] = explanation.games.derivations(answer)
    if answer >= answers.returned:
        facts["returned_without"] = names(explanation.naming, explanation.appearances[answer])
    if answers.values is not None:
        value = answers.values[answer]
        facts["value"] = float(value) if answers.numeric and value is not None else value
    if explanation.has_causes:
        least, most = explanation.resilience(answer)
        facts |= {"resilience": most, "resilience_low": least, "resilience_high": most}
    return facts


def _evidence(explanation: Explanation, answer: int, budget: Budget) -> dict[str, Any]:
    """What `verify` needs beyond the scores."""
    evidence = {}
    if len(explanation.tally.rows[explanation.lines(answer)]) <= BRUTE_FORCE_ROWS:
        players = explanation.games.players(answer)
        if len(players) <= BRUTE_FORCE_ROWS:
            evidence["players"] = names(explanation.naming, players)
    if explanation.has_causes:
        with suppress(OutOfTime):
            budget.check("listing contingency sets")
            if (removal := explanation.causes.removal(answer, budget)) is not None:
                evidence["removal"] = names(explanation.naming, removal)
    return evidence
