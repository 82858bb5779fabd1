"""Repairs, blame and consistent answers, checked against their definitions."""

import itertools
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from asp_explain.check.audit import Audit
from asp_explain.text import counted

#: (table, row), or (table, row, column).
Name = tuple[Any, ...]
Deletion = frozenset[Name]

BRUTE_FORCE_LIMIT = 8  # Rows or cells, each subset of which takes a run of the constraints.
_SPOT_CHECKS = 20
_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Instance:
    """The tables and constraints, as far as a check needs them."""

    violated: Callable[[Set[Name]], object]  # A constraint that fails after a deletion, or None.
    cost: Callable[[Set[Name]], float]
    protected: Callable[[Set[Name]], bool]  # Whether a deletion touches an exogenous row.
    players: Sequence[Name] | None  # All that may be deleted, if they are few.
    complete: bool  # Whether `violated` knows every constraint.

    @property
    def small(self) -> bool:
        return self.players is not None and self.complete

    @cached_property
    def consistent(self) -> list[Deletion]:
        """Every deletion that leaves no violation."""
        return [gone for gone in _subsets(self.players or ()) if not self.violated(gone)]

    def repairs(self, semantics: str) -> list[Deletion]:
        minimal = [one for one in self.consistent if not any(x < one for x in self.consistent)]
        least = min(map(self.cost, minimal), default=0)
        return [one for one in minimal if semantics == "subset" or _near(self.cost(one), least)]


def _subsets(players: Sequence[Name]) -> Iterator[Deletion]:
    sizes = range(len(players) + 1)
    return (frozenset(one) for size in sizes for one in itertools.combinations(players, size))


def _near(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE)


def audit_repairs(document: Mapping[str, Any], instance: Instance, audit: Audit) -> None:
    repairs = [frozenset(map(tuple, deleted)) for deleted in document["deletions"]]
    semantics, limit = document["arguments"]["semantics"], document["arguments"]["limit"]
    audit.require(len(set(repairs)) == len(repairs), "a repair is listed twice.")
    for repair in repairs[:_SPOT_CHECKS]:
        replay_repair(repair, instance, audit)
        if semantics == "cardinality":
            actual, claimed = instance.cost(repair), document["cost"]
            close = math.isclose(actual, claimed, abs_tol=2 * document["cost_error"])
            audit.require(close, f"a repair costs {actual:g}, not {claimed:g}.")
    if replayed := min(len(repairs), _SPOT_CHECKS):
        audit.checked.append(f"{counted(replayed, 'repair')} replayed on the constraints.")
    if not document["proved"]:
        audit.trusted.append("the lower bound, which rests on the solver.")
    elif instance.small:
        true = set(instance.repairs(semantics))
        audit.require(set(repairs) <= true, "a listed repair deletes more than it must.")
        short = document["complete"] and len(repairs) < min(len(true), limit or len(true))
        audit.require(not short, f"there are {len(true)} repairs, and {len(repairs)} are listed.")
        audit.checked.append("the repairs are those that trying every subset gives.")
        repairs = list(true)
    else:
        for repair in repairs[:1]:
            _spot_check(repair, instance, audit)
        audit.trusted.append("that no better or further repair exists, which rests on the solver.")
    if document["fates"] and document["proved"] and repairs:
        _check_fates(document["fates"], repairs, instance.small, audit)


def _check_fates(
    fates: Mapping[str, Any], repairs: Collection[Deletion], every: bool, audit: Audit
) -> None:
    """Against some repairs, or against `every` one."""
    always, some, open_ = (
        set(map(tuple, fates[key])) for key in ("always", "sometimes", "undecided")
    )
    common, union = frozenset.intersection(*repairs), frozenset.union(*repairs)
    holds = always <= common and union <= some | open_
    holds &= not every or (common <= always | open_ and some <= union)
    audit.require(holds, "the rows that all or some repairs delete differ from the repairs'.")
    audit.checked.append("what all and some repairs delete agrees with these repairs.")


def replay_repair(repair: Deletion, instance: Instance, audit: Audit) -> None:
    audit.require(not instance.protected(repair), "a repair deletes an exogenous row.")
    broken = instance.violated(repair)
    audit.require(not broken, f"after a repair, the tables still violate {broken}.")
    if not instance.complete:
        audit.trusted.append("the rules with aggregates or choices, which only clingo can run.")


def _spot_check(repair: Deletion, instance: Instance, audit: Audit) -> None:
    ordered = sorted(repair) if instance.complete else []
    sample = ordered[:: math.ceil(len(ordered) / _SPOT_CHECKS) or 1]
    for name in sample:
        audit.require(instance.violated(repair - {name}), f"a repair need not delete {name}.")
    if sample:
        audit.checked.append(f"{len(sample):,} of {len(repair):,} deletions are each needed.")


def audit_answers(
    document: Mapping[str, Any],
    instance: Instance,
    answers: Callable[[Set[Name]], Set[str]],
    audit: Audit,
) -> None:
    """`answers` runs the query after a deletion; the document's answers come in its spelling."""
    certain, possible, undecided = (document[key] for key in ("certain", "possible", "undecided"))
    audit.require(certain <= possible, "an answer is certain but not possible.")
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


def audit_blame(document: Mapping[str, Any], instance: Instance, audit: Audit) -> None:
    lines = {(line["table"], line["row"]): line for line in document["rows"]}
    broken = instance.violated(lines.keys())
    audit.require(not broken, f"rows without blame violate {broken}.")
    audit.require(
        instance.violated(set()) or not lines, "rows are blamed, but nothing is violated."
    )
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
                within = all(
                    low - _TOLERANCE <= x <= high + _TOLERANCE for x in (true, value or low)
                )
                audit.require(within, f"the {score} of {name} is {true:g}, not {value}.")
    audit.checked.append("every score that is not sampled, by trying every subset.")


def _blame(score: str, measure: str, instance: Instance) -> dict[Name, float]:
    everything = frozenset(instance.players or ())
    if score == "responsibility":
        sizes = {
            name: [len(r) for r in instance.repairs("subset") if name in r] for name in everything
        }
        return {name: 1 / min(own, default=math.inf) for name, own in sizes.items()}
    fine = {everything - gone for gone in instance.consistent}
    bad = [one for one in _subsets(list(everything)) if one not in fine]
    minimal = [one for one in bad if all(one - {name} in fine for name in one)]

    def value(kept: Deletion) -> int:
        inside = [one for one in minimal if one <= kept]
        return {
            "violations": len(inside),
            "rows": len(frozenset().union(*inside)),
            "drastic": int(bool(inside)),
            "deletions": len(kept) - max(len(one) for one in fine if one <= kept),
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
