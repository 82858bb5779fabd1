"""Which combinations of cells the knowledge admits, in groups of features that no rule links."""

import math

import numpy as np

from asp_explain.arrays import Array
from asp_explain.errors import LimitError
from asp_explain.models.knowledge.flow import CHANGED, ORIG
from asp_explain.models.knowledge.lines import linked
from asp_explain.questions.shap.cells import ValueCells
from asp_explain.questions.shap.game import ShapGame
from asp_explain.runtime.budget import Budget

RULED_LIMIT = 2**17  # Entities that one group of rules is asked about.


class Admitted:
    """A table for each group, with an axis per player, of length 1 outside the group.

    An entity is admissible where all tables hold 1. The explained entity must be admissible.
    """

    def __init__(self, game: ShapGame, cells: ValueCells) -> None:
        self.knowledge, self.cells = game.knowledge, cells
        self._kept: list[Array] | None = None  # If the rules do not look at the explained entity.

    def __call__(self, entity: Array, budget: Budget) -> list[Array]:
        if self.knowledge is None:
            return []
        if self._kept is not None:
            return self._kept
        cells, case = self.cells, self.knowledge.about(entity, budget)
        players, parts = set(cells.players.tolist()), (part.knowledge for part in case.parts)
        # Rules that read no player say the same of every entity.
        groups = linked((read, set(one.lines)) for one in parts if (read := players & one.read))
        shapes = [
            [cells.sizes[player] if player in read else 1 for player in cells.players]
            for read, _ in groups
        ]
        if any(math.prod(shape) > RULED_LIMIT for shape in shapes):
            raise LimitError("the rules read too many combinations of values to try them all")
        tables = []
        for shape, (_, lines) in zip(shapes, groups, strict=True):
            located = np.zeros((math.prod(shape), len(entity)), dtype=np.intp)
            located[:, cells.players] = np.indices(shape).reshape(len(shape), -1).T
            admitted = case.only(lines).admits(cells.entities(located), budget)
            tables.append(admitted.astype(np.int8).reshape(shape))
        if not any(self.knowledge.flow.uses(ORIG, CHANGED)):
            self._kept = tables
        return tables
