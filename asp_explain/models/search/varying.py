"""Numbers and truths that depend on the candidate, with clingo's arithmetic and order on them.

Each is a function that numpy applies to many candidates at once. Where clingo's result might be
undefined or overflow, the operation is declined.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from asp_explain.arrays import Array, Floats
from asp_explain.asp.terms import COMPARISONS, LARGEST_INTEGER, Atom, Value
from asp_explain.runtime.methods import Declined

Columns = Mapping[int, Floats]  # The candidates' codes by feature, in arrays that broadcast.

ARITHMETIC: dict[tuple[str, int], Callable[..., Any]] = {
    ("+", 2): operator.add,
    ("-", 2): operator.sub,
    ("*", 2): operator.mul,
    ("/", 2): lambda left, right: np.trunc(left / right),
    ("\\", 2): np.fmod,
    ("-", 1): operator.neg,
    ("abs", 1): abs,
}


@dataclass(frozen=True, eq=False)
class Varying:
    """A whole number or a truth value that depends on the candidate."""

    compute: Callable[[Columns], Array]
    read: frozenset[int]
    valued: frozenset[int]  # Of the other features read, only a change is seen.
    largest: float = 0  # The number's greatest magnitude.


Ground = Value | Varying
Conditions = tuple[Varying, ...]


def compared(name: str, left: Any, right: Any) -> bool | Varying:
    if not (isinstance(left, Varying) or isinstance(right, Varying)):
        return bool(COMPARISONS[name](_rank(left), _rank(right)))
    if max(_magnitude(left), _magnitude(right)) > LARGEST_INTEGER:
        raise Declined("a number is beyond clingo's integers")
    if is_number(left) and is_number(right):
        return combined(COMPARISONS[name], [left, right])
    return compared(name, *(0 if is_number(side) else side for side in (left, right)))


def _rank(value: Value) -> tuple[int, Any]:
    """In clingo's order, numbers come before words, and words before strings."""
    if isinstance(value, Atom):
        return 1, value.name
    return (2, value) if isinstance(value, str) else (0, value)


def computed(name: str, operands: Sequence[Ground]) -> Ground:
    divides = name in ("/", "\\")
    by_constant = isinstance(operands[-1], int) and operands[-1] != 0
    if not all(map(is_number, operands)) or (divides and not by_constant):
        raise Declined("some arithmetic may be undefined")
    sizes = list(map(_magnitude, operands))
    largest = sizes[0] * sizes[1] if name == "*" else sizes[0] if divides else sum(sizes)
    if not max(largest, *sizes) <= LARGEST_INTEGER:
        raise Declined("some arithmetic may overflow")
    function = ARITHMETIC[name, len(operands)]
    if any(isinstance(operand, Varying) for operand in operands):
        return combined(function, operands, largest)
    return int(function(*operands))


def is_number(value: Ground) -> bool:
    return isinstance(value, int | Varying)


def _magnitude(value: Ground) -> float:
    if isinstance(value, Varying):
        return value.largest
    return abs(value) if isinstance(value, int) else 0


def of_feature(
    feature: int, function: Callable[[Floats], Array], valued: bool = True, largest: float = 0
) -> Varying:
    read = frozenset([feature])
    return Varying(
        lambda columns: function(columns[feature]), read, read if valued else frozenset(), largest
    )


def combined(function: Callable[..., Any], parts: Sequence[Ground], largest: float = 0) -> Varying:
    def compute(columns: Columns) -> Array:
        values = (one.compute(columns) if isinstance(one, Varying) else one for one in parts)
        return np.asarray(function(*values))

    varying = [part for part in parts if isinstance(part, Varying)]
    read = frozenset[int]().union(*(part.read for part in varying))
    valued = frozenset[int]().union(*(part.valued for part in varying))
    return Varying(compute, read, valued, largest)


def all_of(conditions: Conditions) -> Varying:
    return combined(lambda *truths: reduce(operator.and_, truths, np.True_), conditions)


def none_holds(*truths: Array) -> Array:
    return np.asarray(~reduce(operator.or_, truths))
