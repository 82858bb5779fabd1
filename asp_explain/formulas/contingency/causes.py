"""The causes of many answers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from asp_explain.arrays import Array
from asp_explain.asp.solver import SUBSET_MINIMAL, Solver
from asp_explain.formulas.contingency.bounds import Contingencies, responsibility
from asp_explain.formulas.contingency.min_sum import Forest
from asp_explain.formulas.contingency.monotone import Monotone
from asp_explain.formulas.contingency.programs import Restriction, Task
from asp_explain.formulas.contingency.search import Search
from asp_explain.formulas.counting.problem import Tally, listed_enough
from asp_explain.formulas.dnf import Extent, flatten
from asp_explain.formulas.formula import Formula
from asp_explain.formulas.read_once import factor
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.executors import spread
from asp_explain.scores import Scores

RESPONSIBILITY = "responsibility"

#: Given the rows of a lineage, what the user's constraints demand of it.
Restrict = Callable[[Array], Restriction]


@dataclass
class Causes:
    """With `insist`, or under constraints, clingo finds every set; else only the hard ones."""

    formula: Formula
    roots: Array
    insist: bool = False
    restrict: Restrict | None = None
    _solved: dict[int, Monotone | Contingencies] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.extent = Extent.of(self.formula)
        shortcuts = not self.insist and self.restrict is None
        self._monotone = self.extent.listable(self.roots) & shortcuts
        #: Bounds by answer; NaN until it is known.
        self._resilience = np.full((len(self.roots), 2), np.nan)

    def task(self, answer: int) -> Task:
        task = Task(*self.formula.cone(self.roots[answer]))
        return replace(task, restriction=self.restrict(task.rows)) if self.restrict else task

    def responsibility(self, fractions: bool, budget: Budget) -> Tally:
        """For every row of every answer's lineage."""
        monotone, parts = np.flatnonzero(self._monotone), []
        batches = [monotone[batch] for batch in self.extent.batches(self.roots[monotone])]
        units = [self.roots[batch] for batch in batches]
        outcomes = spread(_read_once, self.formula, units, budget, "finding causes", compiled=True)
        for batch, (answers, rows, sizes, resilience) in zip(batches, outcomes, strict=True):
            self._resilience[batch] = resilience[:, None]
            parts.append(Tally(batch[answers], rows, _scores(sizes, sizes, fractions)))
        rest = np.flatnonzero(np.isnan(self._resilience[:, 0]))
        rest = rest[np.argsort(self.extent.entries[self.roots[rest]], kind="stable")]
        self._resilience[rest], solved = (1, np.inf), list[Tally]()
        for found in self._solve(rest, budget):
            tally = Tally.of(
                found.rows, _scores(found.least, found.most, fractions), found.cut_short
            )
            solved.append(tally.renumbered(rest[len(solved) :]))
            if budget.expired and listed_enough(solved):
                break
        whole = Tally.concatenate([RESPONSIBILITY], parts + solved)
        return replace(whole, unreached=tuple(rest[len(solved) :].tolist()))

    def _solve(self, answers: Array, budget: Budget) -> Iterator[Contingencies]:
        units = [
            _OpenAnswer(
                int(self.roots[answer]),
                bool(self._monotone[answer]),
                self.task(answer).restriction if self.restrict and not budget.expired else None,
                min(1.0, 2 * budget.jobs / (len(answers) - done)),
            )
            for done, answer in enumerate(answers.tolist())
        ]
        outcomes = spread(_solve_one, (self.formula, self.insist), units, budget, "finding causes")
        for answer, solved in zip(answers.tolist(), outcomes, strict=True):
            self._solved[answer] = solved
            found = self.bounds(answer, budget)
            self._resilience[answer] = found.resilience
            yield found

    def _of(self, answer: int, budget: Budget) -> Monotone | Contingencies:
        if answer not in self._solved:
            list(self._solve(np.array([answer]), budget.alone()))
        return self._solved[answer]

    def bounds(self, answer: int, budget: Budget) -> Contingencies:
        solved = self._of(answer, budget)
        return solved.bounds if isinstance(solved, Monotone) else solved

    def resilience(self, answer: int, budget: Budget) -> tuple[float, float]:
        if np.isnan(self._resilience[answer, 0]):
            self._of(answer, budget)
        return self._resilience[answer, 0], self._resilience[answer, 1]

    def removal(self, answer: int, budget: Budget) -> Array | None:
        """The fewest rows known to remove the answer."""
        solved = self._of(answer, budget)
        return solved.removal(budget) if isinstance(solved, Monotone) else solved.removal

    def contingency(self, answer: int, row: int, budget: Budget) -> Array | None:
        """The smallest set known for the row."""
        solved = self._of(answer, budget)
        if isinstance(solved, Monotone):
            return solved.contingency(row, budget)
        return solved.sets[row][solved.sets[row] != row] if row in solved.sets else None

    def smallest(self, answer: int, row: int, budget: Budget, below: float = 0) -> Array | None:
        """A set that is proved smallest, or smaller than `below`; None if the row is no cause.

        Where the bounds do not settle that, this asks clingo, for as long as the budget lasts.
        """
        found = self.bounds(answer, budget)
        if not len(lines := np.flatnonzero(found.rows == row)):
            return None
        least, most = found.least[lines[0]], found.most[lines[0]]
        if least == most or most < below or (least >= below > 0 and most < np.inf):
            return self.contingency(answer, row, budget)
        models = self._models(answer, row, False, 1, budget)
        return models[0] if models else None

    def minimal(self, answer: int, row: int, limit: int | None, budget: Budget) -> list[Array]:
        """The row's subset-minimal contingency sets."""
        return self._models(answer, row, True, limit, budget)

    def _models(
        self, answer: int, row: int, minimal: bool, limit: int | None, budget: Budget
    ) -> list[Array]:
        task = self.task(answer)
        if row not in task.rows:
            return []
        text = task.contingency(budget, row, minimal)
        with Solver(text, budget, SUBSET_MINIMAL) if minimal else Solver(text, budget) as solver:
            outcome = solver.models(limit=limit) if minimal else solver.optimum()
        if not outcome.finished:
            budget.check("finding contingency sets")
        return [np.array(model.values("deleted"), dtype=np.int64) for model in outcome.models]


@dataclass(frozen=True)
class _OpenAnswer:
    root: int
    monotone: bool
    restriction: Restriction | None
    share: float  # Of the time that is left when its turn comes.


def _read_once(formula: Formula, roots: Array, budget: Budget) -> tuple[Array, Array, Array, Array]:
    """Formula, row and size for the read-once formulas, and the resilience: NaN for the others."""
    factored = factor(flatten(formula, roots))
    forest, (trees, tops) = Forest(factored), factored.tops
    resilience = np.where(factored.read_once, np.inf, np.nan)
    resilience[trees] = forest.costs[tops]
    lines = factored.read_once[factored.formulas]
    sizes = forest.contingency_sizes(tops, 0)
    return factored.formulas[lines], factored.rows[lines], sizes[lines], resilience


def _solve_one(
    shared: tuple[Formula, bool], unit: _OpenAnswer, budget: Budget
) -> Monotone | Contingencies:
    formula, insist = shared
    budget = budget.share(unit.share, at_least=2)
    if unit.monotone:
        return Monotone(flatten(formula, np.array([unit.root])), budget)
    return Search(Task(*formula.cone(unit.root), None, unit.restriction), insist, budget).run()


def _scores(least: Array, most: Array, fractions: bool) -> dict[str, Scores]:
    return {RESPONSIBILITY: responsibility(least, most, fractions)}
