"""What rules may read that are added to the program of a counterfactual or a contingency."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from asp_explain.asp.syntax import (
    Literal,
    Located,
    Signature,
    Statement,
    require_clingo_numbers,
    transform,
)
from asp_explain.asp.vocabulary import (
    ADDED,
    clauses_of,
    contradictions,
    joined_text,
    require_defined,
    written,
)
from asp_explain.errors import InputError
from asp_explain.models.knowledge.checks import require_numbers
from asp_explain.models.knowledge.flow import CHANGED, DECLARATIONS, GIVEN, Flow
from asp_explain.models.knowledge.names import check_names
from asp_explain.models.knowledge.rules import Case
from asp_explain.models.knowledge.text_as_number import check_text_as_number
from asp_explain.models.knowledge.units import require_whole, value_readers
from asp_explain.runtime.budget import Budget


@dataclass(frozen=True)
class FeatureVocabulary:
    """`orig/2`, `val/2` and `changed/1`, as in knowledge files and in their units."""

    case: Case
    extra: Collection[Signature] = ()  # More predicates of one feature, such as `cause/1`.

    def join(self, statements: Sequence[Statement], budget: Budget) -> str:
        given, names = {*GIVEN, *self.extra}, self.case.knowledge.vocabulary
        require_defined(statements, given)
        for statement in statements:
            require_clingo_numbers(statement)
        statements = [*statements, *contradictions(statements, given)]
        flow = Flow([transform(statement, self._as_changed) for statement in statements])
        for declaration in sorted(flow.definitions.keys() & DECLARATIONS):
            message = f"`{written(declaration)}` is settled before the program is made."
            raise InputError(f"{message} Put it in the knowledge.", flow.place_of(declaration))
        require_numbers(flow)
        check_names(flow, names)
        check_text_as_number(flow, names)
        for index, place in value_readers(flow, names).items():
            codes = self.case.offered(index)
            require_whole(names, index, codes, self.case.declared.decimals, place)
        return joined_text(clauses_of(map(names.respell, statements), given), ADDED, given)

    def _as_changed(self, node: Located) -> Located:
        """The checks of features' names know `changed/1`, which the extra predicates resemble."""
        if isinstance(node, Literal) and node.signature in self.extra:
            return replace(node, predicate=CHANGED[0])
        return node
