"""The features of a model. Entities are the rows of a float matrix, a column of codes each."""

import re
import sqlite3
from collections.abc import Hashable, Mapping, Sequence, Sized
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from asp_explain.arrays import Array, Entities, Floats
from asp_explain.errors import InputError, suggest
from asp_explain.models.features import Feature
from asp_explain.text import counted

_FEW = 32  # Up to so many entities, going value by value is quicker than pandas' columns.


@dataclass(frozen=True, eq=False)
class Space:
    features: tuple[Feature, ...]
    labels: tuple[Hashable, ...] | None = None  # Of the model's columns, if they are not `names`.

    def __len__(self) -> int:
        return len(self.features)

    @cached_property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    def index(self, name: Hashable) -> int:
        """The position of the feature that a user's name stands for."""
        [found] = locate([name], self.names)
        if found is None:
            raise InputError(f"no feature is called `{name}`. {suggest(str(name), self.names)}")
        return found

    def encode(self, entities: Any) -> Entities:
        """A frame, a 2-D array, or one entity as a Series, a mapping or a sequence."""
        frame = as_frame(entities)
        positions = select(frame, self.names, "the entity")
        few = len(frame) <= _FEW
        cheap_as_array = few or all(dtype.kind in "iuf" for dtype in frame.dtypes)
        if (
            self._all_floats
            and cheap_as_array
            and (numbers := frame.to_numpy()).dtype.kind in "iuf"
        ):
            return np.asarray(numbers[:, positions], dtype=float)
        pairs = list(zip(self.features, positions, strict=True))
        if not few:
            return np.array([feature.encode(frame.iloc[:, at]) for feature, at in pairs]).T
        codes = [[feature.code(row[at]) for feature, at in pairs] for row in frame.to_numpy(object)]
        return np.array(codes, dtype=float).reshape(len(frame), len(self))

    def with_names(self, entities: Any) -> Any:
        """The labels 0, 1, … stand for positions, unless they are the names in another order."""
        positions = list(map(str, range(len(self))))
        shuffled = self.names != positions and set(self.names) == set(positions)
        if not shuffled or is_named(frame := as_frame(entities)):
            return entities
        if isinstance(entities, pd.DataFrame | pd.Series):
            raise InputError(
                "the entity's labels 0, 1, … may be positions or the features' names, which have "
                "another order. Give it with the data's order of columns, or as an array."
            )
        first = entities[0] if isinstance(entities, list | tuple) and entities else entities
        return frame.set_axis(positions, axis=1) if isinstance(first, Mapping) else entities

    def decode(self, entity: Floats) -> dict[str, Any]:
        """One entity in the user's own values."""
        return {f.name: f.decode(code) for f, code in zip(self.features, entity, strict=True)}

    def frame(self, entities: Entities) -> pd.DataFrame:
        """Entities as the model takes them."""
        columns = (f.column(codes) for f, codes in zip(self.features, entities.T, strict=True))
        return pd.DataFrame(dict(zip(self.labels or self.names, columns, strict=True)), copy=False)

    def array(self, entities: Entities) -> Array:
        return entities.copy() if self._all_floats else self.frame(entities).to_numpy()

    @property
    def typical(self) -> Floats:
        """An entity that a model accepts: each feature's most frequent value."""
        entity = np.zeros(len(self))
        for index, feature in enumerate(self.features):
            counts = np.where(np.isnan(feature.values), 0, feature.counts)
            if len(counts):
                entity[index] = feature.values[counts.argmax()]
        return entity

    def mixtures(self, count: int, random: np.random.Generator) -> Entities:
        """Entities that combine the features' values at random."""
        entities = np.zeros((count, len(self)))
        for index, values in enumerate(feature.values for feature in self.features):
            if len(values):
                entities[:, index] = values[random.integers(len(values), size=count)]
        return entities

    @cached_property
    def _all_floats(self) -> bool:
        """Whether all codes are the values themselves."""
        return all(not f.categorical and f.dtype == float for f in self.features)


def numbered(count: int) -> list[str]:
    """Names for features that have none."""
    return [f"x{number}" for number in range(1, count + 1)]


def as_frame(table: Any) -> pd.DataFrame:
    """Any table or single entity as a frame. Columns without names are numbered from 0."""
    if isinstance(table, pd.DataFrame):
        return table
    if isinstance(table, pd.Series):
        return pd.DataFrame(table.to_numpy()[None], [table.name or 0], table.index)
    if hasattr(table, "to_pandas"):
        return as_frame(table.to_pandas())
    if isinstance(table, sqlite3.Row):  # It has names, but pandas takes it for a tuple.
        table = dict(table)
    elif isinstance(table, list) and table and isinstance(table[0], sqlite3.Row):
        table = list(map(dict, table))
    try:
        if isinstance(table, Mapping):
            return pd.DataFrame(table if any(map(np.ndim, table.values())) else [dict(table)])
        table = table.toarray() if is_sparse(table) else table
        if isinstance(table, np.ndarray):
            return pd.DataFrame(np.atleast_2d(table))
        has_rows = not len(table) or np.ndim(table[0]) or isinstance(table[0], Mapping)
        return pd.DataFrame(table if has_rows else [table])
    except (TypeError, ValueError) as error:
        problem = error if isinstance(table, Sized) else f"this is of type {type(table).__name__}"
        raise InputError(
            f"expected a data frame, a 2-D array or one entity, such as data.iloc[0]: {problem}."
        ) from None


def is_sparse(table: Any) -> bool:
    return hasattr(type(table), "toarray")


def is_named(frame: pd.DataFrame) -> bool:
    return not frame.columns.equals(pd.RangeIndex(frame.shape[1]))


def select(frame: pd.DataFrame, names: Sequence[str], what: str) -> list[int]:
    """Where each feature is among a frame's columns: by name, or in order if they have none."""
    if not is_named(frame):
        if frame.shape[1] != len(names):
            raise InputError(
                f"{what} has {counted(frame.shape[1], 'column')}, but the model has "
                f"{counted(len(names), 'feature')}. Give one column for each, or name them."
            )
        return list(range(len(names)))
    columns = frame.columns.tolist()
    positions = locate(names, columns)
    if None in positions:
        name = names[positions.index(None)]
        unused = [str(label) for at, label in enumerate(columns) if at not in positions]
        hint = suggest(name, unused) if unused else "Add it."
        raise InputError(f"{what} has no column `{name}`, which the model needs. {hint}")
    return [position for position in positions if position is not None]


def locate(names: Sequence[Hashable], among: Sequence[Hashable]) -> list[int | None]:
    """Each name's position: as it is spelt, or else whatever its case, spaces and underscores."""
    spelt = [str(label) for label in among]
    exact = {label: at for at, label in enumerate(spelt)}
    if len(exact) == len(spelt) and all(str(name) in exact for name in names):
        return [exact[str(name)] for name in names]
    loose = [_loose(label) for label in spelt]
    positions: list[int | None] = []
    for name in map(str, names):
        labels, key = (spelt, name) if name in exact else (loose, _loose(name))
        if labels.count(key) > 1:
            raise InputError(f"several columns could be `{name}`. Rename all but one.")
        positions.append(labels.index(key) if key in labels else None)
    return positions


def _loose(name: str) -> str:
    """An empty header is `Unnamed: 0` to pandas, and `column0` to our reader."""
    return re.sub(r"^unnamed:(?=\d+$)", "column", re.sub(r"[\s_]+", "", name).casefold())
