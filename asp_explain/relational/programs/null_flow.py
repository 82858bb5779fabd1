"""A notice where a NULL of the data reaches `not`, and so passes a test that was meant for values.

`:- cell(t,_,c,V), not kept(V).` forbids every repair if `c` has a NULL, even one that is `kept`.
"""

from collections.abc import Callable, Iterator, Sequence

from asp_explain.asp.syntax import (
    AggregateAtom,
    Clause,
    Element,
    Literal,
    Located,
    Signature,
    Variable,
    variables,
    walk,
)
from asp_explain.errors import notify
from asp_explain.relational.programs.nulls import is_not_null
from asp_explain.relational.programs.sorts import Column

#: For an argument of a predicate, the columns whose NULL it can hold.
Origins = dict[tuple[Signature, int], set[Column]]


def note_unmatched_nulls(
    clauses: Sequence[Clause], read: Origins, has_null: Callable[[Column], bool]
) -> None:
    """The clauses have their tests for NULL. `read` gives the columns of the tables' atoms."""
    origins = _propagated(clauses, read)
    notices: dict[str, None] = {}
    for clause in clauses:
        for literal, context, effect in _tests(clause):
            for variable in (one for one in walk(literal) if isinstance(one, Variable)):
                for table, column in filter(has_null, sorted(_of(variable, context, origins))):
                    notices[
                        f"{literal.place}: `{variable.name}` can be the NULL of "
                        f"`{table}.{column}`, which matches nothing, so {effect}. To leave NULL "
                        f"out, add `{variable.name} = {variable.name}`."
                    ] = None
    for notice in notices:
        notify(notice)


def _tests(clause: Clause) -> Iterator[tuple[Located, Sequence[Located], str]]:
    """The literals that a NULL decides, with what binds their variables, and how it does."""
    for literal, context in _literals([*clause.head, *clause.body], clause.body):
        if literal.negated:
            yield literal, context, "this `not` always holds of it"
    for part in clause.body:
        if (
            isinstance(part, Element)
            and isinstance(part.literal, Literal)
            and part.literal.positive
        ):
            yield part.literal, [*clause.body, *part.condition], "this condition always fails"


def _literals(
    parts: Sequence[Located], context: Sequence[Located]
) -> Iterator[tuple[Literal, Sequence[Located]]]:
    """The atoms, but for those that bind an element's variables, each with its conjunction."""
    for part in parts:
        if isinstance(part, Literal):
            yield part, context
        elif isinstance(part, AggregateAtom):
            yield from _literals(part.elements, context)
        elif isinstance(part, Element):
            inner = [*context, *part.condition]
            negated = [one for one in part.condition if isinstance(one, Literal) and one.negated]
            yield from _literals([*filter(None, [part.literal]), *negated], inner)


def _propagated(clauses: Sequence[Clause], read: Origins) -> Origins:
    """From the tables through the heads of rules, to a fixed point."""
    origins = {argument: set(columns) for argument, columns in read.items()}
    heads = [one for clause in clauses for one in _literals(clause.head, clause.body)]
    before = -1
    while (size := sum(map(len, origins.values()))) > before:
        before = size
        for head, context in (one for one in heads if one[0].positive):
            for at, argument in enumerate(head.arguments):
                found = (_of(variable, context, origins) for variable in variables(argument))
                origins.setdefault((head.signature, at), set()).update(*found)
    return origins


def _of(variable: Variable, context: Sequence[Located], origins: Origins) -> set[Column]:
    """The columns whose NULL a variable can hold. A joined one has a test against it."""
    if is_not_null(variable) in context:
        return set()
    atoms = (part for part in context if isinstance(part, Literal) and part.positive)
    return {
        column
        for atom in atoms
        for at, argument in enumerate(atom.arguments)
        if variable in variables(argument)
        for column in origins.get((atom.signature, at), ())
    }
