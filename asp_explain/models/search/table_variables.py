"""A variable of the tree search: the positions that a goal allows, and sets of them."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from asp_explain.arrays import Bools, Floats, Ints
from asp_explain.models.grid import cheapest_position
from asp_explain.models.leaf_boxes import LeafBoxes, Spans


class PricedSets(NamedTuple):
    spans: Spans
    rises: Floats  # What each set's cheapest position costs above the pivot; infinite if empty.
    misses: Bools  # Whether each set lacks the pivot.

    @classmethod
    def of(cls, spans: Spans, prices: Floats, pivot: int) -> "PricedSets":
        nearest = np.minimum(np.maximum(pivot, spans.lows), spans.highs - 1)
        rises = (prices - prices[pivot]).take(nearest)
        rises[spans.lows >= spans.highs] = np.inf
        return cls(
            spans, np.minimum.reduceat(rises, spans.starts[:-1]), ~spans.meeting(pivot, pivot)
        )


@dataclass(frozen=True, eq=False)
class TableVariable:
    positions: Ints  # For a derived column they are its cells.
    prices: Floats
    pivot: int  # The cheapest, as an index into `positions`.
    column: int | None  # Of the trees, if they take it.
    cells: Ints  # Of each position, in that column.
    sets: PricedSets  # Those that the leaves hold, as indices into `positions`. Set 0 has all.

    @classmethod
    def of_feature(
        cls, boxes: LeafBoxes, column: int | None, codes: Floats, prices: Floats, own: int
    ) -> Self:
        positions: Ints = np.flatnonzero(prices < np.inf)
        pivot = int(positions.searchsorted(cheapest_position(prices, own)))
        prices = prices[positions]
        if column is None:
            cells, spans = positions, spans_of(np.ones((1, len(positions)), dtype=bool))
        else:
            cells = boxes.cells.locate(column, codes[positions])
            spans = _among(boxes, column, cells)
        return cls(positions, prices, pivot, column, cells, PricedSets.of(spans, prices, pivot))

    @classmethod
    def of_derived(cls, boxes: LeafBoxes, column: int, cells: Ints, pivot: int) -> Self:
        free = np.zeros(len(cells))
        sets = PricedSets.of(_among(boxes, column, cells), free, pivot)
        return cls(cells, free, pivot, column, cells, sets)

    def sets_with(self, marked: Bools) -> PricedSets:
        """The leaves' sets, then one for each row of a matrix over `positions`."""
        more = PricedSets.of(spans_of(marked), self.prices, self.pivot)
        return PricedSets(
            self.sets.spans.followed_by(more.spans),
            np.append(self.sets.rises, more.rises),
            np.append(self.sets.misses, more.misses),
        )


def spans_of(marked: Bools) -> Spans:
    """Each row of a matrix as a set."""
    rows, edges = np.nonzero(np.diff(marked, prepend=False, append=False, axis=1))
    return Spans(rows[::2].searchsorted(np.arange(len(marked) + 1)), edges[::2], edges[1::2])


def _among(boxes: LeafBoxes, column: int, cells: Ints) -> Spans:
    """A column's sets, as indices into some of its cells."""
    starts, lows, highs = boxes.sets[column]
    place = cells.searchsorted(np.arange(len(boxes.cells.ends[column]) + 1))
    return Spans(starts, place.take(lows), place.take(highs))
