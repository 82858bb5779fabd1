"""Sums over the rows that each row conflicts with, without listing the pairs."""

import numpy as np

from asp_explain.arrays import Ints, Numbers, Rows
from asp_explain.formulas.partitions import dense
from asp_explain.formulas.ragged import starts_of
from asp_explain.questions.repairs.reduction import merge_equivalent
from asp_explain.relational.constraints.conflicts import Conflicts
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.kernels import Kernel

_STEP = 100_000_000  # Inner steps between two looks at the clock.


def rival_sums(groups: Conflicts, values: Numbers, budget: Budget) -> Numbers:
    """For rows 0, 1, …, the sum of `values` over all that are in a rival class, each once."""
    merged, equivalence = merge_equivalent(groups)
    rows, representative = equivalence.players, dense(equivalence.representatives)
    pooled, sums = _sums_by(representative, values[rows]), values * 0
    sums[rows] = _of_representatives(merged, pooled, budget)[representative]
    return sums


def _of_representatives(groups: Conflicts, values: Numbers, budget: Budget) -> Numbers:
    player, group = dense(groups.player), dense(groups.group)
    side = dense(group, groups.side)
    # In one group, the rivals are its players less the own class. In several, they may overlap.
    sums = values * 0
    sums[player] = _sums_by(group, values[player])[group] - _sums_by(side, values[player])[side]
    degree, size = np.bincount(player, minlength=len(values)), np.bincount(group)
    several = np.flatnonzero(degree > 1)
    steps = np.cumsum(np.bincount(player, size[group], len(values))[several])
    places = np.column_stack([group, side])[np.argsort(player, kind="stable")]
    members = np.column_stack([player, side])[np.argsort(group, kind="stable")]
    lists = starts_of(degree), places, starts_of(size), members
    kernel = _visit.plain if values.dtype == object else _visit.sized(steps.max(initial=0))
    for chunk in np.split(several, np.flatnonzero(np.diff(steps // _STEP)) + 1):
        budget.check("counting the conflicts")
        kernel(chunk, lists, values, sums)
    return sums


def _sums_by(labels: Ints, values: Numbers) -> Numbers:
    sums = np.zeros(labels.max(initial=-1) + 1, dtype=values.dtype)
    np.add.at(sums, labels, values)
    return sums


@Kernel
def _visit(
    players: Rows, lists: tuple[Ints, Ints, Ints, Ints], values: Numbers, sums: Numbers
) -> None:
    """`places` lists each player's (group, class), and `members` each group's (player, class)."""
    place_starts, places, member_starts, members = lists
    seen_by = np.full(len(values), -1)
    for player in players:
        sums[player] *= 0
        for place in range(place_starts[player], place_starts[player + 1]):
            group = places[place, 0]
            for member in range(member_starts[group], member_starts[group + 1]):
                rival = members[member, 0]
                if members[member, 1] != places[place, 1] and seen_by[rival] != player:
                    seen_by[rival] = player
                    sums[player] += values[rival]
