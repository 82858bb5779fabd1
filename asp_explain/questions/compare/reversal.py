"""The fewest segments whose reversal undoes a given share of the change.

The program in `templates/compare/reversal.lp.j2` states the problem. The rest are shortcuts.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from asp_explain.arrays import Bools, Floats, Ints, Numbers
from asp_explain.asp.program import Program, render
from asp_explain.asp.solver import Solver
from asp_explain.asp.vocabulary import PlainVocabulary
from asp_explain.questions.compare.question import AFTER, BEFORE
from asp_explain.questions.compare.totals import Totals
from asp_explain.report.view import percent
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined

#: The value of each coalition, given as a line that marks the players with their rows from after.
PlayCoalitions = Callable[[Bools, Budget], Numbers]

_TOLERANCE = 1e-9  # Of the change. A reversal that falls short by less is enough.
ROUNDING = 1e-13  # Of a value. Floats that are added in another order may differ by so much.
_TOTAL_WEIGHT = 2**30  # In the program, so that no sum overflows.


@dataclass(frozen=True)
class Reversal:
    """The best set of players so far, and the least size that any set can have."""

    players: tuple[int, ...] | None = None
    least: int = 1

    @property
    def settled(self) -> bool:
        return self.players is not None and len(self.players) <= self.least


@dataclass(frozen=True)
class Target:
    """The value that a reversal must reach, coming from the value after."""

    before: float
    after: float
    share: float

    @property
    def value(self) -> float:
        return self.after - self.share * (self.after - self.before)

    @property
    def direction(self) -> float:
        return math.copysign(1, self.after - self.before)

    @property
    def slack(self) -> float:
        return _TOLERANCE * abs(self.after - self.before) + ROUNDING * abs(self.after)

    def is_reached(self, values: Numbers) -> Bools:
        return np.asarray(self.direction * (values.astype(float) - self.value) <= self.slack)


@dataclass(frozen=True)
class ReversalProblem:
    target: Target
    size: int  # How many players there are.
    candidates: Ints  # The players that matter, those with the largest share first.
    play: PlayCoalitions
    totals: Totals | None  # Where the value is a sum, or a ratio with no negative denominator.
    effort: int  # How many coalitions may be played.

    def suffices(self, choices: Sequence[Sequence[int]], budget: Budget) -> Bools:
        """For each choice of players, whether their reversal reaches the target."""
        coalitions = np.ones((len(choices), self.size), dtype=bool)
        for coalition, choice in zip(coalitions, choices, strict=True):
            coalition[list(choice)] = False
        return self.target.is_reached(self.play(coalitions, budget))


class _EmptyRatio(NamedTuple):
    """A reversal leaves no denominator if it has all that have rows, and none that had any."""

    had_rows: list[int]
    has_rows: list[int]
    is_enough: bool


def by_sorting(problem: ReversalProblem, _: Reversal, budget: Budget) -> Reversal:
    """A/B reaches a target where the sum A − target × B reaches 0, so take the largest terms."""
    if problem.totals is None:
        raise Declined("the value is no sum or ratio of sums")
    gains, needed = _gains(problem.totals, problem.target)
    order = np.argsort(-gains, kind="stable")
    size = 1 + int(np.argmax(np.cumsum(gains[order]) >= needed))
    best = tuple(order[:size].tolist())
    empty = _empty_ratio(problem.totals, problem.target)
    if empty and empty.is_enough and len(empty.has_rows) <= size:
        best = tuple(empty.has_rows)
    if not problem.suffices([best], budget)[0]:  # These segments leave no denominator.
        return Reversal(None, size)
    return Reversal(best, len(best))


def by_shares(problem: ReversalProblem, known: Reversal, budget: Budget) -> Reversal:
    """Reverse the segments in the order of their shares, doubling and then halving their number."""
    order = problem.candidates.tolist()
    too_few, enough = 0, 1
    while enough < len(order) and not problem.suffices([order[:enough]], budget)[0]:
        too_few, enough = enough, 2 * enough
    enough = min(enough, len(order))
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        if problem.suffices([order[:middle]], budget)[0]:
            enough = middle
        else:
            too_few = middle
    return replace(known, players=tuple(order[:enough]))


def by_enumeration(problem: ReversalProblem, known: Reversal, budget: Budget) -> Reversal:
    """Try every choice of one size after another, for as long as the effort lasts."""
    candidates, effort = problem.candidates.tolist(), problem.effort
    for size in range(known.least, len(known.players or candidates) + 1):
        effort -= math.comb(len(candidates), size)
        if known.settled or effort < 0:
            break
        choices = list(combinations(candidates, size))
        if (enough := problem.suffices(choices, budget)).any():
            return Reversal(choices[enough.argmax()], size)
        known = replace(known, least=size + 1)
    return known


def by_clingo(problem: ReversalProblem, known: Reversal, budget: Budget) -> Reversal:
    program = reversal_program(program_facts(problem, budget), range(problem.size))
    with Solver(program.text, budget) as solver:
        outcome = solver.optimum()
    if outcome.best is None:
        raise Declined("the solver found no reversal in time")
    players = tuple(outcome.best.values("reversed"))
    least = len(players) if outcome.optimal else known.least
    # The program rounds its weights up, so its optimum is a lower bound even if it falls short.
    return Reversal(players if problem.suffices([players], budget)[0] else known.players, least)


def _gains(totals: Totals, target: Target) -> tuple[Floats, float]:
    """What the reversal of each segment undoes, and how much must be undone."""
    parts, slack = totals.numerators, target.slack
    if totals.is_ratio:
        parts = parts - (target.value + target.direction * slack) * totals.denominators
        needed = target.direction * parts[AFTER].sum()
    else:
        needed = target.direction * (parts[AFTER].sum() - target.value) - slack
    return target.direction * (parts[AFTER] - parts[BEFORE])[:-1], float(needed)


def _empty_ratio(totals: Totals, target: Target) -> _EmptyRatio | None:
    """None if every reversal leaves some denominator."""
    has = totals.denominators > 0
    if not totals.is_ratio or (has[BEFORE] & has[AFTER]).any():
        return None
    had_rows, has_rows = (np.flatnonzero(side).tolist() for side in has)
    return _EmptyRatio(had_rows, has_rows, bool(target.is_reached(np.zeros(1))[0]))


def program_facts(problem: ReversalProblem, budget: Budget) -> dict[str, Any]:
    """Raises `Declined` unless the value is a sum or a ratio, or every choice can be played."""
    candidates = sorted(problem.candidates.tolist())
    facts = {"candidates": candidates, "share": percent(problem.target.share), "weights": None}
    if problem.totals:
        gains, needed = _gains(problem.totals, problem.target)
        scale = _TOTAL_WEIGHT / (np.abs(gains).sum() + abs(needed) or 1)
        return facts | {
            "weights": [(player, math.ceil(scale * gains[player])) for player in candidates],
            "needed": math.floor(scale * needed),
            "empty": _empty_ratio(problem.totals, problem.target),
        }
    if 2 ** len(candidates) > problem.effort:
        raise Declined("the value is no sum or ratio of sums, and has too many segments to list")
    sizes = range(len(candidates) + 1)
    choices = [choice for size in sizes for choice in combinations(candidates, size)]
    enough = np.flatnonzero(problem.suffices(choices, budget)).tolist()
    members = [(number, player) for number in enough for player in choices[number]]
    return facts | {"choices": enough, "members": members}


def reversal_program(facts: Mapping[str, Any], names: Sequence[int | str]) -> Program:
    """`names` are those of all players, which the program shows as `reversed/1`."""
    segments = [(player, names[player]) for player in facts["candidates"]]
    text = render("compare/reversal", segments=segments, **facts)
    return Program(text, vocabulary=PlainVocabulary([("reversed", 1)]))
