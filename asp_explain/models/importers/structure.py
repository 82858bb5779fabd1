"""What a library's reader finds in an estimator, in the estimator's own input columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from asp_explain.arrays import Array
from asp_explain.models.trees import Trees

#: A method of the real model, on a frame, an array or a sparse matrix.
PredictMethod = Callable[[Any], Any]


class Opaque(Exception):
    """Names a part of a model that cannot be looked into."""


@dataclass(frozen=True)
class Interface:
    """How a model is asked. The fields are named after scikit-learn's methods."""

    names: Sequence[str] | None
    width: int | None
    classes: tuple[Any, ...]
    predict: PredictMethod
    predict_proba: PredictMethod | None = None
    decision_function: PredictMethod | None = None


@dataclass(frozen=True)
class Sum:
    """`base` plus `terms(inputs, columns)`, which scores any selection of the columns."""

    base: Array
    terms: Callable[[Array, Array], Array]


@dataclass(frozen=True)
class EstimatorStructure:
    structure: Trees | Sum
    margin: PredictMethod | None  # The real model's raw output; None if that is its probability.
    coded: Mapping[int, Sequence[int]] = field(default_factory=dict)  # Categories as numbers.
    levels: Mapping[int, Sequence[Any]] = field(default_factory=dict)  # Of pandas categoricals.
    steps: Sequence[Any] = ()  # Transformers inside the estimator.
    sparse_is_absent: bool = False  # A sparse matrix's zeros count as missing.
    prefers_arrays: bool = False  # It takes an array of numbers much faster than a frame.


def is_a(model: Any, library: str, *names: str) -> bool:
    """`isinstance`, without importing a library that may not be installed."""
    return any(
        kind.__name__ in names and kind.__module__.partition(".")[0] == library
        for kind in type(model).__mro__
    )


def both_classes(margin: Array) -> Array:
    """A binary model's one margin, along the last axis, as a score for each class."""
    return np.concatenate([-margin, margin], axis=-1)


def most_probable(predict_proba: PredictMethod, table: Any) -> Any:
    return predict_proba(table).argmax(axis=1)


def with_complement(predict: PredictMethod, table: Any) -> Any:
    """A booster gives only the second of two probabilities."""
    probabilities = predict(table)
    if probabilities.ndim == 1:
        return np.column_stack([1 - probabilities, probabilities])
    return probabilities


def before_float32(threshold: Array) -> Array:
    """The largest float64 that is at most the threshold once it is rounded to float32."""
    with np.errstate(over="ignore", invalid="ignore"):
        below = threshold.astype(np.float32)
        below = np.where(below > threshold, np.nextafter(below, np.float32(-np.inf)), below)
        middle = (below.astype(float) + np.nextafter(below, np.float32(np.inf))) / 2
        rounds_down = middle.astype(np.float32) == below
    return np.asarray(np.where(rounds_down, middle, np.nextafter(middle, -np.inf)))


def assemble(
    sizes: Sequence[int], nodes: Mapping[str, Array], sets: Mapping[int, Array], width: int
) -> Trees:
    """Trees from their nodes in a row. `left` and `right` count from each tree's own root.

    `sets` holds the codes that go left at each categorical node; the last column of the
    subsets stands for all greater codes.
    """
    roots = np.cumsum([0, *sizes[:-1]], dtype=np.int64)
    offset = np.repeat(roots, sizes)
    inner = nodes["feature"] >= 0
    subset = np.full(len(inner), -1)
    subset[list(sets)] = np.arange(len(sets))
    greatest = max((int(codes.max(initial=0)) for codes in sets.values()), default=0)
    subsets = np.zeros((len(sets), greatest + 2), dtype=bool)
    for row, codes in enumerate(sets.values()):
        subsets[row, codes] = True
    return Trees(
        roots=roots,
        feature=np.where(inner, nodes["feature"], -1).astype(np.int64),
        left=np.where(inner, nodes["left"] + offset, -1),
        right=np.where(inner, nodes["right"] + offset, -1),
        threshold=nodes["threshold"].astype(float),
        subset=subset,
        subsets=subsets,
        missing_left=nodes["missing_left"].astype(bool),
        absent=np.full((width, 2), np.nan),
        absent_left=nodes["missing_left"].astype(bool),
        cover=nodes["cover"].astype(float),
        value=np.where(inner[:, None], 0.0, nodes["value"].astype(float)),
        base=np.zeros(nodes["value"].shape[1]),
    )


def by_class(values: Array, sizes: Sequence[int], classes: Sequence[int], count: int) -> Array:
    """Node values of boosted trees, each in the column of its tree's class."""
    spread = np.zeros((len(values), count))
    spread[np.arange(len(values)), np.repeat(classes, sizes)] = values
    return spread


def set_bits(words: Any) -> Array:
    """The members of a bitset of 32-bit words."""
    return np.flatnonzero(np.unpackbits(np.asarray(words, "<u4").view(np.uint8), bitorder="little"))
