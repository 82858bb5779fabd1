"""The parts of rules that give a variable its value, apart from those that only test it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from asp_explain.asp.syntax import (
    AggregateAtom,
    Clause,
    Element,
    Kind,
    Literal,
    Located,
    Part,
    transform,
    variables,
)

AnyPart = TypeVar("AnyPart", bound=Part)


def without_tests(clauses: Iterable[Clause]) -> list[Clause]:
    """Rules that derive more than these, but from the same columns."""

    def strip(node: Located) -> Located:
        if isinstance(node, Element):
            return replace(node, condition=_binding(node.condition))
        return replace(node, body=_binding(node.body)) if isinstance(node, Clause) else node

    return [transform(one, strip) for one in clauses if one.head and one.kind == Kind.RULE]


def _binding(parts: Sequence[AnyPart]) -> tuple[AnyPart, ...]:
    atoms = [part for part in parts if isinstance(part, Literal) and part.positive]
    bound = variables(*atoms)

    def binds(part: Part) -> bool:
        match part:
            case Literal():
                return part.positive
            case AggregateAtom():
                return not variables(*part.guards) <= bound
        return not isinstance(part, Element) and not variables(part) <= bound

    return tuple(filter(binds, parts))
