"""Columns that a model takes but that follow from other columns, such as a ratio."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from graphlib import CycleError, TopologicalSorter
from typing import Any, Self

import numpy as np
import pandas as pd

from asp_explain.arrays import Array, Entities, Floats
from asp_explain.errors import InputError, notify, suggest
from asp_explain.models.expressions import Expression
from asp_explain.models.features import Feature
from asp_explain.models.kinds import BlackBox, Predictor
from asp_explain.models.space import Space, locate
from asp_explain.runtime.budget import Budget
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

    def evaluate(self, sources: Mapping[str, Any], rows: int) -> dict[str, Array]:
        columns = dict(sources)
        for name, expression in self.expressions.items():
            columns[name] = expression.evaluate(columns, rows)
        return {name: columns[name] for name in self.expressions}

    def recomputed(self, data: pd.DataFrame) -> pd.DataFrame:
        """The data with each derived column as its expression gives it."""
        labels = data.columns.tolist()
        sources = {name: data.iloc[:, at] for name, at in self.locate_sources(labels).items()}
        data = data.copy(deep=False)
        for name, values in self.evaluate(sources, len(data)).items():
            [position] = locate([name], labels)
            if position is None:
                data[name] = values
            else:
                data.isetitem(position, _in_place_of(data.iloc[:, position], values))
        return data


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
    return stored.array if stored.dtype.kind != "f" and same.all() else values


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
        features = self.players.features
        sources = {name: features[at].column(entities[:, at]) for name, at in self._sources.items()}
        derived = self.derivations.evaluate(sources, len(entities))
        expanded = np.empty((len(entities), len(self.columns)))
        for position, feature in enumerate(self.columns.features):
            if position in self.names:
                expanded[:, position] = feature.encode(derived[self.names[position]])
            else:
                expanded[:, position] = entities[:, self.reads[position][0]]
        return expanded

    @cached_property
    def _sources(self) -> dict[str, int]:
        return self.derivations.locate_sources(self.players.names)


@dataclass(frozen=True, eq=False)
class DerivedModel(BlackBox):
    """A model as a function of the players alone: its derived columns are not among `space`."""

    inner: BlackBox
    expand: Expansion

    @classmethod
    def of(cls, inner: BlackBox, derivations: Derivations, data: pd.DataFrame | None) -> Self:
        """A column of the data is a player too if an expression reads it and the model does not."""
        names = _derived_inputs(inner.space, derivations)
        players = [one for at, one in enumerate(inner.space.features) if at not in names]
        if data is not None:
            for position in sorted(set(derivations.locate_sources(list(data.columns)).values())):
                name = str(data.columns[position])
                if locate([name], [player.name for player in players]) == [None]:
                    players.append(Feature.of(name, data.iloc[:, position]))
        read = derivations.locate_sources([player.name for player in players]).values()
        for position in read:
            players[position] = replace(players[position], dropped=False)
        expand = Expansion(Space(tuple(players)), inner.space, derivations, names)
        scores = inner.scores and partial(_after, expand, inner.scores)
        probabilities = inner.probabilities and partial(_after, expand, inner.probabilities)
        if inner.scores is inner.probabilities:
            scores = probabilities
        labels = partial(_after, expand, inner.labels)
        return cls(expand.players, inner.classes, labels, probabilities, scores, inner, expand)

    @property
    def derived(self) -> tuple[int, ...]:
        """The positions of the derived columns in the inner model."""
        return tuple(self.expand.names)

    @property
    def reads(self) -> tuple[tuple[int, ...], ...]:
        return self.expand.reads

    def label(self, target: Any) -> Any:
        return self.inner.label(target)

    def output(self, output: str, target: Any, entities: Entities, budget: Budget) -> Floats:
        return self.inner.output(output, target, self.expand(entities), budget)


def _derived_inputs(space: Space, derivations: Derivations) -> dict[int, str]:
    """A derived column that the model does not take must at least serve another."""
    expressions = derivations.expressions
    read = {column for one in expressions.values() for column in one.columns.values()}
    names = {}
    for name, position in zip(expressions, locate(list(expressions), space.names), strict=True):
        if position is not None:
            names[position] = name
        elif name not in read:
            message = f"the model takes no such column. {suggest(name, space.names)}"
            raise InputError(message, expressions[name].place)
    return dict(sorted(names.items()))


def _after(expand: Expansion, predictor: Predictor, entities: Entities) -> Array:
    return predictor(expand(entities))
