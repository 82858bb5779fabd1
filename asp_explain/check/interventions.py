"""One entity's part of a result, replayed on the real model and under stock clingo."""

import math
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress, product
from typing import Any, Protocol

from asp_explain.check.audit import Audit

BRUTE_FORCE_LIMIT = 20_000  # Entities tried for one claim.
JUDGED_LIMIT = 2000  # Those among them that clingo is run on.
CLOSE = 1e-9
_SAMPLES = 500  # Of a box that is too large for brute force.

Entity = dict[str, Any]
Document = Mapping[str, Any]
Penalties = dict[int, int]  # Of the weak constraints, by level.
Price = Callable[[str, Any], float]  # Of giving a feature a new value.


class Classifier(Protocol):
    """The real model, the data and the rules, in the values that JSON has. None is missing."""

    classes: Sequence[Any]
    values: Mapping[str, Sequence[Any]]  # Each feature's, in the data.
    ruled: bool  # Whether rules restrict the entities.
    weighted: bool  # Whether there are weak constraints.

    def labels(self, entities: Sequence[Entity]) -> list[Any]: ...

    def probabilities(self, entities: Sequence[Entity], label: Any) -> list[float]: ...

    def margins(self, entities: Sequence[Entity]) -> list[float]: ...

    def column(self, feature: str) -> list[float] | None:
        """A feature's numbers in the data's rows; None if it has categories."""

    def chances(
        self, feature: str, entity: Entity, searched: Sequence[Any] | None
    ) -> dict[Any, float]:
        """The relative chances of a feature's values at an entity."""

    def judge(self, entity: Entity, candidates: Sequence[Entity]) -> list[Penalties | None]:
        """What stock clingo makes of the user's rules for each: None if it finds no answer set."""


class TooMany(Exception):
    """A claim is beyond brute force."""


