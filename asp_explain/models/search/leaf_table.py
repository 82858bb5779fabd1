"""A goal on trees, laid out for the compiled loop.

Its *variables* are the features that may still vary. A derived column is one more variable in each
world, free of cost, which nogoods tie to the features that it is computed from.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from asp_explain.arrays import Bools, Floats, Ints
from asp_explain.formulas import ragged
from asp_explain.models.leaf_boxes import LeafBoxes, Spans
from asp_explain.models.search.box_kernel import NOGOOD, LeafTable
from asp_explain.models.search.goals import Goal, World
from asp_explain.models.search.nogoods import Nogood
from asp_explain.models.search.problem import SearchProblem
from asp_explain.models.search.refinement import Requirement

_REMEMBERED = 200  # Lists of leaves.


class TableVariable(NamedTuple):
    positions: Ints  # Those that the goal allows. For a derived column they are its cells.
    prices: Floats
    pivot: int  # The cheapest, as an index into `positions`.
    column: int | None  # Of the trees, if they take it.
    cells: Ints  # Of each position, in that column.


class _RequirementLeaves(NamedTuple):
    """The leaves that add to one requirement's sum."""

    leaves: Ints
    values: Floats
    need: float
    doubt: float  # A sum that exceeds the need by more than this is no close call.
    inputs: frozenset[int]  # The variables that they read.


@dataclass(frozen=True, eq=False)
class Layout:
    variables: dict[
        int, TableVariable
    ]  # By the key that nogoods use, which for a feature is its own.
    free: list[int]  # The keys of the table's variables.
    table: LeafTable
    cost: float  # Of the cheapest point.
    reach: Floats  # Of each row.
    misses: Ints
    doubts: Floats  # Of each requirement.

    @classmethod
    def of(
        cls,
        goal: Goal,
        boxes: LeafBoxes,
        requirements: Sequence[Requirement],
        nogoods: Sequence[Nogood],
    ) -> Self:
        variables = _variables(goal, boxes)
        free = [key for key, one in variables.items() if len(one.positions) > 1] or [0]
        terms = [_term(goal, boxes, variables, requirement) for requirement in requirements]
        nogoods = [nogood for nogood in nogoods if _can_apply(nogood, variables)]
        cost = float(sum(one.prices[one.pivot] for one in variables.values()))
        tree, requirement = _number_trees(boxes, terms, len(nogoods))
        reach, misses = np.full(len(tree), cost), np.zeros(len(tree), dtype=np.int32)
        sides = np.empty((len(free), len(tree)), dtype=np.int32)
        sets, offsets = [], ragged.starts_of(np.array([len(variables[key].prices) for key in free]))
        for number, key in enumerate(free):
            spans, sides[number] = _sets(boxes, key, variables[key], terms, nogoods)
            reach += _least_rises(spans, variables[key]).take(sides[number])
            misses += (~spans.holding(variables[key].pivot)).take(sides[number])
            sets.append(spans)
        counts = ragged.starts_of(np.array([len(spans.lows) for spans in sets]))
        table = LeafTable(
            sides=sides.ravel(),
            first_set=ragged.starts_of(np.array([len(spans.starts) for spans in sets])),
            starts=np.concatenate([one.starts + at for one, at in zip(sets, counts, strict=False)]),
            lows=np.concatenate([one.lows + at for one, at in zip(sets, offsets, strict=False)]),
            highs=np.concatenate([one.highs + at for one, at in zip(sets, offsets, strict=False)]),
            prices=np.concatenate([variables[key].prices for key in free]),
            pivots=offsets[:-1] + np.array([variables[key].pivot for key in free]),
            tree=tree,
            values=np.concatenate([*(term.values for term in terms), np.zeros(len(nogoods))]),
            requirement=requirement,
            needs=np.array([term.need for term in terms], dtype=float),
        )
        return cls(variables, free, table, cost, reach, misses, np.array([t.doubt for t in terms]))

    @property
    def offsets(self) -> Ints:
        """Where each free variable starts among the flat positions, and where the last ends."""
        return ragged.starts_of(np.array([len(self.variables[key].prices) for key in self.free]))

    def positions(self, flat: Ints) -> dict[int, int]:
        """A point of the table as a position for each key."""
        chosen = dict(zip(self.free, (flat - self.offsets[:-1]).tolist(), strict=True))
        return {key: int(one.positions[chosen.get(key, 0)]) for key, one in self.variables.items()}


