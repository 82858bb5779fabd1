"""Entities on their way into the user's real model."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from asp_explain.arrays import Array, Entities, Floats
from asp_explain.errors import Error, InputError, UnsupportedError
from asp_explain.models.importers.structure import PredictMethod, both_classes
from asp_explain.models.space import Space, is_sparse

_PROBES = 200


def as_labels(answer: Any) -> Array:
    """A copy, as a model may reuse its array. numpy would spell a list's numbers beside text."""
    labels = np.array(answer, ndmin=1)
    if isinstance(answer, list | tuple) and labels.dtype.kind == "U" and labels.ndim == 1:
        return labels if all(isinstance(one, str) for one in answer) else np.array(answer, object)
    return labels


@dataclass(frozen=True, eq=False)
class Feed:
    """Turns codes into the table that a model, or a step of it, takes."""

    space: Space
    as_array: bool = False  # The model was fitted without column names.
    steps: Sequence[Any] = ()
    levels: Mapping[int, Sequence[Any]] = field(default_factory=dict)
    nullable: Mapping[int, Any] = field(default_factory=dict)  # Types such as Int64, by column.
    as_sparse: bool = False  # Zeros are left out, and XGBoost then takes them for missing.

    def typed_like(self, columns: Sequence["pd.Series[Any]"], method: PredictMethod) -> "Feed":
        """With the data's nullable numbers, which unknown code can tell from floats.

        A model that cannot label entities in those types still gets floats.
        """
        nullable = {
            at: column.dtype
            for at, column in enumerate(columns)
            if not (self.space.features[at].categorical or isinstance(column.dtype, np.dtype))
        }
        if self.as_array or not nullable:
            return self
        typed = replace(self, nullable=nullable)
        probes = self.space.mixtures(_PROBES, np.random.default_rng(0))
        with suppress(InputError):
            labels = typed.labels(method, probes)
            boxed = labels.dtype == object and not isinstance(labels[0], str)
            if not (boxed or pd.isna(labels).any()):
                return typed
        return self

    def sparse_for(self, method: PredictMethod) -> "Feed":
        """With sparse matrices in place of arrays, if the model takes those."""
        if not self.as_array:
            return self
        sparse = replace(self, as_sparse=True)
        with suppress(InputError):
            sparse.labels(method, self.space.mixtures(_PROBES, np.random.default_rng(0)))
            return sparse
        return self

    def _frame(self, entities: Entities) -> pd.DataFrame:
        frame = self.space.frame(entities)
        for column, dtype in self.nullable.items():
            with suppress(TypeError, ValueError, OverflowError):  # Such as a fraction in Int64.
                frame.isetitem(column, frame.iloc[:, column].astype(dtype).array)
        return frame

    def ask(self, method: PredictMethod, entities: Entities) -> Any:
        table = self.space.array(entities) if self.as_array else self._frame(entities)
        if self.as_sparse:
            table = import_module("scipy.sparse").csr_matrix(table)
        return self.call(method, table)

    def call(self, method: PredictMethod, table: Any) -> Any:
        try:
            for step in self.steps:
                table = step.transform(table)
            return method(table)
        except Error:
            raise
        except Exception as error:
            reason = f"{type(error).__name__}: {error}".strip().splitlines()[0]
            raise InputError(
                f"the model fails on these entities ({reason}). "
                "Give the columns and values that it was fitted on."
            ) from error

    def labels(self, method: PredictMethod, entities: Entities) -> Array:
        if not len(entities):
            return np.zeros(0, dtype=object)
        labels = as_labels(self.ask(method, entities))
        if labels.shape not in ((len(entities),), (len(entities), 1)):
            raise UnsupportedError(
                f"the model gives an array of shape {labels.shape} for {len(entities)} rows. "
                "It must give one label for each row."
            )
        return labels.ravel()

    def numbers(self, method: PredictMethod, classes: int, entities: Entities) -> Floats:
        """A column for each class, or one for a regressor."""
        numbers = np.array(self.ask(method, entities), dtype=float).reshape(len(entities), -1)
        return both_classes(numbers) if classes == 2 and numbers.shape[1] == 1 else numbers

    def probabilities(self, method: PredictMethod, classes: int, entities: Entities) -> Floats:
        """A column for each class. Of two, a model may give only the second's."""
        given = self.numbers(method, 0, entities)
        return np.hstack([1 - given, given]) if classes == 2 and given.shape[1] == 1 else given

    def inputs(self, entities: Entities) -> Floats:
        """The numbers that the final estimator works on."""
        return np.asarray(self.ask(self._dense, entities), dtype=float)

    def _dense(self, table: Any) -> Any:
        if is_sparse(table):
            return table.toarray()
        if not isinstance(table, pd.DataFrame):
            return np.asarray(table, dtype=float)
        table = table.copy(deep=False)
        for column, levels in self.levels.items():
            codes = pd.Index(levels).get_indexer(pd.Index(table.iloc[:, column], dtype=object))
            table.isetitem(column, np.where(codes < 0, np.nan, codes))
        return table.to_numpy(dtype=float, na_value=np.nan)
