"""Checked rules about a candidate, and the same rules once the explained entity is known."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from asp_explain.arrays import Bools, Entities, Floats, Ints
from asp_explain.asp.parser import Constants
from asp_explain.asp.program import render
from asp_explain.asp.solver import Solver
from asp_explain.asp.syntax import ANONYMOUS, Kind, Signature, Statement, Term, Variable
from asp_explain.asp.terms import Value
from asp_explain.asp.vocabulary import contradictions
from asp_explain.models.entities import differs, distinct_entities
from asp_explain.models.knowledge.declarations import Declarations, declared_facts
from asp_explain.models.knowledge.flow import (
    CHANGED,
    DECIMALS,
    DECLARATIONS,
    GIVEN,
    ORIG,
    VAL,
    Flow,
)
from asp_explain.models.knowledge.lines import (
    RuleLine,
    as_texts,
    flow_of,
    for_programs,
    independent,
    read_lines,
)
from asp_explain.models.knowledge.names import check_names, features_of, features_read
from asp_explain.models.knowledge.text_as_number import check_text_as_number
from asp_explain.models.knowledge.units import require_whole, value_readers
from asp_explain.models.knowledge.vocabulary import FeatureNames, as_term, ground, seen_numbers
from asp_explain.models.space import Space
from asp_explain.runtime.budget import Budget
from asp_explain.text import Text

BATCH = 4096  # Entities in one program.


@dataclass(frozen=True, eq=False)
class Knowledge:
    texts: tuple[Text, ...]
    vocabulary: FeatureNames
    lines: tuple[RuleLine, ...]  # The rules, which decide what is admissible.
    preferences: tuple[RuleLine, ...]  # The weak constraints.
    compared: frozenset[int]  # The features whose original value either can read.
    _for_all_entities: list[Declarations] = field(default_factory=list, repr=False)

    @classmethod
    def load(
        cls, sources: Any, space: Space, constants: Constants | None = None, labels: bool = False
    ) -> Self:
        """Read and check no, one or several sources. With `labels`, they are a classifier."""
        texts, vocabulary = as_texts(sources), FeatureNames(space)
        lines = read_lines(texts, constants, labels)
        denials = contradictions(flow_of(lines).statements, () if labels else GIVEN)
        lines += [RuleLine(number, one) for number, one in enumerate(denials, len(lines) + 1)]
        check_names(flow_of(lines), vocabulary)
        check_text_as_number(flow_of(lines), vocabulary)
        lines = for_programs(lines, vocabulary, labels)
        rules = tuple(line for line in lines if line.statement.kind == Kind.RULE)
        weak = tuple(line for line in lines if line.statement.kind == Kind.WEAK)
        compared = features_read(flow_of(lines), vocabulary, ORIG)
        knowledge = cls(texts, vocabulary, rules, weak, compared)
        if DECIMALS not in knowledge.flow.definitions:  # Else it takes the solver, and a budget.
            knowledge._check_data(decimals={})
        return knowledge

    @cached_property
    def flow(self) -> Flow:
        return flow_of(self.lines)

    @cached_property
    def _whole_flow(self) -> Flow:
        return flow_of((*self.lines, *self.preferences))

    @cached_property
    def valued(self) -> frozenset[int]:
        """The features whose new value a rule can read."""
        return features_read(self.flow, self.vocabulary, VAL)

    @cached_property
    def read(self) -> frozenset[int]:
        """The features of which a rule can read the new value, or that it is new."""
        return features_read(self.flow, self.vocabulary, VAL, CHANGED)

    @cached_property
    def weighed(self) -> frozenset[int]:
        """The features whose change can bear on what the weak constraints charge."""
        if not self.preferences:
            return frozenset()
        weak = {line.statement for line in self.preferences}
        whole = self._whole_flow
        behind = whole.behind(*(one.signature for rule in weak for one in rule.literals))
        helpers = {rule for one in behind for _, rule in whole.definitions.get(one, ())}
        if not all(map(whole.is_stratified, helpers)):  # Then any rule may narrow a choice.
            return features_read(whole, self.vocabulary, VAL, CHANGED)
        return features_read(Flow([*weak, *helpers]), self.vocabulary, VAL, CHANGED)

    @cached_property
    def weighed_values(self) -> frozenset[int]:
        """Those among them whose new value can be read, and not only that it is new."""
        return self.weighed & features_read(self._whole_flow, self.vocabulary, VAL)

    @cached_property
    def joined(self) -> list[frozenset[int]]:
        """For each rule, the features whose new values it names, and so grounds all pairs of."""
        found: dict[Statement, frozenset[int]] = {}
        for literal, statement in self.flow.uses(VAL):
            about = features_of(literal, statement, self.flow, self.vocabulary)
            if len(about) == 1 and ground(literal.arguments[1]) is None:
                found[statement] = found.get(statement, frozenset()) | about
        return list(found.values())

    @property
    def restricts(self) -> bool:
        """Whether there is more here than declarations, so that an entity may be inadmissible."""
        statements = self.flow.statements
        return bool(self.read) or not all(one.head and one.plain for one in statements)

    @cached_property
    def separable(self) -> bool:
        """Whether the rules judge each feature on its own, as `:- changed(F), fixed(F).` does."""
        subjects: dict[Statement, set[Term]] = {}
        for literal, statement in self.flow.uses(VAL, CHANGED):
            subject = literal.arguments[0]
            if statement.head or not statement.plain or _is_many(subject):
                return False
            subjects.setdefault(statement, set()).add(subject)
        heads = {head.signature for statement in self.flow.statements for head in statement.head}
        return heads <= self.flow.settled and all(len(terms) == 1 for terms in subjects.values())

    @cached_property
    def parts(self) -> list[Self]:
        """The rules in groups that can be tested apart, each on the few features that it reads."""
        merged: dict[frozenset[int], set[RuleLine]] = {}
        for lines in independent(self.lines):
            merged.setdefault(self.only(lines).read, set()).update(lines)
        return [self.only(lines) for lines in merged.values()]

    def only(self, kept: Collection[RuleLine]) -> Self:
        """The same knowledge with fewer rules."""
        return replace(self, lines=tuple(line for line in self.lines if line in kept))

    def about(self, entity: Entities, budget: Budget) -> "Case":
        declared = self._common_declarations(budget)
        if self._declares_by_entity:  # Those rules must see the entity in its declared decimals.
            original = Case(self, entity, declared).original
            declared = self._declared(DECLARATIONS, original, budget)
        case = Case(self, entity, declared)
        for index, place in self._value_readers.items():
            codes = case.values.get(index, entity[[index]])
            require_whole(self.vocabulary, index, codes, declared.decimals, place)
        return case

    def values(self, entity: Entities, budget: Budget) -> dict[int, Floats]:
        return self.about(entity, budget).values

    def admissible(self, entity: Entities, candidates: Entities, budget: Budget) -> Bools:
        return self.about(entity, budget).admits(candidates, budget)

    @cached_property
    def _declares_by_entity(self) -> bool:
        return ORIG in self.flow.behind(*DECLARATIONS)

    @cached_property
    def _value_readers(self) -> dict[int, str]:
        return value_readers(self._whole_flow, self.vocabulary)

    def _common_declarations(self, budget: Budget) -> Declarations:
        """What is declared for all entities alike. The data is checked against it once."""
        if not self._for_all_entities:
            wanted = [DECIMALS] if self._declares_by_entity else DECLARATIONS
            declared = self._declared(wanted, (), budget)
            self._check_data(declared.decimals)
            self._for_all_entities.append(declared)
        return self._for_all_entities[0]

    def _check_data(self, decimals: Mapping[int, int]) -> None:
        for index, place in self._value_readers.items():
            codes = self.vocabulary.space.features[index].values
            require_whole(self.vocabulary, index, codes, decimals, place)

    def _declared(
        self, wanted: Collection[Signature], original: Sequence[tuple[Value, Value]], budget: Budget
    ) -> Declarations:
        facts = declared_facts(self.flow.statements, wanted, original, budget)
        return Declarations.of(facts, self.vocabulary, self.flow)


@dataclass(frozen=True, eq=False)
class Case:
    """The knowledge about one explained entity."""

    knowledge: Knowledge
    entity: Entities
    declared: Declarations

    @cached_property
    def values(self) -> dict[int, Floats]:
        """The codes of the features that have a `domain` or a `step`."""
        features = enumerate(self.knowledge.vocabulary.space.features)
        found = {at: self.declared.values(at, one, self.entity[at]) for at, one in features}
        return {at: codes for at, codes in found.items() if codes is not None}

    def offered(self, index: int) -> Floats:
        """The codes that an intervention may give a feature. It makes no value go missing."""
        codes = self.values.get(index, self.knowledge.vocabulary.space.features[index].values)
        return np.unique(np.append(codes[~np.isnan(codes)], self.entity[index]))

    @cached_property
    def original(self) -> list[tuple[Value, Value]]:
        """The arguments of `orig/2`. Like SQL's NULL, a missing value matches nothing."""
        names = enumerate(self.knowledge.vocabulary.names)
        pairs = [(name, self.spell(at, self.entity[[at]])[0]) for at, name in names]
        return [(name, value) for name, value in pairs if value is not None]

    @cached_property
    def costs(self) -> Ints:
        return np.array([self.declared.cost.get(at, 1) for at in range(len(self.entity))])

    def numbers(self, index: int, codes: Floats) -> Floats:
        """A feature's values in the unit of the rules, with NaN for text and for missing ones."""
        feature = self.knowledge.vocabulary.space.features[index]
        own = self.entity[index] if index in self.knowledge.compared else None
        return seen_numbers(feature, codes, self.declared.decimals.get(index), own)

    def spell(self, index: int, codes: Floats) -> list[Value | None]:
        """A feature's values as terms, with None for a missing one."""
        feature = self.knowledge.vocabulary.space.features[index]
        pairs = zip(codes.tolist(), self.numbers(index, codes).tolist(), strict=True)
        return [as_term(feature, code, number) for code, number in pairs]

    def only(self, kept: Collection[RuleLine]) -> Self:
        """The same values and costs under fewer rules."""
        return replace(self, knowledge=self.knowledge.only(kept))

    def visible(self, candidates: Entities, weighed: frozenset[int] = frozenset()) -> Entities:
        """All that the rules see of candidates: a feature's value, or only whether it changed.

        The values of the `weighed` features are kept besides.
        """
        seen = differs(candidates, self.entity).astype(float)
        valued = sorted(self.knowledge.valued | weighed)
        seen[:, valued] = candidates[:, valued]
        return seen[:, sorted(self.knowledge.read | weighed)]

    def positions(self, axes: Sequence[Floats]) -> Iterator[tuple[Value, int, Value]]:
        """(feature, position, value), for each code of each feature's axis that is not missing."""
        for index, name in enumerate(self.knowledge.vocabulary.names):
            for position, value in enumerate(self.spell(index, axes[index])):
                if value is not None:
                    yield name, position, value

    def vals(self, candidates: Entities) -> Iterator[tuple[int, Value, Value]]:
        """(candidate, feature, value), for the values that rules read."""
        for at in sorted(self.knowledge.valued):
            name = self.knowledge.vocabulary.names[at]
            for number, value in enumerate(self.spell(at, candidates[:, at])):
                if value is not None:
                    yield number, name, value

    @cached_property
    def parts(self) -> list["Case"]:
        return [replace(self, knowledge=part) for part in self.knowledge.parts]

    @cached_property
    def verdicts(self) -> dict[bytes, bool]:
        """What `allows` has learned, by all that the rules see of a candidate."""
        return {}

    def admits(self, candidates: Entities, budget: Budget) -> Bools:
        """Whether the rules have an answer set for each candidate."""
        admitted = np.ones(len(candidates), dtype=bool)
        for part in self.parts:
            admitted[admitted] = part.allows(candidates[admitted], budget)
        return admitted

    def allows(self, candidates: Entities, budget: Budget) -> Bools:
        """`admits`, without taking the rules apart."""
        seen = self.visible(candidates)
        first, same = distinct_entities(seen)
        keys = [row.tobytes() for row in seen[first]]
        new = [at for at, key in enumerate(keys) if key not in self.verdicts]
        for start in range(0, len(new), BATCH):
            batch = new[start : start + BATCH]
            for at, lines in zip(batch, self.broken(candidates[first[batch]], budget), strict=True):
                self.verdicts[keys[at]] = not lines
        return np.asarray(np.array([self.verdicts[key] for key in keys], dtype=bool)[same])

    def broken(self, candidates: Entities, budget: Budget) -> list[list[RuleLine]]:
        """The lines that each candidate breaks."""
        names, lines = self.knowledge.vocabulary.names, self.knowledge.lines
        changes = np.argwhere(differs(candidates, self.entity)).tolist()
        text = render(
            "knowledge/admissible",
            case=self,
            count=len(candidates),
            vals=self.vals(candidates),
            changes=[(number, names[at]) for number, at in changes if at in self.knowledge.read],
        )
        with Solver(text, budget) as solver:
            outcome = solver.optimum()
        if not (outcome.optimal or outcome.impossible):
            budget.check("testing the knowledge")
        if outcome.best is None:  # Not a denial, but a choice or a loop leaves no answer set.
            if len(candidates) == 1:
                return [[line for line in lines if not line.statement.is_denial]]
            halves = np.array_split(candidates, 2)
            return [found for half in halves for found in self.broken(half, budget)]
        numbered = {line.number: line for line in lines}
        broken: list[list[RuleLine]] = [[] for _ in candidates]
        for candidate, number in sorted(outcome.best.arguments("broken")):
            broken[candidate].append(numbered[number])
        return broken


def _is_many(subject: Term) -> bool:
    """Whether each occurrence of a term can stand for another feature."""
    return subject == ANONYMOUS if isinstance(subject, Variable) else ground(subject) is None
