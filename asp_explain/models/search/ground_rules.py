"""Plain rules, ground over the features' names but not over their numbers.

`:- val(F,V), orig(F,O), V < O, up(F).` becomes one test for each feature that is `up`, which numpy
applies to all that feature's values at once. clingo would need an instance for each value and
entity. Anything but normal rules and counts without recursion is declined, and left to clingo.
"""

from collections.abc import Iterator, Mapping, Sequence, Set
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from asp_explain.arrays import Floats
from asp_explain.asp.syntax import (
    AggregateAtom,
    Clause,
    Comparison,
    Constant,
    Function,
    Literal,
    Operation,
    Part,
    Signature,
    Term,
    Variable,
    global_variables,
    subterms,
    walk,
)
from asp_explain.asp.terms import COMPARISONS, Atom, Value
from asp_explain.models.entities import differs
from asp_explain.models.knowledge.flow import CHANGED, ORIG, VAL
from asp_explain.models.knowledge.lines import RuleLine
from asp_explain.models.knowledge.rules import Case
from asp_explain.models.search.varying import (
    ARITHMETIC,
    Conditions,
    Ground,
    Varying,
    all_of,
    combined,
    compared,
    computed,
    is_number,
    none_holds,
    of_feature,
)
from asp_explain.runtime.methods import Declined

Original = Sequence[tuple[Value, Value]]  # The arguments of `orig/2`.
Binding = Mapping[str, Ground]

_INSTANCE_LIMIT = 2000  # Of one rule.


class _Fact(NamedTuple):
    """An atom that holds for the candidates that meet all its conditions."""

    arguments: tuple[Ground, ...]
    conditions: Conditions = ()


def ground_denials(
    case: Case, original: Original, axes: Sequence[Floats]
) -> list[tuple[RuleLine, Varying]]:
    """Each instance of a denial, with whether a candidate from these values breaks it."""
    knowledge, grounder = case.knowledge, _RuleInstances(case, original, axes)
    denials = []
    for line in knowledge.lines:
        for clause in line.statement.clauses:
            if (head := _head(clause)) is None:
                bodies = grounder.instances(clause.body, {})
                denials += [(line, all_of(conditions)) for _, conditions in bodies]
            elif head.signature not in knowledge.flow.settled:
                grounder.facts(head.signature)  # A loop that no denial reads may still matter.
    return denials


