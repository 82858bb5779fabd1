"""Some entities of one game, and how a method is prepared once and applied to them."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from asp_explain.arrays import Entities, Floats
from asp_explain.errors import LimitError, OutOfTime
from asp_explain.models.grid import Grid
from asp_explain.questions.shap.attribution import Attribution, Attributor
from asp_explain.questions.shap.game import ShapGame
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.executors import spread
from asp_explain.runtime.methods import Declined

_LARGEST_UNIT = 2**16

#: The scores of a single entity. It may raise `Declined`.
ExplainOne = Callable[[Floats, Budget], Attribution]
Prepare = Callable[[ShapGame, Budget], Attributor]
PrepareOnGrid = Callable[[ShapGame, Grid, Budget], ExplainOne]
#: By the function that prepares it: a method as it is ready, or its reason to decline.
Prepared = dict[object, Attributor | str]


@dataclass(frozen=True, eq=False)
class ShapProblem:
    game: ShapGame
    entities: Entities
    prepared: Prepared = field(default_factory=dict)  # Shared by the calls about one game.

    def answer(self, known: Attribution, prepare: Prepare, budget: Budget) -> Attribution:
        """Add the scores of the entities that have none yet."""
        return self._applied(self._ready(prepare, prepare, budget), known, budget)

    def answer_on_grid(
        self, known: Attribution, prepare: PrepareOnGrid, budget: Budget
    ) -> Attribution:
        """`answer`, for a method that explains one entity at a time on a grid that covers it."""
        attributor = self._ready(prepare, partial(OnGrid, prepare), budget)
        return self._applied(attributor, known, budget)

    def _ready(self, key: object, prepare: Prepare, budget: Budget) -> Attributor:
        if key not in self.prepared:
            budget.check("computing SHAP")
            try:
                self.prepared[key] = prepare(self.game, budget)
            except Declined as reason:
                budget.check("computing SHAP")  # With more time, a later call may succeed.
                self.prepared[key] = str(reason)
        if isinstance(ready := self.prepared[key], str):
            raise Declined(ready)
        return ready

    def _applied(self, attributor: Attributor, known: Attribution, budget: Budget) -> Attribution:
        done, waiting = np.flatnonzero(known.explained), np.flatnonzero(~known.explained)
        entities = self.entities[waiting] if len(done) else self.entities
        size = attributor.batch or min(math.ceil(len(entities) / budget.jobs), _LARGEST_UNIT)
        units = [entities[start : start + size] for start in range(0, len(entities), size)]
        shared = attributor, self.game.interactions
        parts = spread(_explain_unit, shared, units, budget, "computing SHAP", compiled=True)
        found = Attribution.concatenate(list(parts))
        if not found.explained.any():
            budget.check("computing SHAP")
            raise Declined("it can explain none of these entities")
        return Attribution.merged([known[done], found], [done, waiting])


def _explain_unit(
    shared: tuple[Attributor, bool], entities: Entities, budget: Budget
) -> Attribution:
    attributor, interactions = shared
    with suppress(OutOfTime):
        budget.check("computing SHAP")
        return attributor(entities, budget)
    return Attribution.unknown(entities, interactions)


@dataclass(eq=False)
class OneByOne:
    """Applies a method to each entity. Those that it declines, or has no time for, stay unknown."""

    game: ShapGame
    explain: ExplainOne
    batch = 4

    def __call__(self, entities: Entities, budget: Budget) -> Attribution:
        parts = []
        for entity in entities:
            try:
                budget.check("computing SHAP")
                self.game.require_defined(entity, budget)
                parts.append(self.explain(entity, budget))
            except (Declined, OutOfTime):
                parts.append(Attribution.unknown(entity[None], self.game.interactions))
        return Attribution.concatenate(parts)


class OnGrid(OneByOne):
    """An entity with a value that is never drawn gets a grid, and a preparation, of its own."""

    def __init__(self, prepare: PrepareOnGrid, game: ShapGame, budget: Budget) -> None:
        super().__init__(game, self._explain)
        self._prepare = prepare
        self._usual = self._prepared(game.grid, budget)

    def _explain(self, entity: Floats, budget: Budget) -> Attribution:
        if self.game.grid.covers(entity):
            return self._usual(entity, budget)
        return self._prepared(self.game.grid_with(entity[None]), budget)(entity, budget)

    def _prepared(self, grid: Grid, budget: Budget) -> ExplainOne:
        try:
            return self._prepare(self.game, grid, budget)
        except LimitError as error:
            budget.check("computing SHAP")
            raise Declined(str(error)) from None
