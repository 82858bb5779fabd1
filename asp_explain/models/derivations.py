"""Columns that a model takes but that follow from other columns, such as a ratio."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any, Self

import numpy as np
import pandas as pd

from asp_explain.arrays import WHOLE_FLOATS, Array, Entities, Floats
from asp_explain.errors import InputError, notify, suggest
from asp_explain.models.expressions import Expression
from asp_explain.models.long_integers import is_long
from asp_explain.models.space import Space, locate
from asp_explain.text import counted

_ROUNDING = 1e-6  # A stored column may have passed through float32.


@dataclass(frozen=True, eq=False)
class Derivations:
    """The expression of each derived column. Each comes after the derived columns that it reads."""

    expressions: Mapping[str, Expression]

    @classmethod
    def of(cls, derived: Any) -> Self:
        if not isinstance(derived, Mapping):
            raise InputError('give `derived` as a mapping, such as {"burden": "debt / income"}.')
        parsed = {str(name): Expression.of(derived[name], f"derived `{name}`") for name in derived}
        needs = {name: list(expression.columns.values()) for name, expression in parsed.items()}
        try:
            order = list(TopologicalSorter(needs).static_order())
        except CycleError as cycle:
            message = "this column depends on itself. Derive it from other columns."
            raise InputError(message, parsed[cycle.args[1][0]].place) from None
        return cls({name: parsed[name] for name in order if name in parsed})

    def typed(self, labels: Sequence[Any], types: Iterable[Any]) -> Self:
        """With expressions that know, from each column's type, which ones hold integers."""
        kinds = [dtype.kind for dtype in types]
        whole = {name for name, at in self.locate_sources(labels).items() if kinds[at] in "iub"}
        expressions = {}
        for name, expression in self.expressions.items():
            expressions[name] = replace(expression, whole=frozenset(whole))
            if expressions[name].is_whole:
                whole.add(name)
        return replace(self, expressions=expressions)

    def sources(self, name: str) -> list[str]:
        """The columns, not derived themselves, that a column depends on."""
        if name not in self.expressions:
            return [name]
        read = self.expressions[name].columns.values()
        return list(dict.fromkeys(source for one in read for source in self.sources(one)))

    def locate_sources(self, names: Sequence[Any]) -> dict[str, int]:
        """Where the columns that the expressions read are among some names."""
        positions = {}
        for name, expression in self.expressions.items():
            sources = self.sources(name)
            for source, position in zip(sources, locate(sources, names), strict=True):
                if position is None:
                    hint = suggest(source, map(str, names))
                    raise InputError(f"no column is called `{source}`. {hint}", expression.place)
                positions[source] = position
        return positions

    def column(self, name: str, columns: dict[str, Any], rows: int) -> Any:
        """The values of a column. Those that are derived on the way are added to `columns`."""
        if name not in columns:
            expression = self.expressions[name]
            read = {one: self.column(one, columns, rows) for one in expression.columns.values()}
            columns[name] = expression.evaluate(read, rows)
        return columns[name]

    def unmatched(self, players: Space) -> Iterator[str]:
        """A note on each category in an expression that its column never has.

        It may be misspelt, or only be absent from the data at hand.
        """
        positions = self.locate_sources(players.names)
        features = {name: players.features[at] for name, at in positions.items()}
        known = {name: list(feature.categories or ()) for name, feature in features.items()}
        for name, feature in features.items():
            if isinstance(feature.dtype, pd.CategoricalDtype):
                known[name] += feature.dtype.categories.tolist()
        for name, expression in self.expressions.items():
            for column, value in expression.equated():
                is_date = any(isinstance(one, date | np.datetime64) for one in known[column])
                is_date &= column in features or str(value)[:1].isdigit()
                texts = [one for one in known[column] if isinstance(one, str)]
                all_text = column in features and 0 < len(texts) == len(known[column])
                if (all_text or isinstance(value, str)) and not is_date and value not in texts:
                    hint = suggest(str(value), texts) if texts else "It holds no text."
                    hint = hint if isinstance(value, str) else "Put a category in quotes."
                    yield (
                        f"The {expression.place} compares `{column}` with {value!r}, which is none "
                        f"of its values. {hint}"
                    )
            read = (one for column in expression.columns.values() for one in known[column])
            known[name] = [*expression.constants, *read]

    def recomputed(self, data: pd.DataFrame) -> pd.DataFrame:
        """The data with each derived column as its expression gives it."""
        labels = data.columns.tolist()
        sources = {name: data.iloc[:, at] for name, at in self.locate_sources(labels).items()}
        data = data.copy(deep=False)
        for name, expression in self.expressions.items():
            values = self.column(name, sources, len(data))
            values = values.astype(float) if expression.is_whole else values
            [position] = locate([name], labels)
            if position is None:
                data[name] = _as_integers(values) if expression.is_whole else values
            else:
                data.isetitem(position, _in_place_of(data.iloc[:, position], values))
        return data

    def needing_digits(self, data: pd.DataFrame, source: str) -> str | None:
        """A derived column that changes if floats round a column of integers, if there is one.

        The column is also tried one row down, since entities mix the values of the rows.
        """
        positions = self.locate_sources(data.columns.tolist())
        sources = {name: data.iloc[:, at] for name, at in positions.items()}
        own = sources[source]
        if own.dtype.kind not in "iu" or not is_long(own.to_numpy(float, na_value=np.nan)):
            return None
        for column in (own, own.iloc[np.roll(np.arange(len(own)), 1)]):
            exact, floats = sources | {source: column}, sources | {source: column.astype(float)}
            for name in self.expressions:
                first, second = (self.column(name, one, len(data)) for one in (exact, floats))
                if not _agree(first, second):
                    return name
        return None


