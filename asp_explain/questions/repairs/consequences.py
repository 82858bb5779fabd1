"""What holds in some repair and what fails in some, without listing the repairs."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from asp_explain.arrays import Ints, Rows
from asp_explain.asp.program import render
from asp_explain.asp.solver import CORE_GUIDED, AnswerSet, Solver
from asp_explain.asp.terms import Atom
from asp_explain.errors import OutOfTime
from asp_explain.formulas.contingency.programs import Encoded
from asp_explain.questions.repairs.majority import keep_heaviest_classes
from asp_explain.questions.repairs.problem import RepairProblem
from asp_explain.questions.repairs.programs import repair_program, require_time
from asp_explain.relational.constraints.conflicts import PROTECTED, Conflicts
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.executors import spread

# Entries in one program. Refinement solves anew for each goal, so its programs are kept small.
_BATCH, _REFINED_BATCH = 1_000, 30


@dataclass(frozen=True)
class RepairGoals:
    """A goal is paired with its node in the `lineage`, or else with the player that must go."""

    conflicts: Conflicts
    goals: Sequence[tuple[int, int]]
    lineage: Encoded | None = None

    def ending(self, deletions: bool = False) -> str:
        return render("repairs/goals", goals=self.goals, lineage=self.lineage, deletions=deletions)


@dataclass
class Sightings:
    """The goals seen to hold in some repair, and those seen to fail in some."""

    returned: set[int] = field(default_factory=set)
    lost: set[int] = field(default_factory=set)
    finished: bool = False  # Whether no repair has more to show.

    def note(self, model: AnswerSet) -> None:
        self.returned.update(model.values("returned"))
        self.lost.update(model.values("lost"))


@dataclass(frozen=True)
class Consequences:
    """Sorted goals that are proved to hold always or sometimes, and those left open in any way."""

    always: Ints
    sometimes: Ints
    undecided: Ints

    @classmethod
    def unknown(cls, goals: Ints) -> Self:
        return cls(goals[:0], goals[:0], goals)

    @property
    def settled(self) -> bool:
        return not len(self.undecided)

    def decided(self, always: Ints, not_always: Ints) -> Self:
        """With these goals no longer open."""
        undecided = np.setdiff1d(self.undecided, np.append(always, not_always))
        return type(self)(
            np.union1d(self.always, always), np.union1d(self.sometimes, always), undecided
        )

    def after(self, batches: Sequence[RepairGoals], smallest: bool, budget: Budget) -> Self:
        """With what clingo finds out about the goals of each batch."""
        returned, always, closed = set[int](), set[int](), set[int]()
        outcomes = spread(_reason, smallest, batches, budget, "reasoning", compiled=True)
        for batch, seen in zip(batches, outcomes, strict=True):
            returned |= seen.returned
            if seen.finished:
                always |= seen.returned - seen.lost
                closed.update(goal for goal, _ in batch.goals)
            else:
                closed |= seen.returned & seen.lost
        known = self.decided(_array(always), _array(closed))
        return replace(known, sometimes=np.union1d(known.sometimes, _array(returned)))


def fates(problem: RepairProblem, budget: Budget) -> Consequences:
    """The players that every repair deletes, and those that some repair does."""
    fixed, rest = common_deletions(problem)
    batches = [
        RepairGoals(batch, [(player, player) for player in batch.weights])
        for batch in rest.split(rest.components(), batch_size(problem))
    ]
    known = Consequences(np.sort(fixed), np.sort(fixed), np.unique(rest.player))
    found, expand = known.after(batches, problem.smallest, budget), problem.equivalence.expand
    return Consequences(expand(found.always), expand(found.sometimes), expand(found.undecided))


def common_deletions(problem: RepairProblem) -> tuple[Rows, Conflicts]:
    """What clear majorities delete in every C-repair, and the conflicts that are left."""
    if problem.smallest and problem.question.engine == "auto":
        return keep_heaviest_classes(problem.merged, break_ties=False)
    return np.zeros(0, dtype=np.int64), problem.merged


def batch_size(problem: RepairProblem) -> int:
    return _BATCH if problem.merged.models_are_repairs(problem.smallest) else _REFINED_BATCH


def bravely(solver: Solver, assume: Mapping[Atom, bool] | None = None) -> Sightings:
    """For a program whose optimal models are exactly the repairs."""
    outcome = solver.consequences("brave", assume)
    seen = Sightings(finished=outcome.finished)
    if outcome.optimal and outcome.best:
        seen.note(outcome.best)
    return seen


def _reason(smallest: bool, batch: RepairGoals, budget: Budget) -> Sightings:
    models_are_repairs = batch.conflicts.models_are_repairs(smallest)
    options = CORE_GUIDED if models_are_repairs else ["--heuristic=Domain"]
    seen = Sightings()
    with suppress(OutOfTime):
        require_time(batch.conflicts, budget)
        ending = batch.ending(deletions=not models_are_repairs)
        with Solver(repair_program(batch.conflicts, smallest, ending), budget, options) as solver:
            if models_are_repairs:
                return bravely(solver)
            _refine(solver, batch, seen)
    return seen


def _refine(solver: Solver, batch: RepairGoals, seen: Sightings) -> None:
    """Guess a consistent subset that shows something new, and grow it into a repair.

    The heuristic makes the first model maximal among those that meet the assumptions. If the
    repair no longer shows the news, the guess and all else within that repair is ruled out.
    """
    conflicts = batch.conflicts
    players = {player for player, weight in conflicts.weights.items() if weight != PROTECTED}
    components = [players & one.weights.keys() for one in conflicts.split(conflicts.components())]
    for goal, _ in batch.goals:
        for name, goals in (("returned", seen.returned), ("lost", seen.lost)):
            while goal not in goals and (guess := _first_model(solver, [Atom(name, (goal,))], [])):
                guessed = set(guess.values("deleted"))
                repair = _first_model(solver, [], sorted(players - guessed))
                assert repair
                seen.note(repair)
                gone = set(repair.values("deleted"))
                grown = [part for part in components if part & (guessed - gone)]
                rules = [(sorted(part & gone), sorted(part - gone)) for part in grown]
                solver.add(render("repairs/not_within", repairs=rules))
    seen.finished = True


def _first_model(solver: Solver, true: list[Atom], kept: list[int]) -> AnswerSet | None:
    assume = dict.fromkeys(true, True) | {Atom("deleted", (player,)): False for player in kept}
    outcome = solver.models(assume)
    if not outcome.finished and not outcome.models:
        raise OutOfTime("the time ran out while reasoning over the repairs.")
    return outcome.best


def _array(goals: set[int]) -> Ints:
    return np.fromiter(goals, dtype=np.int64, count=len(goals))
