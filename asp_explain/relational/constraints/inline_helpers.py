"""A denial with helper rules as denials that read tables alone."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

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

_MOST_STEPS = 500

Node = TypeVar("Node", bound=Term | Literal | Comparison)


def unfold(rule: Statement, helpers: Mapping[str, Sequence[Statement]]) -> list[Statement] | None:
    """Put each definition of a helper in the place of its positive atoms.

    None if that does not end soon, as with recursion.
    """
    done: list[Statement] = []
    pending = [rule]
    for step in range(_MOST_STEPS):
        if not pending:
            return done
        rule = pending.pop()
        atom = next((one for one in _positive(rule) if one.predicate in helpers), None)
        if atom is None:
            done.append(rule)
        else:
            pending += (_resolve(rule, atom, one, step) for one in helpers[atom.predicate])
    return None


def _positive(rule: Statement) -> Iterator[Literal]:
    return (part for part in rule.body if isinstance(part, Literal) and not part.negated)


def _renamed_apart(rule: Statement, step: int) -> Statement:
    def rename(variable: Variable) -> Term:
        return (
            variable if variable.name == "_" else replace(variable, name=f"{variable.name}#{step}")
        )

    return _substituted(rule, rename)


def _resolve(rule: Statement, atom: Literal, helper: Statement, step: int) -> Statement:
    """A variable that only this atom binds becomes the helper's term, so a NULL passes through."""
    helper = _renamed_apart(helper, step)
    uses = Counter(term for one in _positive(rule) for term in subterms(one))
    body = [*(part for part in rule.body if part is not atom), *helper.body]
    values: dict[Variable, Term] = {}
    for outer, inner in zip(atom.arguments, helper.head[0].arguments, strict=True):
        if isinstance(inner, Operation):
            result = Variable(f"#{len(body)}#{step}", place=inner.place)
            body.append(Comparison("=", (result, inner), place=inner.place))
            inner = result
        if isinstance(outer, Variable) and (uses[outer] == 1 or outer.name == "_"):
            values[outer] = outer if outer.name == "_" else inner
        else:
            body.append(Comparison("=", (outer, inner), place=outer.place))
    return _substituted(replace(rule, body=tuple(body)), lambda one: values.get(one, one))


def _substituted(rule: Statement, value_of: Callable[[Variable], Term]) -> Statement:
    def within(node: Node) -> Node:
        if isinstance(node, Variable):
            return value_of(node)  # type: ignore[return-value]
        if isinstance(node, Constant):
            return node
        return replace(node, arguments=tuple(map(within, node.arguments)))  # type: ignore

    return replace(rule, head=tuple(map(within, rule.head)), body=tuple(map(within, rule.body)))
