"""Whether the numbers that rules read, and what rules compute from them, fit clingo's integers."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from asp_explain.arrays import Array
from asp_explain.asp.syntax import (
    Comparison,
    Constant,
    Literal,
    Operation,
    Statement,
    Term,
    Variable,
    subterms,
)
from asp_explain.asp.terms import LARGEST_INTEGER, Atom, term
from asp_explain.errors import InputError, notify
from asp_explain.models.features import Feature
from asp_explain.models.knowledge.flow import ORIG, VAL, Flow, atoms, is_by_size, signature
from asp_explain.models.knowledge.vocabulary import ground, numbers, scaled


def magnitude(feature: Feature, codes: Array, decimals: int | None, name: str, place: str) -> float:
    """The largest number that a rule at `place` sees of a feature, which it calls `name`."""
    values = numbers(feature, codes)
    values = values[~np.isnan(values)]
    largest = float(np.abs(scaled(values, decimals or 0)).max(initial=0))
    if largest > LARGEST_INTEGER:
        raise InputError(
            f"rules would see `{feature.name}` as {largest:,.0f}, past clingo's 32-bit integers. "
            f"Use a larger unit: with `decimals({name},-3).` they see thousands.",
            place,
        )
    if len(rounded := values[scaled(values, decimals or 0) % 1 > 0]):
        if decimals is None:
            enough = next((d for d in range(6) if not np.any(scaled(values, d) % 1)), 6)
            raise InputError(
                f"`{feature.name}` has fractions, such as {rounded[0]:g}, and clingo has only "
                f"whole numbers. Declare `decimals({name},{enough}).`, and rules see it times "
                f"{10**enough:,}.",
                place,
            )
        notify(f"{place}: `{feature.name}` has more decimals than declared; rules see it rounded.")
    return largest


def require_numbers(flow: Flow) -> None:
    """Refuse a word in arithmetic, such as a misspelt `#const`: clingo would drop the rule."""
    for statement in flow.statements:
        for operand in _operands(statement):
            for one in flow.possible(operand, statement) or ():
                word = ground(one)
                is_name = isinstance(word, Atom) and str(word)[:1] not in "#("
                if is_name or (isinstance(word, str) and one is operand):
                    assert word is not None
                    raise InputError(
                        f"`{term(word)}` is no number, but is used as one. Define it with "
                        "`#const`. A name with a hyphen stands in double quotes.",
                        one.place,
                    )


def _operands(statement: Statement) -> Iterator[Term]:
    """The terms that are computed with, or compared by size with what is computed."""
    for part in (*statement.head, *statement.body):
        for node in filter(_computes, subterms(part)):
            yield from getattr(node, "arguments", ())
        if is_by_size(part) and any(map(_computes, part.arguments)):
            yield from part.arguments


def _computes(node: Term) -> bool:
    return isinstance(node, Operation) and node.operator != ";"


@dataclass(frozen=True)
class Sizes:
    """How large terms get. `given` says it for the value of a `val` or an `orig`."""

    flow: Flow
    given: Callable[[Literal, Statement], float]
    _known: dict[Statement, dict[str, float]] = field(default_factory=dict)

    def require_fitting(self, statement: Statement) -> None:
        """Refuse a term that can wrap around."""
        sizes = self._of(statement)
        for literal in (*statement.head, *statement.body):
            for node in subterms(literal):
                if (size := _size(node, sizes)) > LARGEST_INTEGER:
                    raise InputError(
                        f"this can reach {size:,.0f}, where clingo's 32-bit integers wrap around. "
                        "Use smaller factors, or a larger unit with `decimals(F,-3).`",
                        node.place,
                    )

    def _of(self, statement: Statement) -> dict[str, float]:
        """By variable. A recursion is followed once around."""
        if statement in self._known:
            return self._known[statement]
        sizes = self._known[statement] = {}
        for literal in atoms(statement):
            for at, node in enumerate(literal.arguments):
                size = self._argument(literal, at, statement)
                if isinstance(node, Variable) and not literal.negated:
                    sizes[node.name] = min(size, sizes.get(node.name, math.inf))
        for test in statement.body:
            match test:
                case Comparison("=", (Variable(name), value) | (value, Variable(name))):
                    sizes.setdefault(name, _size(value, sizes))
        return sizes

    def _argument(self, literal: Literal, at: int, statement: Statement) -> float:
        if signature(literal) in (VAL, ORIG):
            return self.given(literal, statement) if at == 1 else 0
        heads = self.flow.heads(literal)
        return max((_size(head.arguments[at], self._of(rule)) for head, rule in heads), default=0)


def _size(node: Term, sizes: Mapping[str, float]) -> float:
    if isinstance(node, Variable):
        return sizes.get(node.name, 0)
    if isinstance(node, Constant):
        return 0 if isinstance(node.value, str) else abs(float(node.value))
    parts = [_size(argument, sizes) for argument in node.arguments]
    match node:
        case Operation("+"):
            return sum(parts)
        case Operation("*"):
            return math.prod(parts)
        case Operation("**"):
            return float(min(parts[0], 2**32) ** min(parts[1], 31.0))
        case Operation("/", (_, Constant())):
            return parts[0] / max(parts[1], 1)
    return max(parts, default=0)
