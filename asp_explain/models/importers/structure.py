"""What a library's reader finds in an estimator, in the estimator's own input columns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from asp_explain.arrays import Array, Bools, Floats, Ints
from asp_explain.errors import InputError
from asp_explain.models.links import Link
from asp_explain.models.trees import Trees

#: imbalanced-learn overrides `predict` only to leave out its samplers.
LIBRARIES = ("sklearn", "imblearn", "xgboost", "lightgbm", "catboost")
PREDICTING = ("predict", "predict_proba", "decision_function", "transform")
NODE_LIMIT = 2**22  # Of trees that grow when they are restated over the user's columns.
_BOOSTERS = {
    "xgb": ("xgboost", "Booster", "XGBModel"),
    "lgbm": ("lightgbm", "Booster", "LGBMModel"),
    "catb": ("catboost", "CatBoost"),
}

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

    base: Floats
    terms: Callable[[Floats, Ints], Floats]


@dataclass(frozen=True)
class EstimatorStructure:
    structure: Trees | Sum
    margin: PredictMethod | None  # The real model's raw output; None if that is its probability.
    coded: Mapping[int, Sequence[int]] = field(default_factory=dict)  # Categories as numbers.
    levels: Mapping[int, Sequence[Any]] = field(default_factory=dict)  # Of pandas categoricals.
    only_levels: bool = False  # It cannot take a category that is not among the `levels`.
    steps: Sequence[Any] = ()  # Transformers inside the estimator.
    sparse_is_absent: bool = False  # A sparse matrix's zeros count as missing.
    prefers_arrays: bool = False  # It takes an array of numbers much faster than a frame.
    cut: float | None = None  # The raw score from which it gives the second class, if it is set.
    class_link: Link | None = None  # As in `ScoredModel`.
    decision_scale: float = 1  # Its `decision_function` is so many times the raw score.


def is_a(model: Any, library: str, *names: str) -> bool:
    """`isinstance`, without importing a library that may not be installed."""
    return any(
        kind.__name__ in names and kind.__module__.partition(".")[0] == library
        for kind in type(model).__mro__
    )


def booster_library(model: Any) -> str | None:
    """The name of our module for a booster or its estimator."""
    return next((name for name, kinds in _BOOSTERS.items() if is_a(model, *kinds)), None)


def reader_of(estimator: Any) -> ModuleType:
    """The module with `interface` and `read` for an estimator's library."""
    return import_module(f"{__package__}.{booster_library(estimator) or 'scikit'}")


def parts(part: Any, direct: bool, seen: set[int]) -> Iterator[tuple[Any, bool]]:
    """The objects inside a model, and whether each gets the columns as the model does."""
    if isinstance(part, list | tuple):
        for inner in part:
            yield from parts(inner, direct, seen)
        return
    estimator = any(hasattr(type(part), name) for name in ("fit", "predict", "predict_proba"))
    if not estimator or id(part) in seen:
        return
    seen.add(id(part))
    yield part, direct
    direct = direct and type(part).__module__.startswith("sklearn.")
    if is_a(part, "sklearn", "Pipeline"):
        steps = [step for _, step in part.steps if not isinstance(step, str | None)]
        yield from parts(steps[:1], direct, seen)
        yield from parts(steps[1:], False, seen)
    else:
        yield from parts(list(getattr(part, "__dict__", {}).values()), direct, seen)


def own_method(part: Any) -> str | None:
    """A method of a library's object that the user has replaced, in a subclass or on the object."""
    kinds = type(part).__mro__
    own = [kind for kind in kinds if kind.__module__.partition(".")[0] not in LIBRARIES]
    if len(own) == len(kinds):  # It is no part of a model, or is judged where it is read.
        return None
    namespaces = [getattr(part, "__dict__", {}), *map(vars, own)]
    return next((name for name in PREDICTING for names in namespaces if name in names), None)


def both_classes(margin: Floats) -> Floats:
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


def before_float32(threshold: Floats) -> Floats:
    """The largest float64 that is at most the threshold once it is rounded to float32."""
    with np.errstate(over="ignore", invalid="ignore"):
        below = threshold.astype(np.float32)
        below = np.where(below > threshold, np.nextafter(below, np.float32(-np.inf)), below)
        middle = (below.astype(float) + np.nextafter(below, np.float32(np.inf))) / 2
        rounds_down = middle.astype(np.float32) == below
    return np.asarray(np.where(rounds_down, middle, np.nextafter(middle, -np.inf)))


def assemble(
    sizes: Sequence[int],
    nodes: Mapping[str, Array],
    width: int,
    sets: Sequence[Ints] = (),
    subset: Ints | None = None,
) -> Trees:
    """Trees from their nodes in a row. `left` and `right` count from each tree's own root.

    Each of `sets` holds codes that go left, and `subset` says which set each node tests, or −1.
    The last column of the trees' subsets stands for all greater codes.
    """
    roots = np.cumsum([0, *sizes[:-1]], dtype=np.int64)
    offset = np.repeat(roots, sizes)
    inner = nodes["feature"] >= 0
    children = np.append(nodes["left"][inner], nodes["right"][inner]).astype(np.int64)
    beyond = (children <= 0) | (children >= np.tile(np.repeat(sizes, sizes)[inner], 2))
    if beyond.any() or nodes["feature"].max() >= width:
        raise InputError("the model's trees are damaged. Fit or save the model again.")
    if np.bincount(children + np.tile(offset[inner], 2), minlength=1).max() > 1:
        raise InputError("the model's nodes do not form trees. Fit or save the model again.")
    greatest = max((int(codes.max(initial=0)) for codes in sets), default=0)
    subsets = np.zeros((len(sets), greatest + 2), dtype=bool)
    for row, codes in enumerate(sets):
        subsets[row, codes] = True
    return Trees(
        roots=roots,
        feature=np.where(inner, nodes["feature"], -1).astype(np.int64),
        left=np.where(inner, nodes["left"] + offset, -1),
        right=np.where(inner, nodes["right"] + offset, -1),
        threshold=nodes["threshold"].astype(float),
        subset=np.full(len(inner), -1) if subset is None else subset,
        subsets=subsets,
        missing_left=nodes["missing_left"].astype(bool),
        absent=np.full((width, 2), np.nan),
        absent_left=nodes["missing_left"].astype(bool),
        cover=nodes["cover"].astype(float),
        value=np.where(inner[:, None], 0.0, nodes["value"].astype(float)),
        base=np.zeros(nodes["value"].shape[1]),
    )


def numbered_nodes(chosen: Bools) -> Ints:
    """The chosen nodes' positions among themselves, and −1 for the others."""
    return np.where(chosen, np.cumsum(chosen) - 1, -1)


def by_class(values: Floats, sizes: Sequence[int], classes: Sequence[int], count: int) -> Floats:
    """Node values of boosted trees, each in the column of its tree's class."""
    spread = np.zeros((len(values), count))
    spread[np.arange(len(values)), np.repeat(classes, sizes)] = values
    return spread


def set_bits(words: Any) -> Ints:
    """The members of a bitset of 32-bit words."""
    return np.flatnonzero(np.unpackbits(np.asarray(words, "<u4").view(np.uint8), bitorder="little"))
