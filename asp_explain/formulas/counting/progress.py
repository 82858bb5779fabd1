"""The problem that the counting methods share, and how far they have got with it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from asp_explain.arrays import Ints, Nodes, Numbers
from asp_explain.errors import OutOfTime
from asp_explain.formulas.counting.problem import ScoreRequest, Tally
from asp_explain.formulas.dnf import Extent
from asp_explain.formulas.formula import Cone, Formula
from asp_explain.formulas.polynomials import Nonlinear, Polynomial, polynomial
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.executors import spread
from asp_explain.runtime.methods import Declined

#: By the name of the score, the value of each row.
Values = Mapping[str, Numbers]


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

    def turns(self, problem: Counting, budget: Budget) -> list[tuple[int, float]]:
        """Each open answer's root, and its even part of the time that is left at its turn."""
        shares = np.minimum(1, budget.jobs / np.arange(len(self.open), 0, -1))
        return list(zip(problem.roots[self.open].tolist(), shares.tolist(), strict=True))


#: Gives the exact scores of one game's rows, or raises `Declined`.
Scorer = Callable[[Cone, ScoreRequest, Budget], Values]


def one_by_one(scorer: Scorer, problem: Counting, progress: Progress, budget: Budget) -> Progress:
    """Try an exact method on each open answer."""
    budget.check("counting")
    shared, turns = (scorer, problem.formula, problem.request), progress.turns(problem, budget)
    outcomes = spread(_attempt, shared, turns, budget, "counting")
    answers, tallies, hurried, reason = [], [], False, ""
    for answer, outcome in zip(progress.open.tolist(), outcomes, strict=True):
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
