"""What an explanation is about."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from asp_explain.arrays import Bools, Entities, Floats
from asp_explain.errors import InputError
from asp_explain.models.distributions import Distribution
from asp_explain.models.fingerprint import Fingerprint
from asp_explain.models.kinds import BlackBox
from asp_explain.runtime.budget import Budget

if TYPE_CHECKING:
    from asp_explain.models.knowledge import Knowledge

_PROBES = 1000
_ROUNDING = 1e-6


@dataclass(frozen=True, eq=False)
class Subject:
    model: BlackBox
    distribution: Distribution
    rules: "Knowledge | None"  # None if the user gave none.
    class_names: Mapping[Any, str] = field(default_factory=dict)  # Such as "declined", by label.
    entity_name: str | None = None  # Such as "applicant".
    fingerprint: Fingerprint = field(default_factory=Fingerprint)
    notes: tuple[str, ...] = ()  # Doubts about the input, which every result repeats.

    def named(self, classes: Mapping[Any, str] | Sequence[str] | None, entity: str | None) -> Self:
        """With a user's words. `classes` goes by label, or is in the order of the model's."""
        labels = self.model.classes
        if classes is not None and not isinstance(classes, Mapping):
            if isinstance(classes, str) or len(classes) != len(labels):
                raise InputError(
                    f"class_names is {classes!r}, and the model's classes are {list(labels)}. "
                    "Give a name for each, or a mapping."
                )
            classes = dict(zip(labels, classes, strict=True))
        names = {self.model.label(label): str(name) for label, name in (classes or {}).items()}
        return replace(self, class_names=names, entity_name=str(entity) if entity else None)

    def class_name(self, label: Any) -> str:
        return self.class_names.get(label, str(label))

    def entity_title(self, row: Any) -> str:
        """Such as "Applicant 17", from the entity's label in its frame, if it has one."""
        if row is None:
            return f"The {self.entity_name or 'entity'}"
        noun = self.entity_name or "row"
        return f"{noun[0].upper()}{noun[1:]} {row}"

    def class_called(self, target: Any) -> Any:
        """The class that a user's `target` stands for, as a label or else as its name."""
        if target not in self.model.classes:
            for label, name in self.class_names.items():
                if name == target:
                    return label
        return self.model.label(target)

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
        if model.scored:  # That was checked on import.
            return not np.any(abs(model.scored.offsets) > _ROUNDING)
        assert model.scorer
        mixed = model.space.mixtures(_PROBES, np.random.default_rng(0))
        probes = np.vstack([rows[:: len(rows) // _PROBES + 1], mixed])
        scores = model.scorer(probes)
        chosen = [model.classes.index(label) for label in model.predict(probes).tolist()]
        return bool(np.allclose(scores[np.arange(len(probes)), chosen], scores.max(axis=1)))

    @cached_property
    def deviations(self) -> Floats:
        """Each feature's population standard deviation in the data; 1 if that is 0 or unknown."""
        columns = (column[np.isfinite(column)] for column in self.distribution.rows.T)
        return np.array(
            [column.std() if len(column) and np.ptp(column) else 1 for column in columns]
        )

    def distribution_for(self, entity: Floats, budget: Budget) -> Distribution:
        """The uniform distribution covers the entity's own values, and any declared ones."""
        if self.distribution.name != "uniform":
            return self.distribution
        declared = self.knowledge.values(entity, budget) if self.declares_values else {}
        marginals = (
            self.distribution.marginal(index, own, declared.get(index))
            for index, own in enumerate(entity)
        )
        return replace(self.distribution, marginals=tuple(marginals))

    def entities(self, table: Any) -> Entities:
        """Codes. The real model gets to refuse a gap or an infinity where the data has none."""
        entities = self.model.encode(self.model.space.with_names(table))
        odd = np.isinf(entities) | (np.isnan(entities) & self._complete)
        if odd.any():
            row, index = np.argwhere(odd)[0]
            try:
                self.model.predict(entities[odd.any(axis=1)])
            except InputError as error:
                kind = "missing" if np.isnan(entities[row, index]) else "infinite"
                raise InputError(f"`{self.model.space.names[index]}` is {kind}; {error}") from None
        return entities

    @cached_property
    def _complete(self) -> Bools:
        return np.array([not np.isnan(f.values).any() for f in self.model.space.features], bool)
