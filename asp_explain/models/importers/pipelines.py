"""Which of the user's columns each input of an estimator comes from.

Only the wiring is read here. Values always pass through the real transformers.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from asp_explain.models.importers.structure import Opaque, is_a
from asp_explain.models.importers.wrappers import wrapped_by

ENCODERS = ("OneHotEncoder", "OrdinalEncoder", "TargetEncoder")
_RISING = (
    "Binarizer",
    "MaxAbsScaler",
    "MinMaxScaler",
    "QuantileTransformer",
    "RobustScaler",
    "StandardScaler",
)
#: The ufuncs that never fall, each with the number below which it is undefined.
_RISING_FUNCTIONS = {
    **dict.fromkeys(["arcsinh", "arctan", "cbrt", "exp", "expm1", "tanh"], -np.inf),
    **dict.fromkeys(["ceil", "floor", "rint", "sign", "trunc"], -np.inf),
    **dict.fromkeys(["log", "log10", "log2", "sqrt"], 0.0),
    "log1p": -1.0,
}


class ColumnChange(IntEnum):
    """What has been done to a column's values that are not missing."""

    NONE = 0
    RISING = 1  # Their order is kept.
    ANY = 2


@dataclass(frozen=True)
class PipelineColumn:
    feature: int
    change: ColumnChange = ColumnChange.NONE
    changed_by: str = ""
    filled: bool = False  # Whether some step turns a missing value into a number.
    lowest: float = -np.inf  # Below it a rising step, such as a logarithm, is undefined.
    #: If the column only tells whether the number is above the first and at most the second.
    bin: tuple[float, float] | None = None

    def after(self, step: Any, change: ColumnChange) -> "PipelineColumn":
        if change <= self.change:
            return self
        return replace(self, change=change, changed_by=type(step).__name__)

    def after_rising(self, step: Any, lowest: float) -> "PipelineColumn":
        """Where a step is undefined in the user's own units is known only if it comes first."""
        if lowest == -np.inf:
            return self.after(step, ColumnChange.RISING)
        if self.change == ColumnChange.NONE:
            return replace(self.after(step, ColumnChange.RISING), lowest=lowest)
        return self.after(step, ColumnChange.ANY)


class PipelineParts(NamedTuple):
    steps: list[Any]  # The transformers.
    final: Any
    wrappers: list[Any]  # Those that calibrate or set a threshold, the outermost first.


def take_apart(model: Any) -> PipelineParts:
    if is_a(model, "sklearn", "FrozenEstimator"):
        return take_apart(model.estimator)
    if hasattr(model, "best_estimator_"):
        return take_apart(model.best_estimator_)
    if (wrapped := wrapped_by(model)) is not None:
        inner = take_apart(wrapped)
        return inner._replace(wrappers=[model, *inner.wrappers])
    if not is_a(model, "sklearn", "Pipeline"):
        return PipelineParts([], model, [])
    *steps, last = (step for _, step in model.steps)
    inner = take_apart(last)
    # Samplers act only during fitting.
    transformers = [step for step in steps if hasattr(step, "transform")]
    return inner._replace(steps=transformers + inner.steps)


