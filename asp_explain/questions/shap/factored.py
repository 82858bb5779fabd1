"""Conditioned SHAP of a sum over leaves, where only linked features need enumerating together.

Groups of features that no rule links stay independent. So for each coalition, the chance of a leaf
is a product over the groups, of the chance to pass the leaf's tests on the group and its rules.
"""

import numpy as np

from asp_explain.arrays import Array
from asp_explain.errors import LimitError
from asp_explain.models.kinds import ScoredModel
from asp_explain.questions.shap.admissibility import Admitted
from asp_explain.questions.shap.cells import ValueCells
from asp_explain.questions.shap.enumeration import score
from asp_explain.questions.shap.game import Attribution, ShapGame
from asp_explain.questions.shap.leaves import leaves_of
from asp_explain.runtime.budget import Budget

_PLAYER_LIMIT = 18
_STEP_LIMIT = 2**30  # Leaves times coalitions.
_AT_ONCE = 2**22


class FactoredShap:
    def __init__(self, game: ShapGame, model: ScoredModel, cells: ValueCells) -> None:
        if len(cells.players) > _PLAYER_LIMIT:
            raise LimitError("there are too many coalitions to try them all.")
        self.game, self.cells, self.admitted = game, cells, Admitted(game, cells)
        self.leaves = leaves_of(model, cells, _STEP_LIMIT >> len(cells.players))

    def __call__(self, entity: Array, budget: Budget) -> Attribution:
        game, leaves, players = self.game, self.leaves, self.cells.players
        tables, [own] = self.admitted(entity, budget), self.cells.locate(entity[None])
        groups = [(np.flatnonzero(np.array(one.shape) > 1), one.squeeze()) for one in tables]
        free = set(range(len(players))).difference(*(members for members, _ in groups))
        groups += [(np.array([at]), np.ones(self.cells.sizes[players[at]], np.int8)) for at in free]
        draws = [self._draw(player, own[player])[:, :, None] for player in players]
        # Two halves of the players, so that one product of matrices adds up the leaves.
        middle = np.cumsum([len(members) for members, _ in groups]).searchsorted(len(players) / 2)
        halves = groups[: middle + 1], groups[middle + 1 :]
        first, second = (_chances(half, draws) for half in halves)
        masses, value = first @ second.T, game.numbers(leaves.scores[:, game.column])
        sums = masses * game.numbers(leaves.base)[game.column]
        widest = max(len(first), len(second), *(table.size for table in tables))
        step = 1 if game.fractions else max(_AT_ONCE // widest, 1)
        for start in range(0, len(value), step):
            budget.check("enumerating the coalitions")
            chunk = slice(start, start + step)
            fitting = [draw * fit[:, chunk] for draw, fit in zip(draws, leaves.fits, strict=True)]
            first, second = (_chances(half, fitting) for half in halves)
            sums = sums + first @ (second * value[chunk]).T
        order, shape = np.concatenate([members for members, _ in groups]), (2,) * len(players)
        return score(game, players[order], sums.reshape(shape), masses.reshape(shape), budget)

    def _draw(self, player: int, own: int) -> Array:
        """The chances of a player's cells when it is out of the coalition, and when it is in."""
        chances = self.cells.axes[player].chances
        return np.stack([chances, np.arange(len(chances)) == own])


def _chances(groups: list[tuple[Array, Array]], draws: list[Array]) -> Array:
    """By (coalition of the groups' players, leaf): the chance to be admissible and to fit."""
    product = np.ones((1, 1), dtype=np.int8)
    for members, admitted in groups:
        table = admitted[..., None]
        for draw in (draws[at] for at in members):
            table = np.einsum("c...l,scl->...sl", table.astype(draw.dtype, copy=False), draw)
        leaves = table.shape[-1]
        product = (product[:, None] * table.reshape(-1, leaves)).reshape(-1, leaves)
    return product
