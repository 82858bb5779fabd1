"""Counts of violations, checked against a second count."""

from collections.abc import Iterable, Mapping, Set
from typing import Any, NamedTuple

from asp_explain.check.audit import Audit
from asp_explain.check.claims import Name


class Recount(NamedTuple):
    """What can be told of one constraint without clingo; None where nothing can."""

    violated: bool | None
    rows: Set[Name] | None


def audit_violations(
    document: Mapping[str, Any], recounts: Iterable[Recount], has_answer_set: bool, audit: Audit
) -> None:
    lines, found = document["constraints"], list(recounts)
    audit.require(
        len(lines) == len(found), f"{len(found)} constraints were given, not {len(lines)}."
    )
    some = any(line["violated"] for line in lines)
    audit.require(document["violated"] == some, "the verdict differs from the constraints' own.")
    pairs = list(zip(lines, found, strict=True))
    of_clingo = [line["violated"] for line, recount in pairs if recount.violated is None]
    if of_clingo and None not in of_clingo:
        truth = "an answer set" if has_answer_set else "no answer set"
        audit.require(any(of_clingo) != has_answer_set, f"the rules have {truth}.")
        audit.checked.append(f"stock clingo finds {truth}.")
    for line, (violated, rows) in pairs:
        if line["violated"] is None:
            continue
        named = f"`{line['text']}`"
        if violated is not None:
            verdict = "violated" if violated else "satisfied"
            audit.require(line["violated"] == violated, f"{named} is {verdict}.")
        if rows is None:
            audit.trusted.append(f"the rows that violate {named}.")
            continue
        audit.require(line["rows"] == len(rows), f"{len(rows):,} rows violate {named}.")
        listed = set(map(tuple, line["first_rows"]))
        audit.require(listed <= rows, f"a listed row does not violate {named}.")
        audit.checked.append("the offending rows are those that a second count gives.")
