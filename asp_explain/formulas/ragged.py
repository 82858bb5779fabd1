"""Lists of lists as flat arrays: list i is `items[starts[i]:starts[i + 1]]`."""

import numpy as np

from asp_explain.arrays import Array, Ints


def starts_of(sizes: Ints) -> Ints:
    starts = np.zeros(len(sizes) + 1, dtype=np.int64)
    np.cumsum(sizes, out=starts[1:])
    return starts


def owners_of(starts: Ints) -> Ints:
    """For each item, the list that it is in."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def gather(starts: Ints, lists: Ints) -> tuple[Ints, Ints]:
    """The starts of the chosen lists laid end to end, and the positions of their items."""
    first = starts[lists]
    sizes = starts[lists + 1] - first
    chosen = starts_of(sizes)
    return chosen, np.arange(chosen[-1]) + np.repeat(first - chosen[:-1], sizes)


def sums(items: Array, starts: Ints) -> Ints:
    """Each list's sum, for integers."""
    running = np.zeros(len(items) + 1, dtype=np.uint64 if items.dtype == np.uint64 else np.int64)
    np.cumsum(items, out=running[1:])
    return np.diff(running[starts])


def distinct(items: Array) -> Array:
    """`np.unique` by sorting, which is several times faster than its hash table."""
    ordered = np.sort(items)
    return ordered[np.flatnonzero(np.diff(ordered, prepend=ordered[:1] - 1))]
