"""A number as a polynomial plus quotients of polynomials, such as averages and percentages."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache

import numpy as np

from asp_explain.arrays import Nodes
from asp_explain.formulas.formula import (
    ABOVE,
    AND,
    DIVIDE,
    FALSE,
    NOT,
    OR,
    SUM,
    TIMES,
    TRUE,
    Formula,
)
from asp_explain.formulas.polynomials import (
    Nonlinear,
    Polynomial,
    TermGroup,
    constant_of,
    each_implies,
    polynomial,
    product,
    scaled,
    single_term,
)
from asp_explain.formulas.rationals import as_fractions
from asp_explain.runtime.methods import Declined

_MOST_NODES = 200  # In the arithmetic around one quotient, or in the logic of its guards.


@dataclass(frozen=True)
class Quotient:
    """Its value is 0 where the denominator is. That has no negative term."""

    numerator: Polynomial
    denominator: Polynomial


def split_quotients(formula: Formula, root: int) -> tuple[Polynomial, list[Quotient]]:
    """The parts whose sum is the root. Raises `Declined` for any other kind of number."""
    linear: Polynomial = []
    quotients: list[Quotient] = []
    pending = [_GuardedTerm(root)]
    for _ in range(_MOST_NODES):
        if not pending:
            return [group for group in linear if group.factor and group.values.any()], quotients
        part = pending.pop()
        try:
            linear += _guarded_polynomial(formula, part)
        except Nonlinear:
            if inner := _inner_parts(formula, part):
                pending += inner
            else:
                quotients += _quotient(formula, part)
    raise Declined("the value has too many parts")


@dataclass(frozen=True)
class _GuardedTerm:
    """`factor` times a node's value, where all the `guards` hold."""

    node: int
    factor: Fraction = Fraction(1)
    guards: tuple[int, ...] = ()


def _guarded_polynomial(formula: Formula, part: _GuardedTerm) -> Polynomial:
    groups = scaled(polynomial(formula, part.node), part.factor)
    for guard in part.guards:
        groups = product(formula, groups, [single_term(guard)])
    return groups


def _inner_parts(formula: Formula, part: _GuardedTerm) -> list[_GuardedTerm]:
    """What a sum, or a product with a guard or constant, is made of. Nothing for other nodes."""
    kind, inputs = formula.kinds[part.node], formula.inputs_of(part.node).tolist()
    if kind == SUM and len(inputs) <= _MOST_NODES:
        weights = as_fractions(formula.weights_of(part.node))
        terms = zip(inputs, weights, strict=True)
        return [_GuardedTerm(node, part.factor * weight, part.guards) for node, weight in terms]
    if kind == DIVIDE and (divisor := _constant(formula, inputs[1])):
        return [_GuardedTerm(inputs[0], part.factor / divisor, part.guards)]
    if kind != TIMES:
        return []
    for one, other in inputs, inputs[::-1]:
        if formula.is_boolean(one):
            return [replace(part, node=other, guards=(*part.guards, one))]
        if (factor := _constant(formula, one)) is not None:
            return [_GuardedTerm(other, part.factor * factor, part.guards)]
    return []


def _constant(formula: Formula, node: int) -> Fraction | None:
    try:
        return constant_of(polynomial(formula, node))
    except Nonlinear:
        return None


def _quotient(formula: Formula, part: _GuardedTerm) -> list[Quotient]:
    """The part as one quotient, or as none if its guards leave only 0."""
    if formula.kinds[part.node] != DIVIDE:
        raise Declined("the value is no ratio of sums")
    dividend, divisor = formula.inputs_of(part.node).tolist()
    numerator = scaled(polynomial(formula, dividend), part.factor)
    quotient = Quotient(numerator, polynomial(formula, divisor))
    if any((group.weights(exact=False) < 0).any() for group in quotient.denominator):
        raise Declined("the denominator has a negative term")
    verdicts = _verdicts(formula, quotient, divisor, part.guards)
    if False in verdicts:
        return []
    if None in verdicts:
        raise Declined("the ratio is under a condition")
    return [quotient]


def _verdicts(
    formula: Formula, quotient: Quotient, divisor: int, guards: tuple[int, ...]
) -> list[bool | None]:
    """The value of each guard wherever the quotient is not 0, or None if that does not show.

    SQL guards a quotient with "the group exists", "no sum is NULL" and "the divisor is not 0".
    All that holds once some term of each side does, and the divisor is positive.
    """
    sides = [
        np.concatenate([[FALSE], *map(_weakest_terms, side)])
        for side in (quotient.numerator, quotient.denominator)
    ]

    @cache
    def verdict(node: int) -> bool | None:
        kind, inputs = formula.kinds[node], formula.inputs_of(node)
        if node in (FALSE, TRUE):
            return node == TRUE
        if any(each_implies(formula, terms, node) for terms in sides):
            return True
        if verdict.cache_info().misses + len(inputs) > _MOST_NODES or formula.recursive[node]:
            return None
        if kind == ABOVE:
            return _exceeds(formula, int(inputs[0]), int(inputs[1]), divisor)
        known = [verdict(child) for child in inputs.tolist()]
        if kind in (AND, OR):
            decisive = bool(kind == OR)
            if decisive in known:
                return decisive
            return None if None in known else not decisive
        return not known[0] if kind == NOT and known[0] is not None else None

    return [verdict(guard) for guard in guards]


def _weakest_terms(group: TermGroup) -> Nodes:
    """Nodes of which one holds wherever the group is not 0."""
    return group.nodes[-1:] if group.chained else group.nodes[group.values != 0]


def _exceeds(formula: Formula, one: int, other: int, positive: int) -> bool | None:
    """Whether one node is above another, where `positive` meets a constant of 0 or less."""
    if positive not in (one, other):
        return None
    bound = _constant(formula, other if one == positive else one)
    return one == positive if bound is not None and bound <= 0 else None
