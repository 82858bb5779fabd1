"""Numbers as weighted sums of Boolean nodes, and comparisons as thresholds on such sums.

Scores are linear in the game, so a sum is scored term by term. A threshold is what decision
diagrams and clingo's `#sum` understand.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from asp_explain.arrays import Array
from asp_explain.formulas.formula import (
    ABOVE,
    AND,
    DIVIDE,
    FALSE,
    LADDER,
    OR,
    SUM,
    TIMES,
    TRUE,
    Formula,
)
from asp_explain.formulas.ragged import gather, sums
from asp_explain.formulas.rationals import as_fractions

_PRODUCT_LIMIT = 20_000


class Nonlinear(Exception):
    """The node is no sum of Boolean terms, or too long a one."""


@dataclass(frozen=True)
class TermGroup:
    """`factor` × the SUM, or LADDER, of Boolean `nodes`, where all the `guards` hold."""

    nodes: Array
    values: Array
    ladder: bool = False
    factor: Fraction = Fraction(1)
    guards: frozenset[int] = frozenset()

    def weights(self, exact: bool) -> Array:
        values = as_fractions(self.values) if exact else self.values
        steps = values - np.append(values[1:], 0) if self.ladder else values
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
    if kind <= ABOVE:
        return [_single(node)]
    if kind in (SUM, LADDER):
        weights, numeric = formula.weights_of(node), formula.kinds[inputs] > ABOVE
        blocks = [TermGroup(inputs[~numeric], weights[~numeric], kind == LADDER)]
        for child, weight in zip(inputs[numeric], as_fractions(weights[numeric]), strict=True):
            blocks += _scaled(polynomial(formula, child), weight)
        return [block for block in blocks if len(block.nodes)]
    if kind == TIMES:
        return _product(formula, *(polynomial(formula, child) for child in inputs))
    if kind == DIVIDE and (divisor := _constant(polynomial(formula, inputs[1]))) is not None:
        return _scaled(polynomial(formula, inputs[0]), 1 / divisor) if divisor else []
    raise Nonlinear


def threshold(formula: Formula, node: int) -> Threshold:
    """An ABOVE node, with any division by a count multiplied out."""
    (a, b), (c, d) = (_ratio(formula, side) for side in formula.inputs_of(node))
    difference = _product(formula, a, d) + _scaled(_product(formula, c, b), -1)
    terms = monomials(difference)
    bound = -terms.pop(frozenset(), Fraction(0))
    unit = math.lcm(*(weight.denominator for weight in terms.values()))
    divisor = math.gcd(*(int(weight * unit) for weight in terms.values())) or 1
    whole = {term: int(weight * unit) // divisor for term, weight in terms.items() if weight}
    return Threshold(whole, math.floor(bound * unit / divisor) + 1)


def monomials(blocks: Polynomial) -> dict[Monomial, Fraction]:
    terms: dict[Monomial, Fraction] = defaultdict(Fraction)
    for block in blocks:
        for node, weight in zip(block.nodes.tolist(), block.weights(exact=True), strict=True):
            if node != FALSE and FALSE not in block.guards:
                terms[(block.guards | {node}) - {TRUE}] += weight
    return dict(terms)


def _ratio(formula: Formula, node: int) -> tuple[Polynomial, Polynomial]:
    """A numerator, and a denominator that is always positive."""
    kind, inputs = formula.kinds[node], formula.inputs_of(node)
    try:
        return polynomial(formula, node), [_single(TRUE)]
    except Nonlinear:
        if kind not in (SUM, TIMES, DIVIDE) or len(inputs) > 2:
            raise
    (a, b), (c, d) = (_ratio(formula, child) for child in (inputs[0], inputs[-1]))
    if kind == TIMES:
        return _product(formula, a, c), _product(formula, b, d)
    if kind == SUM:
        first, *rest = as_fractions(formula.weights_of(node))
        if not rest:
            return _scaled(a, first), b
        left, right = _product(formula, a, d), _product(formula, c, b)
        return _scaled(left, first) + _scaled(right, rest[0]), _product(formula, b, d)
    # A divisor of positive terms is positive wherever the quotient is defined, and SQL's NULL
    # rules guard every comparison with that.
    signs = {weight > 0 for weight in monomials(c).values() if weight}
    if signs != {True}:
        raise Nonlinear
    return _product(formula, a, d), _product(formula, b, c)


def _single(node: int) -> TermGroup:
    return TermGroup(np.array([node]), np.ones(1))


def _scaled(blocks: Polynomial, factor: Fraction | int) -> Polynomial:
    return [replace(block, factor=block.factor * factor) for block in blocks]


def _constant(blocks: Polynomial) -> Fraction | None:
    if all(block.constant for block in blocks):
        return monomials(blocks).get(frozenset(), Fraction(0))
    return None


def _product(formula: Formula, one: Polynomial, other: Polynomial) -> Polynomial:
    short, long = sorted((one, other), key=_length)
    if _length(short) > 1 and _length(short) * _length(long) > _PRODUCT_LIMIT:
        raise Nonlinear
    if (factor := _constant(long)) is not None:
        return _scaled(short, factor)
    return [
        _guarded(formula, block, term)
        for term, weight in monomials(short).items()
        for block in _scaled(long, weight)
    ]


def _length(blocks: Polynomial) -> int:
    return sum(len(block.nodes) for block in blocks)


def _guarded(formula: Formula, block: TermGroup, guards: Monomial) -> TermGroup:
    """A guard that each term implies is left out: "the group exists" adds nothing to its sum."""
    kept, pending = set(block.guards), list(guards)
    while pending:
        guard = pending.pop()
        if (block.ladder and guard == block.nodes[-1]) or _implied(formula, block.nodes, guard):
            continue
        if formula.kinds[guard] == AND:
            pending += formula.inputs_of(guard).tolist()
        else:
            kept.add(guard)
    return replace(block, guards=frozenset(kept))


def _implied(formula: Formula, nodes: Array, guard: int) -> bool:
    options = formula.inputs_of(guard) if formula.kinds[guard] == OR else np.array([guard])
    if np.array_equal(nodes, options):
        return True
    rest = nodes[~np.isin(nodes, np.append(options, [guard, FALSE]))]
    if (formula.kinds[rest] != OR).any() or formula.recursive[rest].any():
        return False
    starts, edges = gather(formula.starts, rest)
    return not sums(~np.isin(formula.inputs[edges], np.append(options, nodes)), starts).any()
