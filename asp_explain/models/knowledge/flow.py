"""What a rule's variables can stand for, read off the facts and rules that feed them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from asp_explain.asp.entity_rules import Signature
from asp_explain.asp.syntax import Comparison, Literal, Operation, Statement, Term, Variable
from asp_explain.models.knowledge.vocabulary import ground

ORIG, VAL, CHANGED = ("orig", 2), ("val", 2), ("changed", 1)
GIVEN = (ORIG, VAL, CHANGED)
DECIMALS, STEP, DOMAIN, COST = ("decimals", 2), ("step", 2), ("domain", 2), ("cost", 2)
DECLARATIONS = (DECIMALS, STEP, DOMAIN, COST)
LABEL = ("label", 1)


Use = tuple[Literal, Statement]


def signature(literal: Literal) -> Signature:
    return literal.predicate, len(literal.arguments)


def atoms(statement: Statement) -> list[Literal]:
    """The literals that a statement reads."""
    return [one for one in statement.body if isinstance(one, Literal)]


def is_by_size(part: Literal | Comparison) -> bool:
    return isinstance(part, Comparison) and part.operator not in ("=", "!=")


@dataclass(frozen=True, eq=False)
class Flow:
    statements: Sequence[Statement]

    @cached_property
    def definitions(self) -> dict[Signature, list[Use]]:
        found: dict[Signature, list[Use]] = {}
        for statement in self.statements:
            for head in statement.head:
                found.setdefault(signature(head), []).append((head, statement))
        return found

    @cached_property
    def settled(self) -> set[Signature]:
        """The predicates that have one reading, whatever the candidate."""
        found: set[Signature] = set()
        while new := {
            (name, arity)
            for (name, arity), uses in self.definitions.items()
            if (name, arity) not in found
            and ("-" + name.lstrip("-"), arity) not in self.definitions  # `p` may clash with `-p`.
            and all(
                one.plain and {*map(signature, atoms(one))} <= {ORIG, *found} for _, one in uses
            )
        }:
            found |= new
        return found

    def uses(self, *signatures: Signature) -> Iterator[Use]:
        """Every occurrence of some predicates, in a head or in a body."""
        for statement in self.statements:
            for literal in (*statement.head, *atoms(statement)):
                if signature(literal) in signatures:
                    yield literal, statement

    def behind(self, *signatures: Signature) -> set[Signature]:
        """These predicates, and all that they are derived from."""
        found, pending = set(signatures), list(signatures)
        while pending:
            for _, statement in self.definitions.get(pending.pop(), ()):
                new = set(map(signature, (*statement.head, *atoms(statement)))) - found
                found |= new
                pending += new
        return found

    def heads(self, literal: Literal) -> list[Use]:
        """The heads that may derive a literal."""
        uses = self.definitions.get(signature(literal), ())
        return [use for use in uses if all(map(_may_match, use[0].arguments, literal.arguments))]

    def relayed(self, position: int) -> Iterator[tuple[Term, Statement, list[Use]]]:
        """The terms that meet, through helpers, only this argument of some given literals.

        With `up(F) :- changed(F).`, the `age` of `:- up(age).` meets the first of `changed(F)`.
        """
        for literal, statement in self.uses(*self.definitions):
            for at, term in enumerate(literal.arguments if literal in statement.body else ()):
                if found := self._feeding(signature(literal), at, position, depth=4):
                    yield term, statement, found

    def _feeding(self, helper: Signature, at: int, position: int, depth: int) -> list[Use]:
        found: list[Use] = []
        for head, statement in self.definitions.get(helper, ()) if depth else ():
            term, own = head.arguments[at], list[Use]()
            for one in atoms(statement) if statement.plain and isinstance(term, Variable) else ():
                if one.negated or term not in one.arguments:
                    continue
                place = one.arguments.index(term)
                if signature(one) not in GIVEN:
                    own += self._feeding(signature(one), place, position, depth - 1)
                elif place == position:
                    own.append((one, statement))
            if not own:
                return []
            found += own
        return found

    def possible(self, term: Term, statement: Statement, depth: int = 4) -> list[Term] | None:
        """Terms that cover all that a term can stand for; None if that cannot be told."""
        if isinstance(term, Operation) and term.operator == ";":
            return _joined([self.possible(one, statement, depth) for one in term.arguments])
        if not isinstance(term, Variable):
            return [term]
        if statement.plain and depth:
            for binds, terms in self._partners(term, statement, depth - 1):
                if binds and terms is not None:
                    return terms
        return None

    def meets(self, term: Term, statement: Statement) -> list[Term]:
        """The written terms that a term is, or is joined with or tested against."""
        if not isinstance(term, Variable):
            return self.possible(term, statement) or []
        return [one for _, terms in self._partners(term, statement, 3) for one in terms or ()]

    def _partners(
        self, variable: Variable, statement: Statement, depth: int
    ) -> Iterator[tuple[bool, list[Term] | None]]:
        for literal in statement.body if variable.name != "_" else ():
            if variable not in literal.arguments:
                continue
            at = literal.arguments.index(variable)
            if isinstance(literal, Comparison):
                if not isinstance(other := literal.arguments[1 - at], Variable):
                    yield literal.operator == "=", self.possible(other, statement, depth)
            elif signature(literal) in self.definitions:
                options = [
                    self.possible(head.arguments[at], source, depth)
                    for head, source in self.heads(literal)
                ]
                yield not literal.negated, _joined(options)


def _may_match(one: Term, other: Term) -> bool:
    first, second = ground(one), ground(other)
    if first is None or second is None:
        return True
    return str(first).lower() == str(second).lower()  # A feature has several spellings.


def _joined(options: list[list[Term] | None]) -> list[Term] | None:
    return None if None in options else [term for terms in options for term in terms or ()]
