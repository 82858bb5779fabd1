"""Plans for all the entities of a call: searched in turns, then confirmed by the real model."""

from dataclasses import replace
from functools import partial

import numpy as np

from asp_explain.errors import Error
from asp_explain.models.search.problem import Overtime
from asp_explain.questions.counterfactuals.blocking_lines import all_lines, find_blocking
from asp_explain.questions.counterfactuals.plans import Plans, find_plans
from asp_explain.questions.counterfactuals.question import PlanQuestion
from asp_explain.questions.decisions.entities import AskedEntities
from asp_explain.questions.decisions.turns import EntityOutcome, search_each
from asp_explain.runtime.budget import Budget

Outcomes = list[EntityOutcome[Plans]]


def plans_for(question: PlanQuestion, entities: AskedEntities, budget: Budget) -> Outcomes:
    if question.by is not None:
        entities.column(question.by)  # A misspelt name is refused before the work.
    find = partial(find_plans, question)
    outcomes = search_each(question.asked, entities.codes, find, Plans(), budget)
    outcomes = _confirmed(question, entities, outcomes)
    return _with_blocking(question, entities, outcomes, budget)


def _confirmed(question: PlanQuestion, entities: AskedEntities, outcomes: Outcomes) -> Outcomes:
    """With the labels and scores that the real model gives, in one call for each."""
    decision = question.asked.decision
    plans = [(at, plan) for at, one in enumerate(outcomes) for plan in one.found.plans]
    without = [
        at for at, one in enumerate(outcomes) if one.setting.searched and not one.found.plans
    ]
    if not plans and not without:
        return outcomes
    after = np.array([plan.entity for _, plan in plans]).reshape(-1, entities.codes.shape[1])
    labels = decision.labels(after, Overtime()).tolist() if plans else []
    before = entities.codes[[*(at for at, _ in plans), *without]]
    hoped = [question.hoped_for(outcomes[at].setting.label) for at in without]
    scores = decision.scores(np.vstack([after, before]), [*labels, *labels, *hoped])
    found = [replace(one.found, plans=[]) for one in outcomes]
    for number, ((at, plan), label) in enumerate(zip(plans, labels, strict=True)):
        if not decision.accepts(outcomes[at].setting.label, np.array([label], dtype=object))[0]:
            raise Error(
                f"the model gives {plan.changes} the label `{label}`, against what it said "
                "before. Make its predictions repeatable."
            )
        score_after, score_before = scores[number], scores[len(plans) + number]
        found[at].plans.append(
            replace(plan, label=label, score_before=score_before, score_after=score_after)
        )
    own_scores = dict(zip(without, scores[2 * len(plans) :], strict=True))
    own_scores |= {at: one.plans[0].score_before for at, one in enumerate(found) if one.plans}
    return [
        replace(one, found=replace(found[at], score=own_scores.get(at)))
        for at, one in enumerate(outcomes)
    ]


def _with_blocking(
    question: PlanQuestion, entities: AskedEntities, outcomes: Outcomes, budget: Budget
) -> Outcomes:
    """This comes last, with the time that the plans have left."""
    stuck = [at for at, one in enumerate(outcomes) if one.found.none_exists]
    lines = question.asked.subject.knowledge.lines
    blocking = [all_lines(lines)] * len(stuck)
    if stuck and lines:
        labels = [outcomes[at].setting.label for at in stuck]
        codes = entities.codes[stuck]
        found = search_each(
            question.asked, codes, find_blocking, blocking[0], budget, labels=labels
        )
        blocking = [one.found for one in found]
    outcomes = outcomes.copy()
    for at, lines_found in zip(stuck, blocking, strict=True):
        outcomes[at] = replace(
            outcomes[at], found=replace(outcomes[at].found, blocking=lines_found.quotes)
        )
    return outcomes
