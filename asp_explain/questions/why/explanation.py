"""The scored answers of a `why`, and what its table and its JSON both read from them."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from asp_explain.arrays import Array
from asp_explain.errors import OutOfTime
from asp_explain.formulas.contingency.causes import RESPONSIBILITY, Causes
from asp_explain.formulas.counting.problem import Tally
from asp_explain.relational.answers import Answers
from asp_explain.runtime.budget import Budget


@dataclass(frozen=True)
class Explanation:
    """`tally` is sorted by answer, then row."""

    answers: Answers
    tally: Tally
    causes: Causes
    samples_needed: int | None = None

    @property
    def has_causes(self) -> bool:
        return RESPONSIBILITY in self.tally.scores

    def lines(self, answer: int) -> slice:
        return slice(*np.searchsorted(self.tally.answers, [answer, answer + 1]))

    def ranked(self, lines: slice = slice(None), top: int | None = None) -> Tally:
        """By answer, then by falling size of the scores. Single precision lets ties be ties."""
        tally = self.tally[lines]
        sizes = [np.abs(one.value.astype(np.float32)) for one in tally.scores.values()]
        keys, kept = [-np.nan_to_num(size) for size in sizes], np.arange(len(tally.rows))
        if top is not None and len(kept) > top:
            kept = kept[keys[0] <= np.partition(keys[0], top)[top]]
        order = np.lexsort([key[kept] for key in (*reversed(keys), tally.answers)])
        return tally[kept[order][:top]]

    def derivations(self, answer: int) -> int | None:
        ways = self.causes.extent.witnesses[self.answers.presence[answer]]
        return int(ways) if self.answers.witnessed and ways < 2**53 else None

    def resilience(self, answer: int) -> tuple[int | None, int | None]:
        """Its bounds, with None for infinity."""
        least, most = self.causes.resilience(answer, Budget())
        return None if least == np.inf else int(least), None if most == np.inf else int(most)

    def contingencies(self, answer: int, rows: Array, budget: Budget) -> list[Array | None]:
        """The best known set of each row, for as many as there is time to trace back."""
        sets: list[Array | None] = [None] * len(rows)
        with suppress(OutOfTime):
            for line, row in enumerate(rows.tolist() if self.has_causes else ()):
                budget.check("tracing sets back")
                sets[line] = self.causes.contingency(answer, row, budget)
        return sets
