"""SHAP from a circuit over `ValueVariables`, conditioned on the knowledge or not.

The gradient gives the scores of all features that no rule links. The linked ones form one group,
and the circuit is evaluated at each admissible combination of their values.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from asp_explain.arrays import Floats, Ints, Numbers
from asp_explain.circuits.expectation import degree, passes
from asp_explain.circuits.gates import Gates
from asp_explain.circuits.gradient import Evaluator
from asp_explain.circuits.quadrature import Rule
from asp_explain.models.grid import Grid, Points
from asp_explain.questions.shap.admissibility import Admissibility, RuleTable, admitted_points
from asp_explain.questions.shap.attribution import Attribution
from asp_explain.questions.shap.game import ShapGame
from asp_explain.questions.shap.groups import Group
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined


@dataclass(frozen=True, eq=False)
class ValueCircuit:
    game: ShapGame
    grid: Grid
    gates: Gates  # True where the label is the target.
    admissibility: Admissibility
    limit: int  # On the linked features' coalitions times their admissible combinations.

    @classmethod
    def of_boolean(
        cls, game: ShapGame, grid: Grid, gates: Gates, admissibility: Admissibility, limit: int
    ) -> Self:
        """From a circuit with a variable for each feature, also for one that has a single value."""
        fixed = {at: int(codes[0]) for at, codes in enumerate(grid.codes) if len(codes) == 1}
        gates = gates.conditioned(fixed)
        return cls(game, grid, gates if game.target == 1 else gates.negated(), admissibility, limit)

    def __call__(self, entity: Floats, budget: Budget) -> Attribution:
        game, grid = self.game, self.grid
        [own], tables = grid.locate(entity[None]), self.admissibility(entity, budget)
        linked = [at for table in tables if len(table.features) > 1 for at in table.features]
        group = Group(game, grid, np.array(sorted(linked), dtype=np.intp))
        combinations, conditionals = self._combinations(group, own, tables, budget)
        interacting = min(len(grid.varying), degree(self.gates) + len(linked))
        rule = _with_nothing_kept(game.weights.rule(interacting, game.fractions))
        chances = self._variable_chances(own, tables, rule)
        weights = conditionals.T @ group.coalition_chances(rule) * rule.weights
        means, by_variable = self._evaluate(group, combinations, chances, weights, budget)
        expected = conditionals @ means
        values = game.zeros(1, len(entity))
        np.add.at(values[0], self._owners, by_variable.astype(values.dtype))
        values[0, group.members] = group.scores(expected, rule)
        return Attribution.exact(values, expected[0, -1])

    @property
    def _owners(self) -> Ints:
        """The feature of each variable."""
        return np.repeat(np.arange(len(self.grid.axes)), self.grid.sizes - 1)

    def _combinations(
        self, group: Group, own: Points, tables: list[RuleTable], budget: Budget
    ) -> tuple[Points, Numbers]:
        """The admissible combinations of the members' values, and their chances by coalition."""
        group.require_small(self.limit)
        admitted = admitted_points(tables, self.grid, group.members)
        if int(admitted.sum()) << len(group.members) > self.limit:
            raise Declined("the rules link too many features")
        cells = np.maximum(np.cumsum(admitted) - 1, 0).reshape(admitted.shape)
        return np.argwhere(admitted), group.conditionals(own, admitted, cells, budget)

    def _variable_chances(self, own: Points, tables: list[RuleTable], rule: Rule) -> Numbers:
        """By (variable, point): the chance to be true, and its derivative; stacked."""
        allowed = {t.features[0]: t.admitted for t in tables if len(t.features) == 1}
        parts = [np.zeros((2, 0, len(rule.true)), dtype=rule.true.dtype)]
        for feature in self.grid.varying:
            chances = self.grid.axes[feature].weights * allowed.get(feature, 1)
            if not chances.any():
                raise self.game.nothing_admissible(own[:0])
            parts.append(_first_true_chances(chances / chances.sum(), own[feature], rule.true))
        return np.concatenate(parts, axis=1)

    def _evaluate(
        self, group: Group, combinations: Points, chances: Numbers, weights: Numbers, budget: Budget
    ) -> tuple[Numbers, Numbers]:
        """The circuit's mean by (combination, point), and each variable's part of its score."""
        owners, (usual, rates) = self._owners, chances
        pinned = np.flatnonzero(np.isin(owners, group.members))
        stands_for = pinned - owners.searchsorted(owners[pinned]) + 1
        settings = combinations.T[group.members.searchsorted(owners[pinned])] == stands_for[:, None]
        evaluate = Evaluator(self.gates)
        means, scores = np.zeros(weights.size, usual.dtype), np.zeros(len(owners), usual.dtype)
        for part in passes(self.gates, weights.size, usual.dtype == object):
            budget.check("evaluating the circuit")
            combination, point = np.divmod(np.arange(part.start, part.stop), weights.shape[1])
            true = usual[:, point]
            true[pinned] = settings[:, combination].astype(int)
            means[part], slopes = evaluate(true, 1 - true)
            scores = scores + (slopes * rates[:, point]) @ weights.ravel()[part]
        return means.reshape(weights.shape), scores


def _with_nothing_kept(rule: Rule) -> Rule:
    """With a last point of no weight at t = 0, which gives the base value."""
    zero = 0 * rule.true[0]
    return Rule(
        np.append(rule.true, zero), np.append(rule.false, zero + 1), np.append(rule.weights, zero)
    )


def _first_true_chances(chances: Numbers, own: int, kept: Numbers) -> Numbers:
    """For one feature's variables, where it keeps its own value with the probabilities `kept`.

    A variable's chance is that of its value, given that no earlier variable is true.
    """
    rise = ((np.arange(len(chances)) == own) - chances).astype(kept.dtype)[:, None]
    mass = chances[:, None] + rise * kept
    mass, rise = np.roll(mass, -1, axis=0), np.roll(rise, -1, axis=0)  # The first value comes last.
    rest, rest_rise = (np.cumsum(part[::-1], axis=0)[:0:-1] for part in (mass, rise))
    rest = np.where(rest > 0, rest, 1)
    true = mass[:-1] / rest
    return np.stack([true, (rise[:-1] - true * rest_rise) / rest])
