"""Users' rules as plain data, each piece with its place in the text."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from decimal import Decimal
from enum import Enum, auto
from typing import Any, TypeAlias, TypeVar, cast

from asp_explain.asp.terms import LARGEST_INTEGER
from asp_explain.errors import InputError
from asp_explain.text import Text

Signature = tuple[str, int]  # A predicate and its arity. Classical negation is part of the name.


@dataclass(frozen=True)
class Located:
    place: str = field(default="", compare=False, kw_only=True)


@dataclass(frozen=True)
class Variable(Located):
    name: str  # `_` is anonymous.


@dataclass(frozen=True)
class Constant(Located):
    """A quoted string, or a number as it was written, at any size."""

    value: str | int | Decimal


@dataclass(frozen=True)
class Function(Located):
    """`name(arguments)`. A bare word has no arguments, and a tuple has no name."""

    name: str
    arguments: tuple["Term", ...] = ()


@dataclass(frozen=True)
class Operation(Located):
    """Arithmetic as clingo spells it, `abs`, an interval `..` or a pool `;`."""

    operator: str
    arguments: tuple["Term", ...]


Term: TypeAlias = Variable | Constant | Function | Operation

ANONYMOUS = Variable("_")


@dataclass(frozen=True)
class Literal(Located):
    predicate: str
    arguments: tuple[Term, ...]
    negated: bool = False
    doubly_negated: bool = False

    @property
    def signature(self) -> Signature:
        return self.predicate, len(self.arguments)

    @property
    def positive(self) -> bool:
        return not (self.negated or self.doubly_negated)


@dataclass(frozen=True)
class Comparison(Located):
    """One of `=`, `!=`, `<`, `<=`, `>`, `>=`; a `not` before it is folded into the operator."""

    operator: str
    arguments: tuple[Term, Term]


@dataclass(frozen=True)
class ComparisonChain(Located):
    """Comparisons in a row, as in `not 1 < X <= 5`."""

    operators: tuple[str, ...]
    arguments: tuple[Term, ...]
    negated: bool = False


Condition: TypeAlias = Literal | Comparison | ComparisonChain


@dataclass(frozen=True)
class Element(Located):
    """`terms : literal : condition`: a part of an aggregate, or a conditional literal."""

    terms: tuple[Term, ...]
    literal: Condition | None
    condition: tuple[Condition, ...]


@dataclass(frozen=True)
class Guard(Located):
    """What an aggregate is compared with, on one of its sides."""

    operator: str
    term: Term


@dataclass(frozen=True)
class AggregateAtom(Located):
    function: str  # Such as `#sum`; empty for plain braces.
    elements: tuple[Element, ...]
    left: Guard | None
    right: Guard | None
    negations: int = 0

    @property
    def guards(self) -> list[Guard]:
        return [guard for guard in (self.left, self.right) if guard]


Part: TypeAlias = Condition | Element | AggregateAtom


class Kind(Enum):
    RULE = auto()  # Also a fact or a denial.
    WEAK = auto()  # A weak constraint, `#minimize` or `#maximize`.
    SHOW = auto()
    DEFINED = auto()
    HINT = auto()  # `#external`, `#heuristic`, `#project` or `#edge`.


@dataclass(frozen=True)
class Clause(Located):
    """A statement of the whole language, in full. None of its atoms is a pool.

    A rule's `head` is a disjunction. That of a weak constraint holds the weight, the priority and
    the tuple. That of a directive fills the numbered gaps of its `layout`.
    """

    head: tuple[Part | Term, ...]
    body: tuple[Part, ...]
    kind: Kind = Kind.RULE
    layout: str = ""


@dataclass(frozen=True)
class Statement(Located):
    """A rule or directive, as the user wrote it.

    A `plain` one is a fact, a denial or a normal rule, and `head` and `body` say all of it. For
    any other (a choice, an aggregate, a weak constraint, `#show`) they list what occurs in it,
    and `clauses` has its structure.
    """

    text: str  # As clingo prints it.
    head: tuple[Literal, ...]
    body: tuple[Literal | Comparison, ...]
    plain: bool
    numbers: tuple[Constant, ...]  # Every number in it.
    kind: Kind = Kind.RULE
    signature: Signature | None = None  # That of `#show p/1.` or `#defined p/1.`
    written: str = field(default="", compare=False)  # As it was typed, on one line.
    expansion: tuple[Clause, ...] = field(default=(), compare=False, repr=False)

    @property
    def clauses(self) -> tuple[Clause, ...]:
        return (Clause(self.head, self.body, place=self.place),) if self.plain else self.expansion

    @property
    def is_denial(self) -> bool:
        return self.kind == Kind.RULE and not any(clause.head for clause in self.clauses)

    @property
    def literals(self) -> list[Literal]:
        """The atoms that it reads, negated or not."""
        return [part for part in self.body if isinstance(part, Literal)]


@dataclass(frozen=True)
class Rules:
    """A parsed text, with its `#const` values filled in."""

    source: Text
    statements: tuple[Statement, ...]

    def program(self) -> str:
        """The text for clingo."""
        for statement in self.statements:
            require_clingo_numbers(statement)
        return "\n".join(statement.text for statement in self.statements)


def fits_clingo(value: str | int | Decimal) -> bool:
    return isinstance(value, str) or (isinstance(value, int) and abs(value) <= LARGEST_INTEGER)


def require_clingo_numbers(statement: Statement) -> None:
    for number in statement.numbers:
        require_clingo_number(number)


def require_clingo_number(number: Constant) -> None:
    """clingo would silently misread a decimal or a large integer."""
    if not fits_clingo(number.value):
        raise InputError(
            f"clingo cannot hold {number.value}: it has only whole numbers up to "
            f"{LARGEST_INTEGER:,}. Use another unit.",
            number.place,
        )


def subterms(node: Term | Literal | Comparison) -> Iterator[Term]:
    """Every term inside, at any depth; a term comes first itself."""
    return (one for one in walk(node) if isinstance(one, Term))


def children(node: Located) -> Iterator[Located]:
    for value in vars(node).values():
        for item in value if isinstance(value, tuple) else (value,):
            if isinstance(item, Located):
                yield item


def walk(*nodes: Located) -> Iterator[Located]:
    """The nodes and all that they hold, each before its children."""
    for node in nodes:
        yield node
        yield from walk(*children(node))


def variables(*nodes: Located) -> set[Variable]:
    """The named variables, at any depth."""
    return {one for one in walk(*nodes) if isinstance(one, Variable)} - {ANONYMOUS}


def global_variables(*parts: Located) -> set[Variable]:
    """The variables outside all elements. Any other is local to its element."""
    found: set[Variable] = set()
    for part in parts:
        if isinstance(part, AggregateAtom):
            found |= variables(*part.guards)
        elif not isinstance(part, Element):
            found |= variables(part)
    return found


Node = TypeVar("Node", bound=Located)


def transform(node: Node, change: Callable[[Located], Located]) -> Node:
    """The tree with each node replaced by `change`, children first. What stays is not copied."""

    def visit(value: Any) -> Any:
        if isinstance(value, tuple):
            items = tuple(map(visit, value))
            return value if all(map(operator.is_, items, value)) else items
        if not isinstance(value, Located):
            return value
        visited = ((key, held, visit(held)) for key, held in vars(value).items())
        changed = {key: new for key, held, new in visited if new is not held}
        return change(replace(value, **changed) if changed else value)

    return cast(Node, visit(node))
