"""Numbers as weighted sums of Boolean nodes, and comparisons as thresholds on such sums.

Scores are linear in the game, so a sum is scored term by term. A threshold is what decision
diagrams and clingo's `#sum` understand.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from asp_explain.arrays import Nodes, Numbers
from asp_explain.formulas.formula import (
    AND,
    DIVIDE,
    FALSE,
    FIRST,
    OR,
    SUM,
    TIMES,
    TRUE,
    Formula,
)
from asp_explain.formulas.ragged import gather, sums
from asp_explain.formulas.rationals import as_fractions
from asp_explain.runtime.methods import Declined

_PRODUCT_LIMIT = 20_000


class Nonlinear(Declined):
    def __str__(self) -> str:
        return "the value is no sum of Boolean terms, or too long a one"


@dataclass(frozen=True)
class TermGroup:
    """`factor` × the SUM, or FIRST, of Boolean `nodes`, where all the `guards` hold."""

    nodes: Nodes
    values: Numbers
    chained: bool = False  # Whether it is a FIRST.
    factor: Fraction = Fraction(1)
    guards: frozenset[int] = frozenset()

    def weights(self, exact: bool) -> Numbers:
        values = as_fractions(self.values) if exact else self.values
        steps = values - np.append(values[1:], 0) if self.chained else values
        return steps * (self.factor if exact else float(self.factor))

    @property
    def constant(self) -> bool:
        return not self.guards and bool((self.nodes <= TRUE).all())


Polynomial = list[TermGroup]
Monomial = frozenset[int]


@dataclass(frozen=True)
class Threshold:
    """True where the weights of the terms whose nodes all hold sum to `bound` or more."""

    terms: dict[Monomial, int]
    bound: int


def polynomial(formula: Formula, node: int) -> Polynomial:
    kind, inputs = formula.kinds[node], formula.inputs_of(node)
    if formula.is_boolean(node):
        return [single_term(node)]
    if kind in (SUM, FIRST):
        weights, numeric = formula.weights_of(node), ~formula.is_boolean(inputs)
        groups = [TermGroup(inputs[~numeric], weights[~numeric], kind == FIRST)]
        for child, weight in zip(inputs[numeric], as_fractions(weights[numeric]), strict=True):
            groups += scaled(polynomial(formula, child), weight)
        return [group for group in groups if len(group.nodes)]
    if kind == TIMES:
        return product(formula, *(polynomial(formula, child) for child in inputs))
    if kind == DIVIDE and (divisor := constant_of(polynomial(formula, inputs[1]))) is not None:
        return scaled(polynomial(formula, inputs[0]), 1 / divisor) if divisor else []
    raise Nonlinear


def threshold(formula: Formula, node: int) -> Threshold:
    """An ABOVE node, with any division by a count multiplied out."""
    # With b and d positive, a/b > c/d where ad − cb > 0.
    (a, b), (c, d) = (_ratio(formula, side) for side in formula.inputs_of(node))
    difference = product(formula, a, d) + scaled(product(formula, c, b), -1)
    terms = monomials(difference)
    bound = -terms.pop(frozenset(), Fraction(0))
    unit = math.lcm(*(weight.denominator for weight in terms.values()))
    divisor = math.gcd(*(int(weight * unit) for weight in terms.values())) or 1
    whole = {term: int(weight * unit) // divisor for term, weight in terms.items() if weight}
    return Threshold(whole, math.floor(bound * unit / divisor) + 1)


def monomials(groups: Polynomial) -> dict[Monomial, Fraction]:
    terms: dict[Monomial, Fraction] = defaultdict(Fraction)
    for group in groups:
        for node, weight in zip(group.nodes.tolist(), group.weights(exact=True), strict=True):
            if node != FALSE and FALSE not in group.guards:
                terms[(group.guards | {node}) - {TRUE}] += weight
    return dict(terms)


def _ratio(formula: Formula, node: int) -> tuple[Polynomial, Polynomial]:
    """A numerator, and a denominator that is always positive."""
    kind, inputs = formula.kinds[node], formula.inputs_of(node)
    try:
        return polynomial(formula, node), [single_term(TRUE)]
    except Nonlinear:
        if kind not in (SUM, TIMES, DIVIDE) or len(inputs) > 2:
            raise
    (a, b), (c, d) = (_ratio(formula, child) for child in (inputs[0], inputs[-1]))
    if kind == TIMES:
        return product(formula, a, c), product(formula, b, d)
    if kind == SUM:
        first, *rest = as_fractions(formula.weights_of(node))
        if not rest:
            return scaled(a, first), b
        left, right = product(formula, a, d), product(formula, c, b)
        return scaled(left, first) + scaled(right, rest[0]), product(formula, b, d)
    # A divisor of positive terms is positive wherever the quotient is defined, and SQL's NULL
    # rules guard every comparison with that.
    signs = {weight > 0 for weight in monomials(c).values() if weight}
    if signs != {True}:
        raise Nonlinear
    return product(formula, a, d), product(formula, b, c)


def single_term(node: int) -> TermGroup:
    return TermGroup(np.array([node]), np.ones(1))


def scaled(groups: Polynomial, factor: Fraction | int) -> Polynomial:
    return [replace(group, factor=group.factor * factor) for group in groups]


def constant_of(groups: Polynomial) -> Fraction | None:
    if all(group.constant for group in groups):
        return monomials(groups).get(frozenset(), Fraction(0))
    return None


def product(formula: Formula, one: Polynomial, other: Polynomial) -> Polynomial:
    short, long = sorted((one, other), key=_length)
    if _length(short) > 1 and _length(short) * _length(long) > _PRODUCT_LIMIT:
        raise Nonlinear
    if (factor := constant_of(long)) is not None:
        return scaled(short, factor)
    return [
        _guarded(formula, group, term)
        for term, weight in monomials(short).items()
        for group in scaled(long, weight)
    ]


def _length(groups: Polynomial) -> int:
    return sum(len(group.nodes) for group in groups)


def _guarded(formula: Formula, group: TermGroup, guards: Monomial) -> TermGroup:
    """A guard that each term implies is left out: "the group exists" adds nothing to its sum."""
    kept, pending = set(group.guards), list(guards)
    while pending:
        guard = pending.pop()
        if (group.chained and guard == group.nodes[-1]) or each_implies(
            formula, group.nodes, guard
        ):
            continue
        if formula.kinds[guard] == AND:
            pending += formula.inputs_of(guard).tolist()
        else:
            kept.add(guard)
    return replace(group, guards=frozenset(kept))


def each_implies(formula: Formula, nodes: Nodes, guard: int) -> bool:
    """Whether each node is an input of the guard's OR, or an OR of such nodes."""
    options = formula.inputs_of(guard) if formula.kinds[guard] == OR else np.array([guard])
    if np.array_equal(nodes, options):
        return True
    rest = nodes[~np.isin(nodes, np.append(options, [guard, FALSE]))]
    if (formula.kinds[rest] != OR).any() or formula.recursive[rest].any():
        return False
    starts, edges = gather(formula.starts, rest)
    return not sums(~np.isin(formula.inputs[edges], np.append(options, nodes)), starts).any()