def _agree(first: Array, second: Array) -> bool:
    try:
        return np.allclose(first.astype(float), second.astype(float), 1e-12, 0, equal_nan=True)
    except (TypeError, ValueError):
        return pd.Series(first).equals(pd.Series(second))


def _as_integers(values: Array) -> Array:
    """Unless a gap, a division by zero or a negative power has left another number."""
    fits = np.all(abs(values) < WHOLE_FLOATS) and np.all(values % 1 == 0)
    return values.astype(np.int64) if fits else values


def _in_place_of(stored: "pd.Series[Any]", values: Array) -> Any:
    """New values for a column, of its type where that holds them; with a notice if they differ."""
    if stored.dtype.kind in "biuf" and values.dtype.kind == "f":
        numbers = stored.to_numpy(dtype=float, na_value=np.nan)
        same = np.isclose(numbers, values, rtol=_ROUNDING, atol=0, equal_nan=True)
    else:
        same = (stored.astype(object) == values).to_numpy() | (stored.isna() & pd.isna(values))
    if not same.all():
        notify(
            f"the data's `{stored.name}` differs from its expression in "
            f"{counted(int((~same).sum()), 'row')}, first in row {same.argmin()}. It is recomputed."
        )
    if stored.dtype == np.float32:
        return values.astype(np.float32)
    if stored.dtype.kind != "f" and same.all():
        return stored.array
    return (
        _as_integers(values) if stored.dtype.kind in "iu" and values.dtype.kind == "f" else values
    )


@dataclass(frozen=True, eq=False)
class Expansion:
    """From entities over the players to entities over the columns that a model takes."""

    players: Space
    columns: Space
    derivations: Derivations
    names: Mapping[int, str]  # Of the derived columns, by their position in `columns`.

    @cached_property
    def reads(self) -> tuple[tuple[int, ...], ...]:
        """For each column, the players that it depends on."""
        reads = []
        for position, name in enumerate(self.columns.names):
            if position in self.names:
                sources = self.derivations.sources(self.names[position])
                reads.append(tuple(sorted({self._sources[source] for source in sources})))
            else:
                reads.append((self.players.names.index(name),))
        return tuple(reads)

    def __call__(self, entities: Entities) -> Entities:
        expanded = np.empty((len(entities), len(self.columns)))
        for position, read in enumerate(self.reads):
            expanded[:, position] = self.column(position, entities[:, list(read)])
        return expanded

    def column(self, position: int, codes: Floats) -> Floats:
        """One column's codes, from those of the players that it reads, by (entity, player)."""
        if position not in self.names:
            return codes[:, 0]
        read, features = self.reads[position], self.players.features
        sources = {
            name: features[player].column(codes[:, read.index(player)])
            for name, player in self._sources.items()
            if player in read
        }
        values = self.derivations.column(self.names[position], sources, len(codes))
        return self.columns.features[position].encode(values)

    def require_finite(self, entities: Entities, expanded: Entities) -> None:
        """Name a derived column that has no finite value, although its sources have."""
        for position, name in self.names.items():
            read = list(self.reads[position])
            undefined = ~np.isfinite(expanded[:, position]) & np.isfinite(entities[:, read]).all(1)
            if undefined.any():
                entity, names = self.players.decode(entities[undefined][0]), self.players.names
                values = ", ".join(f"{names[at]} = {entity[names[at]]}" for at in read)
                raise InputError(
                    f"it has no finite value at {values}, and the model fails there. Give it one, "
                    "as in `where(b == 0, 0, a / b)`.",
                    self.derivations.expressions[name].place,
                )

    @cached_property
    def _sources(self) -> dict[str, int]:
        return self.derivations.locate_sources(self.players.names)
