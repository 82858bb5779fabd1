"""What is known of the repairs while the methods work on them, part by part."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from asp_explain.arrays import Rows
from asp_explain.relational.constraints.conflicts import Conflicts
from asp_explain.runtime.methods import distinct_names


@dataclass(frozen=True)
class Wanted:
    """What to find in each part."""

    smallest: bool
    limit: int = 1
    keep_ties: bool = False  # Whether alternatives are listed later, so no tie may be hidden.


@dataclass(frozen=True)
class Found:
    """Sets of players to delete. With none, and `complete`, there is no repair."""

    deletions: Sequence[Rows] = ()
    proved: bool = False  # Whether they are repairs of the kind asked for, and not just consistent.
    complete: bool = False  # Whether there are as many as were asked for, or else all.
    lower: int = 0  # A proved bound on the cost.
    impossible: Conflicts | None = None  # A part that no deletion makes consistent.
    methods: tuple[str, ...] = ()

    @classmethod
    def product(cls, parts: Sequence[Self], limit: int) -> Self:
        """Repairs of the whole, each from one repair of every independent part."""
        nothing = np.zeros(0, dtype=np.int64)
        choices = itertools.product(*(part.deletions for part in parts))
        return cls(
            [np.concatenate([nothing, *choice]) for choice in itertools.islice(choices, limit)],
            proved=all(part.proved for part in parts),
            complete=all(part.complete for part in parts),
            lower=sum(part.lower for part in parts),
            methods=distinct_names(*(part.methods for part in parts)),
        )

    @property
    def progress(self) -> tuple[bool, bool, int, int]:
        """Orders the outcomes of two searches of one part."""
        return self.complete, self.proved, len(self.deletions), self.lower


@dataclass(frozen=True)
class Part:
    """Conflicts that share no player with the others."""

    conflicts: Conflicts
    found: Found = Found()
    tried: bool = False  # Whether clingo has had its short try.
    unique: bool = False  # Whether it is known to have no repair but the one found.

    @property
    def impossible(self) -> bool:
        return self.found.complete and not self.found.deletions


@dataclass(frozen=True)
class Parts:
    parts: Sequence[Part]

    @property
    def settled(self) -> bool:
        return not self.open or any(part.impossible for part in self.parts)

    @property
    def open(self) -> list[Part]:
        return [part for part in self.parts if not part.found.complete]

    @property
    def done(self) -> list[Part]:
        return [part for part in self.parts if part.found.complete]
