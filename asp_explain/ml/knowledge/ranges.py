"""Whether the numbers that rules read, and what rules compute from them, fit clingo's integers."""

import math
from collections.abc import Mapping

import numpy as np

from asp_explain.asp.syntax import (
    Comparison,
    Constant,
    Operation,
    Statement,
    Term,
    Variable,
    subterms,
)
from asp_explain.asp.terms import LARGEST_INTEGER
from asp_explain.errors import InputError, notify
from asp_explain.ml.features import Feature
from asp_explain.ml.knowledge.vocabulary import numbers, scaled
from asp_explain.scores import Array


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


def check_arithmetic(statement: Statement, largest: Mapping[str, float]) -> None:
    """Refuse a term that can wrap around, given how large some of its variables get."""
    sizes = dict(largest)
    for literal in statement.body:
        match literal:
            case Comparison("=", (Variable(name), value)) if name not in sizes:
                sizes[name] = _size(value, sizes)
    for literal in (*statement.head, *statement.body):
        for term in subterms(literal):
            if _size(term, sizes) > LARGEST_INTEGER:
                raise InputError(
                    f"this can reach {_size(term, sizes):,.0f}, where clingo's 32-bit integers "
                    "wrap around. Use smaller factors, or a larger unit with `decimals(F,-3).`",
                    term.place,
                )


def _size(term: Term, sizes: Mapping[str, float]) -> float:
    if isinstance(term, Variable):
        return sizes.get(term.name, 0)
    if isinstance(term, Constant):
        return 0 if isinstance(term.value, str) else abs(float(term.value))
    parts = [_size(argument, sizes) for argument in term.arguments]
    match term:
        case Operation("+"):
            return sum(parts)
        case Operation("*"):
            return math.prod(parts)
        case Operation("**"):
            return float(min(parts[0], 2**32) ** min(parts[1], 31.0))
        case Operation("/", (_, Constant())):
            return parts[0] / max(parts[1], 1)
    return max(parts, default=0)
