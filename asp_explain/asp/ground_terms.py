"""The values of the terms in a fact.

Pools and intervals are spelt out here, since rows keep the order of the text, and data may hold
numbers that clingo cannot. All arithmetic is left to clingo.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from asp_explain.asp.overflow import guarded_text
from asp_explain.asp.printer import to_text
from asp_explain.asp.syntax import (
    Clause,
    Constant,
    Function,
    Literal,
    Operation,
    Term,
    Variable,
    require_clingo_number,
    walk,
)
from asp_explain.asp.terms import Atom, Value
from asp_explain.errors import InputError, LimitError

Arguments = tuple[Term, ...]


@dataclass(frozen=True)
class GroundTerms:
    limit: int  # Of the atoms that one fact stands for.
    strict: bool = False  # Whether to refuse what is undefined, as `a+1` is. clingo drops it.

    def tuples(self, terms: Sequence[Term]) -> list[Arguments]:
        choices = list(map(self.values, terms))
        self._require_few(math.prod(map(len, choices)), terms)
        return list(itertools.product(*choices))

    def values(self, term: Term) -> list[Term]:
        match term:
            case Constant():
                return [term]
            case Function(name, arguments):
                return [Function(name, one, place=term.place) for one in self.tuples(arguments)]
            case Operation(";", alternatives):
                return [value for one in alternatives for value in self.values(one)]
            case Operation("..", bounds):
                return self._interval(term, self.tuples(bounds))
            case Operation(operator, operands):
                cases = tuple(self.tuples(operands))
                results = _results(operator, cases, term.place) if cases else ()
                if len(results) < len(cases):
                    self._undefined(term)
                return list(results)
        return []

    def _interval(self, term: Operation, cases: Sequence[Arguments]) -> list[Term]:
        found: list[Term] = []
        for bounds in cases:
            match bounds:
                case Constant(int(low)), Constant(int(high)):
                    self._require_few(len(found) + high - low + 1, [term])
                    found += map(Constant, range(low, high + 1))
                case _:
                    self._undefined(term)
        return found

    def _undefined(self, term: Term) -> None:
        if self.strict:
            raise InputError(
                f"`{to_text(term)}` is undefined, so clingo would drop the fact. Give each word in "
                "it a value with `#const` in this file, or, if it is text, put it in quotes.",
                term.place,
            )

    def _require_few(self, count: int, terms: Sequence[Term]) -> None:
        if count > self.limit:
            message = f"a fact may stand for up to {self.limit:,} rows. Narrow it."
            raise LimitError(message, terms[0].place)


@lru_cache(maxsize=1024)  # One question looks at a program's facts several times.
def _results(operator: str, cases: tuple[Arguments, ...], place: str) -> tuple[Term, ...]:
    """What clingo makes of an operation, in each case where it is defined."""
    from asp_explain.asp.session import grounded, plain  # It loads clingo.

    for operand in walk(*itertools.chain(*cases)):
        if isinstance(operand, Constant):
            require_clingo_number(replace(operand, place=place))
    case, operands = Variable("Case"), (Variable("A"), Variable("B"))[: len(cases[0])]
    result = Literal("result", (case, Operation(operator, operands, place=place)))
    rule = Clause((result,), (Literal("case", (case, *operands)),))
    facts = (f"{to_text(Literal('case', (Constant(at), *one)))}." for at, one in enumerate(cases))
    control = grounded("\n".join([*facts, guarded_text([rule])]), ())
    atoms = control.symbolic_atoms.by_signature("result", 2)
    found = sorted((atom.symbol.arguments for atom in atoms), key=lambda pair: pair[0].number)
    return tuple(as_term(plain(value), place) for _, value in found)


def in_order(terms: Iterable[Term]) -> list[Term]:
    """Single values, sorted as clingo compares them."""
    import clingo

    return sorted(terms, key=lambda term: clingo.parse_term(to_text(term)))


def as_term(value: Value, place: str) -> Term:
    if not isinstance(value, Atom):
        return Constant(value, place=place)
    arguments = tuple(as_term(one, place) for one in value.arguments)
    unsigned = Function(value.name.removeprefix("-"), arguments, place=place)
    return Operation("-", (unsigned,), place=place) if value.name.startswith("-") else unsigned