@dataclass
class ColumnTracer:
    """Follows columns through transformers, noting the categories that they know."""

    categories: dict[int, list[Any]] = field(default_factory=dict)

    def follow(self, steps: Sequence[Any], columns: list[PipelineColumn]) -> list[PipelineColumn]:
        for step in steps:
            columns = self._through(step, columns)
        return columns

    def note(self, column: PipelineColumn, categories: Sequence[Any]) -> None:
        """Something treats this column as categorical."""
        known = self.categories.setdefault(column.feature, [])
        if column.change == ColumnChange.NONE:
            known.extend(categories)

    def _through(self, step: Any, columns: list[PipelineColumn]) -> list[PipelineColumn]:
        if step is None or isinstance(step, str):
            return [] if step == "drop" else columns
        if is_a(step, "sklearn", "Pipeline"):
            return self.follow([inner for _, inner in step.steps], columns)
        if is_a(step, "sklearn", "ColumnTransformer") and not step.transformer_weights:
            return self._side_by_side(step, columns)
        if is_a(step, "sklearn", *ENCODERS):
            return self._encoded(step, columns)
        if is_a(step, "sklearn", "SimpleImputer"):
            return _imputed(step, columns)
        if is_a(step, "sklearn", "SelectorMixin"):
            return [columns[index] for index in step.get_support(indices=True)]
        if is_a(step, "sklearn", *_RISING):
            return [column.after(step, ColumnChange.RISING) for column in columns]
        if is_a(step, "sklearn", "PowerTransformer"):
            lowest = 0.0 if step.method == "box-cox" else -np.inf
            return [column.after_rising(step, lowest) for column in columns]
        if is_a(step, "sklearn", "KBinsDiscretizer"):
            return _binned(step, columns)
        function = step.func if is_a(step, "sklearn", "FunctionTransformer") else step
        if function is None or _only_validates(function):
            return columns
        if isinstance(function, np.ufunc) and function.__name__ in _RISING_FUNCTIONS:
            lowest = _RISING_FUNCTIONS[function.__name__]
            return [column.after_rising(step, lowest) for column in columns]
        if isinstance(function, np.ufunc):
            return [column.after(step, ColumnChange.ANY) for column in columns]
        raise Opaque(f"the step {type(step).__name__}")

    def _side_by_side(self, step: Any, columns: list[PipelineColumn]) -> list[PipelineColumn]:
        outputs = []
        for name, inner, _ in step.transformers_:
            if chosen := [columns[index] for index in step._transformer_to_input_indices[name]]:
                outputs += self._through(inner, chosen)
        return outputs

    def _encoded(self, step: Any, columns: list[PipelineColumn]) -> list[PipelineColumn]:
        width = len(step.classes_) if getattr(step, "target_type_", "") == "multiclass" else 1
        widths = getattr(step, "_n_features_outs", [width] * len(columns))
        outputs = []
        for column, categories, count in zip(columns, step.categories_, widths, strict=True):
            if column.change == ColumnChange.RISING and column.feature not in self.categories:
                raise Opaque(f"{type(step).__name__} after {column.changed_by}")
            times = categories.dtype.kind in "mM"  # numpy lists nanoseconds as integers.
            self.note(column, (pd.Index(categories) if times else categories).tolist())
            fills = getattr(step, "handle_unknown", "") != "error" or pd.isna(categories).any()
            encoded = replace(column.after(step, ColumnChange.ANY), filled=column.filled or fills)
            outputs += [encoded] * count
        return outputs


def _only_validates(function: Any) -> bool:
    """Histogram boosting passes its numeric columns through `check_array`."""
    return isinstance(function, partial) and getattr(function.func, "__name__", "") == "check_array"


def _binned(step: Any, columns: list[PipelineColumn]) -> list[PipelineColumn]:
    if step.encode == "ordinal":
        return [column.after(step, ColumnChange.RISING) for column in columns]
    outputs = []
    for column, edges in zip(columns, step.bin_edges_, strict=True):
        # A bin includes its lower edge, and the outer bins have no end.
        ends = [-np.inf, *np.nextafter(edges[1:-1].astype(float), -np.inf).tolist(), np.inf]
        for bin_ in pairwise(ends):
            in_own_units = bin_ if column.change == ColumnChange.NONE else None
            outputs.append(replace(column.after(step, ColumnChange.ANY), bin=in_own_units))
    return outputs


def _imputed(step: Any, columns: list[PipelineColumn]) -> list[PipelineColumn]:
    marker = not pd.isna(step.missing_values)  # Such as -1, which then jumps to the mean.
    columns = [replace(column, filled=True) for column in columns]
    filled = [
        column.after(step, ColumnChange.ANY if marker else ColumnChange.NONE)
        for column, statistic in zip(columns, step.statistics_, strict=True)
        if step.keep_empty_features or statistic is None or not pd.isna(statistic)
    ]
    flagged = step.indicator_.features_ if step.add_indicator else ()
    change = ColumnChange.ANY if marker else ColumnChange.RISING
    return filled + [columns[index].after(step, change) for index in flagged]
