"""Rule files checked on their own, with no question asked."""

import difflib
from collections.abc import Sequence

import numpy as np
import pandas as pd

from asp_explain.asp.constants import note_unused
from asp_explain.asp.parser import Constants, parse_rules
from asp_explain.models.features import Feature
from asp_explain.models.knowledge.classifier import rule_model
from asp_explain.models.knowledge.flow import (
    CHANGED,
    DECLARATIONS,
    DOMAIN,
    GIVEN,
    LABEL,
    ORIG,
    Flow,
)
from asp_explain.models.knowledge.lines import flow_of, read_lines
from asp_explain.models.knowledge.names import check_variables
from asp_explain.models.knowledge.rules import Knowledge
from asp_explain.models.space import Space
from asp_explain.runtime.budget import Budget
from asp_explain.text import Text


def review(
    texts: Sequence[Text], frame: pd.DataFrame | None, constants: Constants, budget: Budget
) -> list[str]:
    """Raise at the first mistake, or else say what was checked. Knowledge files go together."""
    flows = [Flow(parse_rules(text, constants).statements) for text in texts]
    note_unused(constants, texts)
    verdicts = [f"{text.name}: no mistake found." for text in texts]
    if frame is None and not any(map(_is_about_entities, flows)):
        return [*verdicts, "No rule is about an entity, so only syntax and safety were checked."]
    models = [text for text, flow in zip(texts, flows, strict=True) if _is_classifier(flow)]
    knowledge = [text for text in texts if text not in models]
    if frame is None and not (models and any(DOMAIN in flow.definitions for flow in flows)):
        for group, labels in [(knowledge, False), *(([text], True) for text in models)]:
            check_variables(flow_of(read_lines(group, constants, labels)), [])
        return [*verdicts, "Features and categories were not checked. Pass --data for that."]
    spaces = [rule_model(text, frame, constants, knowledge).space for text in models]
    if frame is not None:
        spaces = [Space(tuple(Feature.of(str(name), column) for name, column in frame.items()))]
    for space in spaces:
        _try_extremes(Knowledge.load(knowledge, space, constants), budget)
    return verdicts


def _try_extremes(knowledge: Knowledge, budget: Budget) -> None:
    """Ground the rules on the least and the greatest values, where arithmetic overflows first."""
    known = [one.values[~np.isnan(one.values)] for one in knowledge.vocabulary.space.features]
    extremes = np.column_stack([one[[0, -1]] if len(one) else [np.nan] * 2 for one in known])
    for entity in extremes:
        knowledge.admissible(entity, extremes, budget)


def _is_about_entities(flow: Flow) -> bool:
    """False for rules over tables, whose predicates only a database defines."""
    names = [name for name, _ in (*GIVEN, *DECLARATIONS, LABEL)]
    literals = (
        one for statement in flow.statements for one in (*statement.head, *statement.literals)
    )
    return any(difflib.get_close_matches(one.predicate, names, cutoff=0.65) for one in literals)


def _is_classifier(flow: Flow) -> bool:
    return LABEL in flow.definitions and not any(flow.uses(ORIG, CHANGED))
