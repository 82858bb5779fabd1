"""What rules may read that are added to a repair program."""

from collections.abc import Sequence
from dataclasses import dataclass

from asp_explain.asp.syntax import Constant, Function, Literal, Statement, walk
from asp_explain.asp.vocabulary import clauses_of
from asp_explain.errors import InputError, notify, suggest
from asp_explain.relational.datalog.schema import Schema
from asp_explain.relational.policies.knowledge import require_no_views
from asp_explain.relational.programs.column_names import name_of
from asp_explain.relational.programs.sorts import Sort, Sorts
from asp_explain.relational.programs.vocabulary import TableVocabulary
from asp_explain.runtime.budget import Budget
from asp_explain.tables.table import VACANT

#: In the program of consistent answers, these hold of an answer's text.
VERDICTS = ("returned", 1), ("lost", 1)

_WRITTEN_AS_TEXT = ("VARCHAR", "DATE", VACANT)


@dataclass(frozen=True)
class RepairVocabulary(TableVocabulary):
    """Refuses the atoms about a repair that can never hold, which would switch their rule off."""

    answers: Sequence[str] = ()

    def join(self, statements: Sequence[Statement], budget: Budget) -> str:
        joined = super().join(statements, budget)
        require_no_views(statements, self.given, self.catalog, budget)
        verdicts = set(VERDICTS).intersection(self.given)
        clauses = clauses_of(statements, self.given)
        sorts = Sorts(clauses, Schema((), self.catalog, budget), self.given)
        for atom in walk(*clauses):
            if isinstance(atom, Literal) and atom.signature in verdicts:
                name = name_of(atom.arguments[0])
                self._require_text(atom, sorts.of_argument(atom.signature, 0))
                if name is not None and name not in self.answers:
                    notify(f'{atom.place}: no answer is "{name}". {suggest(name, self.answers)}')
        return joined

    def _require_text(self, atom: Literal, sort: Sort) -> None:
        types = (self.catalog.table(table).columns.get(name) for table, name in sort.columns)
        meets_other_terms = sort.computed or sort.fields or not all(map(_is_text, sort.constants))
        if meets_other_terms or not all(one in _WRITTEN_AS_TEXT for one in types):
            example = next(iter(self.answers), "1")
            raise InputError(
                f'`{atom.predicate}` holds each answer as one text, such as "{example}", which '
                "matches no number, tuple or column of another type. Write the answer in quotes.",
                atom.place,
            )


def _is_text(constant: Constant | Function) -> bool:
    return isinstance(constant, Function) or isinstance(constant.value, str)
