"""Lists of lists as flat arrays: list i is `items[starts[i]:starts[i + 1]]`."""

import numpy as np

from asp_explain.arrays import Array, Bools, Ints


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


def distinct(items: Array, nearly_sorted: bool = False) -> Array:
    """`np.unique` by sorting, which is several times faster than its hash table."""
    ordered = np.sort(items, kind="stable" if nearly_sorted else None)
    return ordered[firsts_of(ordered)]


def numbered(items: Ints) -> tuple[Ints, Ints]:
    """`np.unique` with its inverse, by a merge sort: keys led by an answer are nearly in order."""
    order = np.argsort(items, kind="stable")
    ordered, numbers = items[order], np.empty(len(items), dtype=np.int64)
    is_first = firsts_of(ordered)
    numbers[order] = np.cumsum(is_first) - 1
    return ordered[is_first], numbers


def firsts_of(ordered: Array) -> Bools:
    """Whether each item differs from the one before it."""
    is_first = np.ones(len(ordered), dtype=bool)
    is_first[1:] = ordered[1:] != ordered[:-1]
    return is_first
