"""A `why` as JSON."""

from typing import Any

from asp_explain.check.why import BRUTE_FORCE_ROWS
from asp_explain.questions.document import records
from asp_explain.questions.why.explanation import Explanation
from asp_explain.relational.row_names import names

# All contingency sets would take quadratic space.
_LEADING = 25  # Answers, and rows of each, that get their sets.
_ROWS_IN_SETS = 200_000
_SECONDS_FOR_SETS = 5.0


def findings(explanation: Explanation) -> dict[str, Any]:
    tally, answers, naming = explanation.ranked(), explanation.answers, explanation.naming
    columns = naming.columns(tally.rows)
    for name, scores in tally.scores.items():
        columns |= scores.columns(name)
    rows = records(columns)
    entries = [
        {**_facts(explanation, answer), "rows": rows[explanation.lines(answer)]}
        for answer in range(len(answers.keys))
    ]
    leading, room = entries[:_LEADING], _ROWS_IN_SETS
    for answer, entry in enumerate(leading):
        own = tally.rows[explanation.lines(answer)]
        if len(own) <= BRUTE_FORCE_ROWS:  # `verify` needs the players that score 0 too.
            players = explanation.games.players(answer)
            if len(players) <= BRUTE_FORCE_ROWS:
                entry["players"] = names(naming, players)
        sets = explanation.best_sets(answer, own[:_LEADING], _SECONDS_FOR_SETS / len(leading))
        if sets.removal is not None:
            entry["removal"] = names(naming, sets.removal)
        for row, found in zip(entry["rows"], sets.contingencies, strict=False):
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
