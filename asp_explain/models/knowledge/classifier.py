"""A classifier written as rules that read `val/2` and derive `label/1`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from asp_explain.arrays import Array, Entities, Floats, Ints
from asp_explain.asp.parser import Constants, parse_rules
from asp_explain.asp.program import render
from asp_explain.asp.solver import Solver
from asp_explain.asp.terms import Value
from asp_explain.circuits.gates import Gates
from asp_explain.errors import InputError
from asp_explain.models.encodings import Encoding
from asp_explain.models.entities import distinct_entities
from asp_explain.models.features import Feature, ordered
from asp_explain.models.kinds import BlackBox
from asp_explain.models.knowledge.declarations import VALUE_LIMIT
from asp_explain.models.knowledge.domains import LOADING_SECONDS, domains, merged
from asp_explain.models.knowledge.flow import CHANGED, LABEL, ORIG, Flow
from asp_explain.models.knowledge.rules import BATCH, Case, Knowledge
from asp_explain.models.knowledge.vocabulary import ground, plain
from asp_explain.models.space import Space, locate
from asp_explain.runtime.budget import Budget
from asp_explain.text import Text

_GROUND = 500_000  # Instances of a rule that clingo grounds in about a second.


@dataclass(frozen=True, eq=False)
class Labeller:
    case: Case
    #: By the value that programs hold: a label that is spelt like a feature is respelt with it.
    written: Mapping[Value, Value]

    def __call__(self, entities: Entities, budget: Budget | None = None) -> Array:
        first, same = distinct_entities(entities[:, sorted(self.case.knowledge.valued)])
        labels = []
        for at in range(0, len(first), BATCH):
            labels += self._labels(entities[first[at : at + BATCH]], budget or Budget())
        mixed = len(set(map(type, labels))) > 1
        return np.asarray(np.array(labels, dtype=object if mixed else None)[same])

    def as_written(self, label: Value) -> int | str:
        return plain(self.written.get(label, label))

    def _labels(self, entities: Entities, budget: Budget) -> list[Any]:
        rules = self.case.knowledge
        text = render(
            "knowledge/labels", rules=rules, count=len(entities), vals=self.case.vals(entities)
        )
        with Solver(text, budget) as solver:
            outcome = solver.consequences("brave")
        if not outcome.finished:
            budget.check("running the classifier's rules")
        found: list[list[Any]] = [[] for _ in entities]
        if outcome.best:
            for number, label in outcome.best.arguments("model_label"):
                found[number].append(self.as_written(label))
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

    encodes_exactly = True

    def predict_within(self, entities: Entities, budget: Budget) -> Array:
        return self.labels(entities, budget)

    def encoding(self, axes: Sequence[Floats], names: Sequence[Value]) -> Encoding:
        case = self.labels.case
        facts = {"classifier": case.knowledge.lines, "model_values": case.positions(axes)}
        return Encoding("rules", facts, respelt=case.knowledge.vocabulary.respelt)

    def is_logical(self, sizes: Ints) -> bool:
        joined = self.labels.case.knowledge.joined
        return all(math.prod(sizes[list(features)].tolist()) <= _GROUND for features in joined)

    def runs(self, axes: Sequence[Floats]) -> list[Ints]:
        valued = self.labels.case.knowledge.valued
        runs = super().runs(axes)
        return [run if at in valued else np.zeros_like(run) for at, run in enumerate(runs)]

    def circuit(self, target: Any, axes: Sequence[Floats], budget: Budget) -> Gates:
        from asp_explain.models.knowledge.compilation import compile_rules

        def is_target(label: Value) -> bool:
            return bool(self.labels.as_written(label) == target)

        return compile_rules(self.labels.case, is_target, axes, budget)

    def output(self, output: str, target: Any, entities: Entities, budget: Budget) -> Floats:
        return np.asarray(self.labels(entities, budget) == target, dtype=float)


def rule_model(
    text: Text, frame: pd.DataFrame | None, constants: Constants | None, knowledge: Any = None
) -> RuleModel:
    """The features are the frame's columns; without one, those that have a `domain/2`."""
    budget = Budget.start(time_limit=LOADING_SECONDS)
    declared = merged(domains(knowledge, constants), domains(text, constants, labels=True))
    space = Space(tuple(_features(frame, declared)))
    if not space.features:
        message = "the features are unknown. Pass data, or declare each with `domain(F,V).`"
        raise InputError(message, text.name)
    rules = Knowledge.load(text, space, constants, labels=True)
    _check_role(rules)
    named, complete = _named_labels(text, constants)
    written = {rules.vocabulary.respelt(label): label for label in named}
    labeller = Labeller(rules.about(np.full(len(space), np.nan), budget), written)
    classes = list(map(plain, named))
    if not complete and (examples := _examples(space, frame)) is not None:
        classes += labeller(examples, budget).tolist()
    return RuleModel(space, ordered(classes), labeller, None, None)


def _features(frame: pd.DataFrame | None, declared: Mapping[str, Sequence[Any]]) -> list[Feature]:
    if frame is None:
        return [Feature.of(name, pd.Series(values)) for name, values in declared.items()]
    names, listed = list(map(str, frame.columns)), list(declared.values())
    extra = ([] if at is None else listed[at] for at in locate(names, list(declared)))
    return list(map(_feature, names, (column for _, column in frame.items()), extra))


def _named_labels(text: Text, constants: Constants | None) -> tuple[list[Value], bool]:
    """The labels as the rules write them, and whether the rules can compute no others."""
    flow = Flow(parse_rules(text, constants).statements)
    options = [flow.possible(head.arguments[0], rule) for head, rule in flow.definitions[LABEL]]
    values = [ground(term) for terms in options for term in terms or ()]
    named = [value for value in values if value is not None]
    return named, None not in options and len(named) == len(values)


def _check_role(rules: Knowledge) -> None:
    if LABEL not in rules.flow.definitions:
        message = 'a classifier derives `label/1`, as in `label(1) :- val(job,"fixed").`'
        raise InputError(message, rules.texts[0].name)
    for literal, _ in rules.flow.uses(ORIG, CHANGED):
        raise InputError("a classifier sees one entity. Read it with `val(F,V)`.", literal.place)
    for line in (*rules.lines, *rules.preferences):
        if not line.statement.head:
            message = "a classifier labels every entity. Move this constraint to the knowledge."
            raise InputError(message, line.statement.place)


def _feature(name: str, column: "pd.Series[Any]", declared: Sequence[Any]) -> Feature:
    """A column, with the declared values that the data lacks counted as never seen."""
    numeric = column.dtype.kind in "iufb"
    declared = [value for value in declared if isinstance(value, str) != numeric]
    feature = Feature.of(name, column, None if numeric else declared)
    values = np.unique(np.append(feature.values, feature.encode(declared)))
    counts = np.zeros(len(values), dtype=int)
    counts[np.searchsorted(values, feature.values)] = feature.counts
    return replace(feature, values=values, counts=counts)


def _examples(space: Space, frame: pd.DataFrame | None) -> Entities | None:
    """Entities whose labels show which classes there are, where the rules compute them."""
    if frame is not None:
        return space.encode(frame)
    if np.prod([float(len(feature.values)) for feature in space.features]) > VALUE_LIMIT / 10:
        return None
    axes = np.meshgrid(*(feature.values for feature in space.features))
    return np.stack(axes, axis=-1).reshape(-1, len(space))
