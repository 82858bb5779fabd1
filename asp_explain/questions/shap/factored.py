"""SHAP of a sum over leaves, where only linked features need enumerating together.

The chance of a leaf is a product over the groups, of the chance to pass its tests on each.
"""

from dataclasses import dataclass

import numpy as np

from asp_explain.arrays import Bools, Floats, Ints, Numbers
from asp_explain.circuits.quadrature import Rule
from asp_explain.models.grid import Grid
from asp_explain.models.leaves import FITS_LIMIT, Leaves
from asp_explain.questions.shap.admissibility import Admissibility, admitted_points, with_axes
from asp_explain.questions.shap.attribution import Attribution
from asp_explain.questions.shap.game import ShapGame
from asp_explain.questions.shap.groups import Group, linked_sets
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined

_AT_ONCE, _EXACT_AT_ONCE = 2**18, 2**12  # Groups times points times leaves.


class FactoredLeaves:
    def __init__(
        self, game: ShapGame, grid: Grid, leaves: Leaves, admissibility: Admissibility, limit: int
    ) -> None:
        self._game, self._grid, self._leaves = game, grid, leaves
        self._admissibility, self._limit = admissibility, limit
        column = game.model.column(game.target)
        self._value = game.numbers(leaves.scores[:, column])
        self._constant = game.numbers(leaves.base)[column]
        self._tests: dict[bytes, _GroupTests] = {}

    def __call__(self, entity: Floats, budget: Budget) -> Attribution:
        game, grid = self._game, self._grid
        [own], tables = grid.locate(entity[None]), self._admissibility(entity, budget)
        links = [table.features for table in tables]
        links += [tests.features for tests in self._leaves.joint]
        groups = [Group(game, grid, members) for members in linked_sets(grid.varying, links)]
        passing = []
        for group in groups:
            tests = self._tests_on(group)
            admitted = admitted_points(tables, grid, group.members)
            passing.append(tests.passed(group.conditionals(own, admitted, tests.cells, budget)))
        rule = game.weights.rule(len(grid.varying), game.fractions)
        values, reach = game.zeros(1, len(entity)), self._value
        expected = self._expected(groups, passing, rule, budget)
        for group, chances, outputs in zip(groups, passing, expected, strict=True):
            values[0, group.members] = group.scores(outputs, rule)
            reach = reach * chances[0]
        return Attribution.exact(values, self._constant + reach.sum())

    def _tests_on(self, group: Group) -> "_GroupTests":
        if (key := group.members.tobytes()) not in self._tests:
            group.require_small(self._limit)
            self._tests[key] = _GroupTests.of(group, self._leaves, self._limit)
        return self._tests[key]

    def _expected(
        self, groups: list[Group], passing: list[Numbers], rule: Rule, budget: Budget
    ) -> list[Numbers]:
        """For each group, the expected sum over the leaves by (its coalition, point)."""
        mixtures = [group.coalition_chances(rule).T for group in groups]
        expected: list[Numbers] = [0 * mixture.T for mixture in mixtures]
        at_once = _EXACT_AT_ONCE if rule.true.dtype == object else _AT_ONCE
        step = max(at_once // max(len(groups) * len(rule.true), 1), 1)
        for start in range(0, len(self._value), step):
            budget.check("enumerating the coalitions")
            chunks = [chances[:, start : start + step] for chances in passing]
            factors = [mixture @ chunk for mixture, chunk in zip(mixtures, chunks, strict=True)]
            # Each group needs the product over the others: those before it times those after it.
            before = [self._value[start : start + step]]
            for factor in factors[:-1]:
                before.append(before[-1] * factor)
            after = np.ones((len(rule.true), 1), dtype=np.int8)
            for index in reversed(range(len(groups))):
                expected[index] = expected[index] + chunks[index] @ (before[index] * after).T
                after = after * factors[index]
        return expected


@dataclass(eq=False)
class _GroupTests:
    """The leaves' tests on one group. A cell holds combinations of values that pass the same."""

    cells: Ints  # With an axis for each member.
    tested: Bools  # Whether each leaf has any such test.
    fits: Bools  # By (cell, tested leaf).
    _all_drawn: tuple[Numbers, Numbers] | None = None  # The empty coalition's last chances.

    @classmethod
    def of(cls, group: Group, leaves: Leaves, limit: int) -> "_GroupTests":
        members, shape = group.members, group.grid.sizes[group.members]
        tests = [leaves.on_feature(member) for member in members]
        tests += [joint for joint in leaves.joint if np.isin(joint.features, members).any()]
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
        return cls(cells.reshape(shape), tested, fits)

    def passed(self, conditionals: Numbers) -> Numbers:
        """By (coalition, leaf): the chance to pass, from that of each cell by (coalition, cell)."""
        passed = np.ones((len(conditionals), len(self.tested)), dtype=conditionals.dtype)
        drawn = self._all_drawn
        if drawn is None or not np.array_equal(drawn[0], conditionals[0]):
            self._all_drawn = drawn = conditionals[0], self._passed_once(conditionals[0])
        passed[:, self.tested] = [drawn[1], *map(self._passed_once, conditionals[1:])]
        return passed

    def _passed_once(self, chances: Numbers) -> Numbers:
        possible = np.flatnonzero(chances)
        return np.asarray(np.einsum("c,cl->l", chances[possible], self.fits[possible]))
