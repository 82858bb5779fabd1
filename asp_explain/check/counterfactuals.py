"""Plans checked from their definition, by brute force where that is small."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from statistics import pstdev
from typing import Any

from asp_explain.check.audit import Audit
from asp_explain.check.interventions import (
    CLOSE,
    Classifier,
    Document,
    Entity,
    ModelReplay,
    Penalties,
    Price,
    TooMany,
    changed,
    replays,
)

Costs = dict[int, float]  # By level.


def audit_counterfactuals(document: Document, classifier: Classifier, audit: Audit) -> None:
    unit = cache(lambda feature: _deviation(classifier.column(feature)))
    for replay in replays(document, classifier, audit):
        price, plans = _price(replay, unit), replay.found["plans"]
        sets = [set(plan["changes"]) for plan in plans]
        for number, plan in enumerate(plans):
            audit.require(sets[number] not in sets[:number], f"{plan['changes']} is a repeat.")
            _check_plan(replay, price, plan)
            _check_best(replay, price, plan)
        _check_proof_claims(replay, document["status"])
        if replay.found["complete"]:
            _check_complete(replay, price, sets)
        elif not plans and replay.found["cost_low"] and not classifier.weighted:
            _require_none(replay, list(replay.entity), price, replay.found["cost_low"] - CLOSE)


def _check_proof_claims(replay: ModelReplay, status: str) -> None:
    """The statuses, `complete`, `proved` and the lower bounds must agree."""
    found, plans, audit = replay.found, replay.found["plans"], replay.audit
    if found["status"] == "exact":
        has_all = found["complete"] or len(plans) == replay.arguments["limit"]
        fits = has_all and all(plan.get("proved", True) for plan in plans)
    else:
        fits = status != "exact" and not found["complete"]
    audit.require(fits, "the status is not as proved.")
    same = not plans or found["cost_low"] == plans[0]["cost_low"]
    audit.require(same, "the lower bound is not that of the first plan.")
    for plan in plans:
        low, cost = float(plan["cost_low"] or 0), plan["cost"]
        fits = replay.classifier.weighted or low <= cost + CLOSE * max(cost, 1)
        audit.require(fits, f"the lower bound of {plan['changes']} is above its cost.")
    is_plain = replay.arguments["semantics"] == "cardinality" and not replay.classifier.weighted
    if found["status"] != "exact" and not is_plain:
        audit.trusted.append("the lower bounds of the costs, which rest on the search.")


def _deviation(column: Sequence[float] | None) -> float | None:
    if column is None:
        return None
    numbers = list(filter(math.isfinite, column))
    return (pstdev(numbers) if numbers else 0) or 1


def _price(replay: ModelReplay, unit: Callable[[str], float | None]) -> Price:
    costs = {one["feature"]: one["cost"] for one in replay.found["searched"]}
    by_distance = replay.arguments.get("cost") == "distance"

    def price(feature: str, new: Any) -> float:
        old, step = replay.found["entity"][feature], unit(feature) if by_distance else None
        if step is None or old is None or math.isinf(float(old)):
            return float(costs[feature])
        return math.inf if math.isinf(float(new)) else costs[feature] * abs(new - old) / step

    return price


def _costs(replay: ModelReplay, price: Price, entity: Entity, penalties: Penalties) -> Costs:
    own = sum(price(feature, entity[feature]) for feature in changed(replay, entity))
    return {**penalties, 0: own + penalties.get(0, 0)}


def _claimed(plan: Document) -> Costs:
    levels = {int(level): cost for level, cost in plan.get("penalties", {}).items()}
    return {**levels, 0: plan["cost"]}


def _beats(ours: Costs, theirs: Costs) -> bool:
    for level in sorted({*ours, *theirs}, reverse=True):
        first, second = ours.get(level, 0), theirs.get(level, 0)
        if not math.isclose(first, second, rel_tol=CLOSE, abs_tol=CLOSE):
            return first < second
    return False


def _check_plan(replay: ModelReplay, price: Price, plan: Document) -> None:
    audit, changes = replay.audit, plan["changes"]
    entity, failure = replay.apply(changes), f"{changes} is not the counterfactual claimed"
    replay.require_label(entity, plan["label"], failure)
    audit.require(replay.succeed([entity])[0], f"{failure}: its outcome is not the one asked for.")
    audit.checked.append("the real model gives each counterfactual its label.")
    replay.require_admissible(entity, str(changes))
    costs = _costs(replay, price, entity, replay.judge([entity])[0] or {})
    same = not (_beats(costs, _claimed(plan)) or _beats(_claimed(plan), costs))
    audit.require(same, f"{changes} costs {costs[0]:.10g}.")
    if plan.get("score_after") is not None:
        _check_scores(replay, entity, plan)
    if plan.get("ranges"):
        box = {name: replay.within(name, plan["ranges"][name]) for name in changes}
        holds_plan = all(changes[name] in values for name, values in box.items())
        audit.require(holds_plan, f"the ranges of {changes} leave out its own values.")
        replay.require_box(box, True, "each plan holds throughout its ranges")


def _check_scores(replay: ModelReplay, entity: Entity, plan: Document) -> None:
    pair = [replay.entity, entity]
    if replay.has_range:
        scores = replay.labels(pair)
    else:
        label = plan["label"] if replay.arguments["threshold"] is None else replay.favoured
        scores = replay.classifier.probabilities(pair, label)
    for name, score in zip(("score_before", "score_after"), scores, strict=True):
        close = math.isclose(plan[name], score, rel_tol=1e-6, abs_tol=1e-6)
        replay.audit.require(close, f"the {name} of {plan['changes']} is {score:.6g}.")


def _check_best(replay: ModelReplay, price: Price, plan: Document) -> None:
    features, proved = list(replay.entity), plan.get("proved", plan["cost_low"] == plan["cost"])
    if replay.arguments["semantics"] == "subset":
        if proved:
            _require_none(replay, list(plan["changes"]), lambda *_: 1, len(plan["changes"]))
    elif replay.classifier.weighted:
        if proved:
            _require_none(replay, features, price, math.inf, lambda _, c: _beats(c, _claimed(plan)))
    else:
        low = plan["cost"] if proved else plan["cost_low"]
        _require_none(replay, features, price, low - CLOSE * max(low, 1))


def _check_complete(replay: ModelReplay, price: Price, sets: Sequence[set[str]]) -> None:
    """Every other counterfactual is dearer, or only adds needless changes to a plan."""
    by_cost = bool(sets) and replay.arguments["semantics"] == "cardinality"
    least = _claimed(replay.found["plans"][0]) if by_cost else None
    free = {one["feature"] for one in replay.found["searched"] if not one["cost"]}

    def is_missed(entity: Entity, costs: Costs) -> bool:
        features = changed(replay, entity)
        if least is None:
            return not any(listed <= features for listed in sets)
        repeats = any(listed <= features <= listed | free for listed in sets)
        return not repeats and not _beats(least, costs)

    bounded = least is not None and not replay.classifier.weighted
    below = least[0] + CLOSE * max(least[0], 1) if least and bounded else math.inf
    _require_none(replay, list(replay.entity), price, below, is_missed)


def _require_none(
    replay: ModelReplay,
    features: Sequence[str],
    price: Price,
    below: float,
    counts: Callable[[Entity, Costs], bool] = lambda *_: True,
) -> None:
    """No counterfactual that `counts` changes only these features, for less than `below`."""
    claim = "no smaller or further plan was missed"
    try:
        entities = replay.with_outcome(replay.cheaper(features, price, below), succeeds=True)
        verdicts = replay.judge(entities)
    except TooMany:
        replay.account(claim, done=False)
        return
    for entity, penalties in zip(entities, verdicts, strict=True):
        missed = penalties is not None and counts(entity, _costs(replay, price, entity, penalties))
        replay.audit.require(not missed, f"the result misses the counterfactual {entity}.")
    replay.account(claim, done=True)