class _RuleInstances:
    def __init__(self, case: Case, original: Original, axes: Sequence[Floats]) -> None:
        self._case, self._original, self._axes = case, original, axes
        self._vocabulary = case.knowledge.vocabulary
        self._facts: dict[Signature, list[_Fact] | None] = {}  # None while it is derived.

    def facts(self, predicate: Signature) -> list[_Fact]:
        if predicate not in self._facts:
            self._facts[predicate] = None
            self._facts[predicate] = list(self._derive(predicate))
        if (facts := self._facts[predicate]) is None:
            raise Declined("the rules are recursive")
        return facts

    def instances(self, body: Sequence[Part], outer: Binding) -> list[tuple[Binding, Conditions]]:
        """The ways in which a rule's body, or the condition of a counted element, can hold."""
        counts = [part for part in body if isinstance(part, AggregateAtom)]
        pending = sorted((_simple(part) for part in body if part not in counts), key=_turn)
        for node in walk(*body):
            if isinstance(node, Literal) and node.signature not in (VAL, CHANGED, ORIG):
                self.facts(node.signature)  # Even an unreached literal may close a loop.
        found: list[tuple[Binding, Conditions]] = [(outer, ())]
        while pending and found:
            ready = [part for part in pending if _is_ready(part, found[0][0].keys())]
            if not ready or len(found) > _INSTANCE_LIMIT:
                raise Declined("a rule solves an equation, or has too many instances")
            pending.remove(ready[0])
            found = [
                (extended, conditions + more)
                for binding, conditions in found
                for extended, more in self._satisfy(ready[0], binding)
            ]
        return [
            (binding, conditions + tuple(self._count(count, binding) for count in counts))
            for binding, conditions in found
        ]

    def _count(self, aggregate: AggregateAtom, binding: Binding) -> Varying:
        """Whether the number of an aggregate's elements that hold is within its guards."""
        unbound = {one.name for one in global_variables(aggregate)} - binding.keys()
        if aggregate.function not in ("", "#count") or unbound:
            raise Declined("an aggregate is no plain count")
        elements: dict[tuple[Any, ...], list[Varying]] = {}
        for element in aggregate.elements:
            name, terms, body = "", element.terms, element.condition
            if isinstance(atom := element.literal, Literal) and atom.positive:
                name, terms, body = atom.predicate, atom.arguments, (atom, *body)
            elif atom is not None:
                raise Declined("a count has an element that is no atom")
            if not all(isinstance(term, Variable | Constant | Function) for term in terms):
                raise Declined("a count has a computed element")
            for inner, conditions in self.instances(body, binding):
                if any(_is_unbound(term, inner.keys()) for term in terms):
                    raise Declined("a count has an anonymous element")
                for key in self._tuples(terms, inner):
                    if any(isinstance(value, Varying) for value in key):
                        raise Declined("a count tells its elements apart by their numbers")
                    elements.setdefault((name, *key), []).append(all_of(conditions))
        absent = [combined(none_holds, ways) for ways in elements.values()]
        count = combined(lambda *gone: len(gone) - sum(gone), absent, len(absent))
        tests = []
        for guard in aggregate.guards:
            bounds = self._values(guard.term, binding)
            if len(bounds) != 1 or not is_number(bounds[0]):
                raise Declined("a count's bound is no single number")
            sides = (bounds[0], count) if guard is aggregate.left else (count, bounds[0])
            tests.append(combined(COMPARISONS[guard.operator], sides))
        within = all_of(tuple(tests))
        return combined(none_holds, [within]) if aggregate.negations % 2 else within

    def _derive(self, predicate: Signature) -> Iterator[_Fact]:
        knowledge, names = self._case.knowledge, self._vocabulary.names
        if predicate == ORIG:
            yield from map(_Fact, self._original)
        elif predicate == CHANGED:
            for at in sorted(knowledge.read):
                changed = of_feature(
                    at, partial(differs, entity=self._case.entity[at]), valued=False
                )
                yield _Fact((names[at],), (changed,))
        elif predicate == VAL:
            for at in sorted(knowledge.valued):
                yield from self._values_of(at)
        else:
            rules = dict.fromkeys(rule for _, rule in knowledge.flow.definitions.get(predicate, ()))
            for clause in (clause for rule in rules for clause in rule.clauses):
                if (head := _head(clause)) and head.signature == predicate:
                    for binding, conditions in self.instances(clause.body, {}):
                        for arguments in self._tuples(head.arguments, binding):
                            yield _Fact(arguments, conditions)

    def _values_of(self, feature: int) -> Iterator[_Fact]:
        """A fact for each category, and one for all numbers."""
        name, codes = self._vocabulary.names[feature], self._axes[feature]
        if self._vocabulary.space.features[feature].categorical:
            for code, value in zip(codes, self._case.spell(feature, codes), strict=True):
                if value is not None:
                    yield _Fact((name, value), (of_feature(feature, partial(np.equal, code)),))
            return
        table = self._case.numbers(feature, codes)
        numbers = table[~np.isnan(codes)]
        largest = abs(numbers).max(initial=0) if (np.floor(numbers) == numbers).all() else np.inf
        number = of_feature(feature, lambda some: table[codes.searchsorted(some)], largest=largest)
        yield _Fact((name, number), (of_feature(feature, lambda codes: ~np.isnan(codes)),))

    def _satisfy(
        self, part: Literal | Comparison, binding: Binding
    ) -> Iterator[tuple[Binding, Conditions]]:
        if isinstance(part, Comparison):
            yield from self._compare(part, binding)
            return
        # An unbound variable stands for itself, until a fact gives it a value.
        options = [
            [term] if _is_unbound(term, binding.keys()) else self._values(term, binding)
            for term in part.arguments
        ]
        for pattern in product(*options):
            facts = self.facts(part.signature)
            matches = list(filter(None, (_match(pattern, fact, binding) for fact in facts)))
            if not part.negated:
                yield from matches
            elif not matches:
                yield binding, ()
            elif all(conditions for _, conditions in matches):
                some = [all_of(conditions) for _, conditions in matches]
                yield binding, (combined(none_holds, some),)

    def _compare(self, part: Comparison, binding: Binding) -> Iterator[tuple[Binding, Conditions]]:
        for side, other in (part.arguments, part.arguments[::-1]):
            if isinstance(side, Variable) and _is_unbound(side, binding.keys()):
                for value in self._values(other, binding):
                    yield {**binding, side.name: value}, ()
                return
        for left, right in self._tuples(part.arguments, binding):
            truth = compared(part.operator, left, right)
            if isinstance(truth, Varying):
                yield binding, (truth,)
            elif truth:
                yield binding, ()

    def _tuples(self, terms: Sequence[Term], binding: Binding) -> Iterator[tuple[Ground, ...]]:
        return product(*(self._values(term, binding) for term in terms))

    def _values(self, term: Term, binding: Binding) -> list[Ground]:
        """A pool or an interval has several."""
        match term:
            case Variable(name):
                return [binding[name]]
            case Constant(int() | str() as value):
                return [self._vocabulary.respelt(value)]
            case Function(name, ()) if name[:1].isalpha():
                return [self._vocabulary.respelt(Atom(name))]
            case Operation(";", options):
                return [value for option in options for value in self._values(option, binding)]
            case Operation("..", ends):
                return [one for pair in self._tuples(ends, binding) for one in _interval(*pair)]
            case Operation(name, terms) if (name, len(terms)) in ARITHMETIC:
                return [computed(name, operands) for operands in self._tuples(terms, binding)]
        raise Declined("a rule has a compound term")


