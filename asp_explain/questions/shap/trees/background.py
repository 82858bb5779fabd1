"""SHAP of trees against every row of the data.

At a leaf, an entity or a background row matters only by its pattern: the set of the path's features
whose tests it fails. A mixture of the two reaches the leaf if it takes the features that the row
fails from the entity, and those that the entity fails from the row. So the patterns are counted,
and scored pair by pair: the cost follows entities plus rows, not their product (Nadel and
Wettenstein's WOODELF).
"""

from typing import Any

import numpy as np

from asp_explain.arrays import Bools, Entities, Numbers
from asp_explain.questions.shap.attribution import Attribution
from asp_explain.questions.shap.game import ShapGame
from asp_explain.questions.shap.trees.tours import Tour, decide, tours
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.kernels import Kernel

_CELLS = 2**25  # Nodes times entities, and nodes times rows, in one walk.
_FEWEST = 64  # Entities or rows in one walk, and all that there are in fractions.
_STEPS_PER_CELL = 4


class BackgroundTrees:
    batch = None  # Each unit goes through the whole background again.

    def __init__(self, game: ShapGame, budget: Budget) -> None:
        self._game, self._trees = game, game.layout.trees
        self._value = game.numbers(np.ascontiguousarray(self._trees.value[:, 0]))
        self._constant = game.numbers(self._trees.base)[0] + self._value[self._trees.roots].sum()
        self._tours = tours(game.layout, 1)
        longest = max((len(tour.steps) for tour in self._tours), default=1)
        self._block = _FEWEST if game.fractions else max(_CELLS // longest, _FEWEST)
        # With a features needed from the entity and b from the row, each of the a gains
        # weights[a + b, a − 1], and each of the b loses weights[a + b, a].
        most = game.layout.most_features
        self._weights = game.zeros(most + 1, most + 1)
        for players in range(1, most + 1):
            self._weights[players, :players] = game.weights.by_size(players, game.fractions)

    def __call__(self, entities: Entities, budget: Budget) -> Attribution:
        rows, size = self._game.distribution.rows, self._block
        parts, total = [], 0
        for start in range(0, len(entities), size):
            block = entities[start : start + size]
            scores, total = self._game.zeros(*block.T.shape), self._constant * 0
            for first in range(0, len(rows), size):
                total += self._add(block, rows[first : first + size], scores, budget)
            parts.append(scores.T / len(rows))
        return Attribution.exact(np.concatenate(parts), self._constant + total / len(rows))

    def _add(self, entities: Entities, rows: Entities, scores: Numbers, budget: Budget) -> Any:
        """Add the scores against each row; return the sum of the rows' outputs."""
        columns, total = np.ascontiguousarray(np.concatenate([entities, rows]).T), 0
        for tour in self._tours:
            budget.check("walking the trees")
            steps = len(tour.steps) * columns.shape[1] * _STEPS_PER_CELL
            left = decide(self._trees, tour, columns, steps)
            walk = _walk.plain if self._game.fractions else _walk.sized(steps)
            total += walk(tour, left, self._value, self._weights, scores)
        return total


@Kernel
def _walk(tour: Tour, goes_left: Bools, value: Numbers, weights: Numbers, scores: Numbers) -> Any:
    """The columns of `goes_left` are the entities, then the rows."""
    steps, _, first_test, levels, (feature, left, _, parent, level, earlier) = tour
    entities, columns, most = scores.shape[1], goes_left.shape[1], len(weights)
    failed = np.zeros((levels, columns), dtype=np.int64)  # Each column's pattern, by level.
    bit_at, bits_at = np.zeros(levels, dtype=np.int64), np.zeros(levels, dtype=np.int64)
    feature_of_bit = np.zeros(most, dtype=np.int64)
    mask = 1023
    while mask < 2 * columns:
        mask = 2 * mask + 1
    buckets = np.full(mask + 1, -1, dtype=np.int32)
    # The distinct patterns at a leaf: their bits, how many are set, their bucket and their count.
    patterns, sizes, places = np.zeros((3, columns), dtype=np.int64)
    counts = np.zeros(columns, dtype=np.int64)
    pattern_of = np.zeros(columns, dtype=np.uint32)
    disjoint = np.zeros(columns + 1, dtype=np.int64)
    shares = np.zeros((most, entities), dtype=value.dtype)
    total = value[0] * 0

    def count_patterns(here: int, chosen: range, found: int) -> int:
        """Number the distinct patterns of some columns from `found` on, through a hash table."""
        first = found
        for column in chosen:
            key = place = failed[here, column]
            if key > mask:
                place = (key + 40503 * (key >> 16) % 1000003 + (key >> 40)) & mask
            while buckets[place] >= 0 and patterns[buckets[place]] != key:
                place = (place + 1) & mask
            if buckets[place] < 0:
                buckets[place], places[found] = found, place
                patterns[found], counts[found] = key, 0
                found += 1
            pattern_of[column] = buckets[place]
            counts[buckets[place]] += 1
        for index in range(first, found):
            buckets[places[index]], sizes[index] = -1, 0
            for bit in range(bits_at[here]):
                sizes[index] += patterns[index] >> bit & 1
        return found

    def share_out(node: int, index: int, first_row: int, end: int) -> None:
        """Score one pattern of entities against the rows' patterns with no feature in common."""
        key, bits, matches = patterns[index], bits_at[level[node]], 0
        for other in range(first_row, end):
            disjoint[matches] = other
            matches += patterns[other] & key == 0
        shares[:, index], loss = 0, value[node] * 0
        for other in disjoint[:matches]:
            needed, amount = sizes[other], value[node] * int(counts[other])
            loss += amount * weights[needed + sizes[index], needed]
            gain = amount * weights[needed + sizes[index], needed - 1]
            for bit in range(bits):
                shares[bit, index] += gain if patterns[other] >> bit & 1 else 0
        for bit in range(bits):
            shares[bit, index] -= loss if key >> bit & 1 else 0

    for node in steps:
        if node < 0:
            continue
        here, above, test = level[node], level[earlier[node]], parent[node]
        bit_at[here] = bit_at[above] if above else bits_at[here - 1]
        bits_at[here] = bits_at[here - 1] + (above == 0)
        feature_of_bit[bit_at[here]] = feature[test]
        row, is_left, flag = test - first_test, left[test] == node, 1 << bit_at[here]
        for column in range(columns):
            fails = 0 if goes_left[row, column] == is_left else flag
            failed[here, column] = failed[here - 1, column] | fails
        if feature[node] >= 0 or value[node] == 0:
            continue
        first_row = count_patterns(here, range(entities), 0)
        end = count_patterns(here, range(entities, columns), first_row)
        for other in range(first_row, end):
            total += value[node] * int(counts[other] * (patterns[other] == 0))
        for index in range(first_row):
            share_out(node, index, first_row, end)
        for bit in range(bits_at[here]):
            tested = feature_of_bit[bit]
            for entity in range(entities):
                scores[tested, entity] += shares[bit, pattern_of[entity]]
    return total
