"""XGBoost's boosters and estimators, read from their saved form."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from asp_explain.arrays import Array, Floats
from asp_explain.models.importers import ubjson
from asp_explain.models.importers.categories import is_declared, stored_names, unknown_categories
from asp_explain.models.importers.structure import (
    EstimatorStructure,
    Interface,
    Opaque,
    PredictMethod,
    assemble,
    before_float32,
    by_class,
    most_probable,
    numbered_nodes,
    with_complement,
)
from asp_explain.models.trees import Trees


def interface(booster: Any) -> Interface:
    learner = json.loads(booster.save_config())["learner"]
    objective = learner["objective"]["name"]
    names, width = booster.feature_names, booster.num_features()
    margin, output = partial(_predict, booster, True), partial(_predict, booster, False)
    if objective.startswith("binary:"):
        probability = partial(with_complement, output) if objective == "binary:logistic" else None
        above = partial(_above, margin, _cut(booster, objective) or 0)
        decide = partial(most_probable, probability) if probability else above
        return Interface(names, width, (0, 1), decide, probability, margin)
    if objective.startswith("multi:"):
        classes = tuple(range(int(learner["learner_model_param"]["num_class"])))
        probability = output if objective == "multi:softprob" else partial(_softmax, margin)
        return Interface(names, width, classes, partial(most_probable, margin), probability, margin)
    return Interface(names, width, (), output)


def _booster(model: Any) -> Any:
    return model.get_booster() if hasattr(model, "get_booster") else model


def _predict(booster: Any, margin: bool, table: Any) -> Any:
    from xgboost import DMatrix

    matrix = DMatrix(table, enable_categorical=True)
    return booster.predict(matrix, output_margin=margin, validate_features=False)


def _cut(booster: Any, objective: str) -> float | None:
    """An estimator takes the raw score of `binary:logitraw` for a probability. So does its file."""
    return 0.5 if objective == "binary:logitraw" and booster.attr("scikit_learn") else None


def _above(margin: Any, cut: float, table: Any) -> Any:
    return (margin(table) > cut).astype(int)


def _softmax(margin: Any, table: Any) -> Any:
    scores = margin(table).astype(float)
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def categorical_inputs(model: Any) -> dict[int, str]:
    """By position, the names of the inputs that it takes for categories."""
    booster = _booster(model)
    kinds = booster.feature_types or ()
    names = booster.feature_names or [""] * len(kinds)
    return {at: names[at] for at, kind in enumerate(kinds) if kind == "c"}


def input_names(model: Any) -> list[str]:
    booster = _booster(model)
    return list(booster.feature_names or [""] * booster.num_features())


def pandas_levels(model: Any, data: Sequence[Any]) -> Mapping[int, Sequence[Any]]:
    """By position, the categories of the inputs that were pandas categories."""
    booster = _booster(model)
    learner = ubjson.loads(bytes(booster.save_raw("ubj")))["learner"]
    return _levels(learner, data, _fitted_on_codes(model, learner))


def margin_of(model: Any) -> PredictMethod:
    if not hasattr(model, "get_booster"):
        return partial(_predict, model, True)
    if model.objective == "binary:logitraw":  # It takes the margin for a probability.
        raise Opaque("XGBoost's objective binary:logitraw")
    return partial(model.predict, output_margin=True)


def read(model: Any, data: Sequence[Any]) -> EstimatorStructure:
    """An estimator stops at its best iteration when it predicts; a bare booster does not."""
    wrapped = hasattr(model, "get_booster")
    booster = model.get_booster() if wrapped else model
    learner = ubjson.loads(bytes(booster.save_raw("ubj")))["learner"]
    if wrapped and learner["objective"]["name"] == "binary:logitraw":
        raise Opaque("XGBoost's objective binary:logitraw")
    if learner["gradient_booster"]["name"] == "gblinear":
        raise Opaque("XGBoost's gblinear")
    best = learner["attributes"].get("best_iteration") if wrapped else None
    rounds = len(ensemble_of(learner)["iteration_indptr"]) - 1 if best is None else int(best) + 1
    trees = _trees(learner, rounds)
    trees = replace(trees, base=_base(booster, trees, rounds), single=True)
    if wrapped and model.missing is not None and not np.isnan(model.missing):
        marker = np.full(len(trees.absent), model.missing, dtype=np.float32)
        ends = [-before_float32(-marker), before_float32(marker)]
        trees = replace(trees, absent=np.column_stack(ends))
    levels = _levels(learner, data, _fitted_on_codes(model, learner))
    kinds = enumerate(learner.get("feature_types", ()))
    return EstimatorStructure(
        trees,
        margin_of(model),
        coded={column: () for column, kind in kinds if kind == "c" and column not in levels},
        levels=levels,
        only_levels=True,  # For any other it fails, or takes the next one in the alphabet.
        sparse_is_absent=True,
        prefers_arrays=True,
        cut=_cut(booster, learner["objective"]["name"]),
    )


def first_rounds(booster: Any, rounds: int) -> Any:
    """A slice of a booster forgets its categories, so they are put back."""
    sliced = booster[:rounds]
    if "c" not in (booster.feature_types or ()):
        return sliced
    whole, part = (json.loads(one.save_raw("json")) for one in (booster, sliced))
    if stored := ensemble_of(whole["learner"]).get("cats"):
        ensemble_of(part["learner"])["cats"] = stored
        sliced.load_model(bytearray(json.dumps(part, ensure_ascii=False).encode()))
    return sliced


def ensemble_of(learner: Any) -> Any:
    booster = learner["gradient_booster"]
    return booster.get("gbtree", booster)["model"]


def dropout_of(learner: Any) -> Any:
    """The weight of each tree under DART; where it is kept depends on the version."""
    in_ensemble = ensemble_of(learner).get("weight_drop", ())
    return learner["gradient_booster"].get("weight_drop", in_ensemble)


def _trees(learner: Any, rounds: int) -> Trees:
    ensemble, shape = ensemble_of(learner), learner["learner_model_param"]
    trees = ensemble["trees"][: ensemble["iteration_indptr"][rounds]]
    if not trees or int(trees[0]["tree_param"]["size_leaf_vector"]) > 1:
        raise Opaque("an XGBoost model without scalar trees")
    sizes = [len(tree["left_children"]) for tree in trees]

    def joined(field: str, dtype: Any) -> Array:
        return np.concatenate([tree[field] for tree in trees]).astype(dtype)

    sets = [
        np.array(tree["categories"][start : start + size], dtype=np.intp)
        for tree in trees
        for start, size in zip(tree["categories_segments"], tree["categories_sizes"], strict=True)
    ]
    left, right = joined("left_children", np.int64), joined("right_children", np.int64)
    condition = joined("split_conditions", np.float32)  # At a leaf, its value.
    dropout = dropout_of(learner)
    scale = np.repeat(np.array(dropout[: len(sizes)], np.float32), sizes) if len(dropout) else 1
    count = max(int(shape["num_class"]), int(shape["num_target"]))
    swapped = joined("split_type", bool)  # XGBoost lists the categories that go right.
    nodes = {
        "feature": np.where(left < 0, -1, joined("split_indices", np.int64)),
        "left": np.where(swapped, right, left),
        "right": np.where(swapped, left, right),
        "threshold": before_float32(np.nextafter(condition, np.float32(-np.inf))),
        "missing_left": joined("default_left", bool) ^ swapped,
        "cover": joined("sum_hessian", np.float32),
        "value": by_class(condition * scale, sizes, ensemble["tree_info"][: len(sizes)], count),
    }
    return assemble(sizes, nodes, int(shape["num_feature"]), sets, numbered_nodes(swapped))


def _base(booster: Any, trees: Trees, rounds: int) -> Floats:
    """The stored base score's scale varies with objective and version, so it is measured."""
    blank = np.full((1, booster.num_features()), np.nan)
    options = {"iteration_range": (0, rounds), "validate_features": False}
    margin = booster.inplace_predict(blank, predict_type="margin", **options)
    return np.asarray(np.ravel(margin) - trees.scores(blank)[0])


