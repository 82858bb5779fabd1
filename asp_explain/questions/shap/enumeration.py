"""Exact SHAP of any model, from G(S) for every coalition S.

A table over coalitions has an axis of length two for each player: out, then in.
"""

import math
from functools import partial
from typing import Any

import numpy as np

from asp_explain.arrays import Array
from asp_explain.errors import InputError, LimitError
from asp_explain.questions.shap.admissibility import RULED_LIMIT, Admitted
from asp_explain.questions.shap.cells import ValueCells
from asp_explain.questions.shap.game import Attribution, ShapGame
from asp_explain.runtime.budget import Budget

ENTITY_LIMIT = 2**20  # That the model is asked about.
_LOOKUP_LIMIT = 2**26
_PLAYER_LIMIT = 22
_AT_ONCE = 2**16


def score(game: ShapGame, players: Array, sums: Array, masses: Any, budget: Budget) -> Attribution:
    """The scores of one entity, where G is `sums` / `masses`."""
    if not np.all(masses > 0):
        raise nothing_admissible(game, players[np.argwhere(masses <= 0)[0] > 0])
    table = np.asarray(sums / masses).reshape((2,) * len(players))
    sizes = np.bitwise_count(np.arange(table.size // 2))
    weights = game.weights.by_size(len(players), game.fractions)[sizes]
    values = game.numbers(np.zeros((1, len(game.model.space))))
    for axis, player in enumerate(players):
        budget.check("enumerating the coalitions")
        values[0, player] = np.diff(table, axis=axis).ravel() @ weights
    return Attribution.exact(values, table.flat[0])


def nothing_admissible(game: ShapGame, coalition: Array) -> InputError:
    names = ", ".join(f"`{game.model.space.names[player]}`" for player in coalition)
    agreeing = f" that has this entity's {names}" if names else ""
    return InputError(
        f"the distribution gives no admissible entity{agreeing}, so conditioned SHAP is "
        "undefined. Loosen the rules, widen the data, or do not condition."
    )


class Enumeration:
    """The model on the grid of all values, which is kept for the entities that lie on it."""

    def __init__(self, game: ShapGame, cells: ValueCells) -> None:
        self.game, self.cells = game, cells
        self._outputs: Array | None = None
        self._admitted = Admitted(game, cells)

    def __call__(self, entity: Array, budget: Budget) -> Attribution:
        cells, players = self.cells, self.cells.players
        [own] = cells.locate(entity[None])
        if self.game.distribution.independent:
            outputs, admitted = self._grid(entity, budget)
            sums = self._averaged(outputs * admitted, own, budget)
            masses = self._averaged(admitted, own, budget) if self.game.knowledge else 1
        else:
            sums, masses = self._against_rows(entity, own, budget)
        return score(self.game, players, sums, masses, budget)

    def _grid(self, entity: Array, budget: Budget) -> tuple[Array, Array]:
        """Each combination's output, and whether it is admissible; an axis for each player."""
        game, cells = self.game, self.cells
        if cells.count > ENTITY_LIMIT:
            raise LimitError("there are too many combinations of values to try them all")
        shape = np.array(cells.sizes)[cells.players]
        admitted = math.prod(self._admitted(entity, budget), start=np.array(1, np.int8))
        if self._outputs is None:
            parts = np.array_split(np.arange(cells.count), math.ceil(cells.count / _AT_ONCE))
            outputs = [game.outputs(cells.numbered(part), budget) for part in parts]
            self._outputs = game.numbers(np.concatenate(outputs)).reshape(shape)
        return self._outputs, np.broadcast_to(admitted, shape)

    def _averaged(self, table: Array, own: Array, budget: Budget) -> Array:
        """Replace each feature's values by their mean, and by the entity's own."""
        for axis, player in enumerate(self.cells.players):
            budget.check("enumerating the coalitions")
            table, chances = np.moveaxis(table, axis, -1), self.cells.axes[player].chances
            # Averaging differences leaves a constant exactly as it is.
            likeliest = table[..., chances.argmax()]
            mean = likeliest + (table - likeliest[..., None]) @ chances
            table = np.stack([mean, table[..., own[player]]], axis=axis)
        return table

    def _against_rows(self, entity: Array, own: Array, budget: Budget) -> tuple[Array, Array]:
        cells, players = self.cells, self.cells.players
        rows, counts = np.unique(cells.locate(self.game.distribution.rows), False, False, True, 0)
        mixtures = len(rows) << len(players)
        if cells.count <= min(mixtures, ENTITY_LIMIT) and mixtures <= _LOOKUP_LIMIT:
            evaluate = partial(self._looked_up, self._grid(entity, budget), own)
        elif mixtures <= (RULED_LIMIT if self.game.knowledge else ENTITY_LIMIT):
            evaluate = partial(self._asked, entity, own, budget)
        else:
            raise LimitError("there are too many mixtures with the data's rows to try them all")
        sums, masses = self.game.numbers(np.zeros((2, 1 << len(players))))
        step = max(_AT_ONCE >> len(players), 1)
        for start in range(0, len(rows), step):
            budget.check("enumerating the coalitions")
            outputs, admitted = evaluate(rows[start : start + step])
            sums += counts[start : start + step] @ (outputs * admitted)
            masses += counts[start : start + step] @ admitted
        return sums.reshape((2,) * len(players)), masses.reshape((2,) * len(players))

    def _looked_up(self, grid: tuple[Array, Array], own: Array, rows: Array) -> list[Array]:
        """By (row, coalition): the output and the admissibility of their mixture."""
        numbers = np.zeros((len(rows), 1), dtype=np.intp)
        for player in self.cells.players:
            choices = np.stack(np.broadcast_arrays(rows[:, [player]], own[player]), axis=-1)
            numbers = numbers[:, :, None] * self.cells.sizes[player] + choices
            numbers = numbers.reshape(len(rows), -1)
        return [table.ravel()[numbers] for table in grid]

    def _asked(self, entity: Array, own: Array, budget: Budget, rows: Array) -> list[Array]:
        players = self.cells.players
        inside = np.zeros((1 << len(players), len(own)), dtype=bool)
        inside[:, players] = np.arange(len(inside))[:, None] >> np.arange(len(players))[::-1] & 1
        mixed = self.cells.entities(np.where(inside, own, rows[:, None]).reshape(-1, len(own)))
        outputs = self.game.numbers(self.game.outputs(mixed, budget))
        tables = outputs, self.game.admits(entity, mixed, budget)
        return [table.reshape(len(rows), -1) for table in tables]


def among_rows(game: ShapGame, agree: Array, outputs: Array, budget: Budget) -> Attribution:
    """Under the empirical distribution, from where each row agrees with the entity."""
    players = np.flatnonzero(~agree.all(axis=0))
    if len(players) > _PLAYER_LIMIT:
        raise LimitError("there are too many coalitions to try them all")
    numbers = agree[:, players] @ (1 << np.arange(len(players))[::-1])
    tables = np.zeros((2, 1 << len(players)), dtype=object if game.fractions else float)
    np.add.at(tables[0], numbers, game.numbers(outputs))
    np.add.at(tables[1], numbers, 1)
    for axis in range(len(players)):  # A row that agrees on a coalition agrees on its subsets.
        budget.check("enumerating the coalitions")
        halves = tables.reshape(2 << axis, 2, -1)
        halves[:, 0] += halves[:, 1]
    sums, masses = tables.reshape((2,) * (1 + len(players)))
    return score(game, players, sums, masses, budget)
