"""Checks of a booster's file before its library reads it, which would crash or hang on a fault.

Each check raises `ValueError` with the fault. A missing field or one of the wrong type raises what
Python does.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from asp_explain.arrays import Ints
from asp_explain.models.importers import lgbm, xgb

_MOST_CLASSES, _MOST_FEATURES, _MOST_CATEGORIES = 2**16, 2**24, 2**24
_XGBOOST_NODE_FIELDS = (
    "default_left",
    "loss_changes",
    "parents",
    "right_children",
    "split_conditions",
    "split_indices",
    "sum_hessian",
)
_LIGHTGBM_TEST_FIELDS = ("decision_type", "left_child", "right_child", "split_feature", "threshold")
_LIGHTGBM_PARAMETER = re.compile(r"\[\w+: .*\]")
_CATBOOST_DEPTH = 16


def check_xgboost(document: Mapping[str, Any]) -> None:
    learner = document["learner"]
    shape, booster = learner["learner_model_param"], learner["gradient_booster"]
    features = int(shape["num_feature"])
    outputs = max(int(shape["num_class"]), int(shape.get("num_target", 1)), 1)
    _require(0 < features <= _MOST_FEATURES, "the number of features is out of range")
    _require(outputs <= _MOST_CLASSES, "the number of classes is out of range")
    for field in ("feature_names", "feature_types"):
        _require(len(learner.get(field, ())) in (0, features), f"`{field}` has the wrong length")
    if booster["name"] == "gblinear":
        weights = len(booster["model"]["weights"])
        _require(weights == (features + 1) * outputs, "`weights` has the wrong length")
        return
    ensemble = xgb.ensemble_of(learner)
    trees, counts = ensemble["trees"], ensemble["gbtree_model_param"]
    listed = int(counts["num_trees"]) == len(ensemble["tree_info"]) == len(trees)
    _require(listed and int(counts.get("num_parallel_tree", 1)) > 0, "the trees are miscounted")
    _require(len(xgb.dropout_of(learner)) in (0, len(trees)), "`weight_drop` has the wrong length")
    _require_below(ensemble["tree_info"], outputs, "a tree's class")
    _require_offsets(ensemble.get("iteration_indptr", [0, len(trees)]), len(trees), "the rounds")
    _check_xgboost_categories(ensemble.get("cats", {}), features)
    for number, tree in enumerate(trees):
        try:
            _require(tree["id"] == number, "its id is not its position")
            _check_xgboost_tree(tree, features, outputs)
        except ValueError as fault:
            raise ValueError(f"tree {number}: {fault}") from None


def _check_xgboost_tree(tree: Mapping[str, Any], features: int, outputs: int) -> None:
    nodes, width = (int(tree["tree_param"][key]) for key in ("num_nodes", "size_leaf_vector"))
    _require(width in (0, 1, outputs), "its leaves have the wrong size")
    left, right = _whole(tree["left_children"]), _whole(tree["right_children"])
    fields = _XGBOOST_NODE_FIELDS if width <= 1 else ("default_left", "parents", "split_indices")
    _require(len(left) == nodes and all(len(tree[f]) == nodes for f in fields), "a list is cut")
    _require(len(tree.get("split_type", left)) == len(right) == nodes > 0, "a list is cut")
    tests = np.flatnonzero(left != -1)
    _require_tree(np.append(left[tests], right[tests]), nodes)
    _require_below(_whole(tree["split_indices"])[tests], features, "a split's feature")
    parents = _whole(tree["parents"])
    _require_below(parents[1:], nodes, "a parent")
    below_parent = (parents[left[tests]] == tests) & (parents[right[tests]] == tests)
    _require(below_parent.all(), "the parents do not match the children")
    if "categories" not in tree:
        return
    categorical = np.flatnonzero(tree["split_type"])
    starts, sizes = _whole(tree["categories_segments"]), _whole(tree["categories_sizes"])
    listed = np.array_equal(categorical, tree["categories_nodes"])
    _require(listed and len(starts) == len(sizes) == len(categorical), "a split lacks categories")
    _require_below([*starts, *(sizes - 1), *(starts + sizes - 1)], len(tree["categories"]), "a set")
    _require_below(tree["categories"], _MOST_CATEGORIES, "a category")


def _check_xgboost_categories(stored: Mapping[str, Any], features: int) -> None:
    if not (columns := stored.get("enc")):
        return
    sizes = []
    for column in columns:
        content = len(xgb.stored_content(column))
        if len(offsets := column.get("offsets", ())):
            _require_offsets(offsets, content, "the names of the categories")
        sizes.append(len(offsets) - 1 if len(offsets) else content)
    segments, ranks = _whole(stored["feature_segments"]), _whole(stored["sorted_idx"])
    fitting = np.array_equal(segments, np.cumsum([0, *sizes])) and len(ranks) == sum(sizes)
    _require(len(columns) == features and fitting, "the categories are miscounted")
    _require(((ranks >= 0) & (ranks < np.repeat(sizes, sizes))).all(), "a category is out of range")


def check_lightgbm(text: str) -> None:
    _, found, rest = text.partition("\nend of trees")
    parameters, whole, _ = rest.partition("\nparameters:")[2].partition("\nend of parameters")
    _require(bool(found and whole), "it is cut short")
    lines = filter(None, parameters.splitlines())
    _require(all(map(_LIGHTGBM_PARAMETER.fullmatch, lines)), "a parameter is damaged")
    header, *trees = lgbm.blocks_of(text)
    features, classes = int(header["max_feature_idx"]) + 1, int(header["num_class"])
    for field in ("feature_names", "feature_infos"):
        _require(len(header[field].split(" ")) == features, f"`{field}` has the wrong length")
    stated = re.findall(r"num_class:(\S*)", header.get("objective", ""))
    _require(
        0 < classes == int(header["num_tree_per_iteration"]) <= _MOST_CLASSES
        and set(stated) <= {str(classes)}
        and len(trees) % classes == 0,
        "the classes are miscounted",
    )
    _require(len(trees) > 0 and header.get("objective") != "", "it has no trees or no objective")
    for number, tree in enumerate(trees):
        try:
            _check_lightgbm_tree(tree, features)
        except ValueError as fault:
            raise ValueError(f"tree {number}: {fault}") from None


def _check_lightgbm_tree(tree: Mapping[str, str], features: int) -> None:
    def numbers(field: str) -> Ints:
        return np.array(tree.get(field, "").split(), dtype=np.int64)

    leaves, sets = int(tree["num_leaves"]), int(tree["num_cat"])
    _require(len(tree["leaf_value"].split()) == leaves > 0, "`leaf_value` has the wrong length")
    if tree.get("is_linear", "0") != "0":
        used, terms = numbers("leaf_features"), numbers("num_features")
        _require(len(terms) == leaves and terms.sum() == len(used), "a linear leaf is cut")
        _require_below(used, features, "a feature")
        _require_below(terms, features + 1, "a feature")
    for field in _LIGHTGBM_TEST_FIELDS:
        _require(len(tree[field].split()) == leaves - 1, f"`{field}` has the wrong length")
    children = np.append(numbers("left_child"), numbers("right_child"))
    _require_below(children[children >= 0], leaves - 1, "a child")
    _require_tree(np.where(children < 0, leaves - 1 + ~children, children), 2 * leaves - 1)
    _require_below(numbers("split_feature"), features, "a split's feature")
    categorical = numbers("decision_type") & lgbm.CATEGORICAL > 0
    _require_below(np.array(tree["threshold"].split(), float)[categorical], sets, "a set")
    if sets:
        _require(len(numbers("cat_boundaries")) == sets + 1, "the sets are miscounted")
        _require_offsets(numbers("cat_boundaries"), len(numbers("cat_threshold")), "the sets")


def check_catboost(document: Mapping[str, Any]) -> None:
    info = document["features_info"]
    floats, categories = info.get("float_features", []), info.get("categorical_features", [])
    for columns in (floats, categories):
        own = [column["feature_index"] for column in columns]
        _require(own == list(range(len(columns))), "the features are misnumbered")
    flat = [column["flat_feature_index"] for column in (*floats, *categories)]
    _require(sorted(flat) == list(range(len(flat))), "the features are misnumbered")
    splits = sum(len(one.get("borders") or ()) for one in (*floats, *info.get("ctrs", ())))
    splits += sum(len(one.get("values", ())) for one in categories)
    for part in (part for ctr in info.get("ctrs", ()) for part in ctr["elements"]):
        numeric = part["combination_element"] == "float_feature"
        index = part["float_feature_index" if numeric else "cat_feature_index"]
        _require_below([index], len(floats if numeric else categories), "a combined feature")
    for statistic in info.get("ctrs", ()):
        table = document["ctr_data"][statistic["identifier"]]
        stride, entries = table["hash_stride"], table["hash_map"]
        counts = stride - 1  # Each entry is a hash, then a count for each class or one in all.
        whole = counts > 0 and len(entries) % stride == 0
        whole = whole and all(isinstance(hashed, str) for hashed in entries[::stride])
        _require(whole, "a table of categories is cut")
        _require_below([statistic["target_border_idx"]], counts, "a category's class")
    outputs = max(np.size(document.get("scale_and_bias", [1, 0])[1]), 1)
    for number, tree in enumerate(document.get("oblivious_trees", ())):
        tests = tree["splits"] or []
        whole = len(tests) <= _CATBOOST_DEPTH and len(tree["leaf_values"]) == outputs << len(tests)
        whole &= len(tree.get("leaf_weights", ())) in (0, 2 ** len(tests))
        _require(whole, f"tree {number}: the leaves are miscounted")
        _require_below([test["split_index"] for test in tests], splits, f"tree {number}: a split")


def _require_tree(children: Ints, nodes: int) -> None:
    """If no node has two parents and the root has none, no walk from the root meets a cycle."""
    _require_below(children, nodes, "a child")
    parents = np.bincount(children, minlength=1)
    _require(parents[0] == 0 and parents.max() <= 1, "its nodes do not form a tree")


def _require_offsets(offsets: Sequence[int] | Ints, end: int, what: str) -> None:
    ends = _whole(offsets)
    rising = len(ends) > 0 and ends[0] == 0 and ends[-1] == end and (np.diff(ends) >= 0).all()
    _require(rising, f"{what} are miscounted")


def _require_below(indices: Any, count: int, what: str) -> None:
    numbers = np.asarray(indices)
    _require(((numbers >= 0) & (numbers < count)).all(), f"{what} is out of range")


def _whole(numbers: Any) -> Ints:
    return np.asarray(numbers, dtype=np.int64)


def _require(holds: bool | np.bool_, fault: str) -> None:
    if not holds:
        raise ValueError(fault)
