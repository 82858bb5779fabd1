"""Repairs by deletion, checked against their definition."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from asp_explain.check.audit import Audit
from asp_explain.check.claims import Name, all_subsets
from asp_explain.text import counted

Deletion = frozenset[Name]
Item = TypeVar("Item")

BRUTE_FORCE_LIMIT = 8  # Rows or cells, each subset of which takes a run of the constraints.
SPOT_CHECKS = 20
_JUDGED = 3  # Repairs that are judged by the knowledge, each on all the rows.


@dataclass(frozen=True)
class Instance:
    """The tables and constraints, as far as a check needs them."""

    violated: Callable[[Set[Name]], object]  # A constraint that fails after a deletion, or None.
    cost: Callable[[Set[Name]], float]
    protected: Callable[[Set[Name]], bool]  # Whether a deletion touches an exogenous row.
    players: Sequence[Name] | None  # All that may be deleted, if they are few.
    everything: Callable[[], Set[Name]]  # All that may be deleted, however many.
    monotone: bool  # Whether no deletion can violate one.
    #: The knowledge's costs by level after a deletion, or None if it does not admit that.
    penalties: Callable[[Set[Name]], Mapping[int, int] | None] | None = None
    translated: bool = False  # Whether those come from our translation of the knowledge.

    @property
    def small(self) -> bool:
        return self.players is not None

    @cached_property
    def consistent(self) -> list[Deletion]:
        """Every deletion that leaves no violation."""
        return [gone for gone in all_subsets(self.players or ()) if not self.violated(gone)]

    def repairs(self, semantics: str) -> list[Deletion]:
        judged = {one: self.penalties(one) if self.penalties else {} for one in self.consistent}
        admitted = {one: costs for one, costs in judged.items() if costs is not None}
        if semantics == "subset":
            return [one for one in admitted if not any(other < one for other in admitted)]
        best = list(admitted)
        for level in sorted({0}.union(*admitted.values()), reverse=True):
            costs = [admitted[one].get(level, 0) + (0 if level else self.cost(one)) for one in best]
            best = [one for one, cost in zip(best, costs, strict=True) if _ties(cost, min(costs))]
        return best


def _ties(cost: float, least: float) -> bool:
    """Up to the rounding of a few additions, as a weight of 1e-6 may stand beside 1e6."""
    return math.isclose(cost, least, rel_tol=1e-15)


def audit_repairs(document: Mapping[str, Any], instance: Instance, audit: Audit) -> None:
    repairs = [frozenset(map(tuple, deleted)) for deleted in document["deletions"]]
    semantics = document["arguments"]["semantics"]
    audit.require(len(set(repairs)) == len(repairs), "a repair is listed twice.")
    replayed = repairs[: _JUDGED if instance.penalties else SPOT_CHECKS]
    for repair in replayed:
        replay_repair(repair, instance, audit)
        if repair == repairs[0] or (semantics == "cardinality" and not instance.penalties):
            actual, claimed = instance.cost(repair), document["cost"]
            close = math.isclose(actual, claimed, abs_tol=2 * document["cost_error"])
            audit.require(close, f"a repair costs {actual:g}, not {claimed:g}.")
    if replayed:
        audit.checked.append(f"{counted(len(replayed), 'repair')} replayed on the constraints.")
    if len(replayed) < len(repairs) and not (instance.small and document["proved"]):
        audit.trusted.append("the listed repairs that were not replayed.")
    if not repairs:
        _check_none(document, instance, audit)
    if not (document["proved"] and semantics == "cardinality"):
        _check_lower_bound(document, instance, audit)
    if document["proved"]:
        _check_proved(document, repairs, instance, audit)
    check_proof_claims(document, audit)


def _check_proved(
    document: Mapping[str, Any], repairs: list[Deletion], instance: Instance, audit: Audit
) -> None:
    semantics, limit = document["arguments"]["semantics"], document["arguments"]["limit"]
    if instance.small:
        true = set(instance.repairs(semantics))
        audit.require(set(repairs) <= true, "a listed repair deletes more than it must.")
        short = document["complete"] and len(repairs) < min(len(true), limit or len(true))
        audit.require(not short, f"there are {len(true)} repairs, and {len(repairs)} are listed.")
        audit.checked.append("the repairs are those that trying every subset gives.")
        repairs = list(true)
    else:
        if repairs:
            _spot_check(repairs[0], instance, audit)
        others = "better or further repair" if repairs else "repair"
        audit.trusted.append(f"that no {others} exists, which rests on the solver.")
    if document["fates"] and repairs:
        _check_fates(document["fates"], repairs, instance.small, audit)


def check_proof_claims(document: Mapping[str, Any], audit: Audit) -> None:
    """`status`, `complete`, `proved` and the bounds must agree, for deletions and for updates."""
    proved, complete, low, cost = (document[k] for k in ("proved", "complete", "cost_low", "cost"))
    audit.require(proved or not complete, "the repairs are said to be complete, but not proved.")
    fates_open = bool(document.get("fates") and document["fates"]["undecided"])
    is_exact = document["status"] == "exact"
    audit.require(is_exact == complete or (complete and fates_open), "the status is not as proved.")
    is_least = proved and document["arguments"]["semantics"] == "cardinality"
    fits = low == cost if is_least else 0 <= low <= cost
    audit.require(fits, f"the lower bound {low:g} does not fit the cost {cost:g}.")
    audit.checked.append("the status, the bounds and what is said to be proved agree.")


def _check_none(document: Mapping[str, Any], instance: Instance, audit: Audit) -> None:
    """If deleting nothing, or all that may go, satisfies the constraints, a repair exists."""
    audit.require(document["cost"] == 0, "there is a cost, but no repair is listed.")
    for gone in (frozenset[Name](), instance.everything()) if document["complete"] else ():
        is_ruled_out = instance.violated(gone) or (
            instance.penalties and instance.penalties(gone) is None
        )
        audit.require(is_ruled_out, "a repair exists, and none is listed.")


def _check_lower_bound(document: Mapping[str, Any], instance: Instance, audit: Audit) -> None:
    """The bound may be of rounded weights. `cost_error` is their error over the first repair."""
    if not instance.small or instance.penalties:
        audit.trusted.append("the lower bound, which rests on the solver.")
        return
    error = document["cost_error"]
    rounding = error / len(document["deletions"][0]) if error else 0
    for repair in sorted(instance.repairs("subset"), key=instance.cost):
        cost = instance.cost(repair)
        fits = document["cost_low"] <= cost * (1 + 1e-9) + rounding * len(repair)
        audit.require(fits, f"a repair costs {cost:g}, below the lower bound.")


def _check_fates(
    fates: Mapping[str, Any], repairs: Collection[Deletion], every: bool, audit: Audit
) -> None:
    """Against some repairs, or against `every` one."""
    always, some, open_ = (
        set(map(tuple, fates[key])) for key in ("always", "sometimes", "undecided")
    )
    common, union = frozenset.intersection(*repairs), frozenset.union(*repairs)
    holds = always <= common and union <= some | open_
    if every:
        holds &= common <= always | open_ and some <= union
    audit.require(holds, "the rows that all or some repairs delete differ from the repairs'.")
    audit.checked.append("what all and some repairs delete agrees with these repairs.")


def replay_repair(repair: Deletion, instance: Instance, audit: Audit) -> None:
    audit.require(not instance.protected(repair), "a repair deletes an exogenous row.")
    broken = instance.violated(repair)
    audit.require(not broken, f"after a repair, the tables still violate {broken}.")
    require_admissible(repair, instance, audit)


def require_admissible(changed: Set[Name], instance: Instance, audit: Audit) -> None:
    if instance.penalties:
        audit.require(instance.penalties(changed) is not None, "the knowledge forbids a repair.")
        audit.checked.append("stock clingo finds that the knowledge admits what was replayed.")
    if instance.translated:
        audit.trusted.append("our translation of the knowledge, which clingo cannot run as it is.")


def evenly_spaced(items: Sequence[Item]) -> Sequence[Item]:
    """At most `SPOT_CHECKS` of the items."""
    return items[:: max(1, math.ceil(len(items) / SPOT_CHECKS))]


def _spot_check(repair: Deletion, instance: Instance, audit: Audit) -> None:
    if instance.penalties:  # The knowledge may demand a deletion that no constraint needs.
        return
    sample = evenly_spaced(sorted(repair))
    for name in sample:
        audit.require(instance.violated(repair - {name}), f"a repair need not delete {name}.")
    if sample:
        audit.checked.append(f"{len(sample):,} of {len(repair):,} deletions are each needed.")
