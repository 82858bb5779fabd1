"""LightGBM's boosters and estimators, read from their text form."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from asp_explain.arrays import Array, Bools, Ints
from asp_explain.models.importers.categories import SeenRange, assign_lists
from asp_explain.models.importers.structure import (
    EstimatorStructure,
    Interface,
    Opaque,
    PredictMethod,
    assemble,
    by_class,
    most_probable,
    numbered_nodes,
    set_bits,
    with_complement,
)
from asp_explain.models.trees import Trees

_ZERO = float(np.float32(1e-35))  # LightGBM reads any number up to this size as 0.
CATEGORICAL, _DEFAULT_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 4, 8
#: Where the raw score s gives a classifier's output 1/2, if not at 0. This one is log(1 + e^s).
_CUTS = {"cross_entropy_lambda": float(np.log(np.expm1(0.5)))}

Fields = dict[str, str]


def interface(booster: Any) -> Interface:
    header = blocks_of(booster.model_to_string(num_iteration=1))[0]
    names, width = booster.feature_name(), booster.num_feature()
    if not header.get("objective", "").startswith(("binary", "multiclass")):
        return Interface(names, width, (), booster.predict)
    classes = tuple(range(max(2, int(header["num_class"]))))
    probability = partial(with_complement, booster.predict)
    margin = partial(_raw_score, booster, _averaged_rounds(booster, header))
    return Interface(
        names, width, classes, partial(most_probable, probability), probability, margin
    )


def categorical_inputs(model: Any) -> dict[int, str]:
    """By position, the names of the inputs that it takes for categories."""
    return {at: seen.name for at, seen in enumerate(_seen_ranges(model)) if seen.categorical}


def input_names(model: Any) -> list[str]:
    return list(getattr(model, "booster_", model).feature_name())


def pandas_levels(model: Any, data: Sequence[Any]) -> Mapping[int, Sequence[Any]]:
    """By position, the categories of the inputs that were pandas categories."""
    lists = getattr(model, "booster_", model).pandas_categorical
    return assign_lists(lists or [], _seen_ranges(model), data)


def margin_of(model: Any) -> PredictMethod:
    return partial(model.predict, raw_score=True)


def _seen_ranges(model: Any) -> list[SeenRange]:
    header = blocks_of(getattr(model, "booster_", model).model_to_string(num_iteration=1))[0]
    names, infos = header["feature_names"].split(" "), header["feature_infos"].split()
    return list(map(_seen_range, names, infos))


def read(model: Any, data: Sequence[Any]) -> EstimatorStructure:
    booster = getattr(model, "booster_", model)
    header, *blocks = blocks_of(booster.model_to_string())
    if any(block.get("is_linear") == "1" for block in blocks):
        raise Opaque("LightGBM's linear_tree")
    if _stops_predictions_early(model):
        raise Opaque("LightGBM's pred_early_stop")
    infos = header["feature_infos"].split()
    ranges = list(map(_seen_range, header["feature_names"].split(" "), infos))
    coded = {
        column: _codes(infos[column]) for column, seen in enumerate(ranges) if seen.categorical
    }
    levels = assign_lists(booster.pandas_categorical or [], ranges, data)
    trees = _trees(blocks, int(header["num_tree_per_iteration"]), len(infos))
    rounds = _averaged_rounds(booster, header)
    return EstimatorStructure(
        replace(trees, value=trees.value / rounds),
        partial(_raw_score, model, rounds),
        coded={column: codes for column, codes in coded.items() if column not in levels},
        levels=levels,
        cut=_CUTS.get(header.get("objective", "")) if hasattr(model, "classes_") else None,
        decision_scale=rounds,
    )


def _stops_predictions_early(model: Any) -> bool:
    """A classifier passes this on to `predict`, which then skips the last trees for some rows."""
    setting = model.get_params().get("pred_early_stop") if hasattr(model, "classes_") else None
    return str(setting).lower() in ("true", "+")


def blocks_of(text: str) -> list[Fields]:
    """The header, then each tree."""
    parts = text.partition("\nend of trees")[0].split("\nTree=")
    return [dict(line.partition("=")[::2] for line in part.splitlines()) for part in parts]


def _seen_range(name: str, info: str) -> SeenRange:
    """From `[low:high]`, the codes of a categorical input, or `none` for one that is not used."""
    if info.startswith("["):
        low, high = map(float, info.strip("[]").split(":"))
        return SeenRange(name, low, high, categorical=False)
    codes = _codes(info)
    return SeenRange(name, min(codes, default=np.inf), max(codes, default=-np.inf), info != "none")


def _codes(info: str) -> list[int]:
    return [] if info == "none" else [code for code in map(int, info.split(":")) if code >= 0]


def _raw_score(model: Any, rounds: int, table: Any) -> Any:
    """A random forest's raw score is the sum of its trees, though it predicts from their mean."""
    return model.predict(table, raw_score=True) / rounds


