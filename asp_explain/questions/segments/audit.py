"""Check saved scores of segments: as a `why` on the split table, and the values beside them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from asp_explain.check.audit import Audit
from asp_explain.questions.segments.split import SplitTable, other_tables
from asp_explain.questions.why.audit import audit_why, key_of
from asp_explain.relational.answers import shape_of, unrounded_shape
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.exogenous import Exogenous
from asp_explain.relational.queries import reread_query
from asp_explain.relational.replay import Replay, as_number
from asp_explain.relational.segments import Segmentation, take_as_tables
from asp_explain.runtime.budget import Budget
from asp_explain.text import counted

Claim = Mapping[str, Any]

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
        audit_why(numbered, split.catalog, audit)
        _check_without(numbered, split.catalog, len(numbers), audit)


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


def _check_without(document: Claim, catalog: Catalog, segments: int, audit: Audit) -> None:
    arguments, budget = document["arguments"], Budget()
    query = reread_query(catalog, arguments, budget)
    shape = shape_of(query, catalog, arguments["column"], budget)
    if document["unrounded"] and shape.aggregate:
        query, shape = unrounded_shape(query, shape.aggregate, budget) or (query, shape)
    replay = Replay(catalog, query, shape, Exogenous.of(arguments["exogenous"], catalog, budget))
    lines = [(answer["answer"], row) for answer in document["answers"] for row in answer["rows"]]
    chosen = list(dict.fromkeys(row["row"] for _, row in lines))[:_REPLAYED_SEGMENTS]
    values = {}
    for segment in chosen:
        returned = replay.rows(np.delete(np.arange(segments), segment), budget)
        values[segment] = {key_of(key): float(as_number(value)) for key, value in returned}
    for answer, row in lines:
        if row["row"] in values and row["without"] is not None and shape.numeric:
            value = values[row["row"]].get(key_of(answer), 0)
            same = math.isclose(row["without"], value, rel_tol=1e-6, abs_tol=1e-9)
            audit.require(same, f"without {row['segment']}, {answer} has {value:.12g}.")
    audit.checked.append(f"the values without each of {counted(len(chosen), 'segment')}.")
    audit.trusted.append("how many rows each segment has in an answer.")
