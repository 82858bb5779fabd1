"""The repair program as it is handed out: with every row by itself, by name and with its values."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from asp_explain.asp.program import Program, render
from asp_explain.asp.solver import SUBSET_MINIMAL, Solver
from asp_explain.questions.repairs.problem import RepairProblem
from asp_explain.questions.repairs.programs import repair_program, row_names
from asp_explain.questions.repairs.vocabulary import VERDICTS, RepairVocabulary
from asp_explain.relational.constraints.values import cell_texts
from asp_explain.report.safe_text import printable
from asp_explain.runtime.budget import Budget


@dataclass(frozen=True, repr=False)
class _HeuristicProgram(Program):
    """Only a heuristic makes its models repairs, and that ignores added costs and choices.

    So the repairs are listed first, and added rules are solved on those.
    """

    _generated: str = field(compare=False)  # The text without added rules.

    def _consequences(self, mode: Literal["brave", "cautious"], budget: Budget) -> set[Any]:
        if self.text == self._generated:
            return super()._consequences(mode, budget)
        listing = f"{self._generated}\n{render('repairs/deletions')}"
        with Solver(listing, budget, SUBSET_MINIMAL) as solver:
            outcome = solver.models(limit=None)
        if not outcome.finished:
            budget.check("listing the repairs")
        repairs = [
            [arguments[0] for arguments in model.arguments("deleted") if len(arguments) == 1]
            for model in outcome.models
        ]
        rows = [(number, row) for number, repair in enumerate(repairs) for row in repair]
        listed = render("repairs/listed", rows=rows, count=len(repairs))
        return Program(self.text + listed)._consequences(mode, budget)


def exported_program(
    problem: RepairProblem, ending: str | None = None, answers: Sequence[str] | None = None
) -> Program:
    """Its optimal models show the repairs, or what the `ending` does, perhaps of some `answers`."""
    question = problem.question
    factor, scale = problem.weights.factors if problem.smallest else (1, 1)
    conflicts = replace(problem.conflicts, weight=problem.conflicts.weight * factor)
    names = row_names(problem.players, problem.equivalence.players, _values(problem))
    if ending is None:
        ending = render("repairs/shown", cells=question.cells)
    text = repair_program(conflicts, problem.smallest, ending, names=names)
    given = question.given if answers is None else (*question.given, *VERDICTS)
    vocabulary = RepairVocabulary(problem.players.catalog, given, scale, answers or ())
    if conflicts.models_are_repairs(problem.smallest):
        return Program(text, vocabulary=vocabulary)
    return _HeuristicProgram(text, text, vocabulary=vocabulary, minimal=True)


def _values(problem: RepairProblem) -> dict[tuple[str, int], str]:
    """Each row's values in the columns that the constraints read."""
    constraints = problem.question.constraints
    found: dict[tuple[str, int], str] = {}
    for table, positions in problem.players.by_table(problem.equivalence.players).items():
        read = {
            one for stated in constraints.stated for one in constraints.columns_of(stated, table)
        }
        read |= constraints.columns.get(table, set())
        columns = [name for name in constraints.catalog.table(table).columns if name in read]
        rows = positions.tolist()
        texts = cell_texts(constraints.catalog, table, rows, columns)
        found |= {(table, row): printable(text) for row, text in zip(rows, texts, strict=True)}
    return found
