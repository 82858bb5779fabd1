"""Exact counting scores of a compiled lineage."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from asp_explain.arrays import Array, Floats, Numbers, Rows
from asp_explain.circuits.expectation import degree
from asp_explain.circuits.gates import Gates
from asp_explain.circuits.gradient import Evaluator, block, gradient, integrate
from asp_explain.circuits.quadrature import EXACT_PLAYERS_LIMIT, Rule, gauss_legendre, shapley_rule
from asp_explain.errors import LimitError
from asp_explain.formulas.counting.problem import SEMIVALUE, SHAPLEY, ScoreRequest
from asp_explain.formulas.decision_diagram import compile_terms
from asp_explain.formulas.formula import Formula
from asp_explain.formulas.polynomials import Polynomial
from asp_explain.formulas.read_once import MonotoneCircuit
from asp_explain.runtime.budget import Budget

FRACTION_STEP_LIMIT = 20_000_000
_FEWER_POINTS_FROM = 2**14  # Nodes at which a monotone circuit first tries a shorter rule.
_PANELS_FROM = 8_000  # Interacting rows at which panels take fewer points than one rule does.
_PANEL_POINTS = 12


class TooLargeForFractions(LimitError):
    """Unlike other limits, this one is not answered by sampling."""


def monotone_scores(
    circuit: MonotoneCircuit, request: ScoreRequest, budget: Budget
) -> dict[str, Numbers]:
    """The scores of the circuit's rows. None is negative, whatever rounding says."""
    values = {}
    for name in request.scores:
        found = _score(name, circuit.gates, circuit.rows, request, budget, circuit)
        values[name] = found if found.dtype == object else np.maximum(found, 0)
    return values


def diagram_scores(
    formula: Formula, groups: Polynomial, request: ScoreRequest, effort: int, budget: Budget
) -> dict[str, Numbers]:
    """The score of each of a formula's leaves in a sum of terms, if the terms compile."""
    gates, rows = compile_terms(formula, groups, effort, budget)
    lines, values = np.searchsorted(formula.rows[formula.leaves], rows), {}
    for name in request.scores:
        exact = request.is_exact(name)
        weights = np.concatenate([np.zeros(0, int), *(group.weights(exact) for group in groups)])
        values[name] = np.zeros(len(formula.leaves), dtype=object if exact else float)
        values[name][lines] = _score(name, replace(gates, weights=weights), rows, request, budget)
    return values


def _score(
    name: str,
    gates: Gates,
    rows: Rows,
    request: ScoreRequest,
    budget: Budget,
    monotone: MonotoneCircuit | None = None,
) -> Numbers:
    """One score of each variable, which stands for one of `rows`."""
    exact = request.is_exact(name)
    if name not in (SHAPLEY, SEMIVALUE):
        chances = request.chances(name, rows, exact)[:, None]
        if exact:
            _require_small(gates, passes=1)
        return gradient(gates, chances, 1 - chances)[1][:, 0].copy()
    players = max(monotone.degree if monotone else degree(gates), 1)
    ceiling = monotone.ceiling if monotone else None
    if exact:
        _require_small(gates, passes=players)
    if name == SEMIVALUE:
        assert request.semivalue
        return integrate(gates, request.semivalue.among(players).rule(), budget)
    if ceiling and not exact and players >= _PANELS_FROM:
        return _by_panels(gates, players, budget)
    if exact or not ceiling or len(gates.roots) > 1 or gates.nodes < _FEWER_POINTS_FROM:
        return integrate(gates, shapley_rule(players, exact), budget)
    # Real lineages are far smoother than the worst case, and the values' sum shows when.
    values = integrate(gates, gauss_legendre(int(1.5 * players**0.5) + 8), budget, ceiling)
    if abs(values.sum() - 1) < 1e-13:
        return values
    return integrate(gates, shapley_rule(players), budget, ceiling)


def _require_small(gates: Gates, passes: int) -> None:
    if passes * len(gates.inputs) > FRACTION_STEP_LIMIT or passes > EXACT_PLAYERS_LIMIT:
        raise TooLargeForFractions(
            f"this lineage, of {gates.variables:,} rows and {len(gates.kinds):,} gates, is past "
            "the limit for exact fractions and semivalues. Ask for floats, or make rows exogenous."
        )


def _by_panels(gates: Gates, players: int, budget: Budget) -> Floats:
    """Shapley values of a large monotone circuit, whose mass may lie within 1/n of 0 or 1.

    Panels halve in width towards both ends. No derivative is negative and together they are f's
    slope, so a panel is empty where f does not rise, and is split until its sum equals the rise.
    """
    evaluate, total = Evaluator(gates), np.zeros(gates.variables)
    base, tolerance = gauss_legendre(_PANEL_POINTS), max(1e-12, 2e-16 * players)

    def passes(rule: Rule) -> tuple[Array, Array]:
        values, slopes = [], np.zeros(gates.variables)
        step = min(block(gates), _PANEL_POINTS)
        for start in range(0, len(rule.true), step):
            budget.check("evaluating the circuit")
            part = slice(start, start + step)
            value, slope = evaluate(rule.true[part], rule.false[part])
            values.append(value)
            slopes += slope @ rule.weights[part]
        return np.concatenate(values), slopes

    def heights(points: Array) -> list[tuple[float, float]]:
        return list(zip(points, passes(Rule(points, 1 - points, 0 * points))[0], strict=True))

    halves = 2.0 ** -np.arange(players.bit_length() - 2, 0, -1)
    panels = list(pairwise(heights(np.concatenate([[0], halves, 1 - halves[-2::-1], [1]]))))
    while panels:
        (a, low), (b, high) = left, right = panels.pop()
        if high - low < 1e-16:
            continue
        rule = Rule(a + (b - a) * base.true, 1 - b + (b - a) * base.false, (b - a) * base.weights)
        slopes = passes(rule)[1]
        if abs(slopes.sum() - (high - low)) <= tolerance or b - a < 1 / players:
            total += slopes
        else:
            [middle] = heights(np.array([(a + b) / 2]))
            panels += [(left, middle), (middle, right)]
    return total
