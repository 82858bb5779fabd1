"""The program that a result hands out, over all the values and with close calls settled."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, Literal

from asp_explain.arrays import Floats
from asp_explain.asp.program import Program, render
from asp_explain.asp.solver import Solver
from asp_explain.asp.terms import Atom
from asp_explain.errors import OutOfTime, UnsupportedError
from asp_explain.models.knowledge.added import FeatureVocabulary
from asp_explain.models.search.close_calls import MOST_MODELS, CloseCalls, start_solver
from asp_explain.models.search.facts import WholePrices, encode
from asp_explain.models.search.goals import slack
from asp_explain.models.search.neighbourhood import Neighbourhood
from asp_explain.models.search.problem import Intervention, SearchProblem
from asp_explain.runtime.budget import Budget

# What handing a program out may spend on its close calls. `brave` and `cautious` settle the rest.
_SETTLED_LENGTH = 2_000_000  # Characters.
_SETTLING_ROUNDS, _SETTLING_CONFLICTS = 16, 20_000


@dataclass(frozen=True, repr=False)
class ConfirmedProgram(Program):
    """Its brave and cautious consequences range over the optima that the real model confirms."""

    #: From a text to one whose optimal models are all true optima.
    _confirm: Callable[[str, Budget], str] = field(compare=False)

    def _consequences(self, mode: Literal["brave", "cautious"], budget: Budget) -> set[Any]:
        return Program(self._confirm(self.text, budget))._consequences(mode, budget)


@dataclass(frozen=True, eq=False)
class Export:
    asked: Intervention
    entity: Floats
    label: Any
    template: str  # "counterfactual" or "contingency".
    units: Floats | None = None  # If the cost is a distance.

    def program(self, budget: Budget) -> Program:
        problem = self._problem(budget)
        if self.template == "counterfactual":
            _, prices = self._prices(problem)
            text = encode(problem, self.template, problem.case.knowledge.preferences, prices=prices)
            vocabulary = FeatureVocabulary(problem.case, set())
        else:
            text = encode(problem, self.template)
            vocabulary = FeatureVocabulary(problem.case, {("cause", 1)})
        program = ConfirmedProgram(text, self._confirm, vocabulary=vocabulary)
        if self._has_close_calls(problem):
            return replace(program, text=self._settled(problem, text, budget, brief=True))
        return program

    def _problem(self, budget: Budget) -> SearchProblem:
        case = self.asked.subject.knowledge.about(self.entity, budget)
        return SearchProblem(self.asked, self.label, Neighbourhood.full(case), budget)

    def _prices(self, problem: SearchProblem) -> tuple[Floats, WholePrices]:
        prices = problem.around.prices(problem.case.costs, self.units)
        return prices, WholePrices.of(problem, prices, bool(problem.case.knowledge.preferences))

    def _has_close_calls(self, problem: SearchProblem) -> bool:
        return not (self.asked.decision.by_label and problem.model.encodes_exactly)

    def _confirm(self, text: str, budget: Budget) -> str:
        problem = self._problem(budget)
        if self.units is not None:
            text += self._corrections(problem, text, budget)
        return self._settled(problem, text, budget) if self._has_close_calls(problem) else text

    def _settled(
        self, problem: SearchProblem, text: str, budget: Budget, brief: bool = False
    ) -> str:
        """The text with what the model refutes denied. Only a `brief` attempt may leave doubts."""
        settled, calls = False, None
        try:
            if not brief or len(text) < _SETTLED_LENGTH:
                with start_solver(text, budget, doubts=True) as solver:
                    calls = CloseCalls(problem, self.template, solver)
                    settled = _settle(solver, calls, budget, brief)
        except OutOfTime:
            if not brief:
                raise
        denials = calls.refutations if calls else []
        return text + render("interventions/refuted", denials=denials, settled=settled)

    def _corrections(self, problem: SearchProblem, text: str, budget: Budget) -> str:
        """Weights that make exactly the candidates of the least true distance optimal."""
        prices, whole = self._prices(problem)
        found: list[tuple[list[Atom], int, float]] = []  # Positions, rounded cost and true cost.
        least = math.inf
        with start_solver(text, budget) as solver:
            calls = CloseCalls(problem, self.template, solver)
            while len(whole.inexact):
                outcome = solver.optimum()
                budget.check("solving")
                if len(outcome.lower) > 1:
                    raise UnsupportedError(
                        "the program rounds distances, which cannot be undone beside weak "
                        "constraints of other priorities. Ask for all plans with `limit=None`."
                    )
                if outcome.impossible or outcome.lower[0] > least + slack(least):
                    break
                for point in calls.points(calls.confirmed(outcome.models, budget)):
                    flat = point + problem.grid.offsets
                    lost = (prices[flat] * whole.scale - whole.rounded[flat]).sum()
                    atoms, rounded = calls.positions(point, whole.inexact), outcome.lower[0]
                    found.append((atoms, rounded, rounded + lost))
                    least = min(least, rounded + lost)
                    calls.deny([atoms])
        cap = least + slack(least)
        corrections = [(atoms, int(cap) - cost + (true > cap)) for atoms, cost, true in found]
        return render("interventions/ties", corrections=corrections)


def _settle(solver: Solver, calls: CloseCalls, budget: Budget, brief: bool) -> bool:
    """Put the optimal models' close calls to the model; say whether that came to an end."""
    optimum, wanted, doubtful = None, 1, Atom("doubtful")
    for _ in range(_SETTLING_ROUNDS) if brief else count():
        conflicts = _SETTLING_CONFLICTS if brief else None
        outcome = solver.optimum({doubtful: optimum is not None}, wanted, conflicts=conflicts)
        budget.check("putting close calls to the model")
        if not outcome.finished:
            break
        if outcome.impossible or (optimum is not None and outcome.lower > optimum):
            return True
        if confirmed := calls.confirmed(outcome.models, budget):
            optimum = outcome.lower
            calls.deny([[doubtful, *calls.basis(model)] for model in confirmed])
        wanted = min(4 * wanted, MOST_MODELS)
    return False
