"""Answers that the query does not return, though it would on some subset of the rows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from asp_explain.arrays import Nodes, Rows
from asp_explain.asp.solver import Solver
from asp_explain.formulas.contingency.programs import appearance
from asp_explain.formulas.formula import Cone
from asp_explain.formulas.walker import tabulate
from asp_explain.questions.why.question import WhyQuestion
from asp_explain.relational.answers import Answers
from asp_explain.relational.provenance.frames import Workspace
from asp_explain.relational.replay import Replay
from asp_explain.runtime.budget import Budget

_TABULATED_ROWS = 14  # Up to so many, every subset is tried, whatever the lineage compares.


def traced_keys(question: WhyQuestion | Replay, scratch: Callable[[], str], budget: Budget) -> str:
    """A table with the key of every answer that some sub-instance might return."""
    space = Workspace(question.catalog, scratch, question.exogenous, budget)
    columns = [key.column for key in question.shape.keys]
    frame = question.query.trace(space, columns, None)
    return space.store(f"SELECT DISTINCT * FROM ({frame.select(columns)})")


def fewest_deletions(cone: Cone, budget: Budget) -> Rows | None:
    """The fewest rows without which the root is true; None if it never is."""
    if len(cone.rows) > _TABULATED_ROWS:
        return _solved(cone, budget)
    table = tabulate(cone, False, budget)
    deleted = replace(table, values=1 - table.values).removal()
    return None if deleted is None else cone.rows[deleted]


def without_impossible(answers: Answers, budget: Budget) -> tuple[Answers, dict[int, Rows]]:
    """The answers that some sub-instance does return, and for each absent one its deletions."""
    kept, deletions = list(range(answers.returned)), dict[int, Rows]()
    if not answers.negates:  # No deletion brings an answer in.
        return answers.only(kept), deletions
    for answer in range(answers.returned, len(answers.keys)):
        found = fewest_deletions(answers.formula.cone(answers.presence[answer]), budget)
        if found is not None:
            deletions[len(kept)] = found
            kept.append(answer)
    return answers.only(kept), deletions


def _solved(cone: Cone, budget: Budget) -> Rows | None:
    roots: Nodes = np.array([cone.root])
    with Solver(appearance(cone.formula, roots, budget), budget) as solver:
        outcome = solver.optimum()
    if outcome.best is None:
        if not outcome.finished:
            budget.check("looking for possible answers")
        return None
    return np.array(outcome.best.values("deleted"), dtype=np.int64)
