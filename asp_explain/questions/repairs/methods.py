"""Find repairs, one independent part at a time."""

import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from asp_explain.arrays import Array
from asp_explain.asp.solver import CORE_GUIDED, SUBSET_MINIMAL, Outcome, Solver
from asp_explain.errors import OutOfTime
from asp_explain.questions.repairs.greedy import keep_greedily
from asp_explain.questions.repairs.integer_program import least_deletions
from asp_explain.questions.repairs.programs import repair_program, require_time
from asp_explain.questions.repairs.reduction import least_cost, settle
from asp_explain.relational.constraints.conflicts import Conflicts
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.executors import spread

BATCH = 3_000  # Entries in one program: small components share the cost of starting it.

# A short try, counted in clingo's conflicts: unlike seconds, they repeat from run to run.
_PATIENCE = "--solve-limit=2000"


@dataclass(frozen=True)
class RepairKind:
    smallest: bool  # Whether to find C-repairs, and not S-repairs.
    shortcuts: bool = True  # Whether anything but clingo may find a repair.


@dataclass(frozen=True)
class Found:
    """Sets of players to delete. With none, and `complete`, there is no repair."""

    deletions: Sequence[Array] = ()
    proved: bool = False  # Whether they are repairs of the kind asked for, and not just consistent.
    complete: bool = False  # Whether there are as many as were asked for, or else all.
    lower: int = 0  # A proved bound on the cost.
    impossible: Conflicts | None = None  # A part that no deletion makes consistent.


def find_repairs(conflicts: Conflicts, method: RepairKind, limit: int, budget: Budget) -> Found:
    """Every part gets a short try; then the hard ones, smallest first, get the time left."""
    fixed, rest = np.zeros(0, dtype=np.int64), conflicts
    if method.shortcuts and (limit == 1 or method.smallest):
        fixed, rest = settle(conflicts, ties=limit == 1)
    batches = list(rest.split(rest.components(), BATCH))
    tried = list(
        zip(batches, spread(_try, method, batches, budget, "repairing", compiled=True), strict=True)
    )
    stalled = (_apart(batch, found, budget) for batch, found in tried if not found.complete)
    hard = sorted(itertools.chain.from_iterable(stalled), key=lambda unit: len(unit[0]))
    solved = [pair for pair in tried if pair[1].complete]
    proofs = spread(_prove, method, hard, budget, "proving", compiled=True)
    solved += zip((part for part, _ in hard), proofs, strict=True)
    for part, found in solved:
        if found.complete and not found.deletions:
            return Found(proved=True, complete=True, impossible=part)
    settled = Found([fixed], True, True, cost(conflicts, fixed))
    first = _combine([settled, *(found for _, found in solved)], 1)
    if not first.deletions:
        raise OutOfTime("the time ran out before any repair was found. Raise the time limit.")
    return first if limit == 1 or not first.proved else _vary(rest, first, method, limit, budget)


def cost(conflicts: Conflicts, deleted: Array) -> int:
    chosen = np.flatnonzero(np.isin(conflicts.player, deleted))
    first = np.unique(conflicts.player[chosen], return_index=True)[1]
    return int(conflicts.weight[chosen[first]].sum())


def _vary(rest: Conflicts, first: Found, method: RepairKind, limit: int, budget: Budget) -> Found:
    """More repairs, from the alternatives of just enough components."""
    unchanged, found, count, complete = first.deletions[0], [], 1, True
    for component in rest.split(rest.components()):
        own = search(component, method, math.ceil(limit / count), budget)
        if own.proved:
            unchanged = unchanged[~np.isin(unchanged, component.player)]
            found.append(replace(own, lower=0))
            count *= len(own.deletions)
        if count >= limit or not (complete := own.complete):
            break
    return _combine([replace(first, deletions=[unchanged], complete=complete), *found], limit)


def _combine(parts: Sequence[Found], limit: int) -> Found:
    choices = itertools.islice(itertools.product(*(part.deletions for part in parts)), limit)
    return Found(
        [np.concatenate(choice) for choice in choices],
        all(part.proved for part in parts),
        all(part.complete for part in parts),
        sum(part.lower for part in parts),
    )


