"""What an explanation is about."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from asp_explain.arrays import Array
from asp_explain.errors import InputError
from asp_explain.models.distributions import Distribution
from asp_explain.models.kinds import BlackBox, ScoredModel
from asp_explain.runtime.budget import Budget

if TYPE_CHECKING:
    from asp_explain.models.knowledge import Knowledge

_PROBES = 1000


@dataclass(frozen=True, eq=False)
class Subject:
    model: BlackBox
    distribution: Distribution
    rules: "Knowledge | None"  # None if the user gave none.

    @cached_property
    def knowledge(self) -> "Knowledge":
        """The rules, which may be empty. Asking for them loads clingo."""
        from asp_explain.models.knowledge import Knowledge

        return self.rules or Knowledge.load(None, self.model.space)

    def check(self) -> None:
        """Refuse features whose values nothing tells."""
        if self.distribution.name != "path" and not self.declares_values:
            self.distribution.require_values(self.model.space)

    @property
    def declares_values(self) -> bool:
        if self.rules is None:
            return False
        from asp_explain.models.knowledge.flow import DOMAIN, STEP

        return not self.rules.flow.definitions.keys().isdisjoint([DOMAIN, STEP])

    @cached_property
    def decides_by_scores(self) -> bool:
        """Whether the best score gives the label, which it does not under a tuned threshold."""
        model, rows = self.model, self.distribution.rows
        if isinstance(model, ScoredModel):  # That was checked on import.
            return True
        assert model.scorer
        mixed = model.space.mixtures(_PROBES, np.random.default_rng(0))
        probes = np.vstack([rows[:: len(rows) // _PROBES + 1], mixed])
        scores = model.scorer(probes)
        chosen = [model.classes.index(label) for label in model.predict(probes).tolist()]
        return bool(np.allclose(scores[np.arange(len(probes)), chosen], scores.max(axis=1)))

    def distribution_for(self, entity: Array, budget: Budget) -> Distribution:
        """The uniform distribution covers the entity's own values, and any declared ones."""
        if self.distribution.name != "uniform":
            return self.distribution
        declared = self.knowledge.values(entity, budget) if self.declares_values else {}
        marginals = (
            self.distribution.marginal(index, own, declared.get(index))
            for index, own in enumerate(entity)
        )
        return replace(self.distribution, marginals=tuple(marginals))

    def entities(self, table: Any) -> Array:
        """Codes. The real model gets to refuse a gap or an infinity where the data has none."""
        entities = self.model.space.encode(table)
        if (odd := np.isinf(entities) | np.isnan(entities) & self._complete).any():
            row, index = np.argwhere(odd)[0]
            try:
                self.model.predict(entities[odd.any(axis=1)])
            except InputError as error:
                kind = "missing" if np.isnan(entities[row, index]) else "infinite"
                raise InputError(f"`{self.model.space.names[index]}` is {kind}; {error}") from None
        return entities

    @cached_property
    def _complete(self) -> Array:
        return np.array([not np.isnan(f.values).any() for f in self.model.space.features])
