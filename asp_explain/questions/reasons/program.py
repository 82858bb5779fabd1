"""Sufficient reasons as the hitting sets of the counterexamples' changes.

There are too many counterexamples to list, so the program gets only those that refute its models.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from asp_explain.arrays import Bools, Floats
from asp_explain.asp.program import Program, render
from asp_explain.asp.solver import CORE_GUIDED, AnswerSet, Solver
from asp_explain.asp.terms import Atom
from asp_explain.errors import LimitError, OutOfTime
from asp_explain.models.grid import Points
from asp_explain.models.knowledge.added import FeatureVocabulary
from asp_explain.models.search.export import ConfirmedProgram
from asp_explain.models.search.neighbourhood import Neighbourhood
from asp_explain.models.search.problem import Intervention, SearchProblem
from asp_explain.questions.reasons.sufficiency import Sufficiency
from asp_explain.runtime.budget import Budget

_SETTLING_EFFORT = 3  # Nominal seconds that handing out the program may take.
_BY_KEPT = (*CORE_GUIDED, "--project=project")


class HittingSets:
    """A program's optimal models, as the search adds what it learns."""

    def __init__(self, sufficiency: Sufficiency, solver: Solver) -> None:
        self._sufficiency, self._solver, self._listed = sufficiency, solver, 0
        self._vocabulary = sufficiency.problem.case.knowledge.vocabulary

    def optima(self, limit: int | None, budget: Budget) -> list[Bools]:
        """The kept features of some optimal models."""
        if fresh := self._sufficiency.counterexamples[self._listed :]:
            self._solver.add(denials(self._sufficiency, fresh))
            self._listed += len(fresh)
        outcome = self._solver.optimum(limit=limit, seconds=budget.remaining)
        if not outcome.finished:
            budget.check("looking for a further reason")
        return list(map(self._kept, outcome.models))

    def exclude_supersets(self, kept: Bools) -> None:
        atoms = [Atom("kept", (self._vocabulary.names[at],)) for at in np.flatnonzero(kept)]
        self._solver.add(render("interventions/denials", denials=[atoms]))

    def _kept(self, model: AnswerSet) -> Bools:
        kept = np.zeros(len(self._vocabulary.names), dtype=bool)
        kept[[self._vocabulary.features[name] for (name,) in model.arguments("kept")]] = True
        return kept


def program_text(problem: SearchProblem, largest: bool = False) -> str:
    case = problem.case
    names = case.knowledge.vocabulary.names
    return render("interventions/reasons", features=names, original=case.original, largest=largest)


def denials(sufficiency: Sufficiency, counterexamples: Iterable[Points]) -> str:
    names = sufficiency.problem.case.knowledge.vocabulary.names
    sets = (np.flatnonzero(sufficiency.changed(one)) for one in counterexamples)
    atoms = [[Atom("changed", (names[at],)) for at in features] for features in sets]
    return render("interventions/denials", denials=atoms)


@dataclass(frozen=True, eq=False)
class ReasonExport:
    asked: Intervention
    entity: Floats
    label: Any

    def program(self, budget: Budget) -> Program:
        with self._problem(budget) as problem:
            sufficiency, text = Sufficiency(problem), program_text(problem)
            try:
                settled = _settle(sufficiency, text, _SETTLING_EFFORT, budget)
            except OutOfTime:
                settled = False
            text += denials(sufficiency, sufficiency.counterexamples)
            text += render("interventions/refuted", denials=[], settled=settled)
            vocabulary = FeatureVocabulary(problem.case, {("kept", 1)})
            return ConfirmedProgram(text, self._confirm, vocabulary=vocabulary)

    def _confirm(self, text: str, budget: Budget) -> str:
        with self._problem(budget) as problem:
            sufficiency = Sufficiency(problem)
            if not _settle(sufficiency, text, math.inf, budget):
                raise LimitError(
                    "this black box has too many entities to prove a reason sufficient. Give a "
                    "time limit to search on, or narrow the values with `domain` or `step`."
                )
            return text + denials(sufficiency, sufficiency.counterexamples)

    def _problem(self, budget: Budget) -> SearchProblem:
        subject = self.asked.subject
        case = subject.knowledge.about(self.entity, budget)
        around = Neighbourhood.reduced(case, subject.model, None, budget)
        return SearchProblem(self.asked, self.label, around, budget)


def _settle(sufficiency: Sufficiency, text: str, patience: float, budget: Budget) -> bool:
    """Find counterexamples until all optimal models are sufficient; say whether they are."""
    proved: set[bytes] = set()
    with Solver(text + render("interventions/by_kept"), budget, _BY_KEPT) as solver:
        sets = HittingSets(sufficiency, solver)
        while sufficiency.problem.effort < patience:
            optima = sets.optima(2 * len(proved) + 1, budget)
            if not (untested := [kept for kept in optima if kept.tobytes() not in proved]):
                return True
            for kept in untested:
                verdict = sufficiency.holds(kept, budget)
                if verdict is None:
                    budget.check("testing a reason")
                    return False
                if verdict:
                    proved.add(kept.tobytes())
    return False