def _try(method: RepairKind, conflicts: Conflicts, budget: Budget) -> Found:
    if method.shortcuts and conflicts.only_denials and not method.smallest:
        deleted = keep_greedily(conflicts)
        return Found([] if deleted is None else [deleted], True, True)
    return _with_clingo(conflicts, method.smallest, 1, budget, impatient=True)


def _apart(
    batch: Conflicts, found: Found, budget: Budget
) -> Iterator[tuple[Conflicts, Found | None]]:
    """The components of a stalled batch. One that makes up most of it has had its try."""
    for part in [batch] if budget.expired else batch.split(batch.components()):
        if 2 * len(part) <= len(batch):
            yield part, None
        else:
            yield part, found if len(part) == len(batch) else Found()


def _prove(method: RepairKind, unit: tuple[Conflicts, Found | None], budget: Budget) -> Found:
    return search(unit[0], method, 1, budget, unit[1])


def search(
    conflicts: Conflicts, method: RepairKind, limit: int, budget: Budget, tried: Found | None = None
) -> Found:
    """Up to `limit` repairs of a component; at a time-out, a consistent subset if one is known."""
    if method.shortcuts and method.smallest and conflicts.only_denials:
        found = tried or _with_clingo(conflicts, True, limit, budget, impatient=True)
        if not found.proved:
            found = _with_highs(conflicts, found, limit, budget)
        elif not found.complete:  # It was only the listing that took long.
            found = max(_with_clingo(conflicts, True, limit, budget), found, key=_progress)
    else:
        found = _with_clingo(conflicts, method.smallest, limit, budget)
        found = max(found, tried or found, key=_progress)
    return found if found.proved else _improved(conflicts, found, method, limit)


def _progress(found: Found) -> tuple[bool, int, int]:
    return found.proved, len(found.deletions), found.lower


def _with_clingo(
    conflicts: Conflicts, smallest: bool, limit: int, budget: Budget, impatient: bool = False
) -> Found:
    options = [*(CORE_GUIDED if smallest or conflicts.locally_maximal else SUBSET_MINIMAL)]
    options += ["--project"] * bool(smallest and conflicts.rules) + [_PATIENCE] * impatient
    outcome = Outcome()
    with suppress(OutOfTime):
        require_time(conflicts, budget)
        with Solver(repair_program(conflicts, smallest), budget, options) as solver:
            outcome = solver.optimum(limit=limit) if smallest else solver.models(limit=limit)
    deletions = [np.array(model.values("deleted"), dtype=np.int64) for model in outcome.models]
    proved = outcome.optimal or outcome.impossible
    return Found(deletions, proved, outcome.finished and proved, sum(outcome.lower))


def _with_highs(conflicts: Conflicts, before: Found, limit: int, budget: Budget) -> Found:
    reports = [] if budget.expired else list(least_deletions(conflicts, limit, budget))
    lower = max([before.lower, *(bound for _, bound in reports)])
    known = [deleted for deleted, _ in reports if deleted is not None]
    if optimal := [deleted for deleted in known if cost(conflicts, deleted) <= lower]:
        return Found(optimal, True, len(optimal) == len(reports) and not budget.expired, lower)
    return replace(before, deletions=[*before.deletions, *known], lower=lower)


def _improved(conflicts: Conflicts, found: Found, method: RepairKind, limit: int) -> Found:
    """The best of what a search left behind, once every player that can return has done so."""
    greedy = [keep_greedily(conflicts, last) for last in (*found.deletions, None)]
    known = [deleted for deleted in (*greedy, *found.deletions) if deleted is not None]
    if not known:
        return found
    best = min(known, key=lambda deleted: cost(conflicts, deleted))
    lower = max(found.lower, least_cost(conflicts))
    proved = cost(conflicts, best) <= lower if method.smallest else conflicts.only_denials
    return Found([best], proved, proved and limit == 1, lower)
