"""A SHAP document in the terms of `check.shap`, which knows neither models nor methods."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from asp_explain.arrays import Floats
from asp_explain.check.audit import Audit
from asp_explain.check.shap import Claims, Definition, check_interactions, check_scores, check_sums
from asp_explain.models.subject import Subject
from asp_explain.questions.shap.game import ShapGame
from asp_explain.questions.shap.question import ShapQuestion
from asp_explain.runtime.budget import Budget


def audit_document(document: Mapping[str, Any], subject: Subject, audit: Audit) -> None:
    space = subject.model.space
    question = ShapQuestion.recorded(subject, document["arguments"])
    entries = [entry for entry in document["entities"] if entry["base_status"] != "unknown"]
    if not entries:
        audit.trusted.append("anything: the result holds no scores.")
        return
    claims = [Claims.of(entry, question.weights.column, question.interactions) for entry in entries]
    named = all([line["feature"] for line in entry["scores"]] == space.names for entry in entries)
    audit.require(named, "the result's features are not the model's.")
    entities = space.encode(pd.DataFrame([entry["entity"] for entry in entries], dtype=object))
    targets = [entry["target"] for entry in entries]
    outputs = question.outputs(subject, entities, targets)
    check_sums(claims, outputs, question.weights.name == "shapley", audit)
    if question.interactions:
        check_interactions(claims, audit)

    def define(index: int) -> Definition:
        game = replace(question, target=targets[index]).game(subject)
        return _definition(subject, game, entities[index])

    check_scores(claims, define, partial(question.weights.by_size, exact=False), audit)
    if question.conditioned and subject.rules and subject.rules.lines:
        audit.trusted.append("which entities the rules admit: clingo decides that.")


def _definition(subject: Subject, game: ShapGame, entity: Floats) -> Definition:
    distribution = subject.distribution_for(entity, Budget())
    output = partial(game.outputs, budget=Budget())
    definition = Definition(entity, output, partial(game.admits, entity, budget=Budget()))
    if distribution.independent:
        marginals = [(one.values, one.probabilities) for one in distribution.marginals]
        return replace(definition, marginals=marginals)
    if distribution.name == "path":
        return replace(definition, trees=game.model.tree_sum(game.output, game.target))
    return replace(definition, rows=distribution.rows, must_agree=distribution.name == "empirical")
