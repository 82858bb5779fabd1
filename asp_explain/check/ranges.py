"""The ranges of an aggregate, checked against the query's own values on repairs."""

import math
from collections.abc import Callable, Mapping, Set
from decimal import Decimal
from typing import Any

from asp_explain.check.audit import Audit
from asp_explain.check.claims import Name, spelling
from asp_explain.check.repairs import Instance, replay_repair

#: After a deletion, each group's value by the `spelling` of its key.
Values = Callable[[Set[Name]], Mapping[str, Any]]


def audit_ranges(
    document: Mapping[str, Any], instance: Instance, values: Values, audit: Audit
) -> None:
    claims = {spelling(line["answer"]): line for line in document["ranges"]}
    if document["repair"] is not None:
        repair = frozenset(map(tuple, document["repair"]))
        replay_repair(repair, instance, audit)
        _require_within(claims, values(repair), audit)
        audit.checked.append("one repair has every certain group, and values within the ranges.")
    if not instance.small:
        audit.trusted.append("the values of all the other repairs, which rest on the solver.")
        return
    each = list(map(values, instance.repairs(document["arguments"]["semantics"])))
    for returned in each:
        _require_within(claims, returned, audit)
    for key, claim in claims.items():
        if claim["exact"]:
            taken = [returned[key] for returned in each if key in returned]
            audit.require(taken, f"no repair returns the group {key}.")
            audit.require(claim["certain"] == (len(taken) == len(each)), f"{key} is certain.")
            for end in claim["low"], claim["high"]:
                attained = any(_order(value, end) == 0 for value in taken)
                audit.require(attained, f"no repair gives {key} the value {end}.")
    audit.checked.append("the ranges are those that trying every subset gives.")


def _require_within(
    claims: Mapping[str, Mapping[str, Any]], returned: Mapping[str, Any], audit: Audit
) -> None:
    for key, claim in claims.items():
        audit.require(key in returned or not claim["certain"], f"a repair lacks the group {key}.")
    for key, value in returned.items():
        audit.require(key in claims, f"a repair returns the group {key}, which is left out.")
        low, high = claims[key]["low"], claims[key]["high"]
        within = value is None or (_order(value, low) >= 0 and _order(value, high) <= 0)
        audit.require(within, f"a repair gives {key} the value {value}, outside its range.")


def _order(value: Any, stored: Any) -> float:
    """The sign of a value less one as JSON has it; NaN if just one of them is NULL."""
    if isinstance(value, float) and not math.isfinite(value):
        value = None  # As JSON has it.
    if value is None or stored is None:
        return 0 if value is stored else math.nan
    if isinstance(value, float) and math.isclose(value, stored, rel_tol=1e-9, abs_tol=1e-9):
        return 0
    if isinstance(value, Decimal):
        stored = Decimal(stored)
    elif isinstance(stored, str):  # Dates and times sort as their text does.
        value = str(value)
    return int(value > stored) - int(value < stored)
