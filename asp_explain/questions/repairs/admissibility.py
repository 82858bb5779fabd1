"""For `verify`: the user's knowledge, run by stock clingo on all the rows and one repair."""

from collections.abc import Collection, Set
from dataclasses import dataclass
from typing import Self

from asp_explain.asp.stock import Costs, least_costs
from asp_explain.asp.syntax import (
    Function,
    Literal,
    Signature,
    walk,
)
from asp_explain.asp.terms import facts, term
from asp_explain.questions.repairs.table_facts import means_the_same_to_clingo, table_facts
from asp_explain.relational.constraints.players import Name
from asp_explain.relational.datalog.schema import Schema
from asp_explain.relational.policies.knowledge import RepairKnowledge
from asp_explain.relational.programs.bound_rules import DELETED
from asp_explain.runtime.budget import Budget


@dataclass(frozen=True)
class RepairAdmissibility:
    rules: str  # With the facts of the tables.
    given: Collection[Signature]
    as_written: bool  # False where only our translation of the rules says what they mean.

    @classmethod
    def of(cls, knowledge: RepairKnowledge) -> Self:
        bound = knowledge.rules
        clauses = [clause for statement in knowledge.statements for clause in statement.clauses]
        schema = Schema((), bound.catalog, Budget())
        if not means_the_same_to_clingo(clauses, bound, schema):
            return cls(bound.text("knowledge_", Budget()), bound.given, as_written=False)
        nodes = list(walk(*clauses))
        words = {one.name for one in nodes if isinstance(one, Function) and _is_word(one)}
        lines = [f"#const {word}={term(word)}." for word in sorted(words)]  # A bare word is text.
        lines += (statement.text for statement in knowledge.statements)
        lines += table_facts([one for one in nodes if isinstance(one, Literal)], bound, schema)
        return cls("\n".join(lines), bound.given, as_written=True)

    def __call__(self, removed: Set[Name]) -> Costs | None:
        """The least costs of the weak constraints, or None if there is no answer set."""
        lines = [facts({name[:2] for name in removed}, DELETED[0])]
        lines += (facts(removed, name) for name, arity in self.given if arity == 3)
        [costs] = least_costs(self.rules, ["\n".join(lines)], Budget())
        return costs


def _is_word(node: Function) -> bool:
    return not node.arguments and node.name[:1].isalpha()
