"""The causes of many answers, and what can be asked about them afterwards."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from asp_explain.arrays import Floats, Ints, Nodes, Rows
from asp_explain.asp.solver import CORE_GUIDED, SUBSET_MINIMAL, Solver
from asp_explain.formulas.contingency.bounds import Contingencies, responsibility
from asp_explain.formulas.contingency.methods import READ_ONCE, smallest_sets
from asp_explain.formulas.contingency.min_sum import Forest
from asp_explain.formulas.contingency.programs import Restriction, Task
from asp_explain.formulas.contingency.reduction import Reduction
from asp_explain.formulas.counting.problem import Tally, listed_enough
from asp_explain.formulas.dnf import Extent, flatten
from asp_explain.formulas.formula import Formula
from asp_explain.formulas.read_once import factor
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.executors import spread

RESPONSIBILITY = "responsibility"

#: Given the rows of a lineage, what the user's constraints demand of it.
Restrict = Callable[[Rows], Restriction]


@dataclass
class Causes:
    """An answer is a position among the roots. With `clingo_only`, no shortcut finds a set."""

    formula: Formula
    roots: Nodes
    clingo_only: bool = False
    restrict: Restrict | None = None
    _solved: dict[int, Contingencies] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.extent = Extent.of(self.formula)
        allows_shortcuts = not self.clingo_only and self.restrict is None
        self._reducible = self.extent.listable(self.roots) & allows_shortcuts
        #: Bounds by answer; NaN until they are known.
        self._resilience = np.full((len(self.roots), 2), np.nan)

    def task(self, answer: int) -> Task:
        task = Task(*self.formula.cone(self.roots[answer]))
        return replace(task, restriction=self.restrict(task.rows)) if self.restrict else task

    def responsibility(self, fractions: bool, budget: Budget) -> Tally:
        """For every row of every answer's lineage. The smallest lineages go first."""
        read_once = [] if READ_ONCE in budget.withheld else self._read_once(fractions, budget)
        rest = np.flatnonzero(np.isnan(self._resilience[:, 0]))
        rest = rest[np.argsort(self.extent.entries[self.roots[rest]], kind="stable")]
        self._resilience[rest] = 1, np.inf
        solved: list[Tally] = []
        for found in self._solve(rest, budget):
            scores = {RESPONSIBILITY: found.responsibility(fractions)}
            tally = Tally.of(found.rows, scores, found.cut_short, found.methods)
            solved.append(tally.renumbered(rest[len(solved) :]))
            if budget.expired and listed_enough(solved):
                break
        whole = Tally.concatenate([RESPONSIBILITY], read_once + solved)
        return replace(whole, unreached=tuple(rest[len(solved) :].tolist()))

    def bounds(self, answer: int, budget: Budget) -> Contingencies:
        if answer not in self._solved:
            list(self._solve(np.array([answer]), budget.alone()))
        return self._solved[answer]

    def resilience(self, answer: int, budget: Budget) -> tuple[float, float]:
        if np.isnan(self._resilience[answer, 0]):
            self.bounds(answer, budget)
        return self._resilience[answer, 0], self._resilience[answer, 1]

    def removal(self, answer: int, budget: Budget) -> Rows | None:
        """The fewest rows known to remove the answer."""
        return self.bounds(answer, budget).best_removal(budget)

    def contingency(self, answer: int, row: int, budget: Budget) -> Rows | None:
        """The smallest set known for the row."""
        return self.bounds(answer, budget).best_set(row, budget)

    def smallest(self, answer: int, row: int, budget: Budget, below: float = 0) -> Rows | None:
        """A set that is proved smallest, or shows whether one has fewer than `below` rows.

        None if the row is no cause. Where the bounds do not settle that, this asks clingo, for as
        long as the budget lasts.
        """
        found = self.bounds(answer, budget)
        if not len(lines := np.flatnonzero(found.rows == row)):
            return None
        least, most = found.least[lines[0]], found.most[lines[0]]
        surely_below, surely_not_below = most < below, 0 < below <= least and most < np.inf
        if least == most or surely_below or surely_not_below:
            return found.best_set(row, budget)
        models = self._models(answer, row, False, 1, budget)
        return models[0] if models else None

    def minimal(self, answer: int, row: int, limit: int | None, budget: Budget) -> list[Rows]:
        """The row's subset-minimal contingency sets."""
        return self._models(answer, row, True, limit, budget)

    def _read_once(self, fractions: bool, budget: Budget) -> list[Tally]:
        """Factor the monotone answers in batches, which settles those that are read-once."""
        monotone, tallies = np.flatnonzero(self._reducible), []
        batches = [monotone[batch] for batch in self.extent.batches(self.roots[monotone])]
        units = [self.roots[batch] for batch in batches]
        outcomes = spread(_factor, self.formula, units, budget, "finding causes", compiled=True)
        for batch, (answers, rows, sizes, resilience) in zip(batches, outcomes, strict=True):
            self._resilience[batch] = resilience[:, None]
            if not np.isnan(resilience).all():
                scores = {RESPONSIBILITY: responsibility(sizes, sizes, fractions)}
                tallies.append(Tally(batch[answers], rows, scores, methods=(READ_ONCE.name,)))
        return tallies

    def _solve(self, answers: Ints, budget: Budget) -> Iterator[Contingencies]:
        units = [
            _OpenAnswer(
                int(self.roots[answer]),
                bool(self._reducible[answer]),
                self.task(answer).restriction if self.restrict and not budget.expired else None,
                min(1.0, 2 * budget.jobs / (len(answers) - done)),
            )
            for done, answer in enumerate(answers.tolist())
        ]
        shared = self.formula, self.clingo_only
        outcomes = spread(_solve_one, shared, units, budget, "finding causes")
        for answer, found in zip(answers.tolist(), outcomes, strict=True):
            self._solved[answer], self._resilience[answer] = found, found.resilience
            yield found

    def _models(
        self, answer: int, row: int, minimal: bool, limit: int | None, budget: Budget
    ) -> list[Rows]:
        task = self.task(answer)
        if row not in task.rows:
            return []
        text = task.contingency(budget, row, minimal)
        with Solver(text, budget, SUBSET_MINIMAL if minimal else CORE_GUIDED) as solver:
            outcome = solver.models(limit=limit) if minimal else solver.optimum()
        if not outcome.finished:
            budget.check("finding contingency sets")
        return [np.array(model.values("deleted"), dtype=np.int64) for model in outcome.models]


