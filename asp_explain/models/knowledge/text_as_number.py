"""Rules that take a feature's text for a number.

To clingo "8" is not 8: arithmetic on it drops the rule, and it is greater than every number.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from asp_explain.asp.syntax import (
    ANONYMOUS,
    AggregateAtom,
    Comparison,
    Constant,
    Element,
    Literal,
    Statement,
    Term,
    Variable,
    global_variables,
    transform,
    walk,
)
from asp_explain.asp.terms import term
from asp_explain.errors import InputError, notify
from asp_explain.models.features import Feature
from asp_explain.models.knowledge.checks import computes, operands
from asp_explain.models.knowledge.flow import ORIG, VAL, Flow, Use
from asp_explain.models.knowledge.names import features_about, has_numbers
from asp_explain.models.knowledge.vocabulary import FeatureNames, ground, texts


@dataclass(frozen=True)
class _Reading:
    """A term that holds the value of one of some features."""

    value: Term
    literal: Literal  # `val`, `orig`, or a helper that passes their values on.
    rule: Statement
    scope: set[str]  # The places at which a variable of its name is the same variable.
    features: list[Feature]

    @property
    def places(self) -> set[str]:
        """Where the value occurs."""
        return {one.place for one in walk(*self.rule.clauses) if one == self.value} & self.scope


def check_text_as_number(flow: Flow, vocabulary: FeatureNames) -> None:
    """An error where a number can only be meant for a text, and a notice where that is likely."""
    readings = list(_readings(flow, vocabulary))
    numeric = {at for one in readings if not any(map(texts, one.features)) for at in one.places}
    notices: dict[str, str] = {}
    for reading in readings:
        for feature in (one for one in reading.features if texts(one) and not has_numbers(one)):
            for place, is_certain in _mistakes(reading, feature, numeric, flow, vocabulary):
                if is_certain:
                    raise InputError(_message(feature), place)
                notices.setdefault(_message(feature), place)
    for message, place in notices.items():
        notify(f"{place}: {message}")


def _message(feature: Feature) -> str:
    category = term(_digits(feature) or texts(feature)[0])
    return (
        f"`{feature.name}` holds text, such as `{category}`, but is used as a number here. "
        "Write its categories in double quotes, or number them with facts such as "
        f"`rank({category},1).` and use the rank."
    )


def _digits(feature: Feature) -> str | None:
    """A category that looks like a number."""
    return next((one for one in texts(feature) if re.fullmatch(r"-?\d+(\.\d+)?", one)), None)


def _readings(flow: Flow, vocabulary: FeatureNames) -> Iterator[_Reading]:
    pools: dict[str, list[Use]] = {}  # The atoms of `val(age,V; job,V)` share a place.
    for use in flow.uses(ORIG, VAL):
        pools.setdefault(use[0].place, []).append(use)
    direct = ((one.arguments[1], rule, pools[one.place]) for one, rule in flow.uses(ORIG, VAL))
    for value, rule, uses in (*direct, *flow.relayed(1)):
        for literal in rule.literals:
            if value != ANONYMOUS and any(one is value for one in literal.arguments):
                features = features_about(uses, flow, vocabulary)
                yield _Reading(value, literal, rule, _scope(value, rule), features)


def _scope(value: Term, rule: Statement) -> set[str]:
    """The places in the element that a variable is local to, or else in the whole rule."""
    elements = [
        element
        for clause in rule.clauses
        if value not in global_variables(*clause.head, *clause.body)
        for element in walk(clause)
        if isinstance(element, Element) and any(one.place == value.place for one in walk(element))
    ]
    return {one.place for one in walk(*(elements or rule.clauses))}


def _mistakes(
    reading: _Reading, feature: Feature, numeric: set[str], flow: Flow, vocabulary: FeatureNames
) -> Iterator[tuple[str, bool]]:
    """Where a feature's value meets numbers, and whether that is certain to be a mistake."""
    value, subject = reading.value, reading.literal.arguments[0]
    body = tuple(part for part in reading.rule.body if part.place in reading.scope)
    rule = replace(reading.rule, body=body)
    has_digits = _digits(feature) is not None
    is_named = len(reading.features) < len(vocabulary.space) or ground(subject) is not None
    only_text = is_named and not any(map(has_numbers, reading.features))
    rows: set[str] = set()  # The places in facts about this feature, such as `cap(cyl,6).`
    if reading.literal.signature not in (ORIG, VAL):
        if not only_text and not _names(feature, reading.literal.arguments):
            return
    elif isinstance(subject, Variable) and subject != ANONYMOUS:
        if _may_exclude(feature, subject, reading.rule, flow):
            return
        name = Constant(feature.name)
        rule = transform(rule, lambda node: name if node == subject else node)
        heads = (
            use[0] for one in rule.literals if name in one.arguments for use in flow.heads(one)
        )
        facts = (head for head in heads if _names(feature, head.arguments))
        rows = {one.place for one in walk(*facts)}
    if (is_named or has_digits) and _is_used_as_number(reading.places, rule, numeric):
        yield value.place, only_text
    met = [*flow.meets(value, rule), *_compared(value, rule, flow)]
    only_numbers = all(map(_is_number, met))
    for number in filter(_is_number, met):
        is_meant_for_it = only_text or (has_digits and number.place in rows)
        if has_digits or (is_named and only_numbers):
            yield number.place, only_numbers and is_meant_for_it


def _may_exclude(feature: Feature, subject: Variable, rule: Statement, flow: Flow) -> bool:
    """Whether a test such as `numeric(F)` or `F != job` may keep a feature out of a rule."""
    tests = flow.partners(subject, rule.body, rule)
    return any(terms is None or binds != _names(feature, terms) for binds, terms in tests)


def _names(feature: Feature, terms: Iterable[Term]) -> bool:
    return any(str(ground(one)).lower() == feature.name.lower() for one in terms)


def _is_used_as_number(places: set[str], rule: Statement, numeric: set[str]) -> bool:
    """Whether a term at these places is an operand, or meets a count or a `numeric` value."""
    used = list(operands(rule))
    for node in (one for one in walk(*rule.clauses) if isinstance(one, AggregateAtom)):
        if node.function not in ("#min", "#max"):
            used += (guard.term for guard in node.guards)
        elif any(_is_number(guard.term) for guard in node.guards):
            used += (weight for element in node.elements for weight in element.terms[:1])
    for test in (part for part in rule.body if isinstance(part, Comparison)):
        if any(side.place in numeric for side in test.arguments):
            used += test.arguments
    return bool(places & {*numeric, *(one.place for one in used)})


def _compared(value: Term, rule: Statement, flow: Flow) -> Iterator[Term]:
    """What the variables can stand for that a value is compared with."""
    for test in rule.body:
        if isinstance(test, Comparison) and value in test.arguments:
            other = test.arguments[1 - test.arguments.index(value)]
            if isinstance(other, Variable):
                yield from flow.possible(other, rule) or ()


def _is_number(node: Term) -> bool:
    return isinstance(ground(node), int) or computes(node)