def _averaged_rounds(booster: Any, header: Fields) -> int:
    if "average_output" not in header:
        return 1
    return int(
        booster.best_iteration if booster.best_iteration > 0 else booster.current_iteration()
    )


def _trees(blocks: list[Fields], count: int, width: int) -> Trees:
    leaves = np.array([int(block["num_leaves"]) for block in blocks])
    sizes, nodes = (2 * leaves - 1).tolist(), _nodes(blocks, leaves)
    kind, threshold = nodes["kind"], nodes["threshold"]
    owners = np.repeat(np.arange(len(sizes)), sizes)
    categorical = kind & CATEGORICAL > 0
    sets = [
        _left_codes(blocks[owners[node]], int(threshold[node]))
        for node in np.flatnonzero(categorical).tolist()
    ]
    around_zero = np.where(threshold < 0, np.nextafter(-_ZERO, -1), _ZERO)
    nodes["threshold"] = np.where(abs(threshold) <= _ZERO, around_zero, threshold)
    default, as_zero = kind & _DEFAULT_LEFT > 0, threshold >= 0
    has_default = kind & (_ZERO_IS_MISSING | _NAN_IS_MISSING) > 0
    nodes["missing_left"] = np.where(has_default, default, as_zero) & ~categorical
    classes = [index % count for index in range(len(sizes))]
    nodes["value"] = by_class(nodes["value"], sizes, classes, count)
    trees = assemble(sizes, nodes, width, sets, numbered_nodes(categorical))
    zero_is_missing = kind & (_ZERO_IS_MISSING | CATEGORICAL) == _ZERO_IS_MISSING
    trees.absent[trees.feature[zero_is_missing]] = -_ZERO, _ZERO
    return replace(trees, absent_left=np.where(zero_is_missing, default, as_zero))


def _nodes(blocks: list[Fields], leaves: Ints) -> dict[str, Array]:
    """Tree by tree, its tests and then its leaves."""
    sizes = 2 * leaves - 1
    first_leaf = np.repeat(leaves - 1, sizes)
    is_test = np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes) < first_leaf

    def numbers(field: str, dtype: type, chosen: Bools = is_test) -> Array:
        column: Array = np.zeros(len(chosen), dtype)
        column[chosen] = " ".join(block.get(field, "") for block in blocks).split()
        return column

    left, right = numbers("left_child", int), numbers("right_child", int)
    split = [block for block in blocks if block["num_leaves"] != "1"]
    counts = np.ones(len(is_test))  # A tree without a test need not count its rows.
    counts[first_leaf > 0] = " ".join(
        f"{block['internal_count']} {block['leaf_count']}" for block in split
    ).split()
    return {
        "feature": np.where(is_test, numbers("split_feature", int), -1),
        "left": np.where(left < 0, first_leaf + ~left, left),
        "right": np.where(right < 0, first_leaf + ~right, right),
        "threshold": numbers("threshold", float),
        "kind": numbers("decision_type", int),
        "cover": counts,
        "value": numbers("leaf_value", float, ~is_test),
    }


def _left_codes(block: Fields, index: int) -> Ints:
    start, end = map(int, block["cat_boundaries"].split()[index : index + 2])
    return set_bits(list(map(int, block["cat_threshold"].split()[start:end])))
