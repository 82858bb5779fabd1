"""Monotone formulas in disjunctive normal form, many at once."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, Self

import numpy as np

from asp_explain.arrays import Array, Ints, Rows
from asp_explain.formulas.ragged import distinct, gather, owners_of, starts_of, sums


@dataclass(frozen=True)
class Witnesses:
    """Formula f is true when all the rows of one of its witnesses are present.

    Its witnesses are those from `spans[f]` up to `spans[f + 1]`, and witness w has the rows
    `rows[starts[w]:starts[w + 1]]`. Rows and witnesses may repeat.
    """

    spans: Ints
    starts: Ints
    rows: Rows

    @classmethod
    def of(cls, witnesses: Iterable[Collection[Any]], number: Callable[[Any], int] = int) -> Self:
        """One formula."""
        lists = list(witnesses)
        starts = starts_of(np.fromiter(map(len, lists), dtype=np.int64))
        return cls(
            np.array([0, len(lists)]), starts, np.fromiter(map(number, chain(*lists)), np.int64)
        )

    def __len__(self) -> int:
        return len(self.spans) - 1

    @property
    def sizes(self) -> Ints:
        """How many rows each formula mentions, with repeats."""
        return np.diff(self.starts[self.spans])

    def take(self, formulas: Ints) -> Self:
        spans, witnesses = gather(self.spans, np.asarray(formulas))
        starts, entries = gather(self.starts, witnesses)
        return type(self)(spans, starts, self.rows[entries])

    def lists(self) -> list[list[int]]:
        rows = self.rows.tolist()
        return [rows[first:end] for first, end in pairwise(self.starts.tolist())]

    def without_common(self) -> tuple[Array, Self]:
        """The rows that are in every witness of one formula without repeats, and the rest."""
        everywhere = np.bincount(self.rows)[self.rows] == len(self.starts) - 1
        rest = type(self)(
            self.spans, starts_of(sums(~everywhere, self.starts)), self.rows[~everywhere]
        )
        return np.unique(self.rows[everywhere]), rest

    def minimal(self) -> Self:
        """One formula, without the witnesses that contain another."""
        width = self.rows.max(initial=0) + 1
        owners = distinct(owners_of(self.starts) * width + self.rows) // width
        sizes = np.bincount(owners, minlength=len(self.starts) - 1)
        if not len(sizes) or sizes.min() in (0, sizes.max()):
            return self
        witnesses = sorted(dict.fromkeys(map(frozenset, self.lists())), key=len)
        frequency = Counter(chain(*witnesses))
        by_rarest_row: dict[int, list[frozenset[int]]] = defaultdict(list)
        for witness in witnesses:
            if not any(kept < witness for row in witness for kept in by_rarest_row[row]):
                by_rarest_row[min(witness, key=frequency.__getitem__)].append(witness)
        return self.of(chain(*by_rarest_row.values()))