@dataclass(frozen=True)
class ModelReplay:
    classifier: Classifier
    arguments: Document  # Of the call.
    found: Document  # One entity's part of the result.
    audit: Audit
    _judged: dict[tuple[Any, ...], Penalties | None] = field(default_factory=dict)

    @property
    def entity(self) -> Entity:
        return dict(self.found["entity"])

    @property
    def has_range(self) -> bool:
        """Whether the target is a range of a regressor's prediction."""
        target = self.arguments.get("target")
        return isinstance(target, list) and target not in self.classifier.classes

    @property
    def favoured(self) -> Any:
        """The class whose probability a threshold is about."""
        target = self.arguments["target"]
        return self.classifier.classes[1] if target is None else target

    def labels(self, entities: Sequence[Entity]) -> list[Any]:
        if (threshold := self.arguments.get("threshold")) is None:
            return self.classifier.labels(entities)
        others = [label for label in self.classifier.classes if label != self.favoured]
        otherwise = others[0] if len(others) == 1 else f"not {self.favoured}"
        chances = self.classifier.probabilities(entities, self.favoured)
        return [self.favoured if chance >= threshold else otherwise for chance in chances]

    def require_label(self, entity: Entity, claimed: Any, failure: str) -> None:
        [label] = self.labels([entity])
        same = math.isclose(label, claimed, rel_tol=1e-6) if self.has_range else label == claimed
        self.audit.require(same, f"{failure}: the model labels it {label}.")

    def succeed(self, entities: Sequence[Entity]) -> list[bool]:
        """Whether each entity has the outcome that a counterfactual needs."""
        labels, target = self.labels(entities), self.arguments.get("target")
        if self.has_range:
            low, high = self.arguments["target"]
            return [(low is None or low <= y) and (high is None or y <= high) for y in labels]
        wanted = [one != self.found["label"] if target is None else one == target for one in labels]
        if margin := self.arguments.get("margin"):
            margins = self.classifier.margins(entities)
            return [fits and lead >= margin for fits, lead in zip(wanted, margins, strict=True)]
        return wanted

    def judge(self, entities: Sequence[Entity]) -> list[Penalties | None]:
        if not (self.classifier.ruled or self.classifier.weighted):
            return [{} for _ in entities]
        keys = [tuple(entity.values()) for entity in entities]
        new = {key: one for key, one in zip(keys, entities, strict=True) if key not in self._judged}
        if len(new) > JUDGED_LIMIT:
            raise TooMany
        verdicts = self.classifier.judge(self.entity, list(new.values()))
        self._judged.update(zip(new, verdicts, strict=True))
        return [self._judged[key] for key in keys]

    def admissible(self, entities: Sequence[Entity]) -> list[Entity]:
        return list(compress(entities, (one is not None for one in self.judge(entities))))

    def require_admissible(self, entity: Entity, what: str) -> None:
        self.audit.require(self.admissible([entity]), f"the knowledge does not admit {what}.")
        if self.classifier.ruled:
            self.audit.checked.append(
                "stock clingo admits the entities shown, on the user's rules."
            )

    def with_outcome(self, entities: Sequence[Entity], succeeds: bool) -> list[Entity]:
        outcomes = self.succeed(entities)
        return [one for one, outcome in zip(entities, outcomes, strict=True) if outcome == succeeds]

    def searched(self, feature: str) -> Document:
        [searched] = (one for one in self.found["searched"] if one["feature"] == feature)
        return dict(searched)

    def others(self, feature: str) -> list[Any]:
        """The values that a feature can change to."""
        values = self.searched(feature)["values"] or self.classifier.values[feature]
        return [value for value in values if value not in (None, self.found["entity"][feature])]

    def values(self, feature: str) -> list[Any]:
        return [self.found["entity"][feature], *self.others(feature)]

    def within(self, feature: str, claimed: Document) -> list[Any]:
        """The searched values in a range."""
        if "categories" in claimed:
            return [value for value in self.values(feature) if value in claimed["categories"]]
        low, high = float(claimed["low"]), float(claimed["high"])
        return [
            one for one in self.values(feature) if one is not None and low <= float(one) <= high
        ]

    def apply(self, changes: Entity) -> Entity:
        for feature, value in changes.items():
            failure = f"{value!r} is not a new value for {feature} among those searched."
            self.audit.require(value in self.others(feature), failure)
        return {**self.entity, **changes}

    def cheaper(
        self, features: Sequence[str], price: Price, below: float, each: int = 1
    ) -> list[Entity]:
        """The entities that changes of some features make for less than `below`.

        The caller will try `each` variants of every one, which count towards the limit.
        """
        options = {
            name: [(price(name, one), one) for one in self.others(name)] for name in features
        }
        for priced in options.values():
            priced.sort(key=lambda option: option[0])
        found: list[tuple[Entity, float, int]] = [(self.entity, 0, 0)] if below > 0 else []
        for entity, cost, start in found:  # The list grows: each entry changes later features.
            for place in range(start, len(features)):
                for extra, value in options[features[place]]:
                    if cost + extra >= below:
                        break
                    found.append(({**entity, features[place]: value}, cost + extra, place + 1))
                if len(found) * each > BRUTE_FORCE_LIMIT:
                    raise TooMany
        return [entity for entity, _, _ in found]

    def require_box(self, box: Mapping[str, Sequence[Any]], succeeds: bool, claim: str) -> None:
        """Every admissible entity of a box has one outcome. A large box is only sampled."""
        whole = math.prod(map(len, box.values())) <= BRUTE_FORCE_LIMIT
        draw = random.Random(0).choice
        drawn = ([draw(values) for values in box.values()] for _ in range(_SAMPLES))
        points = product(*box.values()) if whole else drawn
        entities = [{**self.entity, **dict(zip(box, point, strict=True))} for point in points]
        wrong = self.with_outcome(entities, not succeeds)
        for entity in self.admissible(wrong[:JUDGED_LIMIT]):
            self.audit.require(False, f"it is not true that {claim}: see {entity}.")
        self.account(claim, whole and len(wrong) <= JUDGED_LIMIT)

    def account(self, claim: str, done: bool) -> None:
        if done:
            self.audit.checked.append(f"{claim}, by brute force.")
        else:
            self.audit.trusted.append(f"{claim}, where that rests on the search.")


def replays(document: Document, classifier: Classifier, audit: Audit) -> Iterator[ModelReplay]:
    """One for each entity that was searched."""
    for found in (found for found in document["entities"] if found["searched"]):
        replay = ModelReplay(classifier, document["arguments"], found, audit)
        replay.require_label(replay.entity, found["label"], "the entity's label is wrong")
        audit.checked.append("the real model gives the entity its label.")
        yield replay


def changed(replay: ModelReplay, entity: Entity) -> set[str]:
    return {name for name, value in replay.found["entity"].items() if entity[name] != value}