def key_of(goal: Goal, boxes: LeafBoxes, world: World, column: int) -> int:
    """The variable that feeds one of the trees' columns in a world."""
    if column not in boxes.derived:
        return boxes.reads[column][0]
    apart = world.pinned in boxes.reads[column]  # Else both worlds agree on it.
    return len(goal.problem.around.own) + 2 * column + apart


def _variables(goal: Goal, boxes: LeafBoxes) -> dict[int, TableVariable]:
    grid, own = goal.problem.grid, goal.problem.around.own
    plain = {reads[0]: at for at, reads in enumerate(boxes.reads) if at not in boxes.derived}
    variables = {}
    for feature, axis in enumerate(grid.axes):
        prices = goal.candidate_prices[grid.span(feature)]
        positions = np.flatnonzero(prices < np.inf)
        cheapest = np.flatnonzero(prices[positions] == prices.min())
        pivot = cheapest[abs(positions[cheapest] - own[feature]).argmin()]
        column = plain.get(feature)
        cells = positions if column is None else boxes.cells.locate(column, axis.codes[positions])
        variables[feature] = TableVariable(positions, prices[positions], int(pivot), column, cells)
    if not boxes.derived:
        return variables
    cheapest_point = np.array([one.positions[one.pivot] for one in variables.values()])
    for world in goal.worlds:
        [expanded] = boxes.expand(grid.entities(goal.point_in(world, cheapest_point)[None]))
        for column in boxes.derived:
            cells = boxes.cells.locate(column, expanded[[column]])
            pivot, sources = 0, set(boxes.reads[column]) - {world.pinned}
            if any(len(variables[source].positions) > 1 for source in sources):
                pivot, cells = cells[0], np.arange(len(boxes.cells.ends[column]))
            variable = TableVariable(cells, np.zeros(len(cells)), int(pivot), column, cells)
            variables[key_of(goal, boxes, world, column)] = variable
    return variables


def _term(
    goal: Goal, boxes: LeafBoxes, variables: dict[int, TableVariable], requirement: Requirement
) -> _RequirementLeaves:
    world, inequality = requirement
    cells, trees = boxes.cells, boxes.cells.trees
    fixed, inputs = {}, set()
    for column in range(len(boxes.sets)):
        key = key_of(goal, boxes, world, column)
        if key == world.pinned:
            [fixed[column]] = cells.locate(column, goal.problem.case.entity[[key]])
        elif len(variables[key].cells) == 1:
            [fixed[column]] = variables[key].cells
        else:
            inputs.add(key)
    leaves = _leaves_with(goal.problem, boxes, fixed)
    nodes = boxes.leaves.take(leaves)
    values = trees.value.take(nodes, axis=0) @ inequality.weights
    need = inequality.enough - cells.tolerance
    doubt = inequality.safe - inequality.enough + 2 * cells.tolerance
    if inequality.tie is not None:  # Whole votes need no tolerance, and they often tie.
        values += np.where(cells.votes.take(nodes), 0, cells.tolerance)
        need, doubt = inequality.unrounded_need, (len(trees.roots) + 1) * cells.tolerance
    # Only the leaves that gain over their tree's worst are listed, which halves a forest's.
    tree = boxes.tree.take(leaves)
    worst = np.minimum.reduceat(values, tree.searchsorted(np.arange(len(trees.roots))))
    gains = values - worst.take(tree)
    need -= trees.base @ inequality.weights + worst.sum()
    return _RequirementLeaves(leaves[gains > 0], gains[gains > 0], need, doubt, frozenset(inputs))


