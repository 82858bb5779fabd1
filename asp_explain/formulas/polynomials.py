"""Numbers as weighted sums of Boolean nodes, and comparisons as thresholds on such sums.

Scores are linear in the game, so a sum is scored term by term. A threshold is what decision
diagrams and clingo's `#sum` understand.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial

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
from asp_explain.formulas.rationals import COMPUTED_NOISE, as_fractions, has_long, is_long
from asp_explain.runtime.methods import Declined

_PRODUCT_LIMIT = 20_000
_DEPTH_LIMIT = 60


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
    return _Multiplier(formula).polynomial(node)


def threshold(formula: Formula, node: int) -> Threshold:
    """An ABOVE node, with any division by a count multiplied out."""
    # With b and d positive, a/b > c/d where ad − cb > 0.
    (a, b), (c, d) = map(_Multiplier(formula).ratio, formula.inputs_of(node))
    difference = product(formula, a, d) + scaled(product(formula, c, b), -1)
    terms = monomials(difference)
    # As for the walker, a side that is larger only by the rounding of its terms is not above.
    for group in (one for one in difference if is_long(one.factor) or has_long(one.values)):
        for term, weight in monomials([group]).items():
            terms[term] -= COMPUTED_NOISE * abs(weight)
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


class _Multiplier:
    """Multiplies out a number. One with shared parts could take forever, so this counts steps."""

    def __init__(self, formula: Formula) -> None:
        self._formula, self._steps_left = formula, 1000 + 4 * len(formula)

    def polynomial(self, node: int, depth: int = 0) -> Polynomial:
        formula, self._steps_left = self._formula, self._steps_left - 1
        if self._steps_left < 0 or depth > _DEPTH_LIMIT:
            raise Nonlinear
        kind, inputs = formula.kinds[node], formula.inputs_of(node)
        expanded = partial(self.polynomial, depth=depth + 1)
        if formula.is_boolean(node):
            return [single_term(node)]
        if kind in (SUM, FIRST):
            weights, numeric = formula.weights_of(node), ~formula.is_boolean(inputs)
            groups = [TermGroup(inputs[~numeric], weights[~numeric], kind == FIRST)]
            for child, weight in zip(inputs[numeric], as_fractions(weights[numeric]), strict=True):
                groups += scaled(expanded(child), weight)
            return [group for group in groups if len(group.nodes)]
        if kind == TIMES:
            return product(formula, *map(expanded, inputs))
        if kind == DIVIDE and (divisor := constant_of(expanded(inputs[1]))) is not None:
            return scaled(expanded(inputs[0]), 1 / divisor) if divisor else []
        raise Nonlinear

    def ratio(self, node: int, depth: int = 0) -> tuple[Polynomial, Polynomial]:
        """A numerator, and a denominator that is positive wherever the number is not NULL."""
        kind, inputs = self._formula.kinds[node], self._formula.inputs_of(node)
        one, times = [single_term(TRUE)], partial(product, self._formula)
        try:
            return self.polynomial(node, depth), one
        except Nonlinear:
            is_spent = self._steps_left < 0 or depth > _DEPTH_LIMIT
            if is_spent or kind not in (SUM, TIMES, DIVIDE) or len(inputs) > 2:
                raise
        a, b = self.ratio(inputs[0], depth + 1)
        weights = as_fractions(self._formula.weights_of(node))
        if len(inputs) == 1:
            return scaled(a, weights[0]), b
        c, d = self.ratio(inputs[1], depth + 1)
        if kind == SUM:
            return scaled(times(a, d), weights[0]) + scaled(times(c, b), weights[1]), times(b, d)
        if kind == TIMES and self._formula.is_boolean(inputs[0]):
            # A guard, as in COALESCE or CASE, hides a quotient whose divisor is 0: make that 0/1.
            return times(a, c), times(a, d) + one + scaled(a, -1)
        if kind == TIMES:
            return times(a, c), times(b, d)
        # A divisor of positive terms is positive wherever the quotient is defined.
        if {weight > 0 for weight in monomials(c).values() if weight} != {True}:
            raise Nonlinear
        return times(a, d), times(b, c)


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
