"""How a user's text joins a generated program: one check of its names, and one renaming.

Knowledge, constraints and added rules all pass through here. A program *gives* them some
predicates to read. Their own predicates get a prefix, so that none meets one of the program's.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from asp_explain.asp.overflow import guarded_text
from asp_explain.asp.printer import conjunction
from asp_explain.asp.program import render
from asp_explain.asp.syntax import (
    Clause,
    Function,
    Kind,
    Literal,
    Located,
    Node,
    Signature,
    Statement,
    Term,
    Variable,
    require_clingo_numbers,
    transform,
    walk,
)
from asp_explain.asp.terms import LARGEST_INTEGER
from asp_explain.errors import InputError, suggest
from asp_explain.runtime.budget import Budget

ADDED = "added_"  # The prefix of the predicates that `Program.with_rules` adds.


@dataclass(frozen=True)
class PlainVocabulary:
    """That of a program which gives some predicates, and has no tables or features."""

    given: Collection[Signature]

    def join(self, statements: Sequence[Statement], budget: Budget) -> str:
        require_defined(statements, self.given)
        for statement in statements:
            require_clingo_numbers(statement)
        return joined_text(clauses_of(statements, self.given), ADDED, self.given)


def written(signature: Signature) -> str:
    return "{}/{}".format(*signature)


def undefined(statements: Sequence[Statement], given: Collection[Signature]) -> list[Literal]:
    """The atoms that nothing can derive, which clingo takes to be false."""
    known = {*given, *_defined(statements)}
    nodes = walk(*(clause for statement in statements for clause in statement.clauses))
    return [one for one in nodes if isinstance(one, Literal) and one.signature not in known]


def advice(atom: Literal, statements: Sequence[Statement], given: Collection[Signature]) -> str:
    """What to say about an undefined atom."""
    own, known = written(atom.signature), sorted({*given, *_defined(statements)})
    return f"nothing defines `{own}`. {suggest(own, map(written, known))}"


def require_defined(
    statements: Sequence[Statement],
    given: Collection[Signature],
    possible: Collection[Signature] = (),
) -> None:
    """Refuse an atom that nothing defines, and a rule that derives a given one.

    The `possible` predicates may be read even if no rule derives them.
    """
    known = {*given, *possible}
    for atom in undefined(statements, known):
        raise InputError(advice(atom, statements, known), atom.place)
    for head in (head for statement in statements for head in statement.head):
        if head.signature in given:
            message = f"`{written(head.signature)}` is given to the rules, which may only read it."
            raise InputError(f"{message} To require it, write `:- not …`.", head.place)


def _defined(statements: Iterable[Statement]) -> set[Signature]:
    found: set[Signature] = set()
    for statement in statements:
        found.update(head.signature for head in statement.head)
        if statement.kind == Kind.DEFINED and statement.signature:
            found.add(statement.signature)
        externals = (one.head[0] for one in statement.clauses if one.layout.startswith("#external"))
        found.update(atom.signature for atom in externals if isinstance(atom, Literal))
    return found


def contradictions(
    statements: Iterable[Statement], given: Collection[Signature]
) -> list[Statement]:
    """Denials of `-p` beside a given `p`. clingo would add them, but only `-p` gets a prefix."""
    found: dict[Signature, Statement] = {}
    for statement in statements:
        for head in statement.head:
            name, arity = head.predicate.removeprefix("-"), len(head.arguments)
            if name != head.predicate and (name, arity) in given:
                both = tuple(_any_atom(one, arity, head.place) for one in (head.predicate, name))
                text, written = f":- {conjunction(both)}.", statement.written
                denial = Statement(text, (), both, True, (), written=written, place=statement.place)
                found.setdefault(head.signature, denial)
    return list(found.values())


def has_two_arities(statements: Iterable[Statement]) -> bool:
    """Whether rules derive both `p/1` and `p/2`, say."""
    derived = {head.signature for statement in statements for head in statement.head}
    return len(derived) > len({name for name, _ in derived})


def idle_rules(statements: Sequence[Statement]) -> list[Statement]:
    """`p(X) :- p(X).` for each predicate that is read, and that only `#defined` declares."""
    others = [one for one in statements if one.kind != Kind.DEFINED]
    underived = {atom.signature for atom in undefined(others, ())}
    found = []
    for one in statements:
        if one.kind == Kind.DEFINED and one.signature and one.signature in underived:
            atom = _any_atom(*one.signature, one.place)
            text = f"{conjunction([atom])} :- {conjunction([atom])}."
            found.append(
                Statement(text, (atom,), (atom,), True, (), written=one.written, place=one.place)
            )
    return found


def _any_atom(predicate: str, arity: int, place: str) -> Literal:
    arguments = (Variable(f"X{at}", place=place) for at in range(arity))
    return Literal(predicate, tuple(arguments), place=place)


def clauses_of(statements: Iterable[Statement], given: Collection[Signature]) -> list[Clause]:
    """A `#show p/n.` of a given predicate stays as it is, so that no atom is shown twice."""
    clauses: list[Clause] = []
    for statement in statements:
        if statement.kind == Kind.SHOW and statement.signature in given:
            clauses.append(Clause((), (), Kind.SHOW, statement.text))
        else:
            clauses += statement.clauses
    return clauses


def with_prefix(tree: Node, prefix: str, given: Collection[Signature]) -> Node:
    def rename(node: Located) -> Located:
        if not isinstance(node, Literal) or node.signature in given:
            return node
        minus = "-" if node.predicate.startswith("-") else ""
        return replace(node, predicate=minus + prefix + node.predicate.removeprefix("-"))

    return transform(tree, rename)


def joined_text(clauses: Iterable[Clause], prefix: str, given: Collection[Signature]) -> str:
    """The clauses as they stand in a generated program, with their arithmetic watched."""
    renamed = [with_prefix(clause, f"{prefix}user_", given) for clause in clauses]
    weak = [clause for clause in renamed if clause.kind == Kind.WEAK]
    penalty = f"{prefix}penalty"
    text = guarded_text(as_penalty(one, penalty) if one in weak else one for one in renamed)
    return f"{text}\n{penalty_rules(penalty, weak[0].place)}" if weak else text


def as_penalty(weak: Clause, predicate: str, *world: Term) -> Clause:
    """`:~ body. [W@P,T]` as the rule `predicate(P,W,(T,)) :- body.`"""
    weight, priority, *terms = (one for one in weak.head if isinstance(one, Term))
    head = Literal(predicate, (*world, priority, weight, Function("", tuple(terms))))
    return Clause((head,), weak.body, place=weak.place)


def penalty_rules(predicate: str, place: str, per_world: bool = False) -> str:
    text = render(
        "knowledge/penalties",
        predicate=predicate,
        place=place,
        per_world=per_world,
        largest=LARGEST_INTEGER,
    )
    return text.strip()
