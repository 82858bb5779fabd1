"""Exact SHAP of any model, from G(S) for every coalition S.

A table over coalitions has an axis of length two for each player: out, then in.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from asp_explain.arrays import Bools, Floats, Ints, Numbers
from asp_explain.formulas.truth_table import TruthTable
from asp_explain.models.grid import Grid, Points
from asp_explain.questions.shap.admissibility import Admissibility, admitted_points
from asp_explain.questions.shap.attribution import Attribution
from asp_explain.questions.shap.game import ShapGame
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined

_AT_ONCE = 2**16
_DOING = "enumerating the coalitions"


class GridOutputs:
    """The model on every point of the grid, which is asked once for all entities."""

    def __init__(self, game: ShapGame, grid: Grid, admissibility: Admissibility) -> None:
        self._game, self._grid, self._admissibility = game, grid, admissibility
        self._outputs: Numbers | None = None

    def __call__(self, entity: Floats, budget: Budget) -> tuple[Numbers, Ints]:
        """Each point's output, and 1 where it is admissible; an axis for each varying feature."""
        game, grid = self._game, self._grid
        admitted = admitted_points(self._admissibility(entity, budget), grid, grid.varying)
        if self._outputs is None:
            parts = np.array_split(np.arange(grid.count), math.ceil(grid.count / _AT_ONCE))
            outputs = [game.outputs(grid.numbered(part), budget) for part in parts]
            self._outputs = game.numbers(np.concatenate(outputs)).reshape(admitted.shape)
        return self._outputs, admitted.astype(np.int8)


@dataclass(frozen=True, eq=False)
class ProductEnumeration:
    game: ShapGame
    grid: Grid
    outputs: GridOutputs

    def __call__(self, entity: Floats, budget: Budget) -> Attribution:
        [own] = self.grid.locate(entity[None])
        outputs, admitted = self.outputs(entity, budget)
        sums = self._by_coalition(outputs * admitted, own, budget)
        masses = self._by_coalition(admitted, own, budget) if self.game.knowledge else 1
        return _scores(self.game, self.grid.varying, sums, masses, budget)

    def _by_coalition(self, table: Numbers, own: Points, budget: Budget) -> Numbers:
        """Replace each feature's values by their mean, and by the entity's own."""
        for axis, player in enumerate(self.grid.varying):
            budget.check(_DOING)
            table, chances = np.moveaxis(table, axis, -1), self.grid.axes[player].weights
            # Averaging differences leaves a constant exactly as it is.
            likeliest = table[..., chances.argmax()]
            mean = likeliest + (table - likeliest[..., None]) @ chances
            table = np.stack([mean, table[..., own[player]]], axis=axis)
        return table


@dataclass(frozen=True, eq=False)
class BackgroundEnumeration:
    """Every mixture of the entity with a row of the data."""

    game: ShapGame
    grid: Grid
    rows: Points
    counts: Ints
    outputs: GridOutputs | None  # Where mixtures are looked up; without, the model is asked.

    @staticmethod
    def distinct_rows(game: ShapGame, grid: Grid) -> tuple[Points, Ints]:
        return np.unique(grid.locate(game.distribution.rows), axis=0, return_counts=True)

    def __call__(self, entity: Floats, budget: Budget) -> Attribution:
        players, [own] = self.grid.varying, self.grid.locate(entity[None])
        if self.outputs:
            mix = partial(self._looked_up, self.outputs(entity, budget), own)
        else:
            mix = partial(self._asked, entity, own, budget)
        sums, masses = self.game.zeros(2, 1 << len(players))
        step = max(_AT_ONCE >> len(players), 1)
        for start in range(0, len(self.rows), step):
            budget.check(_DOING)
            outputs, admitted = mix(self.rows[start : start + step])
            sums += self.counts[start : start + step] @ (outputs * admitted)
            masses += self.counts[start : start + step] @ admitted
        shape = (2,) * len(players)
        return _scores(self.game, players, sums.reshape(shape), masses.reshape(shape), budget)

    def _looked_up(self, tables: tuple[Numbers, Ints], own: Points, rows: Points) -> list[Numbers]:
        """By (row, coalition): the output and the admissibility of their mixture."""
        places = np.zeros((len(rows), 1), dtype=np.intp)
        for player in self.grid.varying:
            out_and_in = np.stack(np.broadcast_arrays(rows[:, [player]], own[player]), axis=-1)
            places = places[:, :, None] * self.grid.sizes[player] + out_and_in
            places = places.reshape(len(rows), -1)
        return [table.ravel()[places] for table in tables]

    def _asked(self, entity: Floats, own: Points, budget: Budget, rows: Points) -> list[Numbers]:
        game, players = self.game, self.grid.varying
        inside = np.zeros((1 << len(players), len(own)), dtype=bool)
        inside[:, players] = np.arange(len(inside))[:, None] & _place_values(len(players))
        mixed = self.grid.entities(np.where(inside, own, rows[:, None]).reshape(-1, len(own)))
        tables = game.numbers(game.outputs(mixed, budget)), game.admits(entity, mixed, budget)
        return [table.reshape(len(rows), -1) for table in tables]


class EmpiricalEnumeration:
    """Sums over the rows that agree with the entity on each coalition."""

    def __init__(self, game: ShapGame, player_limit: int, budget: Budget) -> None:
        self._game, self._player_limit = game, player_limit
        self._outputs = game.outputs(game.distribution.rows, budget)

    def __call__(self, entity: Floats, budget: Budget) -> Attribution:
        game = self._game
        admitted = game.admits(entity, game.distribution.rows, budget)
        agree: Bools = game.distribution.agreement(entity)[admitted]
        players = np.flatnonzero(~agree.all(axis=0))
        if len(players) > self._player_limit:
            raise Declined("there are too many coalitions")
        coalitions = agree[:, players] @ _place_values(len(players))
        tables = game.zeros(2, 1 << len(players))
        np.add.at(tables[0], coalitions, game.numbers(self._outputs[admitted]))
        np.add.at(tables[1], coalitions, 1)
        for axis in range(len(players)):  # A row that agrees on a coalition agrees on its subsets.
            budget.check(_DOING)
            halves = tables.reshape(2 << axis, 2, -1)
            halves[:, 0] += halves[:, 1]
        sums, masses = tables.reshape((2,) * (1 + len(players)))
        return _scores(game, players, sums, masses, budget)


def _place_values(players: int) -> Ints:
    """What each player adds to a coalition's place in a flattened table."""
    return 1 << np.arange(players)[::-1]


def _scores(
    game: ShapGame, players: Ints, sums: Numbers, masses: Any, budget: Budget
) -> Attribution:
    """The scores of one entity, where G is `sums` / `masses`."""
    if not np.all(masses > 0):
        raise game.nothing_admissible(players[np.argwhere(masses <= 0)[0] > 0])
    table, features = np.asarray(sums / masses), len(game.model.space)
    semivalue = game.weights.among(max(len(players), 1))
    values = game.zeros(1, features)
    values[0, players] = TruthTable(table).semivalues(semivalue, budget)
    if not game.interactions:
        return Attribution.exact(values, table.flat[0])
    # The interactions of a player are the others' scores in the game of its marginal contribution.
    pairs = game.zeros(1, features, features)
    for axis, player in enumerate(players):
        contribution = TruthTable(np.diff(table, axis=axis).squeeze(axis))
        pairs[0, player, np.delete(players, axis)] = contribution.semivalues(semivalue, budget)
    return Attribution.exact(values, table.flat[0], pairs)
