"""Users' rules as plain data, each piece with its place in the text."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TypeAlias

from asp_explain.asp.terms import LARGEST_INTEGER
from asp_explain.errors import InputError
from asp_explain.text import Text


@dataclass(frozen=True)
class Located:
    place: str = field(compare=False, kw_only=True)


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


@dataclass(frozen=True)
class Literal(Located):
    predicate: str
    arguments: tuple[Term, ...]
    negated: bool = False


@dataclass(frozen=True)
class Comparison(Located):
    """One of `=`, `!=`, `<`, `<=`, `>`, `>=`; a `not` before it is folded into the operator."""

    operator: str
    arguments: tuple[Term, Term]


@dataclass(frozen=True)
class Statement(Located):
    """A rule or directive.

    A `plain` one is a fact, a denial or a normal rule, and `head` and `body` say all of it. For
    any other (a choice, an aggregate, a weak constraint, `#show`) they list what occurs in it.
    """

    text: str
    head: tuple[Literal, ...]
    body: tuple[Literal | Comparison, ...]
    plain: bool
    numbers: tuple[Constant, ...]  # Every number in it.


@dataclass(frozen=True)
class Rules:
    """A parsed text, with its `#const` values filled in."""

    source: Text
    statements: tuple[Statement, ...]

    def program(self) -> str:
        """The text for clingo, which would silently misread a decimal or a large integer."""
        for number in (number for statement in self.statements for number in statement.numbers):
            if not isinstance(number.value, int) or abs(number.value) > LARGEST_INTEGER:
                raise InputError(
                    f"clingo cannot hold {number.value}: it has only whole numbers up to "
                    f"{LARGEST_INTEGER:,}. Use another unit.",
                    number.place,
                )
        return "\n".join(statement.text for statement in self.statements)


def subterms(node: Term | Literal | Comparison) -> Iterator[Term]:
    """Every term inside, at any depth; a term comes first itself."""
    if not isinstance(node, Literal | Comparison):
        yield node
    if not isinstance(node, Variable | Constant):
        for argument in node.arguments:
            yield from subterms(argument)
