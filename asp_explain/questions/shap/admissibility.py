"""Which points of the grid the knowledge admits, in groups of features that no rule links."""

import math
from dataclasses import dataclass

import numpy as np

from asp_explain.arrays import Array, Bools, Floats, Ints
from asp_explain.models.grid import Grid
from asp_explain.questions.shap.game import ShapGame
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined


@dataclass(frozen=True, eq=False)
class RuleTable:
    features: Ints  # Ascending.
    admitted: Bools  # With an axis for each of them.


class Admissibility:
    """An entity is admissible where all tables admit it. The explained entity must be."""

    def __init__(self, game: ShapGame, grid: Grid, limit: int) -> None:
        self._knowledge, self._grid, self._limit = game.knowledge, grid, limit
        self._kept: list[RuleTable] | None = None  # If no rule looks at the explained entity.

    def __call__(self, entity: Floats, budget: Budget) -> list[RuleTable]:
        if self._knowledge is None:
            return []
        if self._kept is not None:
            return self._kept
        from asp_explain.models.knowledge.flow import CHANGED, ORIG
        from asp_explain.models.knowledge.lines import linked

        grid, case = self._grid, self._knowledge.about(entity, budget)
        varying = set(grid.varying.tolist())
        parts = [(varying & part.knowledge.read, set(part.knowledge.lines)) for part in case.parts]
        # Rules that read no varying feature say the same of every entity.
        groups = [(sorted(read), lines) for read, lines in linked(p for p in parts if p[0])]
        if any(math.prod(grid.sizes[features].tolist()) > self._limit for features, _ in groups):
            raise Declined("the rules read too many combinations of values")
        tables = []
        for features, lines in groups:
            shape = grid.sizes[features].tolist()
            points = np.zeros((math.prod(shape), len(entity)), dtype=np.intp)
            points[:, features] = np.indices(shape).reshape(len(shape), -1).T
            admitted = case.only(lines).admits(grid.entities(points), budget)
            tables.append(RuleTable(np.array(features), admitted.reshape(shape)))
        if not any(self._knowledge.flow.uses(ORIG, CHANGED)):
            self._kept = tables
        return tables


def admitted_points(tables: list[RuleTable], grid: Grid, features: Ints) -> Bools:
    """One table over some ascending features, from all the tables that lie among them."""
    admitted = np.ones(grid.sizes[features], dtype=bool)
    for table in tables:
        if table.features[0] in features:
            admitted &= with_axes(table.admitted, table.features, features)
    return admitted


def with_axes(table: Array, own: Ints, features: Ints) -> Array:
    """A table over its `own` features, with an axis of length 1 for each of the other features."""
    return np.expand_dims(table, np.flatnonzero(~np.isin(features, own)).tolist())
