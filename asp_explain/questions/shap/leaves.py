"""Trees and sums of terms alike, as parts in each of which an entity reaches one leaf."""

from dataclasses import dataclass

import numpy as np

from asp_explain.arrays import Array
from asp_explain.errors import LimitError
from asp_explain.models.kinds import AdditiveModel, ScoredModel, TreeModel
from asp_explain.questions.shap.cells import ValueCells
from asp_explain.questions.shap.trees.layout import TreeLayout

_FITS_LIMIT = 2**27


@dataclass(frozen=True, eq=False)
class Leaves:
    scores: Array  # By (leaf, class).
    base: Array
    starts: Array  # The first leaf of each part.
    fits: list[Array]  # For each player, by (cell, leaf): whether the cell can reach the leaf.
    unit: float  # The model adds up whole multiples of this without rounding; or else it is 0.
    precision: float  # Of the model's own arithmetic, relative to the size of the sum.


def leaves_of(model: ScoredModel, cells: ValueCells, limit: int) -> Leaves:
    count = (model.trees.feature < 0).sum() if isinstance(model, TreeModel) else sum(cells.sizes)
    if count > limit or count * sum(cells.sizes) > _FITS_LIMIT:
        raise LimitError("the model has too many leaves.")
    if isinstance(model, AdditiveModel):
        return _of_terms(model, cells)
    assert isinstance(model, TreeModel)
    return _of_trees(model, cells)


def _of_terms(model: AdditiveModel, cells: ValueCells) -> Leaves:
    entity, players = model.space.typical, cells.players
    terms = [model.term(at, axis.standing, entity) for at, axis in enumerate(cells.axes)]
    base = model.base + sum(term[0] for term in terms if len(term) == 1)
    sizes = np.array(cells.sizes)[players]
    part, cell = np.repeat(players, sizes), np.concatenate(list(map(np.arange, sizes)))
    fits = [(part != at) | (cell == np.arange(len(terms[at]))[:, None]) for at in players]
    scores = np.concatenate([terms[at] for at in players])
    single = any(feature.dtype == np.float32 for feature in model.space.features)
    whole = not (np.any(scores % 1) or np.any(base % 1))
    return Leaves(scores, base, np.cumsum(sizes) - sizes, fits, whole, 1e-6 if single else 1e-13)


def _of_trees(model: TreeModel, cells: ValueCells) -> Leaves:
    trees, layout = model.trees, TreeLayout.of(model.trees)
    nodes = np.union1d(trees.roots, layout.tour[layout.tour >= 0])
    edges = leaves = nodes[trees.feature[nodes] < 0]
    fits = [np.ones((len(axis.standing), len(leaves)), dtype=bool) for axis in cells.axes]
    while (climbing := layout.level[edges] > 0).any():
        tests = layout.parent[edges]
        for feature, fit in enumerate(fits):
            chosen = np.flatnonzero(climbing & (trees.feature[tests] == feature))
            left = trees.goes_left(tests[chosen], cells.axes[feature].standing[:, None])
            fit[:, chosen] &= left == (trees.left[tests] == edges)[chosen]
        edges = np.where(climbing, tests, edges)
    possible = np.all([fit.any(axis=0) for fit in fits], axis=0)
    scores, vote = trees.value[leaves[possible]], 1 / len(trees.roots)
    return Leaves(
        scores,
        trees.base,
        leaves[possible].searchsorted(trees.roots),
        [fits[at][:, possible] for at in cells.players],
        vote if model.averages and np.isin(scores, [0, vote]).all() else 0,
        1e-13 if model.averages else 1e-6,
    )
