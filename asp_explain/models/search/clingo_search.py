"""Goals through clingo, with the real model as the referee of every candidate.

The program may take a close call for a change of label. A candidate that the model refutes is
denied, along with all that rest on the same leaves, and the solver is asked again.
"""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, nullcontext
from functools import cached_property
from itertools import compress

import numpy as np

from asp_explain.arrays import Array
from asp_explain.asp.program import render
from asp_explain.asp.solver import CORE_GUIDED, AnswerSet, Outcome, Solver
from asp_explain.asp.terms import Atom
from asp_explain.errors import LimitError
from asp_explain.models.search.facts import SIDES, encode, encode_referee
from asp_explain.models.search.goals import NEVER, Goal, Redraw
from asp_explain.models.search.problem import SearchProblem

REFUTATION_LIMIT = 50_000
BATCH = 1024
_NEARING_SECONDS = 2

Nogood = Sequence[Atom]


class Referee(ExitStack):
    """One grounded program for all of a problem's goals. It starts when it is first asked."""

    def __init__(
        self,
        problem: SearchProblem,
        template: str,
        costs: Array | None = None,
        text: str | None = None,
    ) -> None:
        """`text` is a program that was handed out, whose close calls are to be settled."""
        super().__init__()
        self.problem, self._template, self._text = problem, template, text
        self._costs = problem.case.costs if costs is None else costs
        self._vocabulary = problem.case.knowledge.vocabulary
        self.refutations: list[Nogood] = []
        self._barred = 0

    @cached_property
    def _solver(self) -> Solver:
        text = self._text or encode(self.problem, self._template, self._costs)
        text += encode_referee(self.problem, settling=self._text is not None)
        options = (*CORE_GUIDED, "--project=project")
        return self.enter_context(Solver(text, self.problem.budget, options))

    def ask(self, on: Iterable[Atom], limit: int, seconds: float = math.inf) -> Outcome:
        """Optimal models with some of the referee's switches on."""
        start = time.perf_counter()
        assume = {Atom("redraw"): False, Atom("near"): False} | dict.fromkeys(on, True)
        outcome = self._solver.optimum(assume, limit, seconds)
        self.problem.effort += time.perf_counter() - start
        return outcome

    def deny(self, denials: Sequence[Nogood]) -> None:
        if denials:
            self._solver.add(render("interventions/denials", denials=denials))

    def points(self, models: Sequence[AnswerSet], world: int) -> Array:
        points = np.zeros((len(models), len(self._vocabulary.names)), dtype=np.int32)
        for point, model in zip(points, models, strict=True):
            for where, name, position in model.arguments("at"):
                if where == world:
                    point[self._vocabulary.features[name]] = position
        return points

    def refute(self, models: Sequence[AnswerSet]) -> list[AnswerSet]:
        """Deny what the real model contradicts, and return the models that stand."""
        stand = np.ones(len(models), dtype=bool)
        denials = []
        for world, side in SIDES[self._template].items():
            holds = self.problem.holds(side, self.points(models, world))
            denials += [basis(model, world) for model in compress(models, ~holds)]
            stand &= holds
        denials = list(dict.fromkeys(denials))
        self.refutations += denials
        if len(self.refutations) > REFUTATION_LIMIT:
            raise LimitError(
                f"the model refuted over {REFUTATION_LIMIT:,} of the program's candidates. For a "
                'large black box, use engine="auto" and do without the program.'
            )
        self.deny(denials)
        return list(compress(models, stand))

    def advance(self, goal: Goal, seconds: float = math.inf) -> Iterator[None]:
        """Work on a goal's cost, and a `Redraw`'s merit. One search may take so many seconds."""
        names, limit = self._vocabulary.names, 1
        changes = (np.flatnonzero(features) for features in goal.barred[self._barred :])
        self.deny([[Atom("changed", (1, names[at])) for at in some] for some in changes])
        self._barred = len(goal.barred)
        switches = [] if goal.cause is None else [Atom("cause", (names[goal.cause],))]
        switches += [Atom("redraw")] * isinstance(goal, Redraw)
        while not goal.settled:
            outcome = self.ask(switches, limit, seconds)
            points = self._offer(goal, outcome)
            lower = math.inf if outcome.impossible else (outcome.lower or (0,))[0]
            goal.floor = max(goal.floor, min(lower, goal.cost))
            if isinstance(goal, Redraw):
                if lower > goal.cost:  # Every contingency of this size has been rated.
                    goal.narrow(NEVER)
                places = (zip(names, point, strict=True) for point in points.tolist())
                self.deny([[*switches, *(Atom("at", (1, *at)) for at in one)] for one in places])
            self.problem.budget.check("solving")
            yield
            if not outcome.finished:
                return
            limit = min(4 * limit, BATCH)

    def _offer(self, goal: Goal, outcome: Outcome) -> Array:
        """The points of the outcome's models, which are all rated or refuted."""
        points = self.points(outcome.models, 1)
        with self.problem.overtime() if self.problem.budget.expired else nullcontext():
            merits = goal.merits(points)
        goal.offer(points, merits)
        if not self.problem.budget.expired:
            failed = list(compress(outcome.models, merits == NEVER))
            standing = self.refute(failed)
            assert not standing, "the program and the goal disagree"
        return points

    def approach(self, goal: Goal) -> None:
        """Look for a nearer point at the goal's proved cost, for a short while."""
        if goal.point is None or self.problem.grid.sizes.max() <= 2:
            return
        deadline, limit = time.monotonic() + _NEARING_SECONDS, 1
        while (seconds := deadline - time.monotonic()) > 0:
            refuted = len(self.refutations)
            self._offer(goal, self.ask([Atom("near")], limit, seconds))
            if len(self.refutations) == refuted:
                return
            limit = min(4 * limit, BATCH)


def basis(model: AnswerSet, world: int) -> tuple[Atom, ...]:
    """The atoms that a world's label rests on."""
    atoms = (one for one in model.atoms if one.name == "basis" and one.arguments[0] == world)
    return tuple(sorted(atoms, key=str))
