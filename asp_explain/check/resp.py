"""Contingencies replayed on the real model, and scores by brute force where that is small."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from asp_explain.check.audit import Audit
from asp_explain.check.interventions import (
    CLOSE,
    Classifier,
    Document,
    Entity,
    ModelReplay,
    TooMany,
    changed,
    replays,
)


def audit_responsibilities(document: Document, classifier: Classifier, audit: Audit) -> None:
    for replay in replays(document, classifier, audit):
        tried: dict[bool, list[str]] = defaultdict(list)
        for line, name in product(replay.found["features"], document["arguments"]["scores"]):
            claim = f"{name} of {line['feature']}"
            value, low, high = (line[name + suffix] for suffix in ("", "_low", "_high"))
            exact = line[f"{name}_status"] == "exact"
            consistent = low <= high and value in (low, None) and (low == high or not exact)
            audit.require(consistent, f"{claim} disagrees with its own bounds.")
            attained = _attained(replay, line, name)
            audit.require(low <= attained + CLOSE, f"the contingency does not attain {claim}.")
            try:
                true = _brute_force(replay, line, name)
            except TooMany:
                tried[False].append(claim)
            else:
                audit.require(low - CLOSE <= true <= high + CLOSE, f"{claim} is {true:.6g}.")
                tried[True].append(claim)
        for done, claims in tried.items():
            which = f" for {', '.join(claims)}" if len(tried) > 1 else ""
            replay.account(f"no better contingency was missed{which}", done)
        audit.checked.append(
            "on the real model, each contingency keeps the label and bears out its score."
        )


def _attained(replay: ModelReplay, line: Document, name: str) -> float:
    """The most that a line's contingency can be worth."""
    feature, changes = line["feature"], line[f"{name}_contingency"]
    if changes is None or feature in changes:
        return 0
    before = replay.apply(changes)
    replay.require_admissible(before, f"the contingency {changes}")
    if name == "x_resp":
        after = replay.apply({**changes, feature: line["flipping_value"]})
        replay.require_admissible(after, f"{feature} = {line['flipping_value']} after {changes}")
        return float(replay.succeed([before, after]) == [False, True]) / (1 + len(changes))
    try:
        [chance] = _chances(replay, feature, [before], name)
    except TooMany:
        replay.audit.trusted.append(f"which values of {feature} the knowledge admits.")
        chance = 1
    return chance / (1 + len(changes))


def _brute_force(replay: ModelReplay, line: Document, name: str) -> float:
    """The score from its definition, looking no further than the contingency shown."""
    feature, changes = line["feature"], line[f"{name}_contingency"]
    others = [other for other in replay.entity if other != feature]
    largest = math.inf if changes is None else len(changes)
    if name == "x_resp":  # Only a smaller contingency could give it a higher score.
        largest -= 1
    each = len(replay.others(feature)) + 2
    entities = replay.cheaper(others, lambda *_: 1, largest + 0.5, each)
    pairs = zip(entities, _chances(replay, feature, entities, name), strict=True)
    options = [(len(changed(replay, entity)), chance) for entity, chance in pairs if chance]
    if not options:
        return 0 if changes is None else 1 / (1 + len(changes))
    smallest = min(size for size, _ in options)
    return max(chance for size, chance in options if size == smallest) / (1 + smallest)


def _chances(
    replay: ModelReplay, feature: str, entities: Sequence[Entity], name: str
) -> list[float]:
    """For Resp, the chance that the feature flips each entity; for x-Resp, whether it can."""
    tables = [_drawn(replay, feature, entity, name) for entity in entities]
    variants = [
        [{**entity, feature: value} for value in table]
        for entity, table in zip(entities, tables, strict=True)
    ]
    outcomes = iter(replay.succeed([variant for some in variants for variant in some]))
    flips = [[next(outcomes) for _ in some] for some in variants]
    flippable = [
        at for at, moved in enumerate(replay.succeed(entities)) if not moved and any(flips[at])
    ]
    verdicts = iter(
        replay.judge([one for at in flippable for one in (entities[at], *variants[at])])
    )
    chances = [0.0] * len(entities)
    for at in flippable:
        admitted = next(verdicts) is not None
        weights = [weight * (next(verdicts) is not None) for weight in tables[at].values()]
        flipping = sum(weight for weight, flip in zip(weights, flips[at], strict=True) if flip)
        if admitted and flipping:
            chances[at] = flipping / sum(weights) if name == "resp" else 1
    return chances


def _drawn(replay: ModelReplay, feature: str, entity: Entity, name: str) -> Mapping[Any, float]:
    """The feature's values, with their relative chances."""
    if name == "x_resp":
        return dict.fromkeys(replay.others(feature), 1)
    searched = replay.searched(feature)
    table = replay.classifier.chances(feature, entity, searched["values"])
    if searched["source"] == "domain":
        return {value: table[value] for value in searched["values"] if value in table}
    return table
