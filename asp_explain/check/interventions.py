"""Counterfactuals and contingencies replayed on the real model, with brute force if it is small."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from asp_explain.check.audit import Audit

BRUTE_FORCE_LIMIT = 20_000  # Entities tried for one claim.
_CLOSE = 1e-9

Entity = dict[str, Any]
Document = Mapping[str, Any]


@dataclass(frozen=True)
class Classifier:
    """The real model and the data, in the values that JSON has. None is a missing value."""

    labels: Callable[[Sequence[Entity]], list[Any]]
    margin: Callable[[Entity], float]
    values: Mapping[str, Sequence[Any]]  # Each feature's, in the data.
    #: Relative chances of a feature's values at an entity, given the values that were searched.
    chances: Callable[[str, Entity, Sequence[Any] | None], Mapping[Any, float]]
    ruled: bool  # Whether rules restrict the entities. Only clingo can tell which they admit.


@dataclass(frozen=True)
class _ModelReplay:
    classifier: Classifier
    found: Document  # One entity's part of the result.
    audit: Audit

    def start(self) -> None:
        [label] = self.classifier.labels([self.found["entity"]])
        self.audit.require(label == self.found["label"], f"the model labels the entity {label}.")
        self.audit.checked.append("the real model gives the entity its label.")
        if self.classifier.ruled:
            self.audit.trusted.append("that the knowledge admits the entities shown.")

    def others(self, feature: str) -> list[Any]:
        """The values that a feature can change to."""
        [searched] = (one for one in self.found["searched"] if one["feature"] == feature)
        values = searched["values"] or self.classifier.values[feature]
        return [value for value in values if value not in (None, self.found["entity"][feature])]

    def apply(self, changes: Entity) -> Entity:
        for feature, value in changes.items():
            failure = f"{value!r} is not a new value for {feature} among those searched."
            self.audit.require(value in self.others(feature), failure)
        return {**self.found["entity"], **changes}

    def candidates(
        self, costs: Mapping[str, int], below: float, barred: Sequence[set[str]] = (), each: int = 1
    ) -> list[Entity] | None:
        """All changes that cost less than `below`; None if brute force is not possible."""
        options = {feature: self.others(feature) for feature in costs}
        found: list[Entity] = []
        for features in _sets([f for f in costs if options[f]], costs, below, barred):
            count = len(found) + math.prod(len(options[feature]) for feature in features)
            if self.classifier.ruled or count * each > BRUTE_FORCE_LIMIT:
                return None
            for values in product(*(options[feature] for feature in features)):
                found.append({**self.found["entity"], **dict(zip(features, values, strict=True))})
        return found

    def account(self, claim: str, done: bool) -> None:
        (self.audit.checked if done else self.audit.trusted).append(
            f"{claim}, {'by brute force' if done else 'where that rests on the search'}."
        )


def _sets(
    names: Sequence[str], costs: Mapping[str, int], below: float, barred: Sequence[set[str]]
) -> Iterator[tuple[str, ...]]:
    pending: list[tuple[tuple[str, ...], int]] = [((), 0)]
    for chosen, start in pending:
        if sum(costs[name] for name in chosen) < below and not any(
            b <= set(chosen) for b in barred
        ):
            yield chosen
            pending += [((*chosen, names[at]), at + 1) for at in range(start, len(names))]


def _replays(document: Document, classifier: Classifier, audit: Audit) -> Iterator[_ModelReplay]:
    for found in (found for found in document["entities"] if found["searched"]):
        replay = _ModelReplay(classifier, found, audit)
        replay.start()
        yield replay


def audit_counterfactuals(document: Document, classifier: Classifier, audit: Audit) -> None:
    for replay in _replays(document, classifier, audit):
        found, arguments = replay.found, document["arguments"]
        costs = {one["feature"]: one["cost"] for one in found["searched"]}
        sets = [set(plan["changes"]) for plan in found["plans"]]
        for number, plan in enumerate(found["plans"]):
            _replay_plan(replay, arguments, plan)
            cost = sum(costs[feature] for feature in plan["changes"])
            audit.require(cost == plan["cost"], f"{plan['changes']} costs {cost}.")
            audit.require(sets[number] not in sets[:number], f"{plan['changes']} is a repeat.")
            if arguments["semantics"] == "cardinality":
                _require_none(replay, arguments, replay.candidates(costs, plan["cost_low"]))
            elif plan["cost_low"] == cost:
                parts = dict.fromkeys(plan["changes"], 1)
                _require_none(replay, arguments, replay.candidates(parts, len(parts)))
        if found["complete"]:
            minimum = sets and arguments["semantics"] == "cardinality"
            below = found["plans"][0]["cost"] + 1 if minimum else math.inf
            _require_none(replay, arguments, replay.candidates(costs, below, sets))


def _replay_plan(replay: _ModelReplay, arguments: Document, plan: Document) -> None:
    entity = replay.apply(plan["changes"])
    [label] = replay.classifier.labels([entity])
    replay.audit.require(
        label == plan["label"] and _succeeds(replay, arguments, entity, label),
        f"{plan['changes']} is not the counterfactual claimed: the model labels it {label}.",
    )
    replay.audit.checked.append("the real model gives each counterfactual its label.")


def _succeeds(replay: _ModelReplay, arguments: Document, entity: Entity, label: Any) -> bool:
    target, margin = arguments["target"], arguments["margin"]
    wanted = label != replay.found["label"] if target is None else label == target
    return bool(wanted and (not margin or replay.classifier.margin(entity) >= margin))


def _require_none(replay: _ModelReplay, arguments: Document, entities: list[Entity] | None) -> None:
    for entity, label in zip(entities or (), replay.classifier.labels(entities or []), strict=True):
        failure = f"the result misses the counterfactual {entity}."
        replay.audit.require(not _succeeds(replay, arguments, entity, label), failure)
    replay.account("no smaller or further plan was missed", entities is not None)


def audit_responsibilities(document: Document, classifier: Classifier, audit: Audit) -> None:
    for replay in _replays(document, classifier, audit):
        tried: dict[bool, list[str]] = defaultdict(list)
        for line, name in product(replay.found["features"], document["arguments"]["scores"]):
            claim = f"{name} of {line['feature']}"
            value, low, high = (line[name + suffix] for suffix in ("", "_low", "_high"))
            exact = line[f"{name}_status"] == "exact"
            consistent = low <= high and value in (low, None) and (low == high or not exact)
            audit.require(consistent, f"{claim} disagrees with its own bounds.")
            attained = _attained(replay, line, name)
            audit.require(low <= attained + _CLOSE, f"the contingency does not attain {claim}.")
            if (true := _brute_force(replay, line, name)) is not None:
                audit.require(low - _CLOSE <= true <= high + _CLOSE, f"{claim} is {true:.6g}.")
            tried[true is not None].append(claim)
        for done, claims in tried.items():
            which = f" for {', '.join(claims)}" if len(tried) > 1 else ""
            replay.account(f"no better contingency was missed{which}", done)
        audit.checked.append(
            "on the real model, each contingency keeps the label and bears out its score."
        )


def _attained(replay: _ModelReplay, line: Document, name: str) -> float:
    """The most that a line's contingency can be worth."""
    feature, changes = line["feature"], line[f"{name}_contingency"]
    if changes is None or feature in changes:
        return 0
    if name == "x_resp":
        entities = [
            replay.apply(changes),
            replay.apply({**changes, feature: line["flipping_value"]}),
        ]
        before, after = replay.classifier.labels(entities)
        return float(before == replay.found["label"] != after) / (1 + len(changes))
    [chance] = _chances(replay, feature, [replay.apply(changes)], name)
    return (float(chance > 0) if replay.classifier.ruled else chance) / (1 + len(changes))


