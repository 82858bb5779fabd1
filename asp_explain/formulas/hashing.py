"""Hashes of 64-bit integers, an array at a time."""

import numpy as np

from asp_explain.arrays import Ints


def mix(numbers: Ints) -> Ints:
    """The finaliser of SplitMix64 (Steele, Lea and Flood 2014)."""
    bits: Ints = numbers.view(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    bits ^= bits >> np.uint64(31)
    return bits