def _leaves_with(problem: SearchProblem, boxes: LeafBoxes, fixed: dict[int, int]) -> Ints:
    """The leaves that hold some columns' fixed cells.

    Goals follow each other that fix nearly the same, so each starts from what the last have left.
    """
    wanted, known = frozenset(fixed.items()), problem.leaves
    start = max(filter(wanted.issuperset, known), key=len, default=frozenset())
    leaves = known.get(start, np.arange(len(boxes.leaves)))
    for column, cell in sorted(wanted - start, key=lambda pair: _transience(problem, boxes, *pair)):
        leaves = leaves[boxes.sets[column].holding(cell).take(boxes.sides[column].take(leaves))]
        start |= {(column, cell)}
        known[start] = leaves
    while len(known) > _REMEMBERED:
        known.popitem()
    return leaves


def _transience(
    problem: SearchProblem, boxes: LeafBoxes, column: int, cell: int
) -> tuple[bool, ...]:
    """Frozen features are fixed in every goal, and the entity's own cells in most."""
    feature = boxes.reads[column][0]
    own = boxes.cells.locate(column, problem.case.entity[feature])
    return problem.grid.sizes[feature] > 1, cell != own


def _can_apply(nogood: Nogood, variables: dict[int, TableVariable]) -> bool:
    return all(marked[variables[key].positions].any() for key, marked in nogood.items())


def _number_trees(
    boxes: LeafBoxes, terms: Sequence[_RequirementLeaves], nogoods: int
) -> tuple[Ints, Ints]:
    """The tree of each row, counted anew for each term, and the term of each tree."""
    numbers, requirement = [], list[int]()
    for number, term in enumerate(terms):
        begins = np.diff(boxes.tree.take(term.leaves), prepend=-1) != 0
        numbers.append(len(requirement) - 1 + np.cumsum(begins))
        requirement += [number] * int(begins.sum())
    tree = np.concatenate([*numbers, np.full(nogoods, NOGOOD)])
    return tree.astype(np.int32), np.array(requirement, dtype=np.int32)


def _sets(
    boxes: LeafBoxes,
    key: int,
    variable: TableVariable,
    terms: Sequence[_RequirementLeaves],
    nogoods: Sequence[Nogood],
) -> tuple[Spans, Ints]:
    """A variable's sets, over its allowed positions, and the set of each row."""
    column = variable.column
    sides: list[Ints] = [np.zeros(len(term.leaves), dtype=np.int32) for term in terms]
    if column is None:
        spans = Spans(np.arange(2), np.zeros(1, dtype=int), np.array([len(variable.positions)]))
    else:
        starts, lows, highs = boxes.sets[column]
        place = variable.cells.searchsorted(np.arange(len(boxes.cells.ends[column]) + 1))
        spans = Spans(starts, place.take(lows), place.take(highs))
        for number, term in enumerate(terms):
            if key in term.inputs:
                sides[number] = boxes.sides[column].take(term.leaves)
    reading = [number for number, nogood in enumerate(nogoods) if key in nogood]
    of_nogoods = np.zeros(len(nogoods), dtype=np.int32)
    if reading:
        of_nogoods[reading] = len(spans.starts) - 1 + np.arange(len(reading))
        marked = np.array([nogoods[number][key] for number in reading])
        spans = spans.followed_by(spans_of(marked[:, variable.positions]))
    return spans, np.concatenate([*sides, of_nogoods])


def spans_of(marked: Bools) -> Spans:
    """Each row of a matrix as a set."""
    rows, edges = np.nonzero(np.diff(marked, prepend=False, append=False, axis=1))
    return Spans(rows[::2].searchsorted(np.arange(len(marked) + 1)), edges[::2], edges[1::2])


def _least_rises(spans: Spans, variable: TableVariable) -> Floats:
    """What each set's cheapest position costs above the pivot; infinite for an empty set."""
    nearest = np.minimum(np.maximum(variable.pivot, spans.lows), spans.highs - 1)
    rises = (variable.prices - variable.prices[variable.pivot]).take(nearest)
    rises[spans.lows >= spans.highs] = np.inf
    return np.asarray(np.minimum.reduceat(rises, spans.starts[:-1]))
