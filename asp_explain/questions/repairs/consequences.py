"""What holds in some repair and what fails in some, without listing the repairs."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from asp_explain.asp.program import render
from asp_explain.asp.solver import CORE_GUIDED, AnswerSet, Solver
from asp_explain.asp.terms import Atom
from asp_explain.errors import OutOfTime
from asp_explain.formulas.contingency.programs import Encoded
from asp_explain.questions.repairs.programs import repair_program, require_time
from asp_explain.relational.constraints.conflicts import PROTECTED, Conflicts
from asp_explain.runtime.budget import Budget


@dataclass(frozen=True)
class RepairGoals:
    """A goal is paired with its node in the `lineage`, or else with the player that must go."""

    conflicts: Conflicts
    goals: Sequence[tuple[int, int]]
    lineage: Encoded | None = None

    def ending(self, deletions: bool = False) -> str:
        return render("repairs/goals", **vars(self), deletions=deletions)


@dataclass
class Verdict:
    """The goals seen to hold in some repair, and those seen to fail in some."""

    returned: set[int] = field(default_factory=set)
    lost: set[int] = field(default_factory=set)
    finished: bool = False  # Whether no repair has more to show.

    def note(self, model: AnswerSet) -> None:
        self.returned.update(model.values("returned"))
        self.lost.update(model.values("lost"))


def decide(smallest: bool, question: RepairGoals, budget: Budget) -> Verdict:
    verdict, direct = Verdict(), smallest or question.conflicts.locally_maximal
    with suppress(OutOfTime):
        require_time(question.conflicts, budget)
        program = repair_program(question.conflicts, smallest, question.ending(not direct))
        with Solver(program, budget, CORE_GUIDED if direct else ["--heuristic=Domain"]) as solver:
            if direct:
                return bravely(solver)
            _refine(solver, question, verdict)
    return verdict


def bravely(solver: Solver, assume: Mapping[Atom, bool] | None = None) -> Verdict:
    """For a program whose optimal models are exactly the repairs."""
    outcome = solver.consequences("brave", assume)
    verdict = Verdict(finished=outcome.finished)
    if outcome.optimal and outcome.best:
        verdict.note(outcome.best)
    return verdict


def _refine(solver: Solver, question: RepairGoals, verdict: Verdict) -> None:
    """Guess a consistent subset that shows something new, and grow it into a repair.

    The heuristic makes the first model maximal among those that meet the assumptions. If the
    repair no longer shows the news, the guess and all else within that repair is ruled out.
    """
    conflicts = question.conflicts
    players = {player for player, weight in conflicts.weights.items() if weight != PROTECTED}
    components = [players & one.weights.keys() for one in conflicts.split(conflicts.components())]
    for goal, _ in question.goals:
        for name, seen in (("returned", verdict.returned), ("lost", verdict.lost)):
            while goal not in seen and (guess := _first(solver, [Atom(name, (goal,))], [])):
                guessed = set(guess.values("deleted"))
                repair = _first(solver, [], sorted(players - guessed))
                assert repair
                verdict.note(repair)
                gone = set(repair.values("deleted"))
                grown = [part for part in components if part & (guessed - gone)]
                rules = [(sorted(part & gone), sorted(part - gone)) for part in grown]
                solver.add(render("repairs/not_within", repairs=rules))
    verdict.finished = True


def _first(solver: Solver, true: list[Atom], kept: list[int]) -> AnswerSet | None:
    assume = dict.fromkeys(true, True) | {Atom("deleted", (player,)): False for player in kept}
    outcome = solver.models(assume)
    if not outcome.finished and not outcome.models:
        raise OutOfTime("the time ran out while reasoning over the repairs.")
    return outcome.best
