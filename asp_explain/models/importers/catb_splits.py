"""What the splits of CatBoost's symmetric trees decide, in terms of the model's inputs.

A split on categories compares a hash, or a statistic of a combination of columns. Neither is
restated here: the model is asked which side each combination of values takes.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from asp_explain.arrays import Bools, Floats
from asp_explain.errors import InputError, notify
from asp_explain.models.importers.structure import Opaque, before_float32

COMBINATION_LIMIT = 2**16  # Of the values that the splits of one tree tell apart.
NO_CATEGORY = "\x01 no such category"


@dataclass(frozen=True)
class SplitAxis:
    """One axis of a split's table: a column's categories, or the two sides of a threshold."""

    column: int
    threshold: float | None = None  # Numbers up to it have position 0.
    missing_low: bool = True


@dataclass(frozen=True, eq=False)
class Split:
    conditions: tuple[SplitAxis, ...]
    goes_right: Bools  # With an axis for each condition.


def threshold_of(borders: Any) -> Floats:
    """CatBoost goes right where a number, as a float32, exceeds the border."""
    return before_float32(np.asarray(borders, dtype=np.float32).astype(float))


class SplitReader:
    def __init__(self, model: Any, document: Any, levels: Mapping[int, Sequence[Any]]) -> None:
        self._model, self._levels, self._trees = model, levels, document["oblivious_trees"]
        info = document["features_info"]
        self._floats = info.get("float_features", [])
        self._categorical = info.get("categorical_features", [])
        # Splits are numbered through the floats' borders, the one-hot values and the statistics.
        self._elements = [
            [{"float_feature_index": column["feature_index"], "border": border}]
            for column in self._floats
            for border in column.get("borders") or ()
        ]
        for column in self._categorical:
            one_hot = [{"cat_feature_index": column["feature_index"]}]
            self._elements += [one_hot] * len(column.get("values", ()))
        for statistic in info.get("ctrs", ()):
            self._elements += [statistic["elements"]] * len(statistic["borders"])
        self._pools: dict[tuple[SplitAxis, ...], Any] = {}
        #: For each column, whether any category differs from an unknown one.
        self._recognised: defaultdict[int, bool] = defaultdict(bool)

    def read(self) -> dict[int, Split]:
        """By the number that the trees refer to."""
        splits = {}
        for number, tree in enumerate(self._trees):
            for bit, split in enumerate(tree["splits"] or ()):
                if (index := split["split_index"]) not in splits:
                    splits[index] = self._split(self._elements[index], number, bit)
        return splits

    def notify_unknown(self, names: Sequence[Any]) -> None:
        """The model keeps only hashes, so a category in another spelling is simply a new one."""
        for column, recognised in self._recognised.items():
            if not recognised:
                notify(
                    f"the model treats every category of `{names[column]}` as one that it never "
                    "saw. Check that the data spells them as they were when it was fitted."
                )

    def _split(self, elements: Sequence[Any], tree: int, bit: int) -> Split:
        conditions = tuple(dict.fromkeys(map(self._condition, elements)))
        if conditions[0].threshold is not None and len(conditions) == 1:
            return Split(conditions, np.array([False, True]))
        shape = [len(self._values(condition)) for condition in conditions]
        if len(shape) > 1 and math.prod(shape) > COMBINATION_LIMIT:
            raise Opaque("a CatBoost model with so many combinations of categories")
        if conditions not in self._pools:
            self._pools[conditions] = self._pool(conditions, shape)
        leaves = self._model.calc_leaf_indexes(self._pools[conditions], tree, tree + 1, 1)
        sides = (leaves[:, 0] >> bit & 1).astype(bool).reshape(shape)
        for axis, condition in enumerate(conditions):
            if condition.threshold is None:
                known, unknown = np.split(sides, [-1], axis=axis)
                self._recognised[condition.column] |= bool((known != unknown).any())
                sides = known
        return Split(conditions, sides)

    def _condition(self, element: Mapping[str, Any]) -> SplitAxis:
        if "cat_feature_index" in element:
            return SplitAxis(self._categorical[element["cat_feature_index"]]["flat_feature_index"])
        column = self._floats[element["float_feature_index"]]
        missing_low = column["nan_value_treatment"] != "AsTrue"
        threshold = float(threshold_of(element["border"]))
        return SplitAxis(column["flat_feature_index"], threshold, missing_low)

    def _values(self, condition: SplitAxis) -> list[Any]:
        if condition.threshold is None:
            return [*self._levels[condition.column], NO_CATEGORY]
        return [-np.inf, np.nextafter(condition.threshold, np.inf)]

    def _pool(self, conditions: tuple[SplitAxis, ...], shape: list[int]) -> Any:
        """A row for each combination. Of two thresholds on a column, the higher side counts."""
        from catboost import CatBoostError, Pool

        rows, width = math.prod(shape), len(self._model.feature_names_)
        columns = {
            column: np.full(rows, NO_CATEGORY, object) if column in self._levels else np.zeros(rows)
            for column in range(width)
        }
        for condition in conditions:
            if condition.threshold is not None:
                columns[condition.column][:] = -np.inf
        positions = np.indices(shape).reshape(len(shape), -1)
        for condition, chosen in zip(conditions, positions, strict=True):
            if condition.threshold is None:
                columns[condition.column] = np.array(self._values(condition), object)[chosen]
            else:
                values = np.array(self._values(condition))[chosen]
                columns[condition.column] = np.maximum(columns[condition.column], values)
        frame = pd.DataFrame(columns).set_axis(self._model.feature_names_, axis=1)
        try:
            return Pool(frame, cat_features=list(self._levels), thread_count=1)
        except (CatBoostError, TypeError) as error:
            reason = str(error).splitlines()[0]
            message = f"CatBoost refuses the data's categories ({reason}). Give text or integers."
            raise InputError(message) from None
