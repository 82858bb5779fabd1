"""The minimal violating sets, with the pairs among them left in their groups."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import combinations, islice, product

import numpy as np

from asp_explain.errors import LimitError
from asp_explain.formulas.partitions import dense, totals
from asp_explain.relational.constraints.conflicts import DENIED, NEEDS, Conflicts
from asp_explain.runtime.budget import Budget

LISTING_LIMIT = 2_000_000


def minimal_violations(conflicts: Conflicts, budget: Budget) -> Conflicts:
    """For denials over rows. A denied pair becomes a group of two classes; no set stands twice."""
    size = conflicts.claim_sizes
    denied = conflicts.side == DENIED
    singles = conflicts[denied & (size == 1)]
    singles = singles[np.sort(np.unique(singles.player, return_index=True)[1])]
    clear = conflicts.per_claim(np.isin(conflicts.player, singles.player)) == 0
    pairs = conflicts[clear & denied & (size == 2)]
    pairs = replace(pairs, claim=np.arange(len(pairs)), side=np.arange(len(pairs)) % 2)
    groups = Conflicts.union([_contested(conflicts[clear & ~denied]), pairs])
    larger = _minimal_larger_sets(conflicts[clear & (size > 2)], groups, budget)
    return Conflicts.union([singles, groups, larger])


def _contested(groups: Conflicts) -> Conflicts:
    ones = np.ones(len(groups))
    return groups[
        totals(dense(groups.group, groups.side), ones) < totals(dense(groups.group), ones)
    ]


def _minimal_larger_sets(larger: Conflicts, groups: Conflicts, budget: Budget) -> Conflicts:
    """The sets that hold neither a conflicting pair nor an earlier set."""
    near = groups[np.isin(groups.player, larger.player)]
    sides: dict[int, dict[int, int]] = defaultdict(dict)
    for player, group, side in np.column_stack([near.player, near.group, near.side]).tolist():
        sides[player][group] = side
    sets = zip(denied_sets(larger), larger.claim[larger.heads].tolist(), strict=True)
    kept: dict[tuple[int, ...], int] = {}
    for rows, claim in sorted(sets, key=lambda pair: len(pair[0])):
        budget.check("finding the minimal violations")
        parts = (part for size in range(3, len(rows) + 1) for part in combinations(rows, size))
        clash = (
            sides[one][group] != sides[other][group]
            for one, other in combinations(rows, 2)
            for group in sides[one].keys() & sides[other].keys()
        )
        if not any(clash) and not any(part in kept for part in parts):
            kept[rows] = claim
    return larger[np.isin(larger.claim, list(kept.values()))]


def denied_sets(conflicts: Conflicts) -> Iterator[tuple[int, ...]]:
    denied = conflicts[conflicts.side == DENIED]
    return (tuple(rows.tolist()) for rows in np.split(denied.player, denied.heads)[1:])


def classes_of(conflicts: Conflicts) -> Iterator[list[list[int]]]:
    """For each group, the rows of each class."""
    groups: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    entries = np.column_stack([conflicts.player, conflicts.group, conflicts.side])
    for player, group, side in entries[conflicts.side >= 0].tolist():
        groups[group][side].append(player)
    return (list(classes.values()) for classes in groups.values())


def listed_violations(conflicts: Conflicts, budget: Budget) -> list[tuple[int, ...]]:
    """The minimal violating sets of the denials and dependencies, in order."""
    sets = violating_sets(minimal_violations(conflicts[conflicts.side >= DENIED], budget))
    if len(listed := list(islice(sets, LISTING_LIMIT + 1))) > LISTING_LIMIT:
        raise LimitError(
            f"the violating sets are more than {LISTING_LIMIT:,}, the limit for listing them. "
            "Take the constraints one at a time."
        )
    return sorted(set(listed))


def violating_sets(conflicts: Conflicts) -> Iterator[tuple[int, ...]]:
    """Every set, pairs included, lazily. A pair that breaks two constraints comes twice."""
    yield from denied_sets(conflicts)
    for classes in classes_of(conflicts):
        for one, other in combinations(classes, 2):
            yield from (tuple(sorted(pair)) for pair in product(one, other))


def orphans(conflicts: Conflicts) -> set[tuple[int, ...]]:
    """The claims that need a key which nothing offers."""
    lacking = conflicts[(conflicts.side == NEEDS) & conflicts.cannot_stand(conflicts.player[:0])]
    return {tuple(sorted(rows.tolist())) for rows in np.split(lacking.player, lacking.heads)[1:]}


def minimal_among(sets: Iterable[tuple[int, ...]]) -> list[tuple[int, ...]]:
    """Those that hold no other, in order."""
    by_first: dict[int, list[set[int]]] = defaultdict(list)
    found = []
    for rows in sorted(sets, key=len):
        if not rows:  # Then not even the empty tables are consistent.
            return [rows]
        if not any(smaller.issubset(rows) for row in rows for smaller in by_first[row]):
            by_first[rows[0]].append(set(rows))
            found.append(rows)
    return sorted(found)
