"""Features that rules or derived columns link, as one factor of a product distribution.

Let each feature keep the entity's value with probability t, and else be drawn. Groups that nothing
links stay independent, also among the admissible entities. So a group is described by the
distribution of its values under each coalition of its own members, and a member's score needs only
the expected output under each of those coalitions, with the other groups mixed at t.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from itertools import product

import numpy as np

from asp_explain.arrays import Bools, Ints, Numbers
from asp_explain.circuits.quadrature import Rule
from asp_explain.models.grid import Grid, Points
from asp_explain.questions.shap.game import ShapGame
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.methods import Declined


@dataclass(frozen=True, eq=False)
class Group:
    """Its coalitions are listed from the empty one on, the last member changing first."""

    game: ShapGame
    grid: Grid
    members: Ints  # Ascending.

    def require_small(self, limit: int) -> None:
        if math.prod((self.grid.sizes[self.members] + 1).tolist()) > limit:
            raise Declined("the linked features have too many combinations of values")

    def conditionals(self, own: Points, admitted: Bools, cells: Ints, budget: Budget) -> Numbers:
        """By (coalition, cell): its chance, given admissibility and the coalition's values.

        `cells` numbers the combinations of values. Like `admitted`, it has an axis per member.
        """
        chances = self.game.zeros(2 ** len(self.members), int(cells.max()) + 1)
        for row, inside in enumerate(product((False, True), repeat=len(self.members))):
            budget.check("enumerating the coalitions")
            pairs = list(zip(self.members, inside, strict=True))
            agreeing = (*(own[member] if kept else slice(None) for member, kept in pairs), ...)
            drawn = [self.grid.axes[member].weights for member, kept in pairs if not kept]
            weights = reduce(np.multiply.outer, drawn, self.game.numbers(np.ones(1)))
            weights = weights.ravel() * admitted[agreeing].ravel()
            if not weights.any():
                raise self.game.nothing_admissible(self.members[np.array(inside, dtype=bool)])
            np.add.at(chances[row], cells[agreeing].ravel(), weights / weights.sum())
        return chances

    def by_coalition(self, holds: Bools, own: Points) -> Numbers:
        """Chances by (coalition, event). `holds` has an axis for each member, then the events."""
        table = holds
        for member in self.members:
            drawn = self.grid.axes[member].weights
            out_and_in = np.stack([drawn, np.arange(len(drawn)) == own[member]], axis=1)
            table = table.reshape(len(drawn), -1).T @ out_and_in  # The first axis becomes the last.
        return table.reshape(-1, 2 ** len(self.members)).T

    def coalition_chances(self, rule: Rule) -> Numbers:
        """By (coalition, point of the rule)."""
        return _coalition_chances(len(self.members), rule)

    def scores(self, expected: Numbers, rule: Rule) -> list[Numbers]:
        """Each member's score, from the expected output by (coalition, point of the rule)."""
        count = len(self.members)
        weights = _coalition_chances(max(count - 1, 0), rule) * rule.weights
        table = expected.reshape(*[2] * count, -1)
        return [np.diff(table, axis=axis).ravel() @ weights.ravel() for axis in range(count)]


def linked_sets(features: Ints, links: Iterable[Ints]) -> list[Ints]:
    """The features in sets, two of them together wherever a chain of links joins them."""
    label = features.copy()
    for link in links:
        joined = np.isin(label, label[np.isin(features, link)])
        label[joined] = label[joined].min(initial=features.max(initial=0))
    return [features[label == one] for one in np.unique(label)]


def _coalition_chances(members: int, rule: Rule) -> Numbers:
    sizes = np.bitwise_count(np.arange(2**members)).astype(rule.true.dtype)[:, None]
    return np.asarray(rule.true**sizes * rule.false ** (members - sizes))
