"""Where a model can tell a feature's neighbouring values apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from asp_explain.arrays import Array
from asp_explain.models.kinds import AdditiveModel, Model, TreeModel
from asp_explain.models.knowledge.classifier import RuleModel
from asp_explain.models.trees import Trees


@dataclass(frozen=True, eq=False)
class Splits:
    """The trees' tests, on positions among each feature's ascending codes.

    Node n sends position 0 left if `first_left[n]`, and changes sides at each of the positions
    `turns[starts[n]:starts[n + 1]]`. That covers thresholds, categories and missing values alike.
    """

    first_left: Array
    starts: Array
    turns: Array

    @classmethod
    def of(cls, model: TreeModel, axes: Sequence[Array]) -> Self:
        trees = model.trees
        first_left = np.zeros(len(trees.feature), dtype=bool)
        owners, turns = [np.zeros(0, dtype=np.intp)], [np.zeros(0, dtype=np.intp)]
        for feature, codes in enumerate(axes):
            nodes = np.flatnonzero(trees.feature == feature)
            if model.space.features[feature].categorical:
                probes = np.tile(np.arange(len(codes)), (len(nodes), 1))
            else:
                probes = _probes(trees, nodes, feature, codes)
            left = trees.goes_left(nodes[:, None], codes[probes])
            first_left[nodes] = left[:, 0]
            rows, columns = np.nonzero(left[:, 1:] != left[:, :-1])
            owners.append(nodes[rows])
            turns.append(probes[rows, columns + 1])
        owner = np.concatenate(owners)
        order = np.argsort(owner, kind="stable")
        starts = np.searchsorted(owner[order], np.arange(len(first_left) + 1))
        return cls(first_left, starts, np.concatenate(turns)[order])


def _probes(trees: Trees, nodes: Array, feature: int, codes: Array) -> Array:
    """The only positions at which a test on numbers can change sides."""
    low, high = trees.absent[feature]
    fixed = [0, *np.searchsorted(codes, [low, np.nan]), np.searchsorted(codes, high, "right")]
    cuts = np.searchsorted(codes, trees.threshold[nodes], "right")
    probes = np.column_stack([np.tile(fixed, (len(nodes), 1)), cuts])
    return np.asarray(np.minimum(np.sort(probes, axis=1), len(codes) - 1))


def runs(model: Model, axes: Sequence[Array], entity: Array) -> list[Array]:
    """For each feature, a number for each code. The model treats codes of one number alike."""
    turns = [np.ones(len(codes), dtype=bool) for codes in axes]
    if isinstance(model, TreeModel):
        splits = Splits.of(model, axes)
        features = np.repeat(model.trees.feature, np.diff(splits.starts))
        for feature, codes in enumerate(axes):
            turns[feature] = np.bincount(splits.turns[features == feature], None, len(codes)) > 0
    elif isinstance(model, AdditiveModel):
        for feature, codes in enumerate(axes):
            terms = model.term(feature, codes, entity)
            turns[feature][1:] = (terms[1:] != terms[:-1]).any(axis=1)
    elif isinstance(model, RuleModel):
        for feature in set(range(len(axes))) - model.labels.case.knowledge.valued:
            turns[feature][:] = False
    return [np.cumsum(one) for one in turns]
