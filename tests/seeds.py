"""The seeds of the tests that generate their cases."""

import os


def seeds(count):
    """`count` seeds, or `FUZZ` times as many for a long run. `FUZZ_FROM` is the first."""
    first = int(os.environ.get("FUZZ_FROM", 0))
    return range(first, first + count * int(os.environ.get("FUZZ", 1)))
