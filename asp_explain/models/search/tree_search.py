"""The cheapest point for a tree ensemble: `box_kernel.py` under a cap on the cost that rises.

A low cap puts most leaves out of reach, which is what makes the search fast.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from asp_explain.arrays import Array, Ints
from asp_explain.models.grid import Points
from asp_explain.models.leaf_boxes import LeafBoxes
from asp_explain.models.search.box_kernel import FRAME, BoxStack, Scratch, descend
from asp_explain.models.search.goals import TIE, Goal, SearchProgress, World, slack
from asp_explain.models.search.leaf_table import Layout, key_of
from asp_explain.models.search.local_search import shrink
from asp_explain.models.search.nogoods import Nogood, Tabulation
from asp_explain.models.search.problem import TABLE_SIZE, SearchProblem
from asp_explain.models.search.refinement import Requirement, refine
from asp_explain.models.search.restrictions import candidates_from
from asp_explain.models.search.varying import Columns
from asp_explain.runtime.budget import Budget

_CAP_GROWTH = 1.5
_STEP_SECONDS = 1e-8
_FIRST_STEPS, _MOST_STEPS = 4000, 200_000  # In one call of the kernel.
_FIRST_DEPTH = 64

# Nominal seconds. A cap finds no point before it finds the best, so a search that may be stopped
# soon takes a quick look for any point at all.
_BEFORE_ANY_POINT, _BEFORE_ANY_POINT_IF_TIMED, _FOR_ANY_POINT = 0.3, 0.003, 0.1


def search_trees(goal: Goal, progress: SearchProgress, budget: Budget) -> None:
    start = partial(_CappedSearch, goal.problem.model.leaf_boxes())
    if goal.is_priced and progress.point is None and goal.limit == math.inf:
        timed = budget.time_limit is not None
        patience = _BEFORE_ANY_POINT_IF_TIMED if timed else _BEFORE_ANY_POINT
        refine(start, goal.within(patience), progress, budget)
        if progress.point is None and not progress.settled:
            found = SearchProgress()
            refine(start, goal.unpriced().within(_FOR_ANY_POINT), found, budget)
            if found.point is not None:
                progress.offer(goal, found.point[None], budget)
                shrink(goal, progress, budget)
            elif found.settled:
                progress.raise_floor(goal, math.inf)
    if not progress.settled:
        refine(start, goal, progress, budget)


class _CappedSearch:
    _stack: BoxStack  # Of the present cap.

    def __init__(
        self,
        boxes: LeafBoxes,
        goal: Goal,
        requirements: Sequence[Requirement],
        nogoods: Sequence[Nogood],
        floor: float,
    ) -> None:
        self._boxes, self._goal = boxes, goal
        self._layout = layout = Layout.of(goal, boxes, requirements, nogoods)
        goal.problem.effort += _STEP_SECONDS * len(layout.table.sides)
        self.floor = max(floor, layout.cost)
        self._scratch = Scratch.of(layout.table)
        self._cap, self._depth, self._allowance = 0.0, -1, _FIRST_STEPS
        self._found = self._cut_off = math.inf
        self._candidate: dict[int, int] = {}

    def advance(self, bound: float, budget: Budget) -> Points | None:
        if self._depth < 0:
            self._begin(bound)
        bound = min(bound, self._cap, self._found - slack(self._found))
        self._scratch.cut_at[:] = 0
        table, stack, scratch = self._layout.table, self._stack, self._scratch
        kernel = descend.sized(self._allowance)
        if kernel is descend.plain:
            table, stack, scratch = map(_for_plain_python, (table, stack, scratch))
        limits = float(bound), float(self.floor), TIE, self._allowance
        self._depth, steps, found, cut_off = kernel(table, stack, scratch, self._depth, *limits)
        self._goal.problem.effort += _STEP_SECONDS * steps
        self._found, self._cut_off = min(self._found, found), min(self._cut_off, cut_off)
        if self._depth < 0:
            self.floor = max(self.floor, min(self._found, self._cut_off))
        elif steps < self._allowance:
            self._stack = BoxStack._make(np.tile(one, 2) for one in self._stack)
        else:
            self._allowance = min(2 * self._allowance, _MOST_STEPS)
        if found == math.inf:
            return None
        self._candidate = self._layout.positions(self._scratch.point)
        return np.array([self._candidate[at] for at in range(len(self._goal.problem.grid.axes))])

    @property
    def is_certain(self) -> bool:
        clear = self._scratch.surplus > self._layout.doubts
        return bool(clear.all()) and not self._boxes.derived

    def refutation(self, world: World, point: Points, budget: Budget) -> list[Nogood]:
        """Either a derived column was guessed wrong, or the model refutes these very leaves."""
        boxes, goal = self._boxes, self._goal
        entity = goal.problem.grid.entities(point)
        for column in boxes.derived:
            key = key_of(goal, boxes, world, column)
            [true] = boxes.cells.locate(column, boxes.expand(entity[None])[:, column])
            if true != self._candidate[key]:
                cells = np.arange(len(boxes.cells.ends[column]))
                guess = self._candidate[key]
                beyond = cells >= guess if guess > true else cells <= guess
                table = _tabulation(goal.problem, boxes, column)
                cells_of = partial(_derived_cells, goal.problem, boxes, column)
                short = table.nogoods(point, cells_of, (~beyond).take, budget)
                return [{**nogood, key: beyond} for nogood in short]
        nogood = {}
        for column, (low, high) in enumerate(boxes.around(entity)):
            key = key_of(goal, boxes, world, column)
            derived = column in boxes.derived
            codes = boxes.cells.ends[column] if derived else goal.problem.grid.axes[key].codes
            places = boxes.cells.locate(column, codes)
            nogood[key] = (low <= places) & (places < high)
        return [nogood]

    def _begin(self, bound: float) -> None:
        """Start on the whole grid, with a higher cap."""
        layout = self._layout
        least = self.floor + 2 * slack(self.floor)
        self._cap = max(least, self._cap * _CAP_GROWTH if self._cap else self._first_cap())
        if self._goal.limit < math.inf or bound < self._cap * _CAP_GROWTH:
            self._cap = max(self._cap, bound)
        within = layout.reach < min(self._cap, bound)
        self._cut_off = float(layout.reach[~within].min(initial=math.inf))
        rows, offsets = np.flatnonzero(within), layout.offsets
        self._stack = stack = BoxStack(
            frames=np.zeros(_FIRST_DEPTH * FRAME, dtype=np.intp),
            low=np.resize(offsets[:-1], _FIRST_DEPTH * len(layout.free)),
            high=np.resize(offsets[1:], _FIRST_DEPTH * len(layout.free)),
            costs=np.full(_FIRST_DEPTH, layout.cost),
            rows=_with_room(rows.astype(np.int32)),
            reach=_with_room(layout.reach[rows]),
            misses=_with_room(layout.misses[rows]),
        )
        stack.frames[:FRAME] = 0, len(rows), 0, offsets[0], offsets[1], 0
        self._depth = 0

    def _first_cap(self) -> float:
        """High enough for a second leaf in each tree, on average."""
        reach, rank = self._layout.reach, 2 * len(self._layout.table.requirement)
        cap = float(np.partition(reach, rank)[rank]) if rank < len(reach) else math.inf
        return cap + 2 * slack(cap)


def _with_room(entries: Array) -> Array:
    room = np.empty(8 * len(entries) + 1, dtype=entries.dtype)
    room[: len(entries)] = entries
    return room


def _for_plain_python(arrays: Any) -> Any:
    """Python reads single numbers from a memoryview several times as fast as from an array."""
    return type(arrays)(*(array.data for array in arrays))


def _tabulation(problem: SearchProblem, boxes: LeafBoxes, column: int) -> Tabulation:
    sources = frozenset(boxes.reads[column])
    if column not in problem.tables:
        problem.tables[column] = Tabulation(problem.around, sources, sources, TABLE_SIZE)
    return problem.tables[column]


def _derived_cells(
    problem: SearchProblem, boxes: LeafBoxes, column: int, columns: Columns, budget: Budget
) -> Ints:
    entities, shape = candidates_from(problem.case.entity, columns)
    return boxes.cells.locate(column, boxes.expand(entities)[:, column]).reshape(shape)
