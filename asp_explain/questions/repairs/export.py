"""The repair program as it is handed out: with every row by itself, by name and with its values."""

from dataclasses import replace

from asp_explain.asp.program import Program, render
from asp_explain.asp.syntax import Signature
from asp_explain.questions.repairs.problem import RepairProblem
from asp_explain.questions.repairs.programs import repair_program, row_names
from asp_explain.relational.constraints.values import cell_texts
from asp_explain.relational.programs.vocabulary import TableVocabulary
from asp_explain.report.safe_text import printable


def exported_program(
    problem: RepairProblem, ending: str | None = None, more_given: tuple[Signature, ...] = ()
) -> Program:
    """Its optimal models show the repairs, or what the `ending` does."""
    question = problem.question
    factor, scale = problem.weights.factors if problem.smallest else (1, 1)
    conflicts = replace(problem.conflicts, weight=problem.conflicts.weight * factor)
    names = row_names(problem.players, problem.equivalence.players, _values(problem))
    if ending is None:
        ending = render("repairs/shown", cells=question.cells)
    return Program(
        repair_program(conflicts, problem.smallest, ending, names=names),
        vocabulary=TableVocabulary(problem.players.catalog, (*question.given, *more_given), scale),
        minimal=not conflicts.models_are_repairs(problem.smallest),
    )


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
