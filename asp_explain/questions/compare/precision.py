"""A contribution is a difference of values, so floats blur it where these are far larger.

That matters only for whole numbers and decimals. DuckDB's own sums of floats are no sharper.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from asp_explain.arrays import Ints
from asp_explain.formulas.counting.problem import SHAPLEY, Tally
from asp_explain.formulas.rationals import FLOAT_NOISE
from asp_explain.questions.compare.game import ChangeGame
from asp_explain.relational.answers import AnswerTable, returned_rows
from asp_explain.relational.provenance.precision import decimal_scale
from asp_explain.runtime.budget import Budget
from asp_explain.scores import Scores, Status

_EXACT = 1e-9  # The error that an exact score may have, relative to the largest or to 1.


def value_type(table: AnswerTable, budget: Budget) -> str:
    """Of the compared value. Without an aggregate, that says whether an answer holds."""
    if not table.shape.aggregate:
        return "BOOLEAN"
    with table.catalog.scratch() as scratch:
        types = table.catalog.describe(returned_rows(table.query, scratch, budget))
    return types[table.shape.aggregate.column]


@dataclass(frozen=True)
class Blur:
    """How far floats may be from a value that has `scale` digits after the point."""

    error: float
    scale: int

    @classmethod
    def of(cls, game: ChangeGame, size: float, budget: Budget) -> Self:
        """`size` is about that of the largest value."""
        scale = decimal_scale(value_type(game.table, budget))
        return cls(0, 0) if scale is None else cls(FLOAT_NOISE * size, scale)

    @property
    def hides_last_digit(self) -> bool:
        return bool(self.error >= 0.5 * 10.0**-self.scale)

    def spoils(self, tally: Tally) -> bool:
        scores = tally.scores[SHAPLEY]
        if scores.weakest != Status.EXACT:
            return False
        if (
            len(scores.value) and scores.value.dtype == object
        ):  # Fractions read each float as a short decimal.
            return self.hides_last_digit
        return bool(self.error > _EXACT * np.abs(scores.value).max(initial=1))

    def rounded(self, tally: Tally) -> Tally:
        """For contributions that are each one value minus another."""
        values = np.round(tally.scores[SHAPLEY].value, self.scale)
        return replace(tally, scores={SHAPLEY: Scores.exact(values)})

    def bounded(self, tally: Tally, players: Ints) -> Tally:
        """For all `players` that changed. The tally lacks those whose change no float shows."""
        values = np.zeros(len(players))
        values[players.searchsorted(tally.rows)] = tally.scores[SHAPLEY].value
        bounds = replace(Scores.bounded(values - self.error, values + self.error), value=values)
        return Tally.of(players, {SHAPLEY: bounds}, tally.cut_short, tally.methods)
