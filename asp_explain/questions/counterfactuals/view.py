"""Plans in sentences and tables."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from asp_explain.models.search.decisions import RangeDecision, ThresholdDecision
from asp_explain.models.search.ranges import Range
from asp_explain.questions.counterfactuals.plans import CounterfactualPlan, Plans
from asp_explain.questions.counterfactuals.question import PlanQuestion
from asp_explain.questions.counterfactuals.summary import PlanSummary
from asp_explain.questions.decisions.turns import EntityOutcome
from asp_explain.questions.decisions.wording import (
    abridged,
    condition,
    written,
    written_range,
)
from asp_explain.report.view import BeforeAfter, Ranking, Section, number
from asp_explain.report.wording import enumerated
from asp_explain.scores import Scores, Status
from asp_explain.text import counted

_COMMONEST = 3
_SPELT_OUT = 4  # A sentence gives the values of up to so many changes.


def definitions(question: PlanQuestion) -> dict[str, str]:
    cost = {
        "changes": "Changing a feature costs 1",
        "distance": "A number costs 1 for each standard deviation that it moves, and a category 1",
    }
    return {
        "counterfactual": "An entity that the knowledge admits, and that gets the wanted outcome.",
        "plan": "A set of features to change, shown with the nearest values that were found.",
        "cost": f"{cost[question.cost]}, unless the knowledge says otherwise.",
        "minimal": "No smaller part of the plan's set of changed features would do.",
        "range": "Any admissible choice among the searched values in a plan's ranges will do.",
        "p": "The model's probability of the wanted label, or of the one that has a threshold.",
    }


def entity_section(
    question: PlanQuestion, name: str, who: str, outcome: EntityOutcome[Plans], top: int
) -> Section:
    """`who` names the entity and its label."""
    found, before = outcome.found, outcome.setting.entity
    legend = ""
    if _is_regression(question) and outcome.setting.searched:
        who = f"{name} has the prediction {_prediction(outcome.setting.label)}"
    elif found.score is not None:
        reached = found.plans[0].label if found.plans else question.hoped_for(outcome.setting.label)
        who = f"{who} (p = {_probability(found.score)})"
        legend = _legend(question, reached)
    if not found.plans:
        rules = [(quote.place, quote.rule) for quote in found.blocking or ()]
        return Section(who + _nothing(found) + legend, ("line", "rule"), rules)
    scored = found.plans[0].score_after is not None and not _is_regression(question)
    rows = []
    for place, plan in enumerate(found.plans[:top], 1):
        outcome_cells = [_label(question, plan), number(plan.cost)]
        if scored:
            outcome_cells.insert(1, _probability(plan.score_after))
        for feature, new in plan.changes.items():
            values = written(before[feature]), written(new), written_range(plan.ranges[feature])
            rows.append((str(place), feature, *values, *outcome_cells))
    label = "prediction" if _is_regression(question) else "label"
    columns = ["plan", "feature", "old", "new", "range", label, *(["p"] if scored else []), "cost"]
    omitted = sum(len(plan.changes) for plan in found.plans[top:])
    return Section(who + _something(question, found, before) + legend, columns, rows, omitted)


def plan_charts(
    question: PlanQuestion, outcome: EntityOutcome[Plans], top: int
) -> list[BeforeAfter]:
    before = outcome.setting.entity
    return [
        BeforeAfter(
            f"Plan {place}: the outcome becomes {_label(question, plan)}",
            [(name, written(before[name]), written(new)) for name, new in plan.changes.items()],
        )
        for place, plan in enumerate(outcome.found.plans[:top], 1)
        if plan.changes
    ]


def summary_section(
    question: PlanQuestion, whole: PlanSummary, groups: Sequence[tuple[Any, PlanSummary]], top: int
) -> Section:
    noun = question.asked.subject.entity_name
    everyone = (
        counted(whole.entities, noun) if noun else counted(whole.entities, "entity", "entities")
    )
    parts = [f"{_have(whole.with_plan)} a plan", f"{_have(whole.none_exists)} none (proved)"]
    if whole.already:
        parts.append(f"{_have(whole.already)} the target already")
    if whole.undecided:
        parts.append(f"for {whole.undecided:,} the search was stopped")
    sentence = f"Of {everyone}, {enumerated(parts)}."
    if whole.changes:
        sentence += f" The commonest changes: {_commonest(whole)}."
    names = list(whole.changes)[:top]
    counts = Scores.exact(np.array([float(whole.changes[name]) for name in names]))
    charts = [Ranking("First plans that change each feature", names, counts)] if names else []
    if not groups:
        return Section(sentence, charts=charts)
    columns = [str(question.by), "entities", "with a plan", "none exists", "undecided", "mean cost"]
    rows = [
        (
            written(value),
            *(f"{n:,}" for n in (one.entities, one.with_plan, one.none_exists, one.undecided)),
            "" if one.mean_cost is None else number(one.mean_cost),
            _commonest(one),
        )
        for value, one in groups[:top]
    ]
    return Section(sentence, [*columns, "commonest changes"], rows, len(groups) - len(rows), charts)


def notes(outcomes: Sequence[EntityOutcome[Plans]]) -> Iterator[str]:
    if not all(plan.widest for outcome in outcomes for plan in outcome.found.plans):
        yield "Every range holds, but some were not searched to their ends and may be wider."
    plans = outcomes[0].found.plans
    if len(outcomes) == 1 and outcomes[0].found.complete and len(plans) > 1:
        # With every plan known, the brave and cautious questions answer themselves.
        names = list(outcomes[0].setting.entity)
        always = [name for name in names if all(name in plan.changes for plan in plans)]
        some = [name for name in names if any(name in plan.changes for plan in plans)]
        yield (
            f"These are all {len(plans):,} plans. Changed in every one: "
            f"{enumerated(always) or 'nothing'}. Changed in some: {enumerated(some)}."
        )


def _something(question: PlanQuestion, found: Plans, before: dict[str, Any]) -> str:
    plan = found.plans[0]
    if not plan.changes:
        return " already; nothing needs to change."
    remarks = []
    if plan.score_after is not None and not _is_regression(question):
        remarks.append(f"p = {_probability(plan.score_after)} at the nearest values")
    if plan.proved:
        remarks.append(f"proved {'smallest' if question.semantics == 'cardinality' else 'minimal'}")
    elif plan.cost_low > -math.inf:
        remarks.append(
            f"not proved smallest: the least cost is {number(plan.cost_low)} to {number(plan.cost)}"
        )
    else:
        remarks.append("not proved best")
    unfinished = (
        " There may be further plans." if plan.proved and found.status != Status.EXACT else ""
    )
    change, effect = _change(question, plan, before), _effect(question, plan)
    return f"; {change} {effect} ({'; '.join(remarks)}).{unfinished}"


def _change(question: PlanQuestion, plan: CounterfactualPlan, before: dict[str, Any]) -> str:
    if len(plan.changes) > _SPELT_OUT:
        return f"changing {abridged(list(plan.changes))}"
    decision = question.asked.decision
    # Within the ranges a label is only known to be wanted, which may be one of several.
    one_outcome = decision.target is not None or len(decision.model.classes) == 2
    parts = []
    for feature, new in plan.changes.items():
        holds = plan.ranges[feature] if one_outcome else Range(categories=[new])
        parts.append(f"{condition(feature, holds)} instead of {written(before[feature])}")
    return f"having {enumerated(parts)}"


def _effect(question: PlanQuestion, plan: CounterfactualPlan) -> str:
    if not _is_regression(question):
        verb = "gets it" if plan.label in question.asked.subject.class_names else "makes it"
        return f"{verb} {_label(question, plan)}"
    low, high = question.asked.decision.target
    if low is None or high is None:
        return (
            f"makes it {f'at most {written(high)}' if low is None else f'at least {written(low)}'}"
        )
    return f"brings it between {written(low)} and {written(high)}"


def _nothing(found: Plans) -> str:
    if found.status == Status.UNKNOWN:
        return ": the time ran out before any counterfactual was found."
    if found.cost_low < math.inf:
        least = number(found.cost_low)
        return f". No counterfactual was found; if one exists, it costs {least} or more."
    if found.blocking:
        lines = enumerated([quote.place for quote in found.blocking])
        return f", and no counterfactual exists (proved): every one is blocked by {lines}."
    return ", and no counterfactual exists (proved), with or without rules, among these values."


def _label(question: PlanQuestion, plan: CounterfactualPlan) -> str:
    if _is_regression(question):
        return _prediction(plan.label)
    return question.asked.subject.class_name(plan.label)


def _is_regression(question: PlanQuestion) -> bool:
    return isinstance(question.asked.decision, RangeDecision)


def _prediction(value: float) -> str:
    return written(float(f"{value:.6g}"))


def _legend(question: PlanQuestion, reached: Any) -> str:
    """Without this, p would be taken for the probability of the label beside it."""
    decision = question.asked.decision
    label = decision.favoured if isinstance(decision, ThresholdDecision) else reached
    return f" Here p is the probability of {question.asked.subject.class_name(label)}."


def _probability(score: float | None) -> str:
    return "" if score is None else f"{score:.3f}" if 0.495 < score < 0.505 else f"{score:.2f}"


def _have(count: int) -> str:
    return f"{count:,} {'has' if count == 1 else 'have'}"


def _commonest(summary: PlanSummary) -> str:
    commonest = list(summary.changes.items())[:_COMMONEST]
    return ", ".join(f"{name} ({count:,})" for name, count in commonest)
