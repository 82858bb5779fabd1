"""Check saved scores of segments: as a `why` on the split table, and the values beside them."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from asp_explain.check.audit import Audit
from asp_explain.check.claims import Claim
from asp_explain.check.why import QueryGame
from asp_explain.questions.segments.split import SplitTable, other_tables
from asp_explain.questions.why.audit import check_scores, claimed_game, key_of
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.exogenous import Exogenous
from asp_explain.relational.queries import reread_query
from asp_explain.relational.segments import Segmentation, take_as_tables
from asp_explain.runtime.budget import Budget
from asp_explain.text import counted

_REPLAYED_SEGMENTS = 25


def audit_segments(document: Claim, subject: Catalog, audit: Audit) -> None:
    arguments, budget = document["arguments"], Budget()
    with subject.for_question() as catalog, catalog.scratch() as scratch:
        take_as_tables(catalog, arguments["players"])
        query = reread_query(catalog, arguments, budget)
        by = Segmentation.of(arguments["players"], catalog, query.tables, "players", budget)
        Exogenous.of(arguments["exogenous"], catalog, budget)  # Reads the conditions' columns.
        split = SplitTable.of(catalog, by, scratch, budget)
        numbers = {key_of(key): number for number, key in enumerate(split.naming.keys)}
        fixed = {**arguments["exogenous"], **other_tables(query, by)}
        numbered = {
            **document,
            "arguments": {**arguments, "exogenous": fixed},
            "answers": [_numbered(answer, numbers, audit) for answer in document["answers"]],
        }
        with claimed_game(numbered, split.catalog, audit) as game:
            numeric = numbered["answers"] if game.table.shape.numeric else []
            check_scores(numbered, game, audit, partial(_check_without, numeric, by.table, audit))


def _numbered(answer: Claim, numbers: Mapping[str, int], audit: Audit) -> Claim:
    """An answer's claims with each segment's number in place of its values."""

    def number(segment: Any) -> int:
        audit.require(key_of(segment) in numbers, f"there is no segment {segment}.")
        return numbers[key_of(segment)]

    def with_sets(claim: Claim, *keys: str) -> dict[str, Any]:
        sets = {key: claim[key] for key in keys if claim.get(key) is not None}
        return {
            **claim,
            **{key: [[one, number(values)] for one, values in sets[key]] for key in sets},
        }

    rows = [
        with_sets(row, "contingency") | {"row": number(row["segment"])} for row in answer["rows"]
    ]
    return with_sets(answer, "players", "removal", "returned_without") | {"rows": rows}


def _check_without(answers: Sequence[Claim], table: str, audit: Audit, game: QueryGame) -> None:
    lines = [(number, row) for number, answer in enumerate(answers) for row in answer["rows"]]
    chosen = list(dict.fromkeys(row["row"] for _, row in lines))[:_REPLAYED_SEGMENTS]
    played = game.play([[(table, segment)] for segment in chosen], range(len(answers)))
    values = dict(zip(chosen, played, strict=True))
    for number, row in lines:
        if row["row"] in values and row["without"] is not None:
            value, key = values[row["row"]][number] or 0, answers[number]["answer"]
            same = math.isclose(row["without"], value, rel_tol=1e-6, abs_tol=1e-9)
            audit.require(same, f"without {row['segment']}, {key} has {value:.12g}.")
    audit.checked.append(f"the values without each of {counted(len(chosen), 'segment')}.")
    audit.trusted.append("how many rows each segment has in an answer.")
