"""SHAP of trees against every row of the data.

At a leaf, an entity or a background row matters only by the set of the path's features whose tests
it fails. A mixture of the two reaches the leaf if it takes the features that the row fails from
the entity, and those that the entity fails from the row. So the sets are counted, and scored pair
by pair: the cost follows entities plus rows, not their product (Nadel and Wettenstein's WOODELF).
"""

from typing import Any

import numpy as np

from asp_explain.arrays import Array
from asp_explain.errors import LimitError
from asp_explain.questions.shap.game import Attribution, ShapGame
from asp_explain.questions.shap.trees.layout import Grove, TreeLayout
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.kernels import Kernel

_FEATURES_ON_A_PATH = 62  # A set of them is one integer.
_CELLS = 2**26  # Nodes times rows in one walk.


class BackgroundTrees:
    batch = None  # Each unit goes through the whole background again.

    def __init__(self, game: ShapGame, layout: TreeLayout, value: Array, base: Any) -> None:
        most = int(layout.distinct.max())
        if most > _FEATURES_ON_A_PATH:
            raise LimitError(f"a path tests more than {_FEATURES_ON_A_PATH} features.")
        self.layout, self.rows = layout, game.distribution.rows
        self.value = game.numbers(value)
        self.base = game.numbers(np.array([base]))[0] + self.value[layout.trees.roots].sum()
        self.groves = layout.groves(1)
        # With a features needed from the entity and b from the row, each of the a gains
        # weights[a + b, a − 1], and each of the b loses weights[a + b, a].
        self.weights = np.zeros((most + 1, most + 1), dtype=self.value.dtype)
        for players in range(1, most + 1):
            self.weights[players, :players] = game.weights.by_size(players, game.fractions)

    def __call__(self, entities: Array, budget: Budget) -> Attribution:
        zero = self.value[0] * 0
        size = max(_CELLS // 2 // max((len(grove.tour) for grove in self.groves), default=1), 64)
        size = 64 if self.value.dtype == object else size
        parts, total = [], zero
        for start in range(0, len(entities), size):
            block, total = entities[start : start + size], zero
            scores = np.full(block.T.shape, zero, dtype=self.value.dtype)
            for first in range(0, len(self.rows), size):
                total += self._add(block, self.rows[first : first + size], scores, budget)
            parts.append(scores.T / len(self.rows))
        return Attribution.exact(np.concatenate(parts), self.base + total / len(self.rows))

    def _add(self, entities: Array, rows: Array, scores: Array, budget: Budget) -> Any:
        """Add the scores against each row; return the sum of the rows' outputs."""
        layout, total = self.layout, 0
        columns = np.ascontiguousarray(np.concatenate([entities, rows]).T)
        steps = len(layout.tour) * columns.shape[1] * 4
        walk = _walk.plain if scores.dtype == object else _walk.sized(steps)
        for grove in self.groves:
            budget.check("walking the trees")
            total += walk(grove, layout.route(grove, columns), self.value, self.weights, scores)
        return total


@Kernel
def _walk(grove: Grove, routes: Array, value: Array, weights: Array, scores: Array) -> Any:
    tour, _, offset, depth, (feature, left, _, parent, level, earlier) = grove
    entities, count, most = scores.shape[1], routes.shape[1], len(weights)
    failed = np.zeros((depth, count), dtype=np.int64)
    slot, slots = np.zeros(depth, dtype=np.int64), np.zeros(depth, dtype=np.int64)
    tested = np.zeros(most, dtype=np.int64)
    mask = 1023
    while mask < 2 * count:
        mask = 2 * mask + 1
    table = np.full(mask + 1, -1, dtype=np.int32)
    sets, sizes, places = np.zeros((3, count), dtype=np.int64)
    member, tally = np.zeros(count, dtype=np.uint32), np.zeros(count, dtype=np.int64)
    fitting = np.zeros(count + 1, dtype=np.int64)
    shares = np.zeros((most, entities), dtype=value.dtype)
    total = value[0] * 0

    def gather(here: int, rows: range, found: int) -> int:
        """Number the distinct sets of some rows from `found` on, through a hash table."""
        first = found
        for r in rows:
            key = failed[here, r]
            place = (
                (key + 40503 * (key >> 16) % 1000003 + (key >> 40)) & mask if key > mask else key
            )
            while table[place] >= 0 and sets[table[place]] != key:
                place = (place + 1) & mask
            if table[place] < 0:
                table[place], sets[found], places[found], tally[found] = found, key, place, 0
                found += 1
            member[r] = table[place]
            tally[table[place]] += 1
        for index in range(first, found):
            table[places[index]], sizes[index] = -1, 0
            for bit in range(slots[here]):
                sizes[index] += sets[index] >> bit & 1
        return found

    for node in tour:
        if node < 0:
            continue
        here, above = level[node], level[earlier[node]]
        slot[here] = slot[above] if above else slots[here - 1]
        slots[here] = slots[here - 1] + (above == 0)
        tested[slot[here]] = feature[parent[node]]
        row, is_left, flag = parent[node] - offset, left[parent[node]] == node, 1 << slot[here]
        for r in range(count):
            failed[here, r] = failed[here - 1, r] | (0 if routes[row, r] == is_left else flag)
        if feature[node] >= 0 or value[node] == 0:
            continue
        own = gather(here, range(entities), 0)
        found = gather(here, range(entities, count), own)
        for other in range(own, found):
            total += value[node] * int(tally[other] * (sets[other] == 0))
        for index in range(own):
            fits, key, size, loss = 0, sets[index], sizes[index], total * 0
            for other in range(own, found):
                fitting[fits] = other
                fits += sets[other] & key == 0
            shares[:, index] = 0
            for other in fitting[:fits]:
                needed, amount = sizes[other], value[node] * int(tally[other])
                loss += amount * weights[needed + size, needed]
                gain = amount * weights[needed + size, needed - 1]
                for bit in range(slots[here]):
                    shares[bit, index] += gain if sets[other] >> bit & 1 else 0
            for bit in range(slots[here]):
                shares[bit, index] -= loss if key >> bit & 1 else 0
        for bit in range(slots[here]):
            target = tested[bit]
            for r in range(entities):
                scores[target, r] += shares[bit, member[r]]
    return total
