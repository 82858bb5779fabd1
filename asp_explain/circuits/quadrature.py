"""Where to take the gradient, and how to weigh it, so that the sum is a score.

A player's derivative at p = (t, …, t) is Σ_S t^|S| (1−t)^(n−1−|S|) Δ(S), a polynomial in t. Its
integral over [0, 1] is the Shapley value (Owen 1972), and its value at 1/2 the Banzhaf value.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

import numpy as np

from asp_explain.arrays import Array, Floats
from asp_explain.errors import LimitError

EXACT_PLAYERS_LIMIT = 2000
_TAIL = 3.25  # Of a trapezoid rule: exp(−u − exp(u)) is then below 1e-12.
_FINEST_STEP = 1 / 32
_RECIPROCAL_STEP = 0.28


@dataclass(frozen=True)
class Rule:
    """The score is `scale` × Σ `weights` × the gradient at t = `true`; `false` is 1 − t."""

    true: Array
    false: Array
    weights: Array
    scale: int | Fraction = 1


def shapley_rule(players: int, exact: bool = False, travel: float = 1.0) -> Rule:
    """For a game in which at most so many players interact.

    As t goes from 0 to 1, no player's probability moves further than `travel`, which is 1/2 to 1.
    """
    players = max(players, 1)
    if exact:
        _require_few(players)
        return exact_rule([Fraction(1, power + 1) for power in range(players)])
    # n/2 points are exact. So are 4√n, to rounding: on the Bernstein ellipse of parameter e^s,
    # |t| + |1−t| ≤ cosh s, so m points err by about cosh(s)^n e^(−2ms) ≤ exp(−2m²/n) at s = 2m/n.
    # With less travel, 1 + travel·(cosh s − 1) ≤ exp(travel·s²/2) stands for cosh s: n shrinks.
    return gauss_legendre(min((players + 1) // 2, math.ceil(4 * math.sqrt(travel * players))))


def banzhaf_rule(exact: bool = False) -> Rule:
    half = np.array([Fraction(1, 2) if exact else 0.5])
    return Rule(half, half, np.ones(1, dtype=half.dtype))


@lru_cache(maxsize=256)
def gauss_legendre(points: int) -> Rule:
    """Exact on [0, 1] up to degree 2·points − 1.

    Newton's method runs on the angle θ, with t = sin²(θ/2), so that the points next to 0 and 1
    keep their relative precision; numpy's `leggauss` loses it, and takes cubic time.
    """
    angle = np.pi * (np.arange(1, (points + 1) // 2 + 1) - 0.25) / (points + 0.5)
    for _ in range(5):
        drop = 2 * np.sin(angle / 2) ** 2  # 1 − cos θ
        value, rise = np.ones_like(angle), np.zeros_like(angle)  # P_k, and P_k − P_(k−1)
        for k in range(points):
            rise = (k * rise - (2 * k + 1) * drop * value) / (k + 1)
            value = value + rise
        slope = points * (rise - drop * value) / np.sin(angle)
        angle = angle - value / slope
    near, far, weights = np.sin(angle / 2) ** 2, np.cos(angle / 2) ** 2, slope**-2

    def mirrored(first: Array, second: Array) -> Array:
        return np.concatenate([first, second[: points // 2][::-1]])

    return Rule(mirrored(near, far), mirrored(far, near), mirrored(weights, weights))


def adaptive_integral(
    gradient: Callable[[Floats, Floats], Floats], steepness: float, steep_at_both_ends: bool
) -> Floats | None:
    """The integral of `gradient(t, 1 − t)` over [0, 1], if that changes only with the scale of t.

    This is the trapezoid rule in log(t / (1 − t)), stretched below 1/steepness so that the tail
    vanishes doubly exponentially. Halving its step squares its error (Takahasi and Mori 1974), so
    two steps that agree in six digits leave twelve. None if no two do.
    """
    low = -math.log(steepness) - 1
    high = -low if steep_at_both_ends else 2.0

    def summed(points: Floats) -> Floats:
        below, above = np.exp(low - points), np.exp(points - high)
        true, false = (1 / (1 + np.exp(sign * (points - below + above))) for sign in (-1, 1))
        weights = true * false * (1 + below + above)
        parts = (
            gradient(*point) * weight for *point, weight in zip(true, false, weights, strict=True)
        )
        return np.asarray(sum(parts))

    step, first, end = 0.56, low - _TAIL, high + _TAIL
    total = step * summed(np.arange(first, end, step))
    while step > _FINEST_STEP:
        coarse, total = total, (total + step * summed(np.arange(first + step / 2, end, step))) / 2
        if np.abs(total - coarse).max() <= 1e-6 * np.abs(total).max() + 1e-11:
            return total
        step /= 2
    return None


def reciprocal_rule(least: float, most: float) -> tuple[Floats, Floats]:
    """Rising points s and weights w for which Σ w·exp(−s·b) is 1/b, to twelve digits.

    That holds for b from `least` to `most`. A last, huge point makes the sum 0 for b = 0. The rest
    is the trapezoid rule for the integral of exp(−s·b), with s = exp(u − exp(−u)) / `most`.
    """
    u = np.arange(-_TAIL, math.log(32 * most / least) + 2 * _RECIPROCAL_STEP, _RECIPROCAL_STEP)
    points = np.exp(u - np.exp(-u)) / most
    weights = _RECIPROCAL_STEP * points * (1 + np.exp(-u))
    return np.append(points, 1000 / least), np.append(weights, -weights.sum())


def exact_rule(moments: Sequence[Fraction]) -> Rule:
    """The rule that gives t^k the value `moments[k]`, on the integer points t = 0 … n−1.

    Those are no probabilities, but a polynomial does not mind, and integers are much faster
    than fractions. A point's weight is the value of its Lagrange polynomial.
    """
    n = len(moments)
    _require_few(n)
    denominator = math.lcm(*(moment.denominator for moment in moments))
    # Newton's form: the k-th forward difference at 0 has the weight of t(t−1)…(t−k+1) / k!.
    row = np.array([int(moment * denominator) for moment in moments], dtype=object)
    falling = []
    for k in range(n):
        falling.append(row[0] * math.perm(n - 1, n - 1 - k))
        row = row[1:] - k * row[:-1]
    weights = np.zeros(n, dtype=object)
    for term in reversed(falling):  # Horner's scheme in the difference operator.
        weights = np.concatenate([np.array([term], dtype=object), weights[:-1]]) - weights
    points = np.arange(n).astype(object)
    return Rule(points, 1 - points, weights, Fraction(1, denominator * math.factorial(n - 1)))


def _require_few(players: int) -> None:
    if players > EXACT_PLAYERS_LIMIT:
        raise LimitError(
            f"exact fractions are limited to {EXACT_PLAYERS_LIMIT:,} players that interact, and "
            f"here are {players:,}. Ask for floats."
        )
