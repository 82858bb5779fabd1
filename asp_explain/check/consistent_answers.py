"""Certain and possible answers, checked by running the query on repairs."""

from collections.abc import Callable, Mapping, Set
from typing import Any

from asp_explain.check.audit import Audit
from asp_explain.check.claims import Name
from asp_explain.check.repairs import Instance, replay_repair


def audit_answers(
    document: Mapping[str, Any],
    instance: Instance,
    answers: Callable[[Set[Name]], Set[str]],
    contested: Set[Name] | None,
    audit: Audit,
) -> None:
    """`answers` runs the query after a deletion; the document's answers come in its spelling.

    For a monotone query, `contested` are the rows that some repair might delete.
    """
    certain, possible, undecided = (document[key] for key in ("certain", "possible", "undecided"))
    audit.require(certain <= possible, "an answer is certain but not possible.")
    if contested is not None:
        lacking = answers(contested) - certain - undecided
        audit.require(not lacking, "an answer that needs no contested row is not called certain.")
        audit.require(
            possible <= answers(set()), "the tables never return an answer that is listed."
        )
        audit.checked.append("the answers of uncontested rows are certain, and none is made up.")
    if document["repair"] is not None:
        repair = frozenset(map(tuple, document["repair"]))
        replay_repair(repair, instance, audit)
        returned = answers(repair)
        audit.require(certain <= returned, "a repair does not return an answer called certain.")
        audit.require(returned <= possible | undecided, "a repair returns an answer left out.")
        audit.checked.append("one repair returns every certain answer, and only possible ones.")
    if not instance.small:
        audit.trusted.append("the answers of all the other repairs, which rest on the solver.")
        return
    each = [set(answers(one)) for one in instance.repairs(document["arguments"]["semantics"])]
    for claimed, true in ((certain, set.intersection(*each)), (possible, set.union(*each))):
        audit.require(
            claimed <= true <= claimed | undecided, "the answers differ from the repairs'."
        )
    audit.checked.append("the answers are those that trying every subset gives.")
