"""Users' weak constraints of level 0, which add to the weights of a program's rows."""

from collections.abc import Iterator
from dataclasses import replace

from asp_explain.asp.syntax import Clause, Comparison, Constant, Kind, Operation, Term
from asp_explain.errors import UnsupportedError
from asp_explain.relational.programs.bound_rules import BoundRules


def may_be_of_level_0(clause: Clause) -> bool:
    if clause.kind != Kind.WEAK:
        return False
    priority = clause.head[1]
    return not isinstance(priority, Constant) or priority.value == 0


def too_many_digits() -> UnsupportedError:
    return UnsupportedError(
        "weak constraints of level 0 add to these weights, and clingo cannot hold their "
        "digits. Round the weights, or give the weak constraints another level.",
        "weights",
    )


def scaled(rules: BoundRules, scale: int | None) -> BoundRules:
    """For a program whose weights are `scale` times the user's; None if they are no multiple."""
    return replace(
        rules, clauses=tuple(one for clause in rules.clauses for one in _scaled(clause, scale))
    )


def _scaled(clause: Clause, scale: int | None) -> Iterator[Clause]:
    if scale == 1 or not may_be_of_level_0(clause):
        yield clause
        return
    if scale is None:
        raise too_many_digits()
    weight, priority, *terms = clause.head
    assert isinstance(weight, Term) and isinstance(priority, Term)
    body = clause.body
    if not isinstance(priority, Constant):
        yield replace(clause, body=(*body, Comparison("!=", (priority, Constant(0)))))
        body = (*body, Comparison("=", (priority, Constant(0))))
    product = Operation("*", (weight, Constant(scale)), place=weight.place)
    yield replace(clause, head=(product, priority, *terms), body=body)