def _levels(learner: Any, data: Sequence[Any], on_codes: bool) -> dict[int, list[Any]]:
    """The categories of each pandas column. Before version 3.1, only the data knows them."""
    stored = ensemble_of(learner).get("cats", {}).get("enc")
    levels = {}
    for column, kind in enumerate(learner.get("feature_types", ())):
        if kind != "c":
            continue
        given = data[column] if data else None
        if stored and len(stored_content(stored[column])):
            levels[column] = _stored_levels(stored[column], given)
        elif given is not None and is_declared(given):
            levels[column] = given.cat.categories.tolist()
        elif given is not None and not (on_codes or _counts_from_zero(given)):
            reason = "the XGBoost model does not say what its categories are"
            raise unknown_categories(given.name, reason)
    return levels


def _fitted_on_codes(model: Any, learner: Any) -> bool:
    """Without names it saw no frame. An estimator needs `feature_types` only for codes."""
    if not learner.get("feature_names"):
        return True
    # Loading a file sets both of these.
    return getattr(model, "base_score", 0) is None and model.feature_types is not None


def _counts_from_zero(column: "pd.Series[Any]") -> bool:
    """Values 0, 1, … without a gap are their own codes, whether or not they were categories."""
    values = set(column.dropna().unique().tolist())
    return values == set(range(len(values)))


def stored_content(stored: Any) -> Any:
    return stored.get("utf8_bytes", stored.get("values"))  # The name depends on the version.


def _stored_levels(stored: Any, given: "pd.Series[Any] | None") -> list[Any]:
    if "offsets" not in stored:
        return list(stored["values"].tolist())
    text, offsets = stored_content(stored).tobytes(), stored["offsets"].tolist()
    return stored_names(text, offsets, given)
