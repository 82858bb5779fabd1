"""The values of each feature, merged where neither the model nor the rules tell them apart."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from asp_explain.arrays import Array
from asp_explain.questions.shap.game import ShapGame


@dataclass(frozen=True, eq=False)
class CellAxis:
    codes: Array  # Ascending.
    cell: Array  # Of each code.
    standing: Array  # A code for each cell.
    chances: Array  # Of each cell.


@dataclass(frozen=True, eq=False)
class ValueCells:
    axes: tuple[CellAxis, ...]

    @classmethod
    def of(cls, game: ShapGame, entity: Array | None = None) -> Self:
        """Of the values that can be drawn, and of the entity's own."""
        marginals = game.distribution.marginals
        extra = np.zeros((len(marginals), 0)) if entity is None else entity[:, None]
        codes = [np.union1d(m.values, own) for m, own in zip(marginals, extra, strict=True)]
        read = game.knowledge.read if game.knowledge else frozenset()
        axes = []
        for index, run in enumerate(game.model.runs(codes)):
            _, first, cell = np.unique(np.arange(len(run)) if index in read else run, True, True)
            weights = game.chances(marginals[index])
            chances = np.zeros(len(first), dtype=weights.dtype)
            np.add.at(chances, cell[codes[index].searchsorted(marginals[index].values)], weights)
            axes.append(CellAxis(codes[index], cell, codes[index][first], chances))
        return cls(tuple(axes))

    @property
    def sizes(self) -> list[int]:
        return [len(axis.standing) for axis in self.axes]

    @property
    def count(self) -> int:
        return math.prod(self.sizes)

    @property
    def players(self) -> Array:
        """The features that can matter."""
        return np.flatnonzero(np.array(self.sizes) > 1)

    def covers(self, entity: Array) -> bool:
        pairs = zip(self.axes, entity, strict=True)
        return all(len(np.union1d(axis.codes, [own])) == len(axis.codes) for axis, own in pairs)

    def locate(self, entities: Array) -> Array:
        """The cell of each code of some entities."""
        pairs = zip(self.axes, entities.T, strict=True)
        return np.stack([axis.cell[axis.codes.searchsorted(codes)] for axis, codes in pairs], -1)

    def entities(self, cells: Array) -> Array:
        pairs = zip(self.axes, cells.T, strict=True)
        return np.stack([axis.standing[column] for axis, column in pairs], axis=-1)

    def numbered(self, numbers: Array) -> Array:
        """The entities at some positions of the grid of all combinations."""
        cells = np.zeros((len(numbers), len(self.axes)), dtype=np.intp)
        for player in self.players[::-1]:
            numbers, cells[:, player] = np.divmod(numbers, len(self.axes[player].standing))
        return self.entities(cells)
