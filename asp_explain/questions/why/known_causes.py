"""The causes of answers that have no lineage, as far as sampling found them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from asp_explain.arrays import Rows
from asp_explain.errors import LimitError
from asp_explain.formulas.contingency.bounds import Contingencies
from asp_explain.formulas.contingency.causes import RESPONSIBILITY
from asp_explain.formulas.counting.problem import Tally
from asp_explain.runtime.budget import Budget


@dataclass(frozen=True)
class KnownCauses:
    """Answers the same questions as `Causes`, but has no formula in which to search further."""

    found: Sequence[Contingencies]  # By answer.

    def responsibility(self, fractions: bool, budget: Budget) -> Tally:
        parts = []
        for answer, own in enumerate(self.found):
            scores = {RESPONSIBILITY: own.responsibility(fractions)}
            tally = Tally.of(own.rows, scores, own.cut_short, ("sampling",))
            parts.append(tally.renumbered(np.array([answer])))
        return Tally.concatenate([RESPONSIBILITY], parts)

    def bounds(self, answer: int, budget: Budget) -> Contingencies:
        return self.found[answer]

    def resilience(self, answer: int, budget: Budget) -> tuple[float, float]:
        return self.found[answer].resilience

    def removal(self, answer: int, budget: Budget) -> Rows | None:
        return self.found[answer].removal

    def contingency(self, answer: int, row: int, budget: Budget) -> Rows | None:
        return self.found[answer].sets.get(row)

    def smallest(self, answer: int, row: int, budget: Budget, below: float = 0) -> Rows | None:
        own = self.found[answer]
        for line in np.flatnonzero(own.rows == row):
            least, most = own.least[line], own.most[line]
            decides_threshold = below > 0 and (most < below or least >= below)
            if least != most and not decides_threshold:
                no_lineage("proving a contingency set smallest")
        return own.sets.get(row)

    def minimal(self, answer: int, row: int, limit: int | None, budget: Budget) -> NoReturn:
        no_lineage("listing minimal contingency sets")

    def task(self, answer: int) -> NoReturn:
        no_lineage("writing the program")


def no_lineage(doing: str) -> NoReturn:
    raise LimitError(
        f"{doing} needs a lineage, and this answer was only sampled. Make more rows `exogenous`."
    )
