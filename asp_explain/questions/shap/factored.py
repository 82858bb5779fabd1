"""SHAP of a sum over leaves, where only linked features need enumerating together.

The chance of a leaf is a product over the groups, of the chance to pass its tests on each.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from asp_explain.arrays import Bools, Floats, Ints, Numbers
from asp_explain.circuits.quadrature import Rule
from asp_explain.models.grid import Grid, Points
from asp_explain.models.leaves import FITS_LIMIT, LeafTests, Leaves
from asp_explain.questions.shap.admissibility import Admissibility, admitted_points, with_axes
from asp_explain.questions.shap.attribution import Attribution
from asp_explain.questions.shap.game import ShapGame
from asp_explain.questions.shap.groups import Group, linked_sets
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined

_AT_ONCE, _EXACT_AT_ONCE = 2**18, 2**12  # Entries of the tables for one run of leaves.

#: For a run of leaves: the chance to pass their tests on a group, by (coalition, leaf).
_Passing = Callable[[slice], Numbers]


class FactoredLeaves:
    def __init__(
        self,
        game: ShapGame,
        grid: Grid,
        leaves: Leaves,
        admissibility: Admissibility,
        cell_limit: int,
        step_limit: int,
    ) -> None:
        self._game, self._grid, self._leaves = game, grid, leaves
        self._admissibility = admissibility
        self._cell_limit, self._step_limit = cell_limit, step_limit
        column = game.model.column(game.target)
        self._value = game.numbers(leaves.scores[:, column])
        self._constant = game.numbers(leaves.base)[column]
        self._tests: dict[bytes, _ByCell | _ByCombination] = {}

    def __call__(self, entity: Floats, budget: Budget) -> Attribution:
        game, grid = self._game, self._grid
        [own], tables = grid.locate(entity[None]), self._admissibility(entity, budget)
        links = [table.features for table in tables]
        links += [tests.features for tests in self._leaves.joint]
        groups = [Group(game, grid, members) for members in linked_sets(grid.varying, links)]
        tests = list(map(self._tests_on, groups))
        passing = [
            one.passing(own, admitted_points(tables, grid, one.group.members), budget)
            for one in tests
        ]
        rule = game.weights.rule(len(grid.varying), game.fractions)
        width = max([len(groups) * len(rule.true), 1, *(one.width for one in tests)])
        expected, base = self._expected(groups, passing, rule, width, budget)
        values = game.zeros(1, len(entity))
        for group, outputs in zip(groups, expected, strict=True):
            values[0, group.members] = group.scores(outputs, rule)
        return Attribution.exact(values, base)

    def _tests_on(self, group: Group) -> "_ByCell | _ByCombination":
        if (key := group.members.tobytes()) not in self._tests:
            leaves, members = self._leaves, group.members
            tests = [leaves.on_feature(member) for member in members]
            tests += [joint for joint in leaves.joint if np.isin(joint.features, members).any()]
            try:
                self._tests[key] = _ByCell.of(group, tests, self._cell_limit)
            except Declined:
                listed = _ByCombination(group, tests)
                if listed.width > min(self._cell_limit, self._step_limit // len(self._value)):
                    raise
                self._tests[key] = listed
        return self._tests[key]

    def _expected(
        self, groups: list[Group], passing: list[_Passing], rule: Rule, width: int, budget: Budget
    ) -> tuple[list[Numbers], Numbers]:
        """For each group, the expected sum over the leaves by (its coalition, point); and G(∅)."""
        mixtures = [group.coalition_chances(rule).T for group in groups]
        expected: list[Numbers] = [0 * mixture.T for mixture in mixtures]
        base = self._constant
        step = max((_EXACT_AT_ONCE if rule.true.dtype == object else _AT_ONCE) // width, 1)
        for start in range(0, len(self._value), step):
            budget.check("enumerating the coalitions")
            run = slice(start, start + step)
            chunks = [chances(run) for chances in passing]
            base += math.prod((chunk[0] for chunk in chunks), start=self._value[run]).sum()
            factors = [mixture @ chunk for mixture, chunk in zip(mixtures, chunks, strict=True)]
            # Each group needs the product over the others: those before it times those after it.
            before = [self._value[run]]
            for factor in factors[:-1]:
                before.append(before[-1] * factor)
            after = np.ones((len(rule.true), 1), dtype=np.int8)
            for index in reversed(range(len(groups))):
                expected[index] = expected[index] + chunks[index] @ (before[index] * after).T
                after = after * factors[index]
        return expected, base


@dataclass(eq=False)
class _ByCell:
    """The leaves' tests on one group. A cell holds combinations of values that pass the same."""

    group: Group
    cells: Ints  # With an axis for each member.
    tested: Bools  # Whether each leaf has any such test.
    fits: Bools  # By (cell, tested leaf).
    _all_drawn: tuple[Numbers, Numbers] | None = None  # The empty coalition's last chances.

    width = 1  # The entries that `passing` computes for each leaf of a run.

    @classmethod
    def of(cls, group: Group, tests: list[LeafTests], limit: int) -> "_ByCell":
        group.require_small(limit)
        members, shape = group.members, group.grid.sizes[group.members]
        rows = [np.broadcast_to(with_axes(t.cells, t.features, members), shape) for t in tests]
        cells = np.zeros(shape, dtype=np.intp)
        for test, row in zip(tests, rows, strict=True):
            pairs = cells * len(test.fits) + row
            _, examples, cells = np.unique(pairs, return_index=True, return_inverse=True)
        tested = ~np.all([test.fits.all(axis=0) for test in tests], axis=0)
        widest = max(len(examples), len(tested))
        if widest << len(members) > limit or len(examples) * tested.sum() > FITS_LIMIT:
            raise Declined("the leaves tell too many combinations of linked values apart")
        fits = np.ones((len(examples), tested.sum()), dtype=bool)
        for test, row in zip(tests, rows, strict=True):
            fits &= test.fits[:, tested][row.flat[examples]]
        return cls(group, cells.reshape(shape), tested, fits)

    def passing(self, own: Points, admitted: Bools, budget: Budget) -> _Passing:
        conditionals = self.group.conditionals(own, admitted, self.cells, budget)
        passed = np.ones((len(conditionals), len(self.tested)), dtype=conditionals.dtype)
        drawn = self._all_drawn
        if drawn is None or not np.array_equal(drawn[0], conditionals[0]):
            self._all_drawn = drawn = conditionals[0], self._passed_once(conditionals[0])
        passed[:, self.tested] = [drawn[1], *map(self._passed_once, conditionals[1:])]
        return lambda run: passed[:, run]

    def _passed_once(self, chances: Numbers) -> Numbers:
        possible = np.flatnonzero(chances)
        return np.asarray(np.einsum("c,cl->l", chances[possible], self.fits[possible]))


@dataclass(frozen=True, eq=False)
class _ByCombination:
    """For a group with too many coalitions to list the chance of each cell under each."""

    group: Group
    tests: list[LeafTests]

    @property
    def width(self) -> int:
        return math.prod(self.group.grid.sizes[self.group.members].tolist())

    def passing(self, own: Points, admitted: Bools, budget: Budget) -> _Passing:
        group = self.group
        masses = group.by_coalition(admitted, own)
        if not masses.all():
            inside = np.argwhere(masses.reshape([2] * len(group.members)) == 0)[0]
            raise group.game.nothing_admissible(group.members[inside > 0])
        rows = [with_axes(test.cells, test.features, group.members) for test in self.tests]

        def passed(run: slice) -> Numbers:
            fits = np.ones(1, dtype=bool)
            for test, row in zip(self.tests, rows, strict=True):
                fits = fits & test.fits[:, run][row]
            return np.asarray(group.by_coalition(fits & admitted[..., None], own) / masses)

        return passed
