"""What is known of the smallest contingency sets in one lineage."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Self

import numpy as np

from asp_explain.arrays import Bools, Floats, Numbers, Rows
from asp_explain.formulas.truth_table import TruthTable
from asp_explain.runtime.budget import Budget
from asp_explain.scores import Scores, Status


@dataclass
class Contingencies:
    """For each of the sorted `rows`, bounds on the cost of its smallest contingency set.

    `most` is infinite until a set is found, and `least` once it is proved that there is none.
    `sets[row]`, without the row itself, attains `most`.
    """

    rows: Rows
    least: Floats
    most: Floats
    sets: dict[int, Rows] = field(default_factory=dict)
    resilience: tuple[float, float] = (1, np.inf)
    removal: Rows | None = None
    cut_short: bool = False
    methods: tuple[str, ...] = ()

    @classmethod
    def unknown(cls, rows: Rows) -> Self:
        return cls(rows, np.zeros(len(rows)), np.full(len(rows), np.inf))

    @classmethod
    def of_table(cls, table: TruthTable, rows: Rows) -> Self:
        """Everything, from whether the answer holds on each subset of the rows."""
        found = cls.unknown(rows)
        for player in range(len(rows)):
            if (others := table.contingency(player)) is not None:
                found.offer(rows[[player]], rows[others], np.array([len(others)]))
        removal = table.removal()
        found.settle(None if removal is None else rows[removal])
        return found

    @property
    def is_open(self) -> Bools:
        return self.least < self.most

    @property
    def settled(self) -> bool:
        return self.resilience[0] == self.resilience[1] and not self.is_open.any()

    @property
    def steps_per_set(self) -> int:
        """The work that `best_set` takes, roughly in nanoseconds, judged without a clock."""
        return 0

    def best_set(self, row: int, budget: Budget) -> Rows | None:
        """The set that attains `most`. A subclass may need time to trace it back."""
        return self.sets[row][self.sets[row] != row] if row in self.sets else None

    def best_removal(self, budget: Budget) -> Rows | None:
        """The set that attains the upper bound on the resilience."""
        return self.removal

    def offer_removal(self, least: float, most: float, removal: Rows | None, costs: Floats) -> None:
        """Take in bounds on the resilience. A cause with its set is a removal as well."""
        if most <= self.resilience[1]:
            self.removal = removal
        most = min(most, self.resilience[1])
        self.resilience = min(max(least, self.resilience[0]), most), most
        np.maximum(self.least, self.resilience[0] - costs, out=self.least)

    def offer(self, causes: Rows, deleted: Rows, costs: Floats) -> None:
        """Keep `deleted` as the set of each of these causes for which it is the cheapest yet."""
        lines = np.searchsorted(self.rows, causes)
        better = costs < self.most[lines]
        self.most[lines[better]] = costs[better]
        self.sets.update(dict.fromkeys(causes[better].tolist(), deleted))

    def settle(self, removal: Rows | None) -> None:
        """Declare that the sets offered are smallest, and so is this removal of the answer."""
        size = np.inf if removal is None else len(removal)
        self.least[:], self.resilience, self.removal = self.most, (size, size), removal

    def responsibility(self, fractions: bool) -> Scores:
        return responsibility(self.least, self.most, fractions)


def responsibility(least: Floats, most: Floats, fractions: bool) -> Scores:
    """From bounds on the sizes of contingency sets."""

    def inverse(sizes: Floats) -> Numbers:
        if not fractions:
            return np.asarray(1 / (1 + sizes))
        exact = [Fraction(0) if size == np.inf else Fraction(1, 1 + int(size)) for size in sizes]
        return np.array(exact, dtype=object)

    scores = Scores.bounded(inverse(most), inverse(least))
    unknown = (least == 0) & (most == np.inf)
    scores.value[unknown], scores.status[unknown] = np.nan, Status.UNKNOWN
    return scores
