"""Sufficient reasons checked from their definition, by brute force where that is small."""

import math
from itertools import combinations

from asp_explain.check.audit import Audit
from asp_explain.check.interventions import (
    Classifier,
    Document,
    ModelReplay,
    TooMany,
    changed,
    replays,
)


def audit_reasons(document: Document, classifier: Classifier, audit: Audit) -> None:
    for replay in replays(document, classifier, audit):
        for reason in replay.found["reasons"]:
            _check_sufficient(replay, reason)
            _check_needed(replay, reason)
        if replay.found["complete"] or replay.found["smallest"]:
            try:
                _check_none_missed(replay)
            except TooMany:
                replay.account("no smaller or further reason was missed", done=False)


def _check_sufficient(replay: ModelReplay, reason: Document) -> None:
    box = {name: replay.values(name) for name in replay.entity}
    for name in reason["features"]:
        box[name] = replay.within(name, reason["ranges"][name])
        replay.audit.require(
            replay.entity[name] in box[name], f"the range of {name} leaves out the entity's value."
        )
    replay.require_box(box, False, "each reason keeps the label throughout its ranges")


def _check_needed(replay: ModelReplay, reason: Document) -> None:
    features = set(reason["features"])
    if reason["minimal"] or replay.found["status"] == "exact":
        shown = features == set(reason["counterexamples"])
        replay.audit.require(shown, f"nothing shows that all of {sorted(features)} are needed.")
    for name, changes in reason["counterexamples"].items():
        entity = replay.apply(changes)
        shows = features & set(changes) == {name} and replay.succeed([entity])[0]
        replay.audit.require(shows, f"{changes} does not show that {name} is needed.")
        replay.require_admissible(entity, str(changes))
        replay.audit.checked.append("the real model confirms why each feature is needed.")


def _check_none_missed(replay: ModelReplay) -> None:
    """A set is sufficient if it meets the changes of every counterexample."""
    found, names = replay.found, [name for name in replay.entity if replay.others(name)]
    entities = replay.with_outcome(replay.cheaper(names, lambda *_: 1, math.inf), succeeds=True)
    changes = {frozenset(changed(replay, entity)) for entity in replay.admissible(entities)}
    listed = [set(reason["features"]) for reason in found["reasons"]]
    largest = len(names)
    if found["smallest"]:
        largest = max(map(len, listed))
        if not found["complete"]:  # Further reasons of the same size may exist.
            largest -= 1
    for size in range(largest + 1):
        for features in map(set, combinations(names, size)):
            is_sufficient = all(features & one for one in changes)
            missed = is_sufficient and not any(reason <= features for reason in listed)
            replay.audit.require(not missed, f"the result misses the reason {sorted(features)}.")
    replay.account("no smaller or further reason was missed", done=True)
