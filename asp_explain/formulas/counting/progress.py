"""The problem that the counting methods share, and how far they have got with it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from typing import Self

import numpy as np

from asp_explain.arrays import Bools, Ints, Nodes, Numbers
from asp_explain.errors import OutOfTime
from asp_explain.formulas.counting.problem import ScoreRequest, Tally
from asp_explain.formulas.dnf import Extent
from asp_explain.formulas.formula import Cone, Formula
from asp_explain.formulas.polynomials import Nonlinear, Polynomial, polynomial
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.executors import spread
from asp_explain.runtime.kernels import Kernel
from asp_explain.runtime.methods import Declined

#: By the name of the score, the value of each row.
Values = Mapping[str, Numbers]

_LARGE = 1000  # Inputs of one node.
_PROBES = 8


@dataclass(frozen=True)
class Counting:
    """Scores are wanted for the game at each root. An answer is a position among the roots."""

    formula: Formula
    roots: Nodes
    request: ScoreRequest

    @cached_property
    def _polynomials(self) -> dict[int, Polynomial | None]:
        return {}

    def polynomial(self, answer: int) -> Polynomial | None:
        """The answer as a sum of Boolean terms, if it is one."""
        if answer not in self._polynomials:
            try:
                self._polynomials[answer] = polynomial(self.formula, self.roots[answer])
            except Nonlinear:
                self._polynomials[answer] = None
        return self._polynomials[answer]

    @cached_property
    def widest(self) -> Ints:
        """For each node, the most inputs of any node below it: a cheap bound on its cone's size."""
        formula = self.formula
        widest = np.diff(formula.starts)
        _pass_up.sized(len(formula.inputs))(formula.starts, formula.inputs, widest)
        return widest

    def is_large(self, answers: Ints) -> Bools:
        return self.widest[self.roots[answers]] >= _LARGE

    @cached_property
    def extent(self) -> Extent:
        return Extent.of(self.formula)


@dataclass(frozen=True)
class Progress:
    open: Ints  # The answers that have no scores yet.
    tallies: tuple[Tally, ...] = ()
    hurried: bool = False  # Whether some method gave up an answer for lack of time.

    @property
    def settled(self) -> bool:
        return not len(self.open)

    def advanced(self, answers: Ints, tallies: list[Tally], hurried: bool, otherwise: str) -> Self:
        """With these answers scored. A method that scored none declines, for the reason given."""
        if not len(answers):
            raise OutOfTime("the time ran out while counting.") if hurried else Declined(otherwise)
        rest = np.setdiff1d(self.open, answers, assume_unique=True)
        return type(self)(rest, (*self.tallies, *tallies), self.hurried or hurried)


class Trial:
    """Answers in the order in which a method should try them: the smallest first.

    Once it has failed on some large ones in a row, it is spared those that are larger still.
    """

    def __init__(self, problem: Counting, answers: Ints) -> None:
        self.answers, self._large, self._failures = answers, set[int](), 0
        if len(answers) > _PROBES:
            self.answers = answers[
                np.argsort(problem.widest[problem.roots[answers]], kind="stable")
            ]
            self._large = set(answers[problem.is_large(answers)].tolist())

    def __iter__(self) -> Iterator[int]:
        return takewhile(lambda _: self._failures < _PROBES, self.answers.tolist())

    def record(self, answer: int, succeeded: bool) -> None:
        self._failures = 0 if succeeded else self._failures + (answer in self._large)


def turns(problem: Counting, answers: Ints, budget: Budget) -> list[tuple[int, float]]:
    """Each answer's root, and its even part of the time that is left at its turn."""
    shares = np.minimum(1, budget.jobs / np.arange(len(answers), 0, -1))
    return list(zip(problem.roots[answers].tolist(), shares.tolist(), strict=True))


#: Gives the exact scores of one game's rows, or raises `Declined`.
Scorer = Callable[[Cone, ScoreRequest, Budget], Values]


def one_by_one(scorer: Scorer, problem: Counting, progress: Progress, budget: Budget) -> Progress:
    """Try an exact method on each open answer."""
    budget.check("counting")
    trial, shared = Trial(problem, progress.open), (scorer, problem.formula, problem.request)
    outcomes = spread(_attempt, shared, turns(problem, trial.answers, budget), budget, "counting")
    answers, tallies, hurried, reason = [], [], False, ""
    for answer, outcome in zip(trial, outcomes, strict=False):
        trial.record(answer, isinstance(outcome, Tally))
        if isinstance(outcome, Tally):
            answers.append(answer)
            tallies.append(replace(outcome, answers=outcome.answers + answer))
        else:
            hurried, reason = hurried or isinstance(outcome, OutOfTime), str(outcome)
    return progress.advanced(np.array(answers, dtype=np.int64), tallies, hurried, reason)


def _attempt(
    shared: tuple[Scorer, Formula, ScoreRequest], turn: tuple[int, float], budget: Budget
) -> Tally | Declined | OutOfTime:
    (scorer, formula, request), (root, share) = shared, turn
    try:
        budget.check("counting")
        cone = formula.cone(root)
        values = scorer(cone, request, budget.share(share, at_least=2))
    except (Declined, OutOfTime) as failure:
        return failure.with_traceback(None)
    return Tally.of(cone.rows, {name: request.exact_scores(one) for name, one in values.items()})


@Kernel
def _pass_up(starts: Ints, inputs: Nodes, widest: Ints) -> None:
    for node in range(len(widest)):
        for child in inputs[starts[node] : starts[node + 1]]:
            widest[node] = max(widest[node], widest[child])
