"""Checked rules about a candidate, and the same rules once the explained entity is known."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from asp_explain.arrays import Array
from asp_explain.asp.entity_rules import Signature
from asp_explain.asp.parser import Constants
from asp_explain.asp.program import render
from asp_explain.asp.solver import Solver
from asp_explain.asp.syntax import Literal, Statement, Term, Variable
from asp_explain.asp.terms import Value, term
from asp_explain.models.knowledge import ranges
from asp_explain.models.knowledge.declarations import Declarations
from asp_explain.models.knowledge.flow import (
    CHANGED,
    DECIMALS,
    DECLARATIONS,
    ORIG,
    VAL,
    Flow,
    signature,
)
from asp_explain.models.knowledge.lines import (
    RuleLine,
    as_texts,
    declared_facts,
    flow_of,
    independent,
    lift,
    read_lines,
)
from asp_explain.models.knowledge.names import check_names, features_of
from asp_explain.models.knowledge.vocabulary import Vocabulary, ground, spell
from asp_explain.models.space import Space
from asp_explain.runtime.budget import Budget
from asp_explain.text import Text

BATCH = 4096  # Entities in one program.


@dataclass(frozen=True, eq=False)
class Knowledge:
    texts: tuple[Text, ...]
    vocabulary: Vocabulary
    lines: tuple[RuleLine, ...]

    @classmethod
    def load(
        cls, sources: Any, space: Space, constants: Constants | None = None, labels: bool = False
    ) -> Self:
        """Read and check no, one or several sources. With `labels`, they are a classifier."""
        texts, vocabulary = as_texts(sources), Vocabulary(space)
        lines = read_lines(texts, constants, labels)
        check_names(flow_of(lines), vocabulary)
        knowledge = cls(texts, vocabulary, lift(lines, vocabulary.synonyms, labels))
        if DECIMALS not in knowledge.flow.definitions:  # Else it takes the solver, and a budget.
            knowledge._check_ranges(Declarations(), [f.values for f in space.features])
        return knowledge

    @cached_property
    def flow(self) -> Flow:
        return flow_of(self.lines)

    @cached_property
    def valued(self) -> frozenset[int]:
        """The features whose new value a rule can read."""
        return self._features(VAL)

    @cached_property
    def read(self) -> frozenset[int]:
        """The features of which a rule can read the new value, or that it is new."""
        return self._features(VAL, CHANGED)

    @cached_property
    def compared(self) -> frozenset[int]:
        """The features whose original value a rule can read."""
        return self._features(ORIG)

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
        return all(len(terms) == 1 for terms in subjects.values()) and all(
            signature(head) in self.flow.settled
            for one in self.flow.statements
            for head in one.head
        )

    def _features(self, *predicates: Signature) -> frozenset[int]:
        uses = self.flow.uses(*predicates)
        about = (features_of(*use, self.flow, self.vocabulary) for use in uses)
        return frozenset().union(*about)

    def about(self, entity: Array, budget: Budget) -> "Case":
        case = Case(self, entity, Declarations())
        # Declarations that read the entity must see it in its declared decimals.
        for _ in range(1 + (ORIG in self.flow.behind(*DECLARATIONS))):
            facts = declared_facts(self.lines, case.original, budget)
            places = {name: uses[0][0].place for (name, _), uses in self.flow.definitions.items()}
            case = Case(self, entity, Declarations.of(facts, self.vocabulary, places))
        features = enumerate(self.vocabulary.space.features)
        codes = [np.append(f.values, case.values.get(at, entity[at])) for at, f in features]
        self._check_ranges(case.declared, codes)
        return case

    def values(self, entity: Array, budget: Budget) -> dict[int, Array]:
        return self.about(entity, budget).values

    def admissible(self, entity: Array, candidates: Array, budget: Budget) -> Array:
        return self.about(entity, budget).admits(candidates, budget)

    def _check_ranges(self, declared: Declarations, codes: Sequence[Array]) -> None:
        sizes: dict[int, float] = {}
        features, names = self.vocabulary.space.features, self.vocabulary.names

        def largest(literal: Literal, statement: Statement) -> float:
            if literal.arguments[1] == Variable("_", place=""):  # No value is read.
                return 0
            about = features_of(literal, statement, self.flow, self.vocabulary)
            for at in sorted(about - sizes.keys()):
                decimals, name = declared.decimals.get(at), term(names[at])
                sizes[at] = ranges.magnitude(features[at], codes[at], decimals, name, literal.place)
            return max((sizes[at] for at in about), default=0)

        terms = ranges.Sizes(self.flow, largest)
        for statement in self.flow.statements:
            terms.require_fitting(statement)


@dataclass(frozen=True, eq=False)
class Case:
    knowledge: Knowledge
    entity: Array
    declared: Declarations

    @cached_property
    def values(self) -> dict[int, Array]:
        """The codes of the features that have a `domain` or a `step`."""
        features = enumerate(self.knowledge.vocabulary.space.features)
        found = {at: self.declared.values(at, one, self.entity[at]) for at, one in features}
        return {at: codes for at, codes in found.items() if codes is not None}

    def offered(self, index: int) -> Array:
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
    def costs(self) -> Array:
        return np.array([self.declared.cost.get(at, 1) for at in range(len(self.entity))])

    def spell(self, index: int, codes: Array) -> list[Value | None]:
        feature = self.knowledge.vocabulary.space.features[index]
        own = self.entity[index] if index in self.knowledge.compared else None
        return spell(feature, codes, self.declared.decimals.get(index), own)

    def only(self, kept: Collection[RuleLine]) -> Self:
        """The same values and costs under fewer rules."""
        lines = tuple(line for line in self.knowledge.lines if line in kept)
        return replace(self, knowledge=replace(self.knowledge, lines=lines))

    def vals(self, candidates: Array) -> Iterator[tuple[int, Value, Value]]:
        """(candidate, feature, value), for the values that rules read."""
        for at in sorted(self.knowledge.valued):
            name = self.knowledge.vocabulary.names[at]
            for number, value in enumerate(self.spell(at, candidates[:, at])):
                if value is not None:
                    yield number, name, value

    @cached_property
    def parts(self) -> list["Case"]:
        """The rules in groups that can be tested apart, each on the few features that it reads."""
        merged: dict[frozenset[int], set[RuleLine]] = {}
        for lines in independent(self.knowledge.lines):
            merged.setdefault(self.only(lines).knowledge.read, set()).update(lines)
        return [self.only(lines) for lines in merged.values()]

    @cached_property
    def verdicts(self) -> dict[bytes, bool]:
        """What `allows` has learned, by all that the rules see of a candidate."""
        return {}

    def admits(self, candidates: Array, budget: Budget) -> Array:
        """Whether the rules have an answer set for each candidate."""
        admitted = np.ones(len(candidates), dtype=bool)
        for part in self.parts:
            admitted[admitted] = part.allows(candidates[admitted], budget)
        return admitted

    def allows(self, candidates: Array, budget: Budget) -> Array:
        """`admits`, without taking the rules apart."""
        seen = differs(candidates, self.entity).astype(float)
        valued = sorted(self.knowledge.valued)
        seen[:, valued] = candidates[:, valued]
        seen = seen[:, sorted(self.knowledge.read)]
        first, same = distinct(seen)
        keys = [row.tobytes() for row in seen[first]]
        new = [at for at, key in enumerate(keys) if key not in self.verdicts]
        for start in range(0, len(new), BATCH):
            batch = new[start : start + BATCH]
            for at, lines in zip(batch, self.broken(candidates[first[batch]], budget), strict=True):
                self.verdicts[keys[at]] = not lines
        return np.asarray(np.array([self.verdicts[key] for key in keys], dtype=bool)[same])

    def broken(self, candidates: Array, budget: Budget) -> list[list[RuleLine]]:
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
                return [[line for line in lines if not line.statement.text.startswith("#false")]]
            halves = np.array_split(candidates, 2)
            return [found for half in halves for found in self.broken(half, budget)]
        numbered = {line.number: line for line in lines}
        broken: list[list[RuleLine]] = [[] for _ in candidates]
        for candidate, number in sorted(outcome.best.arguments("broken")):
            broken[candidate].append(numbered[number])
        return broken


def _is_many(subject: Term) -> bool:
    """Whether each occurrence of a term can stand for another feature."""
    return subject.name == "_" if isinstance(subject, Variable) else ground(subject) is None


def differs(candidates: Array, entity: Array) -> Array:
    return np.asarray((candidates != entity) & ~(np.isnan(candidates) & np.isnan(entity)))


def distinct(rows: Array) -> tuple[Array, Array]:
    """Where each distinct row first occurs, and which of those each row is. NaN equals NaN."""
    cells = np.zeros((len(rows), rows.shape[1] + 1))
    cells[:, 1:] = np.where(np.isnan(rows), np.nan, rows + 0.0)
    keys = cells.view(np.dtype((np.void, cells.shape[1] * cells.itemsize))).ravel()
    _, first, same = np.unique(keys, return_index=True, return_inverse=True)
    return first, same
