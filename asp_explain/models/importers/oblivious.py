"""Symmetric trees as ordinary ones.

Each level of a symmetric tree has one split, and split k gives bit k of the leaf's number. Splits
on a single column stay as they are. Those on combinations of columns are decided first, by a tree
of their own, and a copy of the other levels hangs from each of its leaves.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from asp_explain.arrays import Array, Floats, Ints
from asp_explain.models.importers.catb_splits import COMBINATION_LIMIT, Split, SplitAxis
from asp_explain.models.importers.structure import NODE_LIMIT, Opaque, assemble
from asp_explain.models.trees import Trees

_TOO_MANY = "a CatBoost model with so many combinations of categories"
_LEAF = -1


@dataclass
class _Shape:
    """The nodes of one tree. A node's test is a position among all tests, or `_LEAF`."""

    tests: list[int] = field(default_factory=list)
    left: list[int] = field(default_factory=list)
    right: list[int] = field(default_factory=list)
    bits: list[int] = field(default_factory=list)  # Those decided on the way to each node.

    def add(self, test: int, bits: int) -> int:
        for column, entry in ((self.tests, test), (self.left, 0), (self.right, 0)):
            column.append(entry)
        self.bits.append(bits)
        return len(self.tests) - 1


class Expander:
    def __init__(self, splits: Mapping[int, Split], levels: Mapping[int, Sequence[Any]]) -> None:
        self._splits, self._levels = splits, levels
        #: Each test, with the codes that go left if it is on categories.
        self._tests: dict[tuple[SplitAxis, tuple[int, ...]], int] = {}

    def trees(self, listed: Sequence[Mapping[str, Any]], width: int) -> Trees:
        parts, total = [], 0
        for tree in listed:
            parts.append(self._nodes(tree))
            if (total := total + len(parts[-1]["test"])) > NODE_LIMIT:
                raise Opaque(_TOO_MANY if self._levels else "a CatBoost model of this size")
        nodes = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        conditions = [condition for condition, _ in self._tests] + [SplitAxis(-1)]  # For `_LEAF`.
        test = nodes["test"]
        nodes["feature"] = np.array([one.column for one in conditions])[test]
        nodes["threshold"] = np.array([one.threshold or 0.0 for one in conditions])[test]
        nodes["missing_left"] = np.array([one.missing_low for one in conditions])[test]
        sets = [np.array(codes, dtype=np.intp) for _, codes in self._tests]
        listed_sets = np.array([one.threshold is None for one in conditions])[test] & (test >= 0)
        sizes = [len(part["test"]) for part in parts]
        return assemble(sizes, nodes, width, sets, np.where(listed_sets, test, -1))

    def _nodes(self, tree: Mapping[str, Any]) -> dict[str, Array]:
        splits = {bit: self._splits[s["split_index"]] for bit, s in enumerate(tree["splits"] or ())}
        combined = {bit: split for bit, split in splits.items() if len(split.conditions) > 1}
        single = [bit for bit in reversed(splits) if bit not in combined]
        top = self._top(combined)
        tests, left, right, bits = self._with_levels(top, {bit: splits[bit] for bit in single})
        values = np.reshape(tree["leaf_values"], (2 ** len(splits), -1))
        # No weight is known for a part of a combination.
        cover = np.full(len(tests), np.nan) if combined else _covers(tree, len(splits))
        return {"test": tests, "left": left, "right": right, "cover": cover, "value": values[bits]}

    def _with_levels(self, top: _Shape, splits: Mapping[int, Split]) -> tuple[Ints, ...]:
        """Grow each leaf by a level for each split."""
        tests, left, right, bits = map(np.array, (top.tests, top.left, top.right, top.bits))
        for bit, split in splits.items():
            [condition], leaves = split.conditions, np.flatnonzero(tests == _LEAF)
            tests[leaves] = self._test(condition, np.flatnonzero(~split.goes_right))
            left[leaves] = len(tests) + 2 * np.arange(len(leaves))
            right[leaves] = left[leaves] + 1
            added = np.full(2 * len(leaves), _LEAF)
            tests, left, right = (np.append(column, added) for column in (tests, left, right))
            bits = np.append(bits, bits[leaves, None] + [0, 1 << bit])
        return tests, left, right, bits

    def _top(self, splits: Mapping[int, Split]) -> _Shape:
        """A tree that decides some splits, with their bits at its leaves."""
        conditions = list(dict.fromkeys(c for split in splits.values() for c in split.conditions))
        sizes = [2 if c.threshold is not None else len(self._levels[c.column]) for c in conditions]
        if math.prod(sizes) > COMBINATION_LIMIT:
            raise Opaque(_TOO_MANY)
        table, positions = np.zeros(sizes, dtype=np.int64), np.indices(sizes, sparse=True)
        for bit, split in splits.items():
            own = tuple(positions[conditions.index(condition)] for condition in split.conditions)
            table += split.goes_right[own].astype(np.int64) << bit
        shape = _Shape()
        if splits:
            self._grow(shape, table, conditions, np.arange(sizes[0]))
        else:
            shape.add(_LEAF, 0)
        return shape

    def _grow(self, shape: _Shape, table: Ints, conditions: list[SplitAxis], codes: Ints) -> int:
        """The node that decides a table, whose first axis has only `codes` left."""
        if (table == table.flat[0]).all():
            return shape.add(_LEAF, int(table.flat[0]))
        rows = [row.tobytes() for row in table]
        kinds = list(dict.fromkeys(rows))
        if len(kinds) == 1:
            return self._grow(shape, table[0], conditions[1:], np.arange(table.shape[1]))
        first_half = set(kinds[: len(kinds) // 2])
        goes_left = np.array([row in first_half for row in rows])
        node = shape.add(self._test(conditions[0], codes[goes_left]), 0)
        shape.left[node] = self._grow(shape, table[goes_left], conditions, codes[goes_left])
        shape.right[node] = self._grow(shape, table[~goes_left], conditions, codes[~goes_left])
        return node

    def _test(self, condition: SplitAxis, left_codes: Ints) -> int:
        codes = tuple(left_codes.tolist()) if condition.threshold is None else ()
        return self._tests.setdefault((condition, codes), len(self._tests))


def _covers(tree: Mapping[str, Any], depth: int) -> Floats:
    """Level by level. The last split is on top, so neighbouring leaves are siblings."""
    weights = np.array(tree.get("leaf_weights") or np.full(2**depth, np.nan), dtype=float)
    return np.concatenate([weights.reshape(2**level, -1).sum(axis=1) for level in range(depth + 1)])
