"""Which method decides whether every repair returns an answer, and whether some repair does."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from asp_explain.errors import OutOfTime
from asp_explain.formulas.formula import FALSE, TRUE
from asp_explain.questions.consistent_answers.open_lineage import OpenLineage
from asp_explain.questions.repairs.consequences import Consequences, RepairGoals, batch_size
from asp_explain.questions.repairs.problem import RepairProblem
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined, Method


@dataclass(frozen=True)
class Candidates:
    """The answers that some sub-instance returns. Each is a root of the lineage."""

    problem: RepairProblem
    lineage: OpenLineage


def _evaluation(candidates: Candidates, known: Consequences, _: Budget) -> Consequences:
    """An answer that no open conflict touches is the same in every repair."""
    roots = candidates.lineage.roots
    if (roots > TRUE).all():
        raise Declined("conflicts touch every answer")
    return known.decided(np.flatnonzero(roots == TRUE), np.flatnonzero(roots == FALSE))


def _clingo(candidates: Candidates, known: Consequences, budget: Budget) -> Consequences:
    """Brave reasoning over the repair program, with the lineage of each open answer."""
    problem, lineage = candidates.problem, candidates.lineage
    goals = known.undecided[lineage.roots[known.undecided] > TRUE]
    batches: list[RepairGoals] = []
    with suppress(OutOfTime):  # The answers of the batches not yet written stay undecided.
        batches.extend(lineage.batches(goals, batch_size(problem), budget))
    return known.after(batches, problem.smallest, budget)


METHODS: tuple[Method[Candidates, Consequences], ...] = (
    Method("evaluation", _evaluation),
    Method("clingo", _clingo, uses_clingo=True),
)
