"""Rules that only clingo can ground, as a game that it plays on each subset of the rows."""

from collections.abc import Iterator
from contextlib import contextmanager

from asp_explain.arrays import Bools, Rows
from asp_explain.asp.solver import Solver
from asp_explain.asp.terms import Atom
from asp_explain.errors import OutOfTime
from asp_explain.formulas.truth_table import Play
from asp_explain.questions.repairs.programs import repair_program, require_time
from asp_explain.relational.constraints.conflicts import Conflicts
from asp_explain.runtime.budget import Budget


@contextmanager
def inconsistency_of(conflicts: Conflicts, rows: Rows, budget: Budget) -> Iterator[Play]:
    """Whether the constraints are violated, given which of the rows are present."""
    require_time(conflicts, budget)
    atoms = [Atom("deleted", (row,)) for row in rows.tolist()]
    with Solver(repair_program(conflicts, smallest=True), budget) as solver:

        def play(present: Bools) -> int:
            outcome = solver.models(dict(zip(atoms, (~present).tolist(), strict=True)))
            if not outcome.finished:
                raise OutOfTime("the time ran out while trying subsets of the rows.")
            return int(outcome.impossible)

        yield play
