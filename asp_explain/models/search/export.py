"""The program that a result hands out, over all the values and with close calls settled."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from asp_explain.arrays import Array
from asp_explain.asp.program import Program, render
from asp_explain.asp.terms import Atom
from asp_explain.errors import OutOfTime
from asp_explain.models.kinds import CircuitModel
from asp_explain.models.knowledge.classifier import RuleModel
from asp_explain.models.search.clingo_search import BATCH, Referee, basis
from asp_explain.models.search.facts import SIDES, encode
from asp_explain.models.search.neighbourhood import Grid
from asp_explain.models.search.problem import Intervention, SearchProblem
from asp_explain.runtime.budget import Budget

_SETTLING_SECONDS = 5


@dataclass(frozen=True, repr=False)
class RefereedProgram(Program):
    """Its brave and cautious consequences range over the optima that the real model confirms."""

    _settle: Callable[[str, Budget], tuple[str, bool]]

    def _consequences(self, mode: Literal["brave", "cautious"], budget: Budget) -> set[Any]:
        text, settled = self._settle(self.text, budget)
        if not settled:
            budget.check("putting close calls to the model")
        return Program(text)._consequences(mode, budget)


def export(
    question: Intervention, entity: Array, template: str, time_limit: float | None
) -> Program:
    budget = Budget.start(time_limit=time_limit)
    case = question.subject.knowledge.about(entity, budget)
    problem = SearchProblem(question, case, Grid.full(case), budget)
    text = encode(problem, template, case.costs)
    if isinstance(question.subject.model, RuleModel | CircuitModel):  # They have no close calls.
        return Program(text)
    program = RefereedProgram(text, partial(_settle, problem, template))
    text, _ = _settle(problem, template, text, budget.share(at_most=_SETTLING_SECONDS))
    return replace(program, text=text)


def _settle(problem: SearchProblem, template: str, text: str, budget: Budget) -> tuple[str, bool]:
    """The text with what the model refutes denied, and whether every optimum is now confirmed."""
    problem.budget, settled = budget, False
    with Referee(problem, template, text=text) as referee, suppress(OutOfTime):
        optimum, switches, limit = None, list[Atom](), 1
        while not settled:
            outcome = referee.ask(switches, limit)
            budget.check("solving")
            if outcome.impossible or (optimum is not None and outcome.lower > optimum):
                settled = True
            elif confirmed := referee.refute(outcome.models):
                optimum, switches = outcome.lower, [Atom("doubtful")]
                bases = ([a for w in SIDES[template] for a in basis(one, w)] for one in confirmed)
                referee.deny([[*switches, *atoms] for atoms in bases])
            limit = min(4 * limit, BATCH)
    return text + render(
        "interventions/refuted", denials=referee.refutations, settled=settled
    ), settled
