"""Rows' shares in the inconsistency of the tables (Livshits and Kimelfeld 2022)."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial

import numpy as np

from asp_explain.arrays import Array
from asp_explain.asp.solver import Outcome, Solver
from asp_explain.asp.terms import Atom
from asp_explain.errors import InputError, OutOfTime, UnsupportedError, require_choice
from asp_explain.questions.blame.deletions import deletions_shapley
from asp_explain.questions.blame.measures import drastic_shapley, rows_shapley, violations_shapley
from asp_explain.questions.repairs.methods import RepairKind, find_repairs
from asp_explain.questions.repairs.minimal_conflicts import minimal_violations
from asp_explain.questions.repairs.programs import repair_program, require_time
from asp_explain.questions.repairs.reduction import merge_twins
from asp_explain.relational.constraints.conflicts import Conflicts, dense
from asp_explain.relational.constraints.kinds import Constraints
from asp_explain.relational.constraints.players import Players
from asp_explain.relational.constraints.violations import ground
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.executors import spread
from asp_explain.scores import Scores

MEASURES = {
    "violations": "the number of minimal violating sets",
    "rows": "the number of rows in a minimal violating set",
    "drastic": "whether anything is violated",
    "deletions": "the number of rows that a smallest repair deletes",
}

_BY_COUNTING = {"violations": violations_shapley, "rows": rows_shapley, "drastic": drastic_shapley}


@dataclass(frozen=True)
class Blamed:
    players: Players
    conflicts: Conflicts  # The minimal violating sets.
    rows: Array  # Those in some such set, sorted.
    scores: dict[str, Scores]
    total: int | None  # The measure of the whole, where it is known and tells something.


def assign_blame(
    constraints: Constraints, measure: str, scores: Sequence[str], fractions: bool, budget: Budget
) -> Blamed:
    scores = [scores] if isinstance(scores, str) else scores
    _require_valid(constraints, measure, scores)
    players = Players(constraints.catalog)
    conflicts = minimal_violations(ground(constraints, players, budget), budget)
    rows, found, total = np.unique(conflicts.player), {}, None
    numbered = replace(conflicts, player=dense(conflicts.player))
    for done, name in enumerate(scores):
        share = budget.share(1 / (len(scores) - done))
        if not len(rows):
            found[name] = Scores.exact(np.zeros(0))
        elif name == "responsibility":
            found[name] = _responsibility(numbered, fractions, share)
        else:
            found[name], total = _shapley(numbered, measure, fractions, share)
    return Blamed(players, conflicts, rows, found, total)


def _require_valid(constraints: Constraints, measure: str, scores: Sequence[str]) -> None:
    require_choice("measure", measure, MEASURES)
    for name in scores:
        require_choice("score of blame", name, ("shapley", "responsibility"))
    if not scores:
        raise InputError("no score is asked for. Choose `shapley` or `responsibility`.")
    for stated in constraints.beyond_denials:
        raise UnsupportedError(
            "blame is defined for functional dependencies and for denials without negation, "
            "recursion or aggregates. Leave this constraint out, or ask for repairs.",
            stated.place,
        )


def _shapley(
    conflicts: Conflicts, measure: str, fractions: bool, budget: Budget
) -> tuple[Scores, int | None]:
    rows = int(conflicts.player.max()) + 1
    if measure == "deletions":
        whole = find_repairs(merge_twins(conflicts)[0], RepairKind(True), 1, budget.share(0.2))
        shares, _ = _by_component(partial(deletions_shapley, fractions), conflicts, budget)
        return shares, whole.lower if whole.proved else None
    try:
        shares = _BY_COUNTING[measure](conflicts, fractions, budget)
    except OutOfTime:
        return Scores.unknown(rows, 0, np.inf), None
    if measure == "violations":
        return shares, round(shares.value.sum())
    return shares, rows if measure == "rows" else 1


def _by_component(
    work: Callable[[Conflicts, Budget], Scores], conflicts: Conflicts, budget: Budget
) -> tuple[Scores, Array]:
    """Each row's score and component. Components of one shape are scored once."""
    merged, twins = merge_twins(conflicts)
    shapes: dict[bytes, Conflicts] = {}
    keys, leaders = [], []
    for part in merged.split(merged.components()):
        shape = part.renumbered()
        keys.append(np.stack([shape.player, shape.side, shape.group, shape.weight]).tobytes())
        shapes.setdefault(keys[-1], shape)
        leaders.append(np.unique(part.player))
    order = sorted(shapes, key=len)
    units = [shapes[key] for key in order]
    scored = dict(zip(order, spread(_apply, work, units, budget, "blaming"), strict=True))
    lines = np.argsort(np.concatenate(leaders))[dense(twins.leaders)]
    component = np.repeat(np.arange(len(leaders)), list(map(len, leaders)))
    return Scores.concatenate(scored[key] for key in keys)[lines], component[lines]


def _apply(work: Callable[[Conflicts, Budget], Scores], shape: Conflicts, budget: Budget) -> Scores:
    return work(shape, budget)


def _responsibility(conflicts: Conflicts, fractions: bool, budget: Budget) -> Scores:
    """1/k for the smallest S-repair, of k rows, that deletes the row (Bertossi and Salimi 2017)."""
    sizes, component = _by_component(_smallest_deleting, conflicts, budget)

    def inverse(own: Array) -> Array:
        least = np.full(component.max() + 1, own.max())
        np.minimum.at(least, component, own)
        whole = own - least[component] + least.sum()
        return np.array([Fraction(1, int(size)) for size in whole]) if fractions else 1 / whole

    return Scores.bounded(inverse(sizes.high), inverse(sizes.low))


def _smallest_deleting(component: Conflicts, budget: Budget) -> Scores:
    """Bounds on the size of the smallest repair of a component that deletes each player."""
    weights = component.weights
    low, high = np.ones(len(weights)), np.full(len(weights), float(sum(weights.values())))
    with suppress(OutOfTime):
        require_time(component, budget)
        with Solver(repair_program(component, smallest=True, maximal=True), budget) as solver:
            _tighten(solver.optimum(), slice(None), low, high)
            for player in weights:
                if low[player] < high[player]:
                    budget.check("solving")
                    _tighten(solver.optimum({Atom("deleted", (player,)): True}), player, low, high)
    return Scores.bounded(low, high)


def _tighten(outcome: Outcome, asked: int | slice, low: Array, high: Array) -> None:
    low[asked] = np.maximum(low[asked], sum(outcome.lower))
    if outcome.best:
        deleted = outcome.best.values("deleted")
        high[deleted] = np.minimum(high[deleted], sum(outcome.best.cost))
