"""Items in arrays, partitioned by the whole numbers that label them."""

import numpy as np

from asp_explain.arrays import Array, Ints, Numbers
from asp_explain.formulas.ragged import firsts_of


def dense(*keys: Ints) -> Ints:
    """Numbers the distinct tuples of keys from 0, in their order."""
    numbers = np.zeros(len(keys[0]), dtype=np.int64)
    for key in keys:
        shifted = key - key.min(initial=0)
        combined = numbers * (shifted.max(initial=0) + 1) + shifted
        if combined.max(initial=0) < 8 * len(combined):  # Counting is then faster than sorting.
            numbers = np.cumsum(np.bincount(combined) > 0)[combined] - 1
        else:
            numbers = np.unique(combined, return_inverse=True)[1]
    return numbers


def totals(labels: Ints, values: Array) -> Array:
    """For each item, the sum of the values that share its label."""
    return np.bincount(labels, values)[labels]


def reduce_by(operation: np.ufunc, labels: Ints, values: Numbers) -> Numbers:
    """For the labels 0, 1, …, which all occur, the operation over their values."""
    order = np.argsort(labels, kind="stable")
    starts = np.flatnonzero(firsts_of(labels[order]))
    return np.asarray(operation.reduceat(values[order], starts))


def connect(items: Ints, links: Ints) -> Ints:
    """For each pair, the least item that shared items and links connect it to."""
    root = np.arange(items.max(initial=-1) + 1)
    while True:
        least = np.full(links.max(initial=-1) + 1, len(root))
        np.minimum.at(least, links, own := root[items])
        if np.array_equal(least[links], own):
            return own
        np.minimum.at(root, own, least[links])
        while not np.array_equal(root, jumped := root[root]):
            root = jumped


def batch_numbers(labels: Ints, size: int) -> Ints:
    """For each item a batch, which has about `size` items or more and all those of its labels."""
    label = dense(labels)
    counts = np.bincount(label)
    return np.asarray((np.cumsum(counts) - counts)[label] // size)
