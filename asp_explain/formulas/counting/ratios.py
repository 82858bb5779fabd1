"""Scores of a ratio of sums A/B, however many rows there are.

For B > 0, 1/B is the integral of exp(−sB) over s > 0. Unlike the ratio, A·exp(−sB) has an
expectation that factors as the lineage does. So the ratio's gradient is a weighted sum of gradients
at some dozens of values of s, and the scores follow from it as they do for a circuit.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Protocol, Self

import numpy as np

from asp_explain.arrays import Floats, Nodes, Numbers, Rows
from asp_explain.circuits.gates import Gates
from asp_explain.circuits.gradient import Evaluator, block
from asp_explain.circuits.quadrature import adaptive_integral, reciprocal_rule, shapley_rule
from asp_explain.formulas.counting.circuit_scores import diagram_scores
from asp_explain.formulas.counting.elimination import compile_witnesses
from asp_explain.formulas.counting.problem import SHAPLEY, ScoreRequest
from asp_explain.formulas.decision_diagram import compile_terms
from asp_explain.formulas.dnf import Extent, flatten
from asp_explain.formulas.formula import (
    FALSE,
    NOT,
    ROW,
    TRUE,
    Cone,
    Formula,
    FormulaBuilder,
    Groups,
)
from asp_explain.formulas.polynomials import single_term
from asp_explain.formulas.quotients import Quotient, split_quotients
from asp_explain.formulas.witnesses import Witnesses
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined

_FIXED_RULE_ROWS = 400  # Up to here, Gauss–Legendre takes fewer points than an adaptive rule.
#: No larger s adds anything once the mean of exp(−sB) is below this, even with any one row forced
#: in or out. For a row that is certain, that is far more than the mean itself.
_NEGLIGIBLE = 1e-30
_CELLS = 2**15  # Classes times values of s in one pass, which then stays in the cache.
_STEPS_PER_WIRE = 3  # Of a circuit on complex numbers, against one for a class of independent rows.
_STEP = 1e-30  # Of the complex-step derivative, relative to the numerator.


def ratio_scores(
    cone: Cone, request: ScoreRequest, effort: int, size_limit: int, budget: Budget
) -> dict[str, Floats]:
    """`effort` is for decision diagrams, and `size_limit` bounds the work of one gradient."""
    if request.any_exact:
        raise Declined("an integral gives no fractions")
    linear, quotients = split_quotients(*cone)
    if not quotients:
        raise Declined("the value is no ratio of sums")
    values = diagram_scores(cone.formula, linear, request, effort, budget)
    for quotient in quotients:
        terms = _RatioTerms.of(cone.formula, quotient)
        if not terms.denominators.any():
            continue
        transform = _IndependentRows.of(terms) or _JoinedRows.of(terms, effort, budget)
        if transform.size > size_limit:
            raise Declined("the lineage is too large")
        lines = np.searchsorted(cone.rows, transform.rows)
        for name in request.scores:
            values[name][lines] += _score(name, terms, transform, request, budget)
    return values


@dataclass(frozen=True)
class _RatioTerms:
    """Distinct Boolean nodes, and what each adds to the numerator and the denominator."""

    formula: Formula
    nodes: Nodes
    numerators: Floats
    denominators: Floats

    @classmethod
    def of(cls, formula: Formula, quotient: Quotient) -> Self:
        builder, groups = FormulaBuilder(formula), quotient.numerator + quotient.denominator
        guarded = [builder.all_of(group.nodes, *sorted(group.guards)) for group in groups]
        nodes, which = np.unique(np.concatenate([[FALSE], *guarded]), return_inverse=True)
        weights = np.concatenate([[0], *(group.weights(exact=False) for group in groups)])
        above = np.arange(len(which)) <= sum(len(group.nodes) for group in quotient.numerator)
        sums = np.array([np.bincount(which, weights * side) for side in (above, ~above)])
        kept = (nodes != FALSE) & sums.any(axis=0)
        return cls(builder.build(), nodes[kept], *sums[:, kept])


class _Transform(Protocol):
    """The mean of A·exp(−sB), as a function of how likely each of `rows` is."""

    @property
    def rows(self) -> Rows: ...

    @property
    def size(self) -> int:
        """About how many steps one gradient takes."""

    @property
    def steepness(self) -> float:
        """The mean changes little until the rows' chance reaches 1 over this."""

    @property
    def is_monotone(self) -> bool:
        """Whether B only grows as rows come."""

    def gradient(self, true: Floats, false: Floats, rule: tuple[Floats, Floats]) -> Floats:
        """The weighted sum of the gradients at the rule's values of s.

        The rows are present with the chances `true`: one for each, or one for all.
        """


