"""Rules that watch users' arithmetic, since clingo's 32-bit integers wrap around in silence.

Each operation and each `#sum` gets a rule that derives `overflow(Place)` for the values with which
it leaves that range. So the test is made by the grounder, on just the values that it meets, and
`Session` refuses any program whose ground form has such an atom.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from asp_explain.asp.printer import conjunction, operand, to_text
from asp_explain.asp.program import render
from asp_explain.asp.syntax import (
    ANONYMOUS,
    AggregateAtom,
    Clause,
    Comparison,
    ComparisonChain,
    Element,
    Function,
    Literal,
    Located,
    Operation,
    Part,
    Term,
    Variable,
    global_variables,
    variables,
    walk,
)
from asp_explain.asp.terms import LARGEST_INTEGER

#: By arity. No other operation gives more than its operands. Those on bits can give -2**31,
#: which is its own negation.
_GROWING = {1: ("~",), 2: ("+", "-", "*", "**", "&", "^")}

_Test = Comparison | ComparisonChain


@dataclass(frozen=True)
class _Watched:
    """An operation or a sum, and the literals that give its variables their values."""

    node: Operation | AggregateAtom
    context: tuple[Part, ...]


def guarded_text(clauses: Iterable[Clause]) -> str:
    """The clauses, each followed by the rules that watch it."""
    lines = []
    for clause in clauses:
        lines.append(to_text(clause))
        shared = global_variables(*clause.head, *clause.body)
        lines += map(_guard, _watched((), clause.body, clause.head, shared))
    return "\n".join(lines)


def _guard(watched: _Watched) -> str:
    node, context = watched.node, conjunction(watched.context)
    text = render(
        "knowledge/overflow",
        place=node.place,
        context=context and f"{context}; ",
        largest=LARGEST_INTEGER,
        operator=node.operator if isinstance(node, Operation) else "#sum",
        operands=list(map(operand, node.arguments)) if isinstance(node, Operation) else [],
        addends=list(_addends(node)) if isinstance(node, AggregateAtom) else [],
    )
    return text.strip()


def _addends(total: AggregateAtom) -> Iterator[str]:
    for element in total.elements:
        if element.terms:
            size = Operation("abs", element.terms[:1])
            yield to_text(Element((size, *element.terms), None, element.condition))


def _watched(
    context: tuple[Part, ...],
    body: Sequence[Part],
    results: Sequence[Located],
    shared: set[Variable],
) -> Iterator[_Watched]:
    """What can overflow in a body, and in the `results` that are computed where it holds.

    A literal is watched under those before it only. A later one could read a wrapped value, fail
    because of it, and so hide the overflow.
    """
    for step in _binding_order(context, body, shared):
        bound = global_variables(*context)
        for part in step:
            binds = not (global_variables(part) <= bound or isinstance(part, AggregateAtom))
            needs_itself = binds and any(not variables(one) <= bound for one in _operations(part))
            own = (*context, *step) if needs_itself or len(step) > 1 else context
            yield from _within(_as_count(part), own, shared)
        context = (*context, *step)
    for result in results:
        yield from _within(result, context, shared)


def _as_count(part: Part) -> Part:
    """In a body, `{ p(X) : q(X) }` has `p(X)` among its conditions, where it can bind variables."""
    if not isinstance(part, AggregateAtom):
        return part
    elements = (
        Element((), None, (one.literal, *one.condition)) if one.literal else one
        for one in part.elements
    )
    return replace(part, elements=tuple(elements))


def _within(node: Located, context: tuple[Part, ...], shared: set[Variable]) -> Iterator[_Watched]:
    if isinstance(node, Element):
        yield from _watched(context, node.condition, node.terms, shared)
        if node.literal:  # It binds what its condition does not, as in `p(X+1) : q`.
            yield from _watched((*context, *node.condition), [node.literal], (), shared)
    elif isinstance(node, AggregateAtom):
        bound = global_variables(*context)
        guards = [guard for guard in node.guards if variables(guard) <= bound]
        for inner in (*node.elements, *guards):
            yield from _within(inner, context, shared)
        if node.function.startswith("#sum"):
            yield _Watched(node, context)
    else:
        yield from (_Watched(operation, context) for operation in _operations(node))


def _operations(node: Located) -> list[Operation]:
    operations = (one for one in walk(node) if isinstance(one, Operation))
    growing = (one for one in operations if one.operator in _GROWING.get(len(one.arguments), ()))
    return [one for one in growing if ANONYMOUS not in walk(one)]


def _binding_order(
    context: Sequence[Part], body: Sequence[Part], shared: set[Variable]
) -> Iterator[list[Part]]:
    """The parts one by one, each once its variables have values, and arithmetic last.

    Parts that bind variables only together, as `0 < X, X < 9` do, come in one step.
    """
    bound = global_variables(*context)
    waiting = sorted(
        body, key=lambda part: bool(_operations(part)) or isinstance(part, AggregateAtom)
    )
    while waiting:
        ready = [part for part in waiting if _needs(part, bound, shared) <= bound]
        tests = [one for one in waiting if isinstance(one, _Test) and not _operations(one)]
        step = ready[:1] or _ranges(tests, bound) or waiting
        yield step
        bound |= global_variables(*step)
        waiting = [one for one in waiting if not any(one is taken for taken in step)]


def _ranges(tests: list[_Test], bound: set[Variable]) -> list[Part]:
    """The tests whose other variables all lie between two constants, by these tests alone."""
    pairs = [pair for test in tests for pair in _ascending(test)]
    ranged = _above_a_constant(pairs) & _above_a_constant([(high, low) for low, high in pairs])
    kept = [test for test in tests if variables(test) <= bound | ranged]
    return list(kept) if len(kept) == len(tests) else _ranges(kept, bound)


def _ascending(test: _Test) -> Iterator[tuple[Term, Term]]:
    """The pairs of terms of which the first is at most the second."""
    if isinstance(test, ComparisonChain) and test.negated:
        return
    operators = test.operators if isinstance(test, ComparisonChain) else (test.operator,)
    for operator, (left, right) in zip(operators, pairwise(test.arguments), strict=True):
        if operator in ("<", "<=", "="):
            yield left, right
        if operator in (">", ">=", "="):
            yield right, left


def _above_a_constant(pairs: Sequence[tuple[Term, Term]]) -> set[Variable]:
    found: set[Variable] = set()
    for _ in pairs:  # A path has each pair at most once.
        above = [high for low, high in pairs if low in found or not variables(low)]
        found.update(one for one in above if isinstance(one, Variable))
    return found


def _needs(part: Part, bound: set[Variable], shared: set[Variable]) -> set[Variable]:
    """The variables that must have values before the grounder can evaluate a part."""
    match part:
        case Literal(_, arguments) if part.positive:
            return variables(part) - _matched(*arguments)
        case Comparison("=", (left, right)) if variables(right) <= bound:
            return variables(left) - _matched(left)
        case Comparison("=", (left, right)) if variables(left) <= bound:
            return variables(right) - _matched(right)
        case AggregateAtom(elements=elements, negations=0):
            assigned = _matched(*(guard.term for guard in part.guards if guard.operator == "="))
            return (variables(*elements) & shared) | (variables(*part.guards) - assigned)
        case AggregateAtom() | Element():
            return variables(part) & shared
    return variables(part)


def _matched(*terms: Term) -> set[Variable]:
    """The variables that get values when terms are matched. clingo solves `2*X+1` for `X`."""
    found: set[Variable] = set()
    for node in terms:
        if isinstance(node, Function):
            found |= _matched(*node.arguments)
        elif _is_linear(node):
            found |= variables(node)
    return found


def _is_linear(node: Term) -> bool:
    if not isinstance(node, Operation):
        return True
    varying = [argument for argument in node.arguments if variables(argument)]
    return node.operator in ("+", "-", "*") and len(varying) == 1 and _is_linear(varying[0])
