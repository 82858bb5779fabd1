"""Binomial coefficients: exact, or by their logarithms where floats would overflow."""

import math

import numpy as np

from asp_explain.arrays import Floats, Numbers

_SHORT = 64  # Longer sums of logarithms need more digits than a float has.


def binomials(whole: int) -> Numbers:
    """C(whole, k) for k = 0 … whole, as Python's integers."""
    return np.array([math.comb(whole, part) for part in range(whole + 1)], dtype=object)


def log_factorials(most: int) -> Floats:
    steps = np.arange(1, most + 1, dtype=np.longdouble if most > _SHORT else float)
    return np.append(0, np.cumsum(np.log(steps)))


def log_binomials(whole: int, factorials: Floats | None = None) -> Floats:
    """As `binomials`. Many calls can share one table of `log_factorials`."""
    logs = log_factorials(whole) if factorials is None else factorials[: whole + 1]
    return np.asarray(logs[-1] - logs - logs[::-1])
