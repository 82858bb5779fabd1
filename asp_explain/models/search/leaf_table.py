"""A goal on trees, laid out for the compiled loop.

Its *variables* are the features that may still vary. A derived column is one more variable in each
world, free of cost, which nogoods tie to the features that it is computed from.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple, Self

import numpy as np

from asp_explain.arrays import Bools, Floats, Ints
from asp_explain.formulas import ragged
from asp_explain.models.leaf_boxes import LeafBoxes
from asp_explain.models.search.box_kernel import NOGOOD, LeafTable
from asp_explain.models.search.goals import Goal, World
from asp_explain.models.search.nogoods import Nogood
from asp_explain.models.search.problem import Limit, SearchProblem
from asp_explain.models.search.refinement import Requirement
from asp_explain.models.search.table_variables import PricedSets, TableVariable

_REMEMBERED = 200  # Lists of leaves, and variables.


class _RequirementLeaves(NamedTuple):
    """The leaves that add to one requirement's sum."""

    leaves: Ints
    values: Floats
    need: float
    doubt: float  # A sum that exceeds the need by more than this is no close call.
    inputs: frozenset[int]  # The variables that they read.


@dataclass(frozen=True, eq=False)
class Layout:
    variables: dict[int, TableVariable]  # By the key that nogoods use. A feature is its own key.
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
        nogoods = _applicable(nogoods, variables)
        cost = float(sum(one.prices[one.pivot] for one in variables.values()))
        tree, requirement = _number_trees(boxes, terms, len(nogoods))
        reach, misses = np.full(len(tree), cost), np.zeros(len(tree), dtype=np.int32)
        sides = np.empty((len(free), len(tree)), dtype=np.int32)
        sets, offsets = [], ragged.starts_of(np.array([len(variables[key].prices) for key in free]))
        for number, key in enumerate(free):
            (spans, rises, missed), sides[number] = _sets(
                boxes, key, variables[key], terms, nogoods
            )
            reach += rises.take(sides[number])
            misses += missed.take(sides[number])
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
    """A goal prices most features as the one before it did, so their variables are kept."""
    grid, known = goal.problem.grid, goal.problem.variables
    if len(known) > _REMEMBERED:
        known.clear()
    plain = {reads[0]: at for at, reads in enumerate(boxes.reads) if at not in boxes.derived}
    variables = {}
    for feature, (axis, own) in enumerate(zip(grid.axes, goal.problem.around.own, strict=True)):
        prices = goal.candidate_prices[grid.span(feature)]
        if (key := (feature, prices.tobytes())) not in known:
            column = plain.get(feature)
            known[key] = TableVariable.of_feature(boxes, column, axis.codes, prices, own)
        variables[feature] = known[key]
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
            variable = TableVariable.of_derived(boxes, column, cells, int(pivot))
            variables[key_of(goal, boxes, world, column)] = variable
    return variables


def _term(
    goal: Goal, boxes: LeafBoxes, variables: dict[int, TableVariable], requirement: Requirement
) -> _RequirementLeaves:
    world, inequality = requirement
    cells, trees = boxes.cells, boxes.cells.trees
    limits, inputs = set(), set()
    for column in range(len(boxes.sets)):
        key = key_of(goal, boxes, world, column)
        allowed = variables[key].cells
        if key == world.pinned:
            allowed = cells.locate(column, goal.problem.case.entity[[key]])
        if len(allowed) > 1:
            inputs.add(key)
        narrowed = column not in boxes.derived and len(allowed) < goal.problem.grid.sizes[key]
        if narrowed or len(allowed) == 1:
            limits.add((column, int(allowed[0]), int(allowed[-1])))
    leaves = _leaves_within(goal.problem, boxes, frozenset(limits))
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


def _leaves_within(problem: SearchProblem, boxes: LeafBoxes, limits: frozenset[Limit]) -> Ints:
    """The leaves that meet some limits.

    Goals follow each other with nearly the same limits, so each starts from what the last left.
    """

    def transience(limit: Limit) -> tuple[bool, bool, int]:
        """Frozen features are fixed in every goal, and the entity's own cells in most."""
        column, first, last = limit
        feature = boxes.reads[column][0]
        own = boxes.cells.locate(column, problem.case.entity[feature])
        return problem.grid.sizes[feature] > 1, not first == own == last, column

    known = problem.leaves
    start = max(filter(limits.issuperset, known), key=len, default=frozenset())
    leaves = known[start] if start else np.arange(len(boxes.leaves))
    for column, first, last in sorted(limits - start, key=transience):
        meeting = boxes.sets[column].meeting(first, last)
        leaves = leaves[meeting.take(boxes.sides[column].take(leaves))]
        start |= {(column, first, last)}
        known[start] = leaves
    while len(known) > _REMEMBERED:
        known.popitem()
    return leaves


def _applicable(nogoods: Sequence[Nogood], variables: dict[int, TableVariable]) -> list[Nogood]:
    """Those that hold some point which the goal allows."""
    applies = np.ones(len(nogoods), dtype=bool)
    for key in set().union(*nogoods):
        reading, marked = _marked(nogoods, key, variables[key])
        applies[reading] &= marked.any(axis=1)
    return list(compress(nogoods, applies))


def _marked(nogoods: Sequence[Nogood], key: int, variable: TableVariable) -> tuple[Ints, Bools]:
    """The nogoods that read a variable, and what each marks of its positions."""
    reading = [number for number, nogood in enumerate(nogoods) if key in nogood]
    marked = np.array([nogoods[number][key] for number in reading])
    return np.array(reading), marked[:, variable.positions]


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
) -> tuple[PricedSets, Ints]:
    """A variable's sets, and the set of each row."""
    sides: list[Ints] = [np.zeros(len(term.leaves), dtype=np.int32) for term in terms]
    for number, term in enumerate(terms):
        if variable.column is not None and key in term.inputs:
            sides[number] = boxes.sides[variable.column].take(term.leaves)
    sets, of_nogoods = variable.sets, np.zeros(len(nogoods), dtype=np.int32)
    if any(key in nogood for nogood in nogoods):
        reading, marked = _marked(nogoods, key, variable)
        of_nogoods[reading] = len(sets.rises) + np.arange(len(reading))
        sets = variable.sets_with(marked)
    return sets, np.concatenate([*sides, of_nogoods])
