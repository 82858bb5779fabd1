"""One, several, all or the smallest sufficient reasons of an entity.

One reason comes from dropping features in turn. Further ones come from the hitting sets of the
counterexamples met, as in MARCO (Liffiton, Previti, Malik and Marques-Silva, 2016).
"""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from asp_explain.arrays import Bools
from asp_explain.asp.solver import Solver
from asp_explain.errors import OutOfTime
from asp_explain.models.search.problem import SearchProblem
from asp_explain.models.search.ranges import GrowingBox, Range
from asp_explain.questions.reasons.question import ReasonQuestion
from asp_explain.questions.reasons.sufficiency import Sufficiency
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import distinct_names
from asp_explain.scores import Status


@dataclass(frozen=True, eq=False)
class Reason:
    """It is always proved to be sufficient."""

    features: list[str]
    #: For each feature proved to be needed: changes that keep the others, but not the label.
    counterexamples: dict[str, dict[str, Any]]
    ranges: dict[str, Range]
    widest: bool  # Whether the ranges are proved not to grow.

    @property
    def minimal(self) -> bool:
        return len(self.counterexamples) == len(self.features)


@dataclass(frozen=True, eq=False)
class FoundReasons:
    reasons: list[Reason] = field(default_factory=list)
    status: Status = Status.UNKNOWN
    complete: bool = False  # Whether there is no further reason of the kind asked for.
    smallest: bool = False  # Whether no reason is proved to have fewer features than these.

    @property
    def worth(self) -> tuple[float, ...]:
        size = min((len(reason.features) for reason in self.reasons), default=0)
        widest = sum(reason.widest for reason in self.reasons)
        return self.status == Status.EXACT, len(self.reasons), -size, widest


def find_reasons(question: ReasonQuestion, problem: SearchProblem, budget: Budget) -> FoundReasons:
    sufficiency = Sufficiency(problem)
    first = sufficiency.cut_down(problem.grid.sizes > 1, budget)
    found = [] if question.smallest else [first]
    complete = not first.any()
    if complete:
        found = [first]
    elif len(found) != question.limit and not sufficiency.doubtful(first):
        with suppress(OutOfTime):
            complete = _find_more(question, sufficiency, found, budget)
    sets = sorted(found or [first], key=lambda kept: (kept.sum(), np.flatnonzero(kept).tolist()))
    reasons = [_reason(sufficiency, kept, budget) for kept in sets]
    enough = complete or len(found) == question.limit
    exact = enough and all(reason.minimal for reason in reasons)
    status = Status.EXACT if exact else Status.BOUNDED
    return FoundReasons(reasons, status, complete, question.smallest and bool(found))


def _find_more(
    question: ReasonQuestion, sufficiency: Sufficiency, found: list[Bools], budget: Budget
) -> bool:
    """Add to the reasons found, up to the limit; say whether there are no more.

    A smallest hitting set that is sufficient is a smallest reason. Otherwise a largest one is
    tried, which either shrinks to a new reason or yields a new counterexample.
    """
    from asp_explain.questions.reasons.program import HittingSets, program_text

    problem = sufficiency.problem
    with Solver(program_text(problem, largest=not question.smallest), budget) as solver:
        sets = HittingSets(sufficiency, solver)
        problem.methods = distinct_names(problem.methods, ["clingo"])
        for kept in found:
            sets.exclude_supersets(kept)
        while len(found) != question.limit:
            optima = sets.optima(1, budget)
            if not optima or (question.smallest and found and optima[0].sum() > found[0].sum()):
                return True
            if (sufficient := sufficiency.holds(optima[0], budget)) is None:
                return False
            if sufficient:
                kept = sufficiency.cut_down(optima[0], budget)
                if sufficiency.doubtful(kept):
                    return False
                found.append(kept)
                sets.exclude_supersets(kept)
    return False


def _reason(sufficiency: Sufficiency, kept: Bools, budget: Budget) -> Reason:
    problem, features = sufficiency.problem, np.flatnonzero(kept).tolist()
    names, own = problem.model.space.names, problem.around.own
    witnesses = {names[feature]: sufficiency.witness(kept, feature) for feature in features}
    changes = {name: problem.changes(one) for name, one in witnesses.items() if one is not None}
    box = GrowingBox(problem, own, features, budget, succeeds=False, others_move=True)
    ranges, widest = box.widen()
    return Reason(list(witnesses), changes, ranges, widest)
