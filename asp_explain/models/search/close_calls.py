"""A program's candidates, put to the real model.

The program may take a close call for a change of label, and any call of a black box. A candidate
that the model refutes is denied, along with all that rest on the same leaves.
"""

from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np

from asp_explain.asp.program import render
from asp_explain.asp.solver import CORE_GUIDED, AnswerSet, Solver
from asp_explain.asp.terms import Atom
from asp_explain.errors import LimitError
from asp_explain.models.grid import Points
from asp_explain.models.search.facts import WORLDS
from asp_explain.models.search.problem import SearchProblem
from asp_explain.runtime.budget import Budget

REFUTATION_LIMIT = 50_000
MOST_MODELS = 1024  # In one answer of the solver.

Denial = Sequence[Atom]


def start_solver(text: str, budget: Budget, doubts: bool = False) -> Solver:
    """With `doubts`, assuming the atom `doubtful` leaves only the close calls."""
    text += render("interventions/close_calls", doubts=doubts)
    return Solver(text, budget, (*CORE_GUIDED, "--project=project"))


class CloseCalls:
    def __init__(self, problem: SearchProblem, template: str, solver: Solver) -> None:
        self._problem, self._solver = problem, solver
        self._worlds = dict(enumerate(WORLDS[template], 1))
        self._vocabulary = problem.case.knowledge.vocabulary
        self.refutations: list[Denial] = []

    def points(self, models: Sequence[AnswerSet], world: int = 1) -> Points:
        points = np.zeros((len(models), len(self._vocabulary.names)), dtype=np.intp)
        for point, model in zip(points, models, strict=True):
            for where, name, position in model.arguments("at"):
                if where == world:
                    point[self._vocabulary.features[name]] = position
        return points

    def positions(self, point: Points, features: Iterable[int]) -> list[Atom]:
        """The atoms that put some features where a point has them."""
        return [Atom("at", (1, self._vocabulary.names[at], int(point[at]))) for at in features]

    def basis(self, model: AnswerSet, world: int | None = None) -> tuple[Atom, ...]:
        """The atoms that the label of one world, or of each, rests on."""
        atoms = (atom for atom in model.atoms if atom.name == "basis")
        return tuple(sorted((one for one in atoms if world in (None, one.arguments[0])), key=str))

    def deny(self, denials: Sequence[Denial]) -> None:
        if denials:
            self._solver.add(render("interventions/denials", denials=denials))

    def confirmed(self, models: Sequence[AnswerSet], budget: Budget) -> list[AnswerSet]:
        """The models that stand. What the real model contradicts is denied."""
        stand = np.ones(len(models), dtype=bool)
        denials = []
        for world, succeeds in self._worlds.items():
            holds = self._problem.holds(succeeds, self.points(models, world), budget)
            denials += [self.basis(model, world) for model in compress(models, ~holds)]
            stand &= holds
        denials = list(dict.fromkeys(denials))
        self.refutations += denials
        if len(self.refutations) > REFUTATION_LIMIT:
            raise LimitError(
                f"the model refuted over {REFUTATION_LIMIT:,} of the program's candidates. For a "
                'large black box, use engine="auto" and no weak constraints, and do without the '
                "program."
            )
        self.deny(denials)
        return list(compress(models, stand))
