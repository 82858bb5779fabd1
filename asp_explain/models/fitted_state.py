"""The attributes of the libraries' objects in a model, which a `fit` or an edit changes."""

import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from io import BytesIO
from typing import Any, Self

import numpy as np

from asp_explain.arrays import Array
from asp_explain.models.importers.structure import LIBRARIES, PREDICTING, is_a, own_method, parts

_SMALL = 2**16  # Arrays up to this size are copied, since `coef_` may be changed in place.
_SETTINGS = {
    *("n_jobs", "device", "verbose", "verbosity", "memory", "copy", "kwargs", "importance_type"),
    *("random_state", "warm_start", "eval_metric", "early_stopping_rounds", "callbacks"),
}
_STATISTICS = {"cv_results_", "refit_time_", "_tree"}  # The tree of neighbours counts its queries.
_XGBOOST_READS = {"best_iteration", "scikit_learn"}  # A booster's other attributes are notes.


@dataclass(eq=False)
class FittedState:
    part: Any
    attributes: dict[str, Any]
    native: Any = None
    trees: tuple[bytearray, ...] = ()  # Unlike bytes, these compare with a buffer in place.
    by_library: bool = True  # Otherwise only the methods that were assigned to it count.

    @classmethod
    def of(cls, part: Any) -> Self:
        names = set() if _is_booster(part) else vars(part).keys() - _SETTINGS - _STATISTICS
        attributes = {name: _kept(vars(part).get(name)) for name in names.union(PREDICTING)}
        return cls(part, attributes, _native(part), _copied(_tree_arrays(part)))

    def changed(self) -> bool:
        """A second fit that gives equal attributes is no change."""
        now = vars(self.part)
        if not all(_same(value, now.get(name)) for name, value in self.attributes.items()):
            return True
        return self.by_library and not (self._same_native() and self._same_trees())

    def _same_native(self) -> bool:
        now = _native(self.part)
        if now == self.native:
            return True
        is_xgboost = is_a(self.part, "xgboost", "Booster")
        if not is_xgboost or _without_notes(now) != _without_notes(self.native):
            return False
        self.native = now  # The next comparison is quick again.
        return True

    def _same_trees(self) -> bool:
        now = list(_tree_arrays(self.part))
        if self.trees == tuple(array.data for array in now):
            return True
        if len(now) != len(self.trees) or not all(map(_same_fields, self.trees, now)):
            return False
        self.trees = _copied(now)  # The next comparison is quick again.
        return True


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


def _native(part: Any) -> Any:
    """What shows a booster's further training, another best iteration, or an edited tree."""
    if is_a(part, "xgboost", "Booster"):
        return part.save_raw()
    if is_a(part, "lightgbm", "Booster"):
        rounds = part.current_iteration()
        used = part.best_iteration if part.best_iteration > 0 else rounds  # A copy's is -1.
        return rounds, used, _blank_contributions(part)
    if is_a(part, "catboost", "CatBoost") and part.is_fitted():
        return part.get_leaf_values().tobytes(), part.get_scale_and_bias()
    if is_a(part, "sklearn", "BaseForest"):  # It asks its trees by their own methods.
        return [vars(tree).get(name) for tree in _members(part) for name in PREDICTING]
    return None


def _without_notes(saved: bytearray) -> object:
    import xgboost

    booster = xgboost.Booster(model_file=saved)
    booster.set_attr(**dict.fromkeys(booster.attributes().keys() - _XGBOOST_READS))
    return booster.save_raw()


def _blank_contributions(booster: Any) -> bytes | None:
    """One row's SHAP values depend on all of LightGBM's leaves, and are quicker than saving."""
    if booster.params.get("linear_tree") or booster.params.get("linear_trees"):  # These have none.
        return None
    blank = np.full((1, booster.num_feature()), np.nan)
    return bytes(booster.predict(blank, pred_contrib=True).tobytes())


def _members(ensemble: Any) -> list[Any]:
    members = getattr(ensemble, "estimators_", [])
    return list(members.flat if isinstance(members, np.ndarray) else members)


def _tree_arrays(part: Any) -> Iterator[Array]:
    """scikit-learn's nodes and their values, which can be edited in place."""
    if is_a(part, "sklearn", "BaseHistGradientBoosting"):
        yield from (tree.nodes for one in getattr(part, "_predictors", ()) for tree in one)
    elif is_a(part, "sklearn", "BaseDecisionTree", "BaseForest", "BaseGradientBoosting"):
        for tree in filter(None, (vars(one).get("tree_") for one in [part, *_members(part)])):
            state = tree.__getstate__()
            yield from (state["nodes"], state["values"])


def _copied(arrays: Iterable[Array]) -> tuple[bytearray, ...]:
    return tuple(bytearray(array.data) for array in arrays)


def _same_fields(old: bytearray, new: Array) -> bool:
    """A copy of an array of records leaves arbitrary bytes in the padding between its fields."""
    if len(old) != new.nbytes or not new.dtype.names:
        return old == new.data
    records = np.frombuffer(old, new.dtype)
    return all(records[name].tobytes() == new[name].tobytes() for name in new.dtype.names)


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
