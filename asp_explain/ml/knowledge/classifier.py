"""A classifier written as rules that read `val/2` and derive `label/1`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from asp_explain.asp.parsing import Constants
from asp_explain.asp.program import render
from asp_explain.asp.solver import Solver
from asp_explain.asp.terms import Atom, Value
from asp_explain.budget import Budget
from asp_explain.errors import InputError
from asp_explain.ml.features import Feature, ordered
from asp_explain.ml.knowledge.declarations import VALUE_LIMIT
from asp_explain.ml.knowledge.flow import CHANGED, LABEL, ORIG
from asp_explain.ml.knowledge.lines import as_texts, declared_facts, read_lines
from asp_explain.ml.knowledge.rules import BATCH, Case, Knowledge, distinct
from asp_explain.ml.knowledge.vocabulary import ground, unscaled
from asp_explain.ml.models import BlackBox
from asp_explain.ml.space import Space
from asp_explain.scores import Array
from asp_explain.text import Text

_LOADING_SECONDS = 30


@dataclass(frozen=True, eq=False)
class Labeller:
    case: Case

    def __call__(self, entities: Array, budget: Budget | None = None) -> Array:
        first, same = distinct(entities[:, sorted(self.case.knowledge.valued)])
        labels = []
        for at in range(0, len(first), BATCH):
            labels += self._labels(entities[first[at : at + BATCH]], budget or Budget())
        mixed = len(set(map(type, labels))) > 1
        return np.asarray(np.array(labels, dtype=object if mixed else None)[same])

    def _labels(self, entities: Array, budget: Budget) -> list[Any]:
        rules = self.case.knowledge
        text = render("labels", rules=rules, count=len(entities), vals=self.case.vals(entities))
        with Solver(text, budget) as solver:
            outcome = solver.consequences("brave")
        if not outcome.finished:
            budget.check("running the classifier's rules")
        found: list[list[Any]] = [[] for _ in entities]
        for number, label in outcome.best.arguments("model_label") if outcome.best else ():
            found[number].append(_plain(label))
        for entity, labels in zip(entities, found, strict=True):
            if len(labels) != 1:
                gives = " and ".join(f"`{label}`" for label in ordered(labels)) or "no label"
                raise InputError(
                    f"the rules give {gives} to {rules.vocabulary.space.decode(entity)}. Every "
                    "entity needs one label; a default is `label(0) :- not label(1).`",
                    rules.texts[0].name,
                )
        return [label for [label] in found]


@dataclass(frozen=True, eq=False)
class RuleModel(BlackBox):
    labels: Labeller


def rule_model(
    text: Text, frame: pd.DataFrame | None, constants: Constants | None, knowledge: Any = None
) -> RuleModel:
    """Without a frame, `domain/2` names the features, here or in the `knowledge`."""
    budget = Budget.start(time_limit=_LOADING_SECONDS)
    if frame is None or not len(frame):
        columns = _domains(as_texts(knowledge), constants, False, budget)
        columns |= _domains((text,), constants, True, budget)
    else:
        columns = {str(name): column for name, column in frame.items()}
    if not columns:
        message = "the features are unknown. Pass data, or declare each with `domain(F,V).`"
        raise InputError(message, text.name)
    space = Space(tuple(Feature.of(name, column) for name, column in columns.items()))
    rules = Knowledge.load(text, space, constants, labels=True)
    _check_role(rules)
    labeller = Labeller(rules.about(np.full(len(space), np.nan), budget))
    heads = rules.flow.definitions[LABEL]
    terms = [rules.flow.possible(head.arguments[0], statement) for head, statement in heads]
    named = [ground(one) for options in terms for one in options or ()]
    classes = [_plain(label) for label in named if label is not None]
    if (None in terms or None in named) and (seen := _examples(space, frame)) is not None:
        classes += labeller(seen, budget).tolist()
    return RuleModel(space, ordered(classes), labeller, None, None)


def _check_role(rules: Knowledge) -> None:
    if LABEL not in rules.flow.definitions:
        message = 'a classifier derives `label/1`, as in `label(1) :- val(job,"fixed").`'
        raise InputError(message, rules.texts[0].name)
    for literal, _ in rules.flow.uses(ORIG, CHANGED):
        raise InputError("a classifier sees one entity. Read it with `val(F,V)`.", literal.place)
    for line in rules.lines:
        if not line.statement.head:
            message = "a classifier labels every entity. Move this constraint to the knowledge."
            raise InputError(message, line.statement.place)


def _domains(
    texts: tuple[Text, ...], constants: Constants | None, labels: bool, budget: Budget
) -> dict[str, "pd.Series[Any]"]:
    lines = read_lines(texts, constants, labels)
    facts = [(fact.name, *fact.arguments) for fact in declared_facts(lines, (), budget)]
    decimals = {name: value for kind, name, value in facts if kind == "decimals"}
    values: dict[str, list[Any]] = {}
    for kind, name, value in facts:
        if kind == "domain":
            scale = decimals.get(name)
            scales = isinstance(value, int) and isinstance(scale, int)
            number = float(unscaled(value, scale)) if scales else _plain(value)  # type: ignore[arg-type]
            values.setdefault(str(name), []).append(number)
    written = " ".join(line.written for line in lines)
    order = sorted(values, key=lambda name: (written.find(f"domain({name},"), name))
    return {name: pd.Series(ordered(values[name])) for name in order}


def _examples(space: Space, frame: pd.DataFrame | None) -> Array | None:
    """Entities whose labels show which classes there are, where the rules compute them."""
    if frame is not None and len(frame):
        return space.encode(frame)
    if np.prod([float(len(feature.values)) for feature in space.features]) > VALUE_LIMIT / 10:
        return None
    axes = np.meshgrid(*(feature.values for feature in space.features))
    return np.stack(axes, axis=-1).reshape(-1, len(space))


def _plain(label: Value) -> int | str:
    return str(label) if isinstance(label, Atom) else label
