"""The attributes of the libraries' objects in a model, which a `fit` or an edit changes."""

import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from typing import Any, Self

import numpy as np

from asp_explain.models.importers.structure import LIBRARIES, PREDICTING, is_a, own_method, parts

_SMALL = 2**16  # Arrays up to this size are copied, since `coef_` may be changed in place.
_SETTINGS = {
    *("n_jobs", "device", "verbose", "verbosity", "memory", "copy", "kwargs", "importance_type"),
    *("random_state", "warm_start", "eval_metric", "early_stopping_rounds", "callbacks"),
}
_STATISTICS = {"cv_results_", "refit_time_", "_tree"}  # The tree of neighbours counts its queries.


@dataclass(frozen=True, eq=False)
class FittedState:
    part: Any
    attributes: dict[str, Any]
    native: object = None
    trees: tuple[bytearray, ...] = ()  # Unlike bytes, these compare with a buffer in place.
    by_library: bool = True  # Otherwise only the methods that were assigned to it count.

    @classmethod
    def of(cls, part: Any) -> Self:
        names = set() if _is_booster(part) else vars(part).keys() - _SETTINGS - _STATISTICS
        attributes = {name: _kept(vars(part).get(name)) for name in names.union(PREDICTING)}
        return cls(part, attributes, _native(part), tuple(map(bytearray, _tree_buffers(part))))

    def changed(self) -> bool:
        """A second fit that gives equal attributes is no change."""
        now = vars(self.part)
        if not all(_same(value, now.get(name)) for name, value in self.attributes.items()):
            return True
        if not self.by_library:
            return False
        return _native(self.part) != self.native or self.trees != tuple(_tree_buffers(self.part))


def fitted_states(source: Any) -> Iterator[FittedState]:
    """The trees of a forest are too many to look at each attribute, and count as its own state."""
    skipped: set[int] = set()
    for part, _ in parts(getattr(source, "__self__", source), True, skipped):
        if is_a(part, "sklearn", "BaseForest"):
            skipped.update(map(id, getattr(part, "estimators_", ())))
        if hasattr(part, "__dict__") and _predicts_by_library(part):
            yield FittedState.of(part)
        elif hasattr(part, "__dict__") and part is source:  # We hold the methods that it had.
            methods = {name: vars(part).get(name) for name in PREDICTING}
            yield FittedState(part, methods, by_library=False)


def _predicts_by_library(part: Any) -> bool:
    """The user's own code may count or cache its calls, and none of its answers are kept."""
    libraries = (kind.__module__.partition(".")[0] for kind in type(part).__mro__)
    return any(library in LIBRARIES for library in libraries) and not own_method(part)


def _is_booster(part: Any) -> bool:
    """Its trees are kept outside Python, and its attributes are mostly caches."""
    kinds = ("xgboost", "Booster"), ("lightgbm", "Booster"), ("catboost", "CatBoost")
    return any(is_a(part, *kind) for kind in kinds)


def _native(part: Any) -> object:
    """What shows a booster's further training, another best iteration, or an edited tree."""
    if is_a(part, "xgboost", "Booster"):
        return part.save_raw()
    if is_a(part, "lightgbm", "Booster"):
        return part.current_iteration(), part.best_iteration, _blank_contributions(part)
    if is_a(part, "catboost", "CatBoost") and part.is_fitted():
        return part.get_leaf_values().tobytes(), part.get_scale_and_bias()
    if is_a(part, "sklearn", "BaseForest"):  # It asks its trees by their own methods.
        return [vars(tree).get(name) for tree in _members(part) for name in PREDICTING]
    return None


def _blank_contributions(booster: Any) -> bytes | None:
    """One row's SHAP values depend on all of LightGBM's leaves, and are quicker than saving."""
    if booster.params.get("linear_tree") or booster.params.get("linear_trees"):  # These have none.
        return None
    blank = np.full((1, booster.num_feature()), np.nan)
    return bytes(booster.predict(blank, pred_contrib=True).tobytes())


def _members(ensemble: Any) -> list[Any]:
    members = getattr(ensemble, "estimators_", [])
    return list(members.flat if isinstance(members, np.ndarray) else members)


def _tree_buffers(part: Any) -> Iterator[memoryview]:
    """The memory of scikit-learn's nodes and their values, which can be edited in place."""
    if is_a(part, "sklearn", "BaseHistGradientBoosting"):
        yield from (tree.nodes.data for one in getattr(part, "_predictors", ()) for tree in one)
    elif is_a(part, "sklearn", "BaseDecisionTree", "BaseForest", "BaseGradientBoosting"):
        for tree in filter(None, (vars(one).get("tree_") for one in [part, *_members(part)])):
            state = tree.__getstate__()
            yield from (state["nodes"].data, state["values"].data)


def _kept(value: Any) -> Any:
    is_small = isinstance(value, np.ndarray) and value.size <= _SMALL
    return value.copy() if is_small or type(value) is list else value


def _same(old: Any, new: Any) -> bool:
    if old is new:
        return True
    if type(old) is list and type(new) is list:
        return len(old) == len(new) and all(map(_same, old, new))
    if isinstance(old, np.ndarray) and isinstance(new, np.ndarray):
        if old.tobytes() == new.tobytes():
            return True
        return old.dtype == object and _same(old.tolist(), new.tolist())
    try:
        return _pickled(old) == _pickled(new)
    except Exception:  # An object may refuse to be pickled in any way.
        return False


def _pickled(value: Any) -> bytes:
    pickler = pickle.Pickler(file := BytesIO())
    pickler.fast = True  # Without the memo, equal values give equal bytes.
    pickler.dump(value)
    return file.getvalue()
