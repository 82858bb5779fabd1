"""A group's terms fall into blocks that the repairs decide independently of each other."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from asp_explain.arrays import Bools, Ints, Numbers
from asp_explain.formulas.partitions import reduce_by
from asp_explain.questions.consistent_answers.open_lineage import OpenLineage
from asp_explain.questions.repairs.problem import RepairProblem


@dataclass(frozen=True)
class RangeProblem:
    """Term t has the root t of the lineage."""

    repairs: RepairProblem
    lineage: OpenLineage
    group: Ints
    number: Numbers
    adds: bool  # Whether the numbers are added, and not maximised.

    def aggregate(self, labels: Ints, terms: Ints) -> Numbers:
        """For the labels 0, 1, …, the aggregate of their terms."""
        return reduce_by(np.add if self.adds else np.maximum, labels, self.number[terms])


@dataclass(frozen=True)
class Blocks:
    """Each block's least and greatest aggregate, over the repairs that keep one of its terms."""

    group: Ints
    low: Numbers
    high: Numbers
    may_be_empty: Bools
    exact: Bools  # If not, the true range lies within this one.

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        columns = ([getattr(part, field.name) for part in parts] for field in fields(cls))
        return cls(*map(np.concatenate, columns))

    @classmethod
    def of_outcomes(cls, block: Ints, group: Ints, values: Numbers, choices: Ints | int) -> Self:
        """From each value that the blocks 0, 1, … take, in as many as `choices` repairs each."""
        own = reduce_by(np.minimum, block, group)
        low, high = reduce_by(np.minimum, block, values), reduce_by(np.maximum, block, values)
        return cls(own, low, high, np.bincount(block) < choices, np.ones(len(own), dtype=bool))

    def by_group(self, adds: bool) -> Self:
        """One block for each group that has any, in their order."""
        groups, label = np.unique(self.group, return_inverse=True)
        may_be_empty = reduce_by(np.minimum, label, self.may_be_empty)
        exact = reduce_by(np.minimum, label, self.exact)
        least_alone = reduce_by(np.minimum, label, self.low)
        if not adds:  # The blocks that cannot be empty set a floor.
            floors = np.where(self.may_be_empty, least_alone[label], self.low)
            low = reduce_by(np.maximum, label, floors)
            high = reduce_by(np.maximum, label, self.high)
            return type(self)(groups, low, high, may_be_empty, exact)
        # A block is left empty where that helps, but one of a group's blocks must stay.
        greatest_alone = reduce_by(np.maximum, label, self.high)
        low = reduce_by(np.add, label, np.where(self.may_be_empty & (self.low > 0), 0, self.low))
        high = reduce_by(np.add, label, np.where(self.may_be_empty & (self.high < 0), 0, self.high))
        low = np.where(may_be_empty & (least_alone > 0), least_alone, low)
        high = np.where(may_be_empty & (greatest_alone < 0), greatest_alone, high)
        return type(self)(groups, low, high, may_be_empty, exact)


@dataclass(frozen=True)
class KnownBlocks:
    open: Ints  # The terms that no block covers yet.
    parts: tuple[Blocks, ...] = ()

    @property
    def settled(self) -> bool:
        return not len(self.open)

    def adding(self, blocks: Blocks, covered: Ints) -> Self:
        return replace(
            self, open=self.open[~np.isin(self.open, covered)], parts=(*self.parts, blocks)
        )
