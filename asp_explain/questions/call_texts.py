"""The rule texts of one question about tables, which share their constants."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from asp_explain.asp.constants import CallConstants, note_unused
from asp_explain.asp.parser import Constants
from asp_explain.asp.syntax import Signature
from asp_explain.questions.result import Call
from asp_explain.relational.catalog import Catalog
from asp_explain.relational.constraints.kinds import Constraints
from asp_explain.relational.constraints.reader import (
    ConstraintSources,
    read_constraints,
    rules_in,
    texts_of,
)
from asp_explain.relational.policies.knowledge import RepairKnowledge
from asp_explain.relational.programs.fact_catalog import catalog_for
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.files import InputFile
from asp_explain.text import Text, TextSource


@dataclass(frozen=True)
class CallTexts:
    query: Sequence[Text]  # Empty for a query in SQL.
    constraints: Sequence[Text]
    knowledge: Sequence[Text]
    constants: CallConstants
    budget: Budget

    @classmethod
    def of(
        cls,
        catalog: Catalog,
        given: Constants | None,
        budget: Budget,
        rules: TextSource | None = None,
        constraints: ConstraintSources = (),
        knowledge: ConstraintSources | None = None,
    ) -> Self:
        query = [] if rules is None else [Text.of(rules, "rules")]
        stated = texts_of(constraints, "constraint")
        known = () if knowledge is None else texts_of(knowledge, "knowledge")
        code: Sequence[Text] = stated
        if any("#const" in text.content for text in stated):  # Their other lines are not ASP.
            code = rules_in(stated, catalog_for(query, catalog, given, budget, True), budget)
        return cls(query, stated, known, CallConstants.of(given, query, code, known), budget)

    @property
    def in_force(self) -> Constants | None:
        return self.constants.in_force

    def catalog_of_query(self, catalog: Catalog, is_program: bool = False) -> Catalog:
        """A query that is a whole program brings its data with it."""
        return catalog_for(self.query, catalog, self.in_force, self.budget, is_program)

    def constraints_with_facts(self, catalog: Catalog) -> tuple[Constraints, Catalog]:
        """So do constraints."""
        catalog = catalog_for(self.constraints, catalog, self.in_force, self.budget)
        return self.read_constraints(catalog), catalog

    def read_constraints(self, catalog: Catalog) -> Constraints:
        return read_constraints(self.constraints, catalog, self.in_force, self.budget)

    def read_knowledge(
        self, catalog: Catalog, given: tuple[Signature, ...]
    ) -> RepairKnowledge | None:
        return RepairKnowledge.read(self.knowledge, catalog, given, self.in_force, self.budget)

    def call(self, catalog: Catalog, arguments: Mapping[str, Any], texts: Sequence[Text]) -> Call:
        """`texts` are all that the question read, SQL included."""
        note_unused(self.constants.given, texts)
        catalog.note_words(self.constants.terms)
        inputs = [*catalog.inputs, *(InputFile.at(text.path) for text in texts if text.path)]
        source = catalog.source and {"database": catalog.source}
        return Call(catalog, source, arguments, inputs, self.budget, self.constants)
