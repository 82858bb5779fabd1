"""Columns that a model takes but that follow from other columns, such as a ratio."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from graphlib import CycleError, TopologicalSorter
from typing import Any, Self

import numpy as np
import pandas as pd

from asp_explain.arrays import Array, Entities, Floats, Ints
from asp_explain.errors import InputError, notify, suggest
from asp_explain.models.expressions import Expression
from asp_explain.models.features import Feature
from asp_explain.models.grid import Axis, Grid
from asp_explain.models.kinds import BlackBox, Predictor, ScoredModel
from asp_explain.models.leaf_boxes import LeafBoxes
from asp_explain.models.leaves import LeafTests, Leaves
from asp_explain.models.space import Space, as_frame, is_named, locate
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined
from asp_explain.text import counted

_ROUNDING = 1e-6  # A stored column may have passed through float32.
_TABLE_LIMIT = 2**22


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

    def column(self, name: str, columns: dict[str, Any], rows: int) -> Any:
        """The values of a column. Those that are derived on the way are added to `columns`."""
        if name not in columns:
            expression = self.expressions[name]
            read = {one: self.column(one, columns, rows) for one in expression.columns.values()}
            columns[name] = expression.evaluate(read, rows)
        return columns[name]

    def recomputed(self, data: pd.DataFrame) -> pd.DataFrame:
        """The data with each derived column as its expression gives it."""
        labels = data.columns.tolist()
        sources = {name: data.iloc[:, at] for name, at in self.locate_sources(labels).items()}
        data = data.copy(deep=False)
        for name in self.expressions:
            values = self.column(name, sources, len(data))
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

    @property
    def opened(self) -> bool:
        return self.inner.opened

    def encode(self, table: Any) -> Entities:
        """Columns without names are the players, or else those that the model was fitted on."""
        frame, fitted = as_frame(table), self.inner.space.names
        if not is_named(frame) and frame.shape[1] == len(fitted) != len(self.space):
            frame = frame.set_axis(fitted, axis=1)
        return self.space.encode(frame)

    def label(self, target: Any) -> Any:
        return self.inner.label(target)

    def output(self, output: str, target: Any, entities: Entities, budget: Budget) -> Floats:
        predictor = partial(self.inner.output, output, target, budget=budget)
        return _after(self.expand, predictor, entities)

    def runs(self, axes: Sequence[Floats]) -> list[Ints]:
        """An expression may tell any two values apart."""
        runs: list[Ints] = [np.arange(len(codes)) for codes in axes]
        in_expressions = {player for at in self.derived for player in self.reads[at]}
        for position, run in enumerate(self.inner.runs(self._inner_axes(axes))):
            if position not in self.derived and self.reads[position][0] not in in_expressions:
                runs[self.reads[position][0]] = run
        return runs

    def leaves(self, axes: Sequence[Floats], limit: int) -> Leaves:
        if not self.opened:
            raise Declined("the model is no sum over leaves")
        tables = {position: self._tabulated(position, axes) for position in self.derived}
        inner_axes = self._inner_axes(axes)
        for position, table in tables.items():
            inner_axes[position] = np.unique(table)
        grid = Grid(tuple(Axis.of(codes, np.ones(len(codes))) for codes in inner_axes))
        grid = grid.merged(self.inner, apart=set(range(len(inner_axes))) - set(tables))
        leaves = self.inner.leaves(grid.codes, limit)
        fits = [np.ones((len(codes), len(leaves.scores)), dtype=bool) for codes in axes]
        joint = []
        for position, (axis, fit) in enumerate(zip(grid.axes, leaves.fits, strict=True)):
            if position not in tables:
                fits[self.reads[position][0]] = fit
            elif len(axis) > 1:
                varying = [player for player in self.reads[position] if len(axes[player]) > 1]
                cells = axis.positions[axis.values.searchsorted(tables[position])].squeeze()
                joint.append(LeafTests(np.array(varying), cells, fit))
        return replace(leaves, fits=fits, joint=tuple(joint))

    @property
    def scored(self) -> ScoredModel | None:
        return self.inner.scored

    def predict_within(self, entities: Entities, budget: Budget) -> Array:
        return _after(self.expand, partial(self.inner.predict_within, budget=budget), entities)

    def leaf_boxes(self) -> LeafBoxes:
        boxes = self.inner.leaf_boxes()
        return replace(boxes, reads=self.reads, derived=self.derived, expand=self.expand)

    def _inner_axes(self, axes: Sequence[Floats]) -> list[Floats]:
        """With one typical value for each derived column."""
        typical = self.inner.space.typical
        return [
            typical[[position]] if position in self.derived else axes[read[0]]
            for position, read in enumerate(self.reads)
        ]

    def _tabulated(self, position: int, axes: Sequence[Floats]) -> Floats:
        """A derived column's codes, with an axis for each player that it reads."""
        read = [axes[player] for player in self.reads[position]]
        shape = [len(codes) for codes in read]
        if math.prod(shape) > _TABLE_LIMIT:
            raise Declined("a derived column depends on too many combinations of values")
        combinations = np.reshape(np.meshgrid(*read, indexing="ij"), (len(read), math.prod(shape)))
        return self.expand.column(position, combinations.T).reshape(shape)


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
    expanded = expand(entities)
    try:
        return predictor(expanded)
    except InputError:
        expand.require_finite(entities, expanded)
        raise
