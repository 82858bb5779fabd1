"""The exact numbers that floats stand for."""

from fractions import Fraction
from numbers import Rational
from typing import Any

import numpy as np

from asp_explain.arrays import Floats, Numbers

MOST_DIGITS = 12  # After the point, of a float that is read as a decimal.
FLOAT_NOISE = 1e-15  # Relative, of a sum of floats that stands for a short decimal.
COMPUTED_NOISE = Fraction(1, 10**14)  # Relative, of a float that took a few operations.
ROUNDABLE = 2**52  # Below this, rounding to a whole number undoes a float's error.
_SHORT_DECIMAL = 10**MOST_DIGITS  # A decimal with a smaller denominator is taken as it was typed.
_LARGEST_DENOMINATOR = 10**6  # Of any other fraction that is recognised.


def as_fractions(numbers: Numbers, tolerance: float = 0.0) -> Numbers:
    """Each float as the number that was meant: 0.1 is 1/10, and 0.3333333333333333 is 1/3.

    Different floats stay different, unless a relative `tolerance` allows for the rounding of
    numbers that were computed, such as 1 − 1/3.
    """
    values, positions = np.unique(numbers, return_inverse=True)
    fractions = [_meant(value, tolerance) for value in values.tolist()]
    return np.array(fractions, dtype=object)[positions]


def decimal_places(numbers: Floats) -> Floats:
    """How many digits each float has after the point.

    Infinite past `MOST_DIGITS`, and where they fill the float, as in 23333.333333333332.
    """
    places, rest = np.full(len(numbers), np.inf), np.arange(len(numbers))
    for digits in range(MOST_DIGITS + 1):
        fits = np.round(numbers, digits) == numbers
        if digits:
            fits &= np.abs(numbers) <= ROUNDABLE / 10**digits
        places[rest[fits]] = digits
        numbers, rest = numbers[~fits], rest[~fits]
    return places


def without_noise(numbers: Floats) -> Floats:
    """The short decimals that computed floats stand for, if all do: 3 * 0.1 stands for 0.3."""
    whole_digits = len(str(int(np.abs(numbers).max(initial=0))))
    rounded = np.round(numbers, max(MOST_DIGITS - whole_digits, 0))
    return rounded if np.allclose(rounded, numbers, rtol=FLOAT_NOISE, atol=0) else numbers


def is_long(number: Fraction) -> bool:
    """Whether it is neither a short decimal nor a simple fraction."""
    if number.denominator > _LARGEST_DENOMINATOR and _SHORT_DECIMAL % number.denominator == 0:
        return has_long(np.array([float(number)]))  # Few places may fill a large float.
    return bool(number.denominator > _SHORT_DECIMAL)


def has_long(numbers: Numbers) -> bool:
    """Whether some float is neither a short decimal nor a simple fraction."""
    others = as_fractions(numbers[np.isinf(decimal_places(numbers.astype(float)))])
    return any(one.denominator > _LARGEST_DENOMINATOR for one in others)


def _meant(number: Any, tolerance: float) -> Fraction:
    if isinstance(number, Rational) or number.is_integer():
        return Fraction(number)
    printed = Fraction(str(number))
    if printed.denominator < _SHORT_DECIMAL:
        return printed
    simple = printed.limit_denominator(_LARGEST_DENOMINATOR)
    return simple if abs(float(simple) - number) <= tolerance * abs(number) else printed
