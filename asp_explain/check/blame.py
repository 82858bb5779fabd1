"""The blame of each row for violations, checked against its definition."""

import math
from collections.abc import Mapping
from typing import Any

from asp_explain.check.audit import Audit
from asp_explain.check.claims import Name, all_subsets
from asp_explain.check.repairs import Deletion, Instance

_TOLERANCE = 1e-9


def audit_blame(document: Mapping[str, Any], instance: Instance, audit: Audit) -> None:
    lines = {(line["table"], line["row"]): line for line in document["rows"]}
    if instance.monotone:
        broken = instance.violated(lines.keys())
        audit.require(not broken, f"rows without blame violate {broken}.")
        audit.require(instance.violated(set()) or not lines, "rows are blamed, but all is well.")
        audit.checked.append("the rows without blame violate nothing.")
    total, scores = document["total"], document["arguments"]["scores"]
    exact = all(line.get("shapley_status") == "exact" for line in lines.values())
    if total is not None and exact and "shapley" in scores:
        found = math.fsum(line["shapley"] for line in lines.values())
        audit.require(_near(found, total), f"the Shapley values sum to {found:g}, not {total:g}.")
        audit.checked.append("the Shapley values sum to the measure of the whole.")
    if not instance.small:
        audit.trusted.append("each row's own score, since the rows are too many for every subset.")
        return
    for score in scores:
        for name, true in _blame(score, document["arguments"]["measure"], instance).items():
            line = lines.get(name, {})
            if line.get(f"{score}_status") != "sampled":
                keys = (f"{score}_low", f"{score}_high", score)
                low, high, value = (line.get(key, 0) for key in keys)
                least, most = low - _TOLERANCE, high + _TOLERANCE
                within = least <= true <= most and least <= (value or low) <= most
                audit.require(within, f"the {score} of {name} is {true:g}, not {value}.")
    audit.checked.append("every score that is not sampled, by trying every subset.")


def _responsibility(name: Name, instance: Instance) -> float:
    """Each deletion here is a contingency set with the row itself."""
    consistent = set(instance.consistent)
    sizes = [len(gone) for gone in consistent if name in gone and gone - {name} not in consistent]
    return 1 / min(sizes, default=math.inf)


def _blame(score: str, measure: str, instance: Instance) -> dict[Name, float]:
    everything = frozenset(instance.players or ())
    if score == "responsibility":
        return {name: _responsibility(name, instance) for name in everything}
    fine = {everything - gone for gone in instance.consistent}
    bad = [one for one in all_subsets(list(everything)) if one not in fine]
    minimal = [one for one in bad if all(one - {name} in fine for name in one)]

    def value(kept: Deletion) -> int:
        inside = [one for one in minimal if one <= kept]
        return {
            "violations": len(inside),
            "rows": len(frozenset().union(*inside)),
            "drastic": int(kept not in fine),
            "deletions": len(kept) - max((len(one) for one in fine if one <= kept), default=0),
        }[measure]

    values, others = {kept: value(kept) for kept in (*fine, *bad)}, len(everything) - 1
    return {
        name: sum(
            (values[kept | {name}] - values[kept]) / math.comb(others, len(kept)) / (others + 1)
            for kept in values
            if name not in kept
        )
        for name in everything
    }


def _near(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE)
