"""What rules may read that are added to a program about tables."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from asp_explain.asp.syntax import Signature, Statement
from asp_explain.asp.vocabulary import ADDED
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.programs.bound_rules import DELETED, bind
from asp_explain.relational.programs.costs import scaled
from asp_explain.runtime.budget import Budget


@dataclass(frozen=True)
class TableVocabulary:
    """The original tables, `cell/4`, and the `given` predicates, which the program must define."""

    catalog: Catalog
    given: Collection[Signature] = (DELETED,)
    scale: int | None = 1  # The program's weights are this multiple of the user's, if of any.

    def join(self, statements: Sequence[Statement], budget: Budget) -> str:
        rules = bind(statements, self.catalog, budget, self.given)
        return scaled(rules, self.scale).text(ADDED, budget)
