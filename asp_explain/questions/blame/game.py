"""One piece of the conflicts, and the scores of its rows."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from asp_explain.arrays import Bools, Numbers
from asp_explain.relational.constraints.conflicts import Conflicts
from asp_explain.scores import Scores

RESPONSIBILITY = "responsibility"


@dataclass(frozen=True)
class InconsistencyGame:
    """Its players are 0, 1, …, and each stands for as many equivalent rows as its weight."""

    measure: str  # One of the question's measures, or `RESPONSIBILITY`.
    conflicts: Conflicts
    fractions: bool

    @property
    def players(self) -> int:
        return int(self.conflicts.player.max()) + 1

    @property
    def ones(self) -> Numbers:
        """A 1 for each player, in the number type that was asked for."""
        return np.full(self.players, Fraction(1) if self.fractions else 1.0)


@dataclass(frozen=True)
class Shares:
    """What is known of a game."""

    scores: Scores | None = None
    repairs: Bools | None = None  # Whether each S-repair keeps each player, once they are listed.
    inner_methods: tuple[str, ...] = ()  # Those that scored a formula or found a repair.

    @property
    def settled(self) -> bool:
        return self.scores is not None
