"""Shapley values for the number of rows that a smallest repair deletes, in one component.

Its players are 0, 1, …, and each stands for `weight` twins. A subset is a count for each player,
and the most that a repair of it keeps is the most that it shares with a repair of the whole.
"""

import math
from contextlib import ExitStack, suppress
from fractions import Fraction
from functools import partial, reduce

import numpy as np

from asp_explain.arrays import Array
from asp_explain.asp.program import render
from asp_explain.asp.solver import Solver
from asp_explain.asp.terms import Atom
from asp_explain.errors import OutOfTime
from asp_explain.questions.repairs.consequences import RepairGoals, bravely
from asp_explain.questions.repairs.methods import RepairKind, search
from asp_explain.questions.repairs.programs import require_time
from asp_explain.relational.constraints.conflicts import Conflicts
from asp_explain.runtime.budget import Budget
from asp_explain.scores import Scores

SAMPLES = 10_000
SOLVED_SAMPLES = 100  # Where each sample takes a run of clingo.

_MOST_REPAIRS = 1_000
_MOST_LISTED = 50_000  # Repairs times players.
_MOST_SUBSETS = 2**18
_BLOCK = 500


def deletions_shapley(fractions: bool, component: Conflicts, budget: Budget) -> Scores:
    counts = np.array([count for _, count in sorted(component.weights.items())])
    random = np.random.default_rng([budget.seed, len(counts), len(component)])
    keeps = _repairs(component, len(counts), budget)
    if keeps is not None and math.prod(map(int, counts + 1)) <= _MOST_SUBSETS:
        return Scores.exact(_over_all_subsets(keeps, counts, fractions))
    hits, drawn = np.zeros(len(counts)), 0
    wanted = budget.samples or (SOLVED_SAMPLES if keeps is None else SAMPLES)
    with suppress(OutOfTime), ExitStack() as stack:
        if keeps is None:
            require_time(component, budget)
            solver = stack.enter_context(Solver(_subset_program(component), budget))
            best, block = partial(_solved, solver, counts), 1
        else:
            best, block = partial(_best, keeps), _BLOCK
        while drawn < wanted:
            budget.check("sampling")
            # With the chance uniform, the others that are present are those before a row in a
            # random order. One twin of each player is the row in question.
            chance = random.random((min(block, wanted - drawn), 1))
            present = random.random((len(chance), len(counts))) < chance
            kept, lost = best(present + random.binomial(counts - 1, chance))
            hits += np.where(present, lost, ~kept).sum(axis=0)
            drawn += len(chance)
    return Scores.from_hits(hits, drawn) if drawn else Scores.unknown(len(counts), 0, 1)


def _repairs(component: Conflicts, players: int, budget: Budget) -> Array | None:
    """Whether each repair keeps each player, or None if the repairs are too many."""
    if len(component) == players <= _MOST_REPAIRS and component.side.min() >= 0:
        return np.eye(players, dtype=bool)  # One group: each class is a repair.
    most = min(_MOST_REPAIRS, _MOST_LISTED // players)
    if most < 2:
        return None
    found = search(component, RepairKind(smallest=False), most + 1, budget)
    if not found.complete or len(found.deletions) > most:
        return None
    return np.array([~np.isin(np.arange(players), deleted) for deleted in found.deletions])


def _best(keeps: Array, subsets: Array) -> tuple[Array, Array]:
    """For each subset, whether some best repair keeps each player, and whether some loses it."""
    sizes = subsets.astype(float) @ keeps.T
    best = (sizes == sizes.max(axis=1, keepdims=True)).astype(float)
    keeping = best @ keeps
    return keeping > 0, keeping < best.sum(axis=1, keepdims=True)


def _subset_program(component: Conflicts) -> str:
    counts = component.weights
    goals = RepairGoals(component, [(player, player) for player in counts]).ending()
    return render(
        "repairs/repairs",
        conflicts=component,
        weights=[(player, 0) for player in counts],
        smallest=True,
        maximal=False,
        ending=render("repairs/subsets", counts=counts.items()) + goals,
    )


def _solved(solver: Solver, counts: Array, subsets: Array) -> tuple[Array, Array]:
    """As `_best`, for one subset, by brave reasoning."""
    assume = {
        Atom("present", (player, twin + 1)): twin < size
        for player, size in enumerate(subsets[0].tolist())
        for twin in range(counts[player])
    }
    deleted, players = bravely(solver, assume), np.arange(len(counts))[None]
    if not deleted.finished:
        raise OutOfTime("the time ran out while sampling.")
    return np.isin(players, list(deleted.lost)), np.isin(players, list(deleted.returned))


def _over_all_subsets(keeps: Array, counts: Array, fractions: bool) -> Array:
    axes = np.ix_(*(np.arange(count + 1, dtype=np.int32) for count in counts))
    size = reduce(np.add, axes)
    kept = reduce(np.maximum, (sum(axes[one] for one in np.flatnonzero(row)) for row in keeps))
    cost, total = size - kept, int(counts.sum())
    # The chance that an order of all rows starts with these counts, and then with a given row.
    chance = _hypergeometric(axes, size, counts, fractions) / np.maximum(total - size, 1)
    values = []
    for axis, count in enumerate(counts.tolist()):
        rises = np.diff(cost, axis=axis, append=0) * (count - axes[axis])
        values.append((chance * rises).sum() / count)
    return np.array(values, dtype=object if fractions else float)


def _hypergeometric(axes: tuple[Array, ...], size: Array, counts: Array, fractions: bool) -> Array:
    def choose(whole: int, parts: Array) -> Array:
        if fractions:
            return np.array([Fraction(math.comb(whole, k)) for k in range(whole + 1)])[parts]
        steps = np.arange(1, whole + 1, dtype=np.longdouble)
        return np.append(0, np.cumsum(np.log(steps[::-1] / steps)))[parts]

    ways = [choose(count, axis) for count, axis in zip(counts.tolist(), axes, strict=True)]
    every = choose(int(counts.sum()), size)
    chance = reduce(np.multiply, ways) / every if fractions else np.exp(sum(ways) - every)
    return np.asarray(chance, dtype=object if fractions else float)