def _brute_force(replay: _ModelReplay, line: Document, name: str) -> float | None:
    """The score from its definition, looking no further than the contingency shown."""
    feature, changes, entity = line["feature"], line[f"{name}_contingency"], replay.found["entity"]
    costs = {other: 1 for other in entity if other != feature}
    below = math.inf if changes is None else len(changes) + (name == "resp")
    entities = replay.candidates(costs, below, each=len(replay.others(feature)) + 2)
    if entities is None:
        return None
    sizes = [sum(one[other] != entity[other] for other in costs) for one in entities]
    chances = _chances(replay, feature, entities, name)
    options = [(-size, chance) for size, chance in zip(sizes, chances, strict=True) if chance]
    size, chance = max(options, default=(0, 0) if changes is None else (-len(changes), 1))
    return chance / (1 - size)


def _chances(
    replay: _ModelReplay, feature: str, entities: Sequence[Entity], name: str
) -> list[float]:
    """For Resp, the chance that the feature flips each entity; for x-Resp, whether it can."""
    classifier, label = replay.classifier, replay.found["label"]
    [searched] = (one for one in replay.found["searched"] if one["feature"] == feature)
    tables = []
    for entity in entities:
        table: Mapping[Any, float] = dict.fromkeys(replay.others(feature), 1)
        if name == "resp":
            table = classifier.chances(feature, entity, searched["values"])
        if searched["source"] == "domain":
            table = {value: table[value] for value in searched["values"] if value in table}
        tables.append(table)
    variants = [{**e, feature: v} for e, table in zip(entities, tables, strict=True) for v in table]
    flips = iter(other != label for other in classifier.labels(variants))
    shares = [
        sum(w * next(flips) for w in one.values()) / (sum(one.values()) or 1) for one in tables
    ]
    return [
        (share if name == "resp" else float(share > 0)) * (kept == label)
        for share, kept in zip(shares, classifier.labels(entities), strict=True)
    ]
