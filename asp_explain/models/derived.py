"""The kind of model that takes derived columns, seen as a function of the other columns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from asp_explain.arrays import Array, Entities, Floats, Ints
from asp_explain.errors import InputError, UnsupportedError, suggest
from asp_explain.models.derivations import Derivations, Expansion
from asp_explain.models.features import Feature, ordered
from asp_explain.models.grid import Axis, Grid
from asp_explain.models.kinds import BlackBox, Predictor, ScoredModel
from asp_explain.models.leaf_boxes import LeafBoxes
from asp_explain.models.leaves import LeafTests, Leaves
from asp_explain.models.space import Space, as_frame, is_named, locate
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined

_TABLE_LIMIT = 2**22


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
        taken = len(players)
        if data is None:
            derivations = derivations.typed(
                [one.name for one in players], [one.dtype for one in players]
            )
        else:
            for position in sorted(set(derivations.locate_sources(list(data.columns)).values())):
                name = str(data.columns[position])
                if locate([name], [player.name for player in players]) == [None]:
                    players.append(Feature.of(name, data.iloc[:, position]))
        for name, position in derivations.locate_sources([one.name for one in players]).items():
            players[position] = replace(players[position], dropped=False)
            if data is not None and not players[position].categorical:
                is_taken = position < taken
                players[position] = _as_read(players[position], name, is_taken, derivations, data)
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


def _as_read(
    player: Feature, source: str, is_taken: bool, derivations: Derivations, data: pd.DataFrame
) -> Feature:
    """A numeric player whose codes give the expressions the numbers that the data gives them."""
    column = data.iloc[:, derivations.locate_sources(list(data.columns))[source]]
    if isinstance(column.dtype, pd.Float32Dtype):
        return replace(player, dtype=np.dtype(np.float32))
    if (name := derivations.needing_digits(data, source)) is None:
        return player
    if is_taken:
        raise UnsupportedError(
            f"this needs every digit of `{source}`, which the model takes as a float, and floats "
            "round integers past 2^53. Give a function that calls the model instead.",
            derivations.expressions[name].place,
        )
    return Feature.of(player.name, column, ordered(column))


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
