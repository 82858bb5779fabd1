"""From a question about many entities to the method that answers it, and to units of work."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from asp_explain.arrays import Array
from asp_explain.errors import LimitError, OutOfTime, UnsupportedError, notify
from asp_explain.models.grid import among
from asp_explain.models.kinds import AdditiveModel, CircuitModel, NetworkModel, TreeModel
from asp_explain.models.subject import Subject
from asp_explain.questions.shap.additive import Additive
from asp_explain.questions.shap.boolean import Boolean
from asp_explain.questions.shap.game import Attribution, Attributor, ShapGame
from asp_explain.questions.shap.problem import EXACT_SHARE, Empirical, General
from asp_explain.questions.shap.trees.background import BackgroundTrees
from asp_explain.questions.shap.trees.layout import TreeLayout
from asp_explain.questions.shap.trees.walk import ProductTrees
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.executors import spread

_LARGEST_UNIT = 2**16

#: A target, whether the distribution is the entity's own, and the entities.
EntityBatch = tuple[Any, bool, Array]


@dataclass(frozen=True, eq=False)
class ShapSolver:
    """Keeps what it prepares for each target, so that later calls are quick."""

    game: ShapGame
    subject: Subject
    methods: dict[Any, Attributor] = field(default_factory=dict)

    def solve(self, entities: Array, targets: list[Any], budget: Budget) -> Attribution:
        if budget.time_limit is None:
            return self._solve(entities, targets, budget)
        # A method that settles for sampling to save time must not outlive this call.
        hurried = replace(self, methods=self._formulas())
        found = hurried._solve(entities, targets, budget)
        self.methods.update(hurried._formulas())
        return found

    def _formulas(self) -> dict[Any, Attributor]:
        return {key: one for key, one in self.methods.items() if not isinstance(one, General)}

    def _solve(self, entities: Array, targets: list[Any], budget: Budget) -> Attribution:
        groups = defaultdict(list)
        for index, key in enumerate(zip(targets, self._unusual(entities), strict=True)):
            groups[key].append(index)
        units: list[EntityBatch] = []
        for (target, unusual), indices in groups.items():
            size = 1 if unusual else self._batch(target, len(indices), budget)
            chosen = entities[indices] if len(groups) > 1 else entities
            starts = range(0, len(chosen), size)
            units += [(target, unusual, chosen[at : at + size]) for at in starts]
        parts = list(spread(_work, self, units, budget, "computing SHAP", compiled=True))
        whole = Attribution.concatenate(parts or [Attribution.unknown(entities)])
        if len(groups) <= 1:
            return whole
        back = np.argsort(np.concatenate(list(groups.values())))
        return Attribution(whole.values[back], whole.base[back])

    def _unusual(self, entities: Array) -> list[bool]:
        """Whether each entity has a distribution of its own: uniform over other values."""
        distribution = self.game.distribution
        if distribution.name != "uniform" or self.subject.declares_values:
            return [distribution.name == "uniform"] * len(entities)
        unusual = np.zeros(len(entities), dtype=bool)
        for marginal, codes in zip(distribution.marginals, entities.T, strict=True):
            unusual |= ~among(codes, marginal.values)
        return list(unusual.tolist())

    def _batch(self, target: Any, count: int, budget: Budget) -> int:
        try:
            return self.method(target, budget).batch or min(-(-count // budget.jobs), _LARGEST_UNIT)
        except OutOfTime:
            return count

    def method(self, target: Any, budget: Budget) -> Attributor:
        if target not in self.methods:
            self.methods[target] = choose(replace(self.game, target=target), budget)
        return self.methods[target]

    def own_method(self, target: Any, entity: Array, budget: Budget) -> Attributor:
        distribution = self.subject.distribution_for(entity, budget)
        return choose(replace(self.game, target=target, distribution=distribution), budget)


def _work(solver: ShapSolver, unit: EntityBatch, budget: Budget) -> Attribution:
    target, unusual, entities = unit
    try:
        budget.check("computing SHAP")
        if unusual:
            return solver.own_method(target, entities[0], budget)(entities, budget)
        return solver.method(target, budget)(entities, budget)
    except OutOfTime:
        return Attribution.unknown(entities)


def choose(game: ShapGame, budget: Budget) -> Attributor:
    model, name = game.model, game.distribution.name
    if name == "empirical":
        return Empirical(game, budget)
    if isinstance(model, TreeModel) and not game.knowledge and (method := _for_trees(game, model)):
        return method
    if name == "path":
        raise UnsupportedError(
            "the `path` distribution is defined only for the raw output of trees, not conditioned. "
            "Choose `marginal` or `background`."
        )
    if game.knowledge:
        return General(game, budget)
    if isinstance(model, AdditiveModel) and game.output == "raw":
        return Additive(game, model, budget)
    if isinstance(model, CircuitModel):
        return Boolean(game, model.gates)
    if isinstance(model, NetworkModel):
        try:
            return Boolean(game, model.layers.compile(budget.share(EXACT_SHARE)))
        except LimitError:
            notify("the network is too large to compile within the limits, so SHAP is sampled.")
    return General(game, budget)


def leaf_values(game: ShapGame, model: TreeModel) -> Array:
    """What each node adds to the output, which must be a sum over leaves."""
    trees = model.trees
    if game.output != "label":
        return np.ascontiguousarray(trees.value[:, game.column])
    return np.asarray((trees.value.argmax(axis=1) == game.column) & (trees.feature < 0), float)


def _for_trees(game: ShapGame, model: TreeModel) -> Attributor | None:
    """Where the output is a sum over leaves. Trees that add nothing to it are left out."""
    trees = model.trees
    if not (game.explains_scores or (model.averages and len(trees.roots) == 1)):
        return None
    value = leaf_values(game, model)
    adding = trees.roots[np.logical_or.reduceat(value != 0, trees.roots)]
    layout = TreeLayout.of(replace(trees, roots=adding if len(adding) else trees.roots[:1]))
    method = BackgroundTrees if game.distribution.name == "background" else ProductTrees
    with suppress(LimitError):
        return method(game, layout, value, trees.base[game.column])
    return None