@dataclass(frozen=True)
class _OpenAnswer:
    root: int
    reducible: bool
    restriction: Restriction | None
    share: float  # Of the time that is left when its turn comes.


def _factor(formula: Formula, roots: Nodes, _: Budget) -> tuple[Ints, Rows, Floats, Floats]:
    """Formula, row and size for the read-once formulas, and the resilience: NaN for the others."""
    factored = factor(flatten(formula, roots))
    forest, (trees, tops) = Forest(factored), factored.tops
    resilience = np.where(factored.read_once, np.inf, np.nan)
    resilience[trees] = forest.costs[tops]
    lines = factored.read_once[factored.formulas]
    sizes = forest.contingency_sizes(tops, 0)
    return factored.formulas[lines], factored.rows[lines], sizes[lines], resilience


def _solve_one(shared: tuple[Formula, bool], answer: _OpenAnswer, budget: Budget) -> Contingencies:
    formula, clingo_only = shared
    budget = budget.share(answer.share, at_least=2)
    if answer.reducible:
        reduction = Reduction.of(flatten(formula, np.array([answer.root])))
        solution = smallest_sets(reduction.core, budget)
        found = reduction.expand(solution.known)
    else:
        cone = formula.cone(answer.root)
        task = Task(*cone, restriction=answer.restriction, clingo_only=clingo_only)
        solution = smallest_sets(task, budget)
        found = solution.known
    found.methods = solution.methods
    found.cut_short = budget.expired and bool(found.is_open.any())
    return found
