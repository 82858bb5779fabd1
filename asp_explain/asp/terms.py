"""Ground atoms as plain Python values, and as program text."""

import operator
from collections.abc import Callable, Iterable
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

from asp_explain.errors import InputError, UnsupportedError

#: clingo's integers wrap silently past this, in terms, sums and costs alike.
LARGEST_INTEGER = 2**31 - 1

COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class Atom(NamedTuple):
    """`name(arguments)`. A bare constant has no arguments, and a tuple has no name."""

    name: str
    arguments: tuple["Value", ...] = ()

    def __str__(self) -> str:
        inside = ",".join(map(term, self.arguments))
        if self.name:
            return f"{self.name}({inside})" if inside else self.name
        return f"({inside},)" if len(self.arguments) == 1 else f"({inside})"


Value: TypeAlias = int | str | Atom


def term(value: Value) -> str:
    """A value as ASP text. A string stays a string, whatever it holds."""
    if isinstance(value, Atom):
        return str(value)
    if isinstance(value, str):
        if "\0" in value:
            raise InputError(f"{value!r} holds a NUL character, which clingo cuts. Remove it.")
        return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
    if not isinstance(value, Integral) or abs(value) > LARGEST_INTEGER:
        raise UnsupportedError(f"{value} is not a 32-bit integer, as clingo needs. Rescale it.")
    return str(int(value))


def facts(rows: Iterable[Iterable[Value] | Value], predicate: str) -> str:
    """One fact a line, from tuples or lists of arguments, or from single values."""
    return "\n".join(f"{Atom(predicate, _arguments(row))}." for row in rows)


def _arguments(row: Iterable[Value] | Value) -> tuple[Value, ...]:
    if isinstance(row, str | Atom) or not isinstance(row, Iterable):
        return (row,)
    return tuple(row)