def _score(
    name: str, terms: _RatioTerms, transform: _Transform, request: ScoreRequest, budget: Budget
) -> Floats:
    positive = terms.denominators[terms.denominators > 0]
    rule = reciprocal_rule(positive.min(), positive.sum())

    def gradient(true: Floats, false: Floats) -> Floats:
        budget.check("integrating the ratio")
        return transform.gradient(np.atleast_1d(true), np.atleast_1d(false), rule)

    count = len(transform.rows)
    if name != SHAPLEY:
        chances = request.chances(name, transform.rows)
        return gradient(chances, 1 - chances)
    if count > _FIXED_RULE_ROWS:
        values = adaptive_integral(gradient, transform.steepness, not transform.is_monotone)
        if values is None:
            raise Declined("the integral does not converge")
        return values
    fixed = shapley_rule(count)
    return np.asarray(fixed.weights @ np.array(list(map(gradient, fixed.true, fixed.false))))


def _passes(points: int, step: int) -> Iterator[slice]:
    return (slice(start, start + step) for start in range(0, points, step))


@dataclass(frozen=True)
class _IndependentRows:
    """Each term is one row, or its absence, so the mean is a product with a factor for each row.

    A row is "on" in the state that gives the larger denominator. Rows that add the same to it, and
    are equally likely, form a class and share their factor.
    """

    rows: Rows
    signs: Floats  # 1 for a row that is on when it is present, else −1.
    numerators: Floats  # What being on adds.
    denominators: Floats
    base: tuple[float, float]  # The numerator and the denominator when all rows are off.
    levels: tuple[Floats, Rows]  # The distinct denominators, and each row's position among them.

    @classmethod
    def of(cls, terms: _RatioTerms) -> Self | None:
        formula, constant = terms.formula, terms.nodes == TRUE
        nodes = terms.nodes[~constant]
        negated = formula.kinds[nodes] == NOT
        nodes[negated] = formula.inputs[formula.starts[nodes[negated]]]
        if (formula.kinds[nodes] != ROW).any():
            return None
        rows, which = np.unique(formula.rows[nodes], return_inverse=True)
        weights = np.array([terms.numerators, terms.denominators])
        by_state = np.zeros((2, 2, len(rows)))  # Present or absent; numerator or denominator; row.
        by_state[negated.astype(int), :, which] = weights[:, ~constant].T
        present, absent = by_state
        rises = present[1] >= absent[1]
        on, off = np.where(rises, present, absent), np.where(rises, absent, present)
        numerator, denominator = off.sum(axis=1) + weights[:, constant].sum(axis=1)
        added = on - off
        levels = np.unique(added[1], return_inverse=True)
        signs = np.where(rises, 1.0, -1.0)
        return cls(rows, signs, added[0], added[1], (numerator, denominator), levels)

    @property
    def size(self) -> int:
        return len(self.levels[0])

    @property
    def steepness(self) -> float:
        return len(self.rows)

    @property
    def is_monotone(self) -> bool:
        return bool((self.signs > 0).all())

    def gradient(self, true: Floats, false: Floats, rule: tuple[Floats, Floats]) -> Floats:
        on, off = np.where(self.signs > 0, true, false), np.where(self.signs > 0, false, true)
        classes = self._classes(on, alike=len(true) == 1)
        member = np.zeros(classes.max(initial=-1) + 1, dtype=np.int64)
        member[classes] = np.arange(len(classes))
        sizes, totals = np.bincount(classes).astype(float), np.bincount(classes, self.numerators)
        on, off, added = on[member], off[member], self.denominators[member]
        own_slope, shared_slope = np.zeros((2, len(member)))
        for part in _passes(len(rule[0]), max(1, _CELLS // max(len(member), 1))):
            s, weights = rule[0][part], rule[1][part]
            decay = np.exp(np.maximum(np.outer(-s, added), -200))  # By s and class; never 0.
            inverse = 1 / (off + on * decay)  # Of each row's factor in the mean of exp(−sB).
            mean = np.exp(-(np.log(inverse) @ sizes) - s * self.base[1])
            tilted = decay * inverse  # Times `on`: how likely the row is on, weighted by exp(−sB).
            numerator = self.base[0] + tilted @ (on * totals)
            own_slope += (weights * mean) @ (tilted * inverse)
            shared_slope += (weights * mean * numerator) @ (tilted - inverse)
            if mean[-1] * inverse[-1].max(initial=1) < _NEGLIGIBLE:
                break
        return self.signs * (own_slope[classes] * self.numerators + shared_slope[classes])

    def _classes(self, chances: Floats, alike: bool) -> Rows:
        if alike and self.is_monotone:
            return self.levels[1]
        keys = np.unique(chances, return_inverse=True)[1] * self.size + self.levels[1]
        return np.unique(keys, return_inverse=True)[1]


@dataclass(frozen=True)
class _JoinedRows:
    """Terms that share rows, as a circuit that says that no term holds together with its marker.

    If term j's marker is true with the chance 1 − exp(−s·b_j), that has the probability exp(−sB).
    Adding iε·a_j to each exponent makes the imaginary part ε·A·exp(−sB), with no cancellation
    (the complex step of Squire and Trapp 1998).
    """

    rows: Rows
    gates: Gates
    evaluate: Evaluator
    numerators: Floats  # Of the markers, which are the variables after the rows.
    denominators: Floats
    is_monotone: bool
    steepness: float
    _by_pass: dict[bytes, tuple[Numbers, Numbers]] = field(default_factory=dict)

    @classmethod
    def of(cls, terms: _RatioTerms, effort: int, budget: Budget) -> Self:
        builder, first = FormulaBuilder(terms.formula), int(terms.formula.rows.max()) + 1
        marked = builder.all_of(terms.nodes, builder.rows(first + np.arange(len(terms.nodes))))
        [some] = builder.some_in(Groups(np.zeros(len(marked), dtype=np.int64), 1), marked)
        cone = builder.build().cone(some)
        is_monotone = bool(Extent.of(cone.formula).listable(cone.root))
        if is_monotone:
            witnesses = flatten(cone.formula, np.array([cone.root]))
            compiled = compile_witnesses(witnesses, budget)
            gates, rows, steepness = compiled.gates, compiled.rows, _steepness(witnesses)
        else:
            gates, rows = compile_terms(cone.formula, [single_term(cone.root)], effort, budget)
            steepness = len(rows)
        gates, rows = _sorted_by_row(gates.negated(), rows)
        markers = rows[rows >= first] - first
        weights = terms.numerators[markers], terms.denominators[markers]
        return cls(rows[rows < first], gates, Evaluator(gates), *weights, is_monotone, steepness)

    @property
    def size(self) -> int:
        return _STEPS_PER_WIRE * len(self.gates.inputs)

    def gradient(self, true: Floats, false: Floats, rule: tuple[Floats, Floats]) -> Floats:
        count, total = len(self.rows), np.zeros(len(self.rows))
        for part in _passes(len(rule[0]), block(self.gates)):
            s, weights = rule[0][part], rule[1][part]
            if s.tobytes() not in self._by_pass:
                self._by_pass[s.tobytes()] = self._chances(s)
            yes, no = self._by_pass[s.tobytes()]
            yes[:count], no[:count] = true[:, None], false[:, None]
            mean, slopes = self.evaluate(yes, no)
            total += slopes[:count].imag @ weights
            if mean[-1].real + np.abs(slopes[:count, -1].real).max(initial=0) < _NEGLIGIBLE:
                break
        return total / self._step

    @property
    def _step(self) -> float:
        return _STEP / max(float(np.abs(self.numerators).max(initial=0)), _STEP)

    def _chances(self, s: Floats) -> tuple[Numbers, Numbers]:
        """By variable and s, how likely a marker is true and false. The rows' places are left."""
        exponents = np.outer(self.denominators, -s)
        shift = 1j * self._step * self.numerators[:, None] * np.exp(exponents)
        rows = np.zeros((len(self.rows), len(s)))
        yes, no = -np.expm1(exponents) - shift, np.exp(exponents) + shift
        return np.concatenate([rows, yes]), np.concatenate([rows, no])


def _steepness(marked: Witnesses) -> float:
    """One of m witnesses of two rows shows at a chance of 1/√m, and one of a given row's at 1/m."""
    count = len(marked.starts) - 1
    if (np.diff(marked.starts) <= 2).any():  # One row and its marker.
        return count
    return max(math.sqrt(count), float(np.bincount(marked.rows).max()))


def _sorted_by_row(gates: Gates, rows: Rows) -> tuple[Gates, Rows]:
    """The same circuit, with its variables in the order of their rows."""
    places = np.append(np.argsort(np.argsort(rows)), np.arange(gates.variables, gates.nodes))
    return replace(gates, inputs=places[gates.inputs], roots=places[gates.roots]), np.sort(rows)
