"""Conditioned SHAP of a sum over leaves, where only the rules' own features need enumerating.

The features that no rule reads stay independent of the rest. So for each coalition, the chance of
a leaf is that of its tests on the rules' features, times a plain product over the others.
"""

import numpy as np

from asp_explain.budget import Budget
from asp_explain.errors import LimitError
from asp_explain.ml.models import ScoredModel
from asp_explain.ml.shap.cells import Cells
from asp_explain.ml.shap.enumeration import Admitted, score
from asp_explain.ml.shap.game import Attribution, Game
from asp_explain.ml.shap.leaves import leaves_of
from asp_explain.scores import Array

_PLAYER_LIMIT = 18
_STEP_LIMIT = 2**30  # Leaves times coalitions.
_AT_ONCE = 2**22


class Factored:
    def __init__(self, game: Game, model: ScoredModel, cells: Cells) -> None:
        if len(cells.players) > _PLAYER_LIMIT:
            raise LimitError("there are too many coalitions to try them all.")
        self.game, self.cells, self.admitted = game, cells, Admitted(game, cells)
        self.leaves = leaves_of(model, cells, _STEP_LIMIT >> len(cells.players))

    def __call__(self, entity: Array, budget: Budget) -> Attribution:
        game, leaves = self.game, self.leaves
        admitted, [own] = self.admitted(entity, budget), self.cells.locate(entity[None])
        ruled = np.array(admitted.shape) > 1
        read, free = np.flatnonzero(ruled), np.flatnonzero(~ruled)
        draws = [self._draw(player, own[player]) for player in self.cells.players]
        masses = _within(admitted.squeeze(), [draws[at][:, :, None] for at in read])
        value = game.numbers(leaves.scores[:, game.column])
        sums = masses * game.numbers(leaves.base)[game.column]
        step = 1 if game.fractions else max(_AT_ONCE // max(admitted.size, 1 << len(free)), 1)
        for start in range(0, len(value), step):
            budget.check("enumerating the coalitions")
            fits = [fit[:, start : start + step] for fit in leaves.fits]
            inside = _within(admitted.squeeze(), [draws[at][:, :, None] * fits[at] for at in read])
            outside = value[None, start : start + step]
            for at in free:
                outside = (outside[:, None] * (draws[at] @ fits[at])).reshape(2 * len(outside), -1)
            sums = sums + np.broadcast_to(inside, (len(inside), outside.shape[1])) @ outside.T
        shape = (2,) * len(draws)
        players, masses = self.cells.players[[*read, *free]], np.broadcast_to(masses, sums.shape)
        return score(game, players, sums.reshape(shape), masses.reshape(shape), budget)

    def _draw(self, player: int, own: int) -> Array:
        """The chances of a player's cells when it is out of the coalition, and when it is in."""
        chances = self.cells.axes[player].chances
        return np.stack([chances, np.arange(len(chances)) == own])


def _within(admitted: Array, draws: list[Array]) -> Array:
    """By (coalition of the rules' features, leaf): the chance to be admissible and to fit."""
    table = admitted[..., None]
    for draw in draws:
        table = np.einsum("c...l,scl->...sl", table.astype(draw.dtype, copy=False), draw)
    return table.reshape(-1, table.shape[-1])