def _head(clause: Clause) -> Literal | None:
    """None for a denial."""
    match clause.head:
        case []:
            return None
        case [Literal(predicate, positive=True) as head] if not predicate.startswith("-"):
            return head
    raise Declined("a rule has a choice, a disjunction or classical negation")


def _simple(part: Part) -> Literal | Comparison:
    if isinstance(part, Comparison) or (isinstance(part, Literal) and not part.doubly_negated):
        return part
    raise Declined("a rule has a conditional literal, or a double negation")


def _turn(part: Literal | Comparison) -> int:
    """Tests come as early as they can, and the atoms with the most instances last."""
    if isinstance(part, Comparison) or part.negated:
        return 0
    return {CHANGED: 2, VAL: 3}.get(part.signature, 1)


def _is_unbound(term: Term, bound: Set[str]) -> bool:
    return isinstance(term, Variable) and term.name not in bound


def _is_ready(part: Literal | Comparison, bound: Set[str]) -> bool:
    """Whether each argument is known, or is a variable that this part may bind."""
    unknown = [
        term for term in part.arguments if any(_is_unbound(one, bound) for one in subterms(term))
    ]
    names = [term.name for term in unknown if isinstance(term, Variable)]
    if len(names) < len(unknown):
        return False
    if isinstance(part, Comparison):
        return not names or (part.operator == "=" and len(names) == 1 and names != ["_"])
    return not part.negated or set(names) <= {"_"}


def _match(
    pattern: Sequence[Ground | Term], fact: _Fact, binding: Binding
) -> tuple[Binding, Conditions] | None:
    conditions = fact.conditions
    for wanted, value in zip(pattern, fact.arguments, strict=True):
        if isinstance(wanted, Variable):
            if wanted.name not in binding:
                binding = binding if wanted.name == "_" else {**binding, wanted.name: value}
                continue
            wanted = binding[wanted.name]
        truth = compared("=", wanted, value)
        if isinstance(truth, Varying):
            conditions += (truth,)
        elif not truth:
            return None
    return binding, conditions


def _interval(low: Ground, high: Ground) -> range:
    if not (isinstance(low, int) and isinstance(high, int) and high - low < _INSTANCE_LIMIT):
        raise Declined("an interval is long, or depends on the candidate")
    return range(low, high + 1)
