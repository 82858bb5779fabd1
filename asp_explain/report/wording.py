"""Parts of the sentences with which results open."""

import re
from collections.abc import Sequence

import numpy as np

from asp_explain.arrays import Floats, Ints

_CALL = re.compile(r'(\w+)\((distinct )?([\w.]+|"[^"]+"|\*|)\)', re.IGNORECASE)
_ROUNDED = re.compile(r"round\((.*?)(, ?\d+)?\)", re.IGNORECASE)
_PHRASES = {
    "avg": "Mean {}",
    "mean": "Mean {}",
    "sum": "Total {}",
    "median": "Median {}",
    "min": "The lowest {}",
    "max": "The highest {}",
    "count": "The count of {}",
}


def measure_name(column: str) -> str:
    """An aggregate's column as a sentence's subject: `avg(delay)` is "Mean delay"."""
    rounded = _ROUNDED.fullmatch(column)
    call = _CALL.fullmatch(rounded[1] if rounded else column)
    if call is None:
        return column
    function, distinct, argument = call[1].lower(), call[2], call[3].strip('"')
    if function in ("count", "count_star") and argument in ("*", ""):
        return "The number of rows"
    if distinct:
        return f"The number of distinct {argument}" if function == "count" else column
    return _PHRASES[function].format(argument) if function in _PHRASES else column


def leading(shares: Floats) -> Ints:
    """Where the largest shares stand: the fewest that make more than half, and at most three."""
    order = np.argsort(-shares.astype(np.float32), kind="stable")[:3]
    too_few = np.cumsum(shares[order]) < 0.5 + 1e-9
    return order[: 1 + np.count_nonzero(too_few)]


def enumerated(names: Sequence[str], last: str = "and") -> str:
    """`a, b and c`."""
    return f" {last} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def listing(names: Sequence[str], most: int) -> str:
    """`a, b and c`, or `a, b and 7 more`."""
    if len(names) <= most:
        return enumerated(names)
    return enumerated([*names[:most], f"{len(names) - most:,} more"])
