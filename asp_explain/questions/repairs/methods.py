"""Which method finds the repairs. Each one takes the parts that those before it left open."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from asp_explain.errors import OutOfTime
from asp_explain.questions.repairs.found import Found, Part, Parts, Wanted
from asp_explain.questions.repairs.greedy import greedy_repair
from asp_explain.questions.repairs.integer_program import highs_repairs
from asp_explain.questions.repairs.majority import keep_heaviest_classes
from asp_explain.questions.repairs.programs import clingo_repairs
from asp_explain.questions.repairs.question import RepairKind
from asp_explain.relational.constraints.conflicts import Conflicts
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.executors import spread
from asp_explain.runtime.methods import Declined, Method, distinct_names, for_engine, solve

BATCH = 3_000  # Entries in one program: small components share the cost of starting it.
SHORT_TRY = 2_000  # In clingo's conflicts: unlike seconds, they repeat from run to run.

PartSearch = Callable[[Wanted, Part, Budget], Part]


def _majority(wanted: Wanted, known: Parts, _: Budget) -> Parts:
    """A group that shares no player keeps its heaviest class."""
    if wanted.limit > 1 or (wanted.keep_ties and not wanted.smallest):
        raise Declined("it finds only one repair")
    [whole] = known.parts
    deleted, rest = keep_heaviest_classes(whole.conflicts, break_ties=not wanted.keep_ties)
    if len(rest) == len(whole.conflicts):
        raise Declined("no group stands alone")
    found = Found([deleted], proved=True, complete=True, lower=whole.conflicts.cost(deleted))
    decided = whole.conflicts[~np.isin(whole.conflicts.group, rest.group)]
    return Parts([Part(decided, found, unique=True), *([Part(rest)] if len(rest) else [])])


def _greedy_subsets(wanted: Wanted, known: Parts, budget: Budget) -> Parts:
    """Under denials, rows that are kept one by one until none fits make an S-repair."""
    if wanted.smallest or wanted.limit > 1:
        raise Declined("it finds only one S-repair")
    batches = _split(known.open, BATCH)
    return _search(greedy_repair, wanted, known, batches, budget, _has_only_denials)


def _clingo_in_batches(wanted: Wanted, known: Parts, budget: Budget) -> Parts:
    budget.check("repairing")
    return _search(_short_try, wanted, known, _split(known.open, BATCH), budget, _needs_a_try)


def _clingo_by_component(wanted: Wanted, known: Parts, budget: Budget) -> Parts:
    """One hard component stalls its whole batch, so the others get a try of their own."""
    budget.check("repairing")
    return _search(_short_try, wanted, known, _split(known.open), budget, _needs_a_try)


def _highs(wanted: Wanted, known: Parts, budget: Budget) -> Parts:
    """Linear bounds prove the optima of crossing dependencies far sooner than cores do."""
    if not wanted.smallest:
        raise Declined("it finds only C-repairs")
    budget.check("repairing")

    def suits(part: Part) -> bool:
        return part.conflicts.only_denials and not part.found.proved

    return _search(highs_repairs, wanted, known, _split(known.open), budget, suits)


def _clingo_to_the_end(wanted: Wanted, known: Parts, budget: Budget) -> Parts:
    budget.check("repairing")
    return _search(clingo_repairs, wanted, known, _split(known.open), budget)


def _greedy_bounds(wanted: Wanted, known: Parts, budget: Budget) -> Parts:
    """Once the time is up, this still gives a consistent subset and a lower bound."""
    return _search(greedy_repair, wanted, known, known.open, budget, lambda p: not p.found.proved)


METHODS: tuple[Method[Wanted, Parts], ...] = (
    Method("majority", _majority),
    Method("greedy", _greedy_subsets),
    Method("clingo", _clingo_in_batches, uses_clingo=True),
    Method("clingo", _clingo_by_component, uses_clingo=True),
    Method("highs", _highs),
    Method("clingo", _clingo_to_the_end, uses_clingo=True),
    Method("greedy", _greedy_bounds),
)


def find_repairs(conflicts: Conflicts, kind: RepairKind, limit: int, budget: Budget) -> Found:
    """Up to `limit` repairs; at a time-out, a consistent subset with a bound on the least cost."""
    wanted = Wanted(kind.smallest, keep_ties=limit > 1)
    parts, methods = _solve(conflicts, wanted, kind.engine, budget)
    for part in parts:
        if part.impossible:
            return Found(proved=True, complete=True, impossible=part.conflicts, methods=methods)
    first = replace(Found.product([part.found for part in parts], 1), methods=methods)
    if not first.deletions:
        raise OutOfTime("the time ran out before any repair was found. Raise the time limit.")
    if limit == 1 or not first.proved:
        return first
    variable = [part.conflicts for part in parts if not part.unique]
    return _with_alternatives(first, variable, kind, limit, budget)


def list_repairs(component: Conflicts, kind: RepairKind, limit: int, budget: Budget) -> Found:
    """Up to `limit` repairs of one connected component."""
    [part], methods = _solve(component, Wanted(kind.smallest, limit), kind.engine, budget)
    return replace(part.found, methods=methods)


def _solve(
    conflicts: Conflicts, wanted: Wanted, engine: str, budget: Budget
) -> tuple[Sequence[Part], tuple[str, ...]]:
    start = Parts([Part(conflicts)] if len(conflicts) else [])
    solution = solve(for_engine(METHODS, engine), wanted, start, budget)
    return solution.known.parts, solution.methods


def _with_alternatives(
    first: Found, variable: Sequence[Conflicts], kind: RepairKind, limit: int, budget: Budget
) -> Found:
    """More repairs, from the alternatives of just enough components."""
    common, varied, count, complete = first.deletions[0], [], 1, True
    for component in (one for part in variable for one in part.split(part.components())):
        own = list_repairs(component, kind, math.ceil(limit / count), budget)
        if own.proved:
            common = common[~np.isin(common, component.player)]
            varied.append(replace(own, lower=0))  # The first repair's bound covers it.
            count *= len(own.deletions)
        complete = own.complete
        if count >= limit or not complete:
            break
    found = Found.product([replace(first, deletions=[common], complete=complete), *varied], limit)
    return replace(found, methods=distinct_names(first.methods, found.methods))


def _search(
    search: PartSearch,
    wanted: Wanted,
    known: Parts,
    parts: Sequence[Part],
    budget: Budget,
    suits: Callable[[Part], bool] = lambda _: True,
) -> Parts:
    """Run a search on those of the open `parts` that suit it, the smallest first."""
    chosen = sorted(filter(suits, parts), key=lambda part: len(part.conflicts))
    if not chosen:
        raise Declined("no open part suits it")
    searched = spread(search, wanted, chosen, budget, "repairing", compiled=True)
    return Parts([*known.done, *searched, *(part for part in parts if not suits(part))])


def _split(parts: Sequence[Part], size: int = 1) -> list[Part]:
    """Components, or batches of them with about `size` entries."""
    return [piece for part in parts for piece in _pieces(part, size)]


def _pieces(part: Part, size: int) -> Iterator[Part]:
    whole = part.conflicts
    for conflicts in whole.split(whole.components(), size):
        if len(conflicts) == len(whole):
            yield part
            continue
        # A consistent subset of the whole is one of each piece; its proof and bound are not.
        known = [deleted[np.isin(deleted, conflicts.player)] for deleted in part.found.deletions]
        is_most = 2 * len(conflicts) > len(whole)  # Then the whole's try was this piece's.
        yield Part(conflicts, Found(known), tried=part.tried and is_most)


def _short_try(wanted: Wanted, part: Part, budget: Budget) -> Part:
    return replace(clingo_repairs(wanted, part, budget, SHORT_TRY), tried=True)


def _needs_a_try(part: Part) -> bool:
    """Knowledge makes one component of all, which no other method could take over."""
    return not part.tried and not part.conflicts.knowledge


def _has_only_denials(part: Part) -> bool:
    return part.conflicts.only_denials
