"""One piece of the conflicts, and the scores of its rows."""

from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from asp_explain.arrays import Bools, Nodes, Numbers, Rows
from asp_explain.formulas.formula import Formula
from asp_explain.relational.constraints.conflicts import Conflicts
from asp_explain.scores import Scores

RESPONSIBILITY = "responsibility"


@dataclass(frozen=True)
class InconsistencyGame:
    """Its players are 0, 1, …, and each stands for as many equivalent rows as its weight."""

    measure: str  # One of the question's measures, or `RESPONSIBILITY`.
    conflicts: Conflicts
    fractions: bool
    traced: tuple[Formula, Nodes] | None = None  # The violations of rules with negation.
    needs_clingo: bool = False  # Whether some rule has no formula.

    @property
    def is_monotone(self) -> bool:
        """Whether no deletion can cause a violation. If one can, the players are the rows' ids."""
        return self.conflicts.only_denials and self.traced is None

    @property
    def players(self) -> int:
        return int(self.conflicts.player.max()) + 1

    @property
    def ones(self) -> Numbers:
        """A 1 for each player, in the number type that was asked for."""
        return np.full(self.players, Fraction(1) if self.fractions else 1.0)

    def for_every_player(self, players: Rows, scores: Scores) -> Scores:
        """These scores, and 0 for the other players."""
        zeros, lines = self.ones * 0, np.arange(self.players)
        lines[players] = self.players + np.arange(len(players))
        found = Scores.concatenate([Scores.exact(zeros), scores])[lines]
        return replace(found, low=np.maximum(found.low, zeros)) if self.is_monotone else found


@dataclass(frozen=True)
class Shares:
    """What is known of a game."""

    scores: Scores | None = None
    repairs: Bools | None = None  # Whether each S-repair keeps each player, once they are listed.
    sizes: Scores | None = None  # Bounds on each player's smallest repair, before they are final.
    inner_methods: tuple[str, ...] = ()  # Those that scored a formula or found a repair.

    @property
    def settled(self) -> bool:
        return self.scores is not None
