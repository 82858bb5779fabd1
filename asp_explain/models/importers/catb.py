"""CatBoost's estimators, read from their JSON form."""

import json
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from asp_explain.errors import InputError
from asp_explain.models.importers.catb_splits import SplitReader, threshold_of
from asp_explain.models.importers.oblivious import Expander
from asp_explain.models.importers.structure import (
    EstimatorStructure,
    Interface,
    Opaque,
    PredictMethod,
    assemble,
)
from asp_explain.models.trees import Trees

_CLASSIFYING = ("Logloss", "CrossEntropy", "Focal", "MultiClass")


def interface(model: Any) -> Interface:
    if not model.is_fitted():
        raise InputError(f"this {type(model).__name__} is not fitted. Call `fit` first.")
    names, margin = list(model.feature_names_), margin_of(model)
    known = None if names == list(map(str, range(len(names)))) or not any(names) else names
    classes = tuple(np.asarray(model.classes_).tolist())
    if not classes and model.get_all_params().get("loss_function", "").startswith(_CLASSIFYING):
        classes = (0, 1)
    if not classes:
        return Interface(known, len(names), (), model.predict)
    label, probability = partial(_predict, model, "Class"), partial(_predict, model, "Probability")
    return Interface(known, len(names), classes, label, probability, margin)


def load(**source: Any) -> Any:
    """`source` is as `load_model` takes it. Only a regressor predicts counts and not their logs."""
    from catboost import CatBoost, CatBoostRegressor

    model = CatBoost().load_model(**source)
    loss = model.get_all_params().get("loss_function", "")
    if loss.startswith(("Poisson", "Tweedie")):
        return CatBoostRegressor(loss_function=loss).load_model(**source)
    return model


def _predict(model: Any, kind: str, table: Any) -> Any:
    from catboost import CatBoost

    return CatBoost.predict(model, table, prediction_type=kind)


def categorical_inputs(model: Any) -> dict[int, str]:
    """By position, the names of the inputs that it takes for categories."""
    return {at: model.feature_names_[at] for at in model.get_cat_feature_indices()}


def margin_of(model: Any) -> PredictMethod:
    return partial(_predict, model, "RawFormulaVal")


def read(model: Any, data: Sequence[Any]) -> EstimatorStructure:
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise Opaque("a CatBoost model with texts or embeddings")
    if _has_infinite_border(model):
        raise Opaque("a CatBoost model with an infinite threshold")
    categorical = model.get_cat_feature_indices()
    if categorical and not (data and all(data[column].notna().any() for column in categorical)):
        raise Opaque("a CatBoost model whose categories do not come straight from the data")
    levels = {column: data[column].dropna().unique().tolist() for column in categorical}
    document, width = _document(model), len(model.feature_names_)
    if "oblivious_trees" in document:
        splits = SplitReader(model, document, levels)
        trees = Expander(splits.read(), levels).trees(document["oblivious_trees"], width)
        splits.notify_unknown([column.name for column in data])
    elif categorical:
        raise Opaque("a CatBoost model with categories and trees that are not symmetric")
    else:
        trees = _nested_trees(document, width)
    if 1 < trees.value.shape[1] < len(model.classes_):
        raise Opaque("a CatBoost model with a class that it saw no row of")
    scale, bias = document["scale_and_bias"]
    trees = replace(trees, value=trees.value * scale, base=trees.base + bias)
    return EstimatorStructure(trees, margin_of(model), levels=levels, cut=_cut(model))


class TrialLoad:
    """Lives in a worker process, and does there what opening a model's file will do."""

    def fault(self, content: bytes) -> str | None:
        from catboost import CatBoost

        try:
            model = CatBoost().load_model(blob=content)
            if not (model.get_text_feature_indices() or model.get_embedding_feature_indices()):
                if not _has_infinite_border(model):
                    _document(model)
                model.predict([[0] * len(model.feature_names_)])
        except Exception as error:  # A damaged file raises almost anything.
            return str(error) or type(error).__name__
        return None


def _has_infinite_border(model: Any) -> bool:
    """Infinities in the data leave such borders, which CatBoost cannot write as JSON."""
    return any(np.isinf(borders).any() for borders in model.get_borders().values())


def _document(model: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        model.save_model(str(path), format="json")
        return json.loads(path.read_bytes())


def _cut(model: Any) -> float | None:
    """The raw score at the threshold that `set_probability_threshold` gave the model."""
    threshold = float(dict(model.get_metadata()).get("binclass_probability_threshold", 0.5))
    with np.errstate(divide="ignore"):
        return None if threshold == 0.5 else float(np.log(threshold) - np.log1p(-threshold))


def _nested_trees(document: Any, width: int) -> Trees:
    """Those that are grown depthwise or leaf by leaf."""
    floats = document["features_info"]["float_features"]
    sizes, listed = [], []
    for root in document["trees"]:
        nodes = [root]
        for node in nodes:  # The list grows as it is read.
            node["first_child"] = len(nodes)
            nodes += [node["left"], node["right"]] if "split" in node else []
        for node in reversed(nodes):
            if "split" in node:
                node["weight"] = node["left"]["weight"] + node["right"]["weight"]
        sizes.append(len(nodes))
        listed += nodes
    outputs = max(np.size(node.get("value", 0)) for node in listed)
    splits = [node.get("split") for node in listed]
    columns = [split and floats[split["float_feature_index"]] for split in splits]
    first_child = np.array([node["first_child"] for node in listed])
    fields = {
        "feature": np.array([column["flat_feature_index"] if column else -1 for column in columns]),
        "left": first_child,
        "right": first_child + 1,
        "threshold": threshold_of([split["border"] if split else 0 for split in splits]),
        "missing_left": np.array([not c or c["nan_value_treatment"] != "AsTrue" for c in columns]),
        "cover": np.array([node["weight"] for node in listed]),
        "value": np.array([np.broadcast_to(node.get("value", 0), outputs) for node in listed]),
    }
    return assemble(sizes, fields, width)
