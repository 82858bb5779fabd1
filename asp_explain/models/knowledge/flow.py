"""What a rule's variables can stand for, read off the facts and rules that feed them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from asp_explain.asp.syntax import (
    ANONYMOUS,
    Comparison,
    Element,
    Literal,
    Operation,
    Signature,
    Statement,
    Term,
    Variable,
    walk,
)
from asp_explain.models.knowledge.vocabulary import ground

ORIG, VAL, CHANGED = ("orig", 2), ("val", 2), ("changed", 1)
GIVEN = (ORIG, VAL, CHANGED)
DECIMALS, STEP, DOMAIN, COST = ("decimals", 2), ("step", 2), ("domain", 2), ("cost", 2)
DECLARATIONS = (DECIMALS, STEP, DOMAIN, COST)
LABEL = ("label", 1)

_DEPTH = 4  # How many helper predicates a term is followed through.

Use = tuple[Literal, Statement]
Conjunction = Sequence[Literal | Comparison]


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
                found.setdefault(head.signature, []).append((head, statement))
        return found

    @cached_property
    def settled(self) -> set[Signature]:
        """The predicates that have one reading, whatever the candidate."""
        found: set[Signature] = set()
        while new := {one for one in self.definitions.keys() - found if self._rests_on(one, found)}:
            found |= new
        return found

    def _rests_on(self, signature: Signature, settled: set[Signature]) -> bool:
        name, arity = signature
        if ("-" + name.lstrip("-"), arity) in self.definitions:  # `p` may clash with `-p`.
            return False
        rules = [rule for _, rule in self.definitions[signature]]
        read = {literal.signature for rule in rules for literal in rule.literals}
        return all(rule.plain for rule in rules) and read <= {ORIG, *settled}

    def place_of(self, signature: Signature) -> str:
        """Where a predicate is first derived."""
        head, _ = self.definitions[signature][0]
        return head.place

    def uses(self, *signatures: Signature) -> Iterator[Use]:
        """Every occurrence of some predicates, in a head or in a body."""
        for statement in self.statements:
            for literal in (*statement.head, *statement.literals):
                if literal.signature in signatures:
                    yield literal, statement

    def behind(self, *signatures: Signature) -> set[Signature]:
        """These predicates, and all that they are derived from."""
        found, pending = set(signatures), list(signatures)
        while pending:
            for _, rule in self.definitions.get(pending.pop(), ()):
                new = {literal.signature for literal in (*rule.head, *rule.literals)} - found
                found |= new
                pending += new
        return found

    def is_stratified(self, rule: Statement) -> bool:
        """Whether a rule leaves no choice: it is plain, and negates nothing that its head feeds."""
        negated = self.behind(*(one.signature for one in rule.literals if one.negated))
        return rule.plain and not any(head.signature in negated for head in rule.head)

    def heads(self, literal: Literal) -> list[Use]:
        """The heads that may derive a literal."""
        uses = self.definitions.get(literal.signature, ())
        return [use for use in uses if all(map(_may_match, use[0].arguments, literal.arguments))]

    def relayed(self, position: int) -> Iterator[tuple[Term, Statement, list[Use]]]:
        """The terms that meet, through helpers, only this argument of some given literals.

        With `up(F) :- changed(F).`, the `age` of `:- up(age).` meets the first of `changed(F)`.
        """
        for statement in self.statements:
            for literal in statement.literals:
                for at, term in enumerate(literal.arguments):
                    if found := self._feeding(literal.signature, at, position, _DEPTH):
                        yield term, statement, found

    def _feeding(self, helper: Signature, at: int, position: int, depth: int) -> list[Use]:
        """The given literals that fill an argument of a helper; none unless each rule has one."""
        found: list[Use] = []
        for head, rule in self.definitions.get(helper, ()):
            variable = head.arguments[at]
            if not (depth and rule.plain and isinstance(variable, Variable)):
                return []
            own: list[Use] = []
            for literal in rule.literals:
                if literal.negated or variable not in literal.arguments:
                    continue
                place = literal.arguments.index(variable)
                if literal.signature not in GIVEN:
                    own += self._feeding(literal.signature, place, position, depth - 1)
                elif place == position:
                    own.append((literal, rule))
            if not own:
                return []
            found += own
        return found

    def possible(self, term: Term, statement: Statement, depth: int = _DEPTH) -> list[Term] | None:
        """Terms that cover all that a term can stand for; None if that cannot be told."""
        if isinstance(term, Operation) and term.operator == ";":
            return _joined([self.possible(one, statement, depth) for one in term.arguments])
        if not isinstance(term, Variable):
            return [term]
        if not depth:
            return None
        ways = _conjunctions(term, statement)
        return _joined([self._bound(term, parts, statement, depth - 1) for parts in ways])

    def _bound(
        self, variable: Variable, parts: Conjunction, statement: Statement, depth: int
    ) -> list[Term] | None:
        partners = self.partners(variable, parts, statement, depth)
        return next((terms for binds, terms in partners if binds and terms is not None), None)

    def meets(self, term: Term, statement: Statement) -> list[Term]:
        """The written terms that a term is, or is joined with or tested against."""
        if not isinstance(term, Variable):
            return self.possible(term, statement) or []
        partners = self.partners(term, statement.body, statement)
        return [one for _, terms in partners for one in terms or ()]

    def partners(
        self,
        variable: Variable,
        parts: Conjunction,
        statement: Statement,
        depth: int = _DEPTH - 1,
    ) -> Iterator[tuple[bool, list[Term] | None]]:
        """For each literal with the variable: whether it binds it, and the terms that it offers."""
        for literal in parts:
            if variable == ANONYMOUS or variable not in literal.arguments:
                continue
            at = literal.arguments.index(variable)
            if isinstance(literal, Comparison):
                if not isinstance(other := literal.arguments[1 - at], Variable):
                    yield literal.operator == "=", self.possible(other, statement, depth)
            elif literal.signature in self.definitions:
                options = [
                    self.possible(head.arguments[at], source, depth)
                    for head, source in self.heads(literal)
                ]
                yield literal.positive, _joined(options)


def _conjunctions(variable: Variable, statement: Statement) -> list[Conjunction]:
    """The literals that must hold where this occurrence of a variable applies, in each way.

    A pool, as in `{ changed(F) : F = (a;b) }`, repeats its element for each of its terms.
    """
    if len(statement.clauses) != 1:
        return [[]]
    [clause] = statement.clauses
    conditions = [
        element.condition
        for element in walk(clause)
        if isinstance(element, Element) and any(n.place == variable.place for n in walk(element))
    ]
    return [
        [part for part in (*clause.body, *condition) if isinstance(part, Literal | Comparison)]
        for condition in conditions or [()]
    ]


def _may_match(one: Term, other: Term) -> bool:
    first, second = ground(one), ground(other)
    if first is None or second is None:
        return True
    return str(first).lower() == str(second).lower()  # A feature has several spellings.


def _joined(options: list[list[Term] | None]) -> list[Term] | None:
    return None if None in options else [term for terms in options for term in terms or ()]
